"""Deployments, ReplicaSets and StatefulSets, and owners of a kind we do not know."""

from functools import partial

import msgspec
from msgspec.structs import replace

from whyqueued.kube import wire
from whyqueued.kube.kinds.opaque import Opaque, opaque_owner
from whyqueued.kube.pod_spec import ClaimSpec, PodTemplate, claim_per_pod, pod_set
from whyqueued.kube.wire import Kind, Object, Wire, WireCondition
from whyqueued.model.controllers import Controller, Progress, WorkType


class _RollingUpdate(Wire):
    max_unavailable: int | str = "25%"


class _Strategy(Wire):
    type: str = "RollingUpdate"
    rolling_update: _RollingUpdate = msgspec.field(default_factory=_RollingUpdate)


class _Claim(Object):
    spec: ClaimSpec = msgspec.field(default_factory=ClaimSpec)


class _Spec(Wire):
    replicas: int = 1
    template: PodTemplate = msgspec.field(default_factory=PodTemplate)
    strategy: _Strategy = msgspec.field(default_factory=_Strategy)
    paused: bool = False
    volume_claim_templates: tuple[_Claim, ...] = ()


class _Status(Wire):
    observed_generation: int = 0
    update_revision: str = ""
    conditions: tuple[WireCondition, ...] = ()


class _Replicated(Object):
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


def _keeps_old_pods(spec: _Spec) -> bool:
    if spec.strategy.type != "RollingUpdate":
        return False
    allowed = str(spec.strategy.rolling_update.max_unavailable)
    # A percentage is rounded down, so the default of 25% spares no pod of fewer than four.
    return (int(allowed[:-1]) * spec.replicas // 100 if "%" in allowed else int(allowed)) == 0


def _replicated(kind: str, source: _Replicated) -> Controller:
    spec, status = source.spec, source.status
    pods = pod_set(
        "main", spec.replicas, spec.template, "/spec/template", count_paths=("/spec/replicas",)
    )
    if pods.shape and spec.volume_claim_templates:
        claims = tuple(
            claim_per_pod(each.metadata.name, each.spec, "statefulset")
            for each in spec.volume_claim_templates
        )
        pods = replace(pods, shape=replace(pods.shape, volumes=pods.shape.volumes + claims))
    is_deployment = kind == "Deployment"
    seen = status.observed_generation or status.conditions
    return Controller(
        **wire.identity(source),
        kind=kind,
        group="apps",
        conditions=wire.conditions(status.conditions),
        pod_sets=(pods,),
        progress=Progress.ACTIVE if seen else Progress.UNSEEN,
        suspended=spec.paused,
        suspend_path="/spec/paused" if is_deployment else None,
        keeps_old_pods=is_deployment and _keeps_old_pods(spec),
        revision=status.update_revision,
        work_type=WorkType.INFERENCE,
    )


def other_owner(group: str, kind: str) -> Kind:
    return Kind(group, kind, "", Opaque, partial(opaque_owner, group, kind))


KINDS = tuple(
    Kind("apps", kind, f"{kind.lower()}s", _Replicated, partial(_replicated, kind))
    for kind in ("Deployment", "ReplicaSet", "StatefulSet")
)
