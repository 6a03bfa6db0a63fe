"""The kinds of KAI, the coscheduling plugin and Kubernetes' own gang scheduling."""

from msgspec import field

from whyqueued.kube import wire
from whyqueued.kube.wire import Kind, Object, Wire, WireCondition, WireQuantities
from whyqueued.model.gangs import (
    CoschedulingGroup,
    ElasticQuota,
    KaiGroup,
    KaiQueue,
    NativeGroup,
    NativeWorkload,
)
from whyqueued.model.quantities import is_accelerator, parse_quantity, parse_resources
from whyqueued.model.records import Condition


class _GangPolicy(Wire):
    min_count: int = 1


class _Policy(Wire):
    gang: _GangPolicy = field(default_factory=_GangPolicy)


class _Member(Wire):
    policy: _Policy = field(default_factory=_Policy)


class _Share(Wire):
    quota: float = 0
    limit: float = 0


class _Shares(Wire):
    gpu: _Share = field(default_factory=_Share)


class _Spec(Wire):
    """The fields of all these kinds; no name means two things."""

    min_member: int = 1
    queue: str = ""
    parent_queue: str = ""
    resources: _Shares = field(default_factory=_Shares)
    max: WireQuantities = {}
    scheduling_policy: _Policy = field(default_factory=_Policy)
    pod_groups: tuple[_Member, ...] = ()


class _Attempt(WireCondition):
    reasons: tuple[WireCondition, ...] = ()


class _Status(Wire):
    conditions: tuple[WireCondition, ...] = ()
    scheduling_conditions: tuple[_Attempt, ...] = ()
    allocated: WireQuantities = {}


class _Object(Object):
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


def _kai_group(source: _Object) -> KaiGroup:
    reasons = tuple(
        Condition(
            latest.type,
            latest.status or "True",
            each.reason,
            each.message,
            wire.epoch(latest.last_transition_time),
        )
        for latest in source.status.scheduling_conditions[-1:]
        for each in latest.reasons or (latest,)
    )
    spec = source.spec
    return KaiGroup(
        **wire.identity(source), conditions=reasons, minimum=spec.min_member, queue=spec.queue
    )


def _kai_queue(source: _Object) -> KaiQueue:
    gpu, allocated = source.spec.resources.gpu, source.status.allocated
    held = [parse_quantity(str(n)) for name, n in allocated.items() if is_accelerator(name)]
    return KaiQueue(
        **wire.identity(source),
        parent=source.spec.parent_queue,
        quota=None if gpu.quota < 0 else gpu.quota,
        limit=None if gpu.limit < 0 else gpu.limit,
        allocated=float(sum(held)),
    )


def _coscheduling_group(source: _Object) -> CoschedulingGroup:
    return CoschedulingGroup(**wire.identity(source), minimum=source.spec.min_member)


def _elastic_quota(source: _Object) -> ElasticQuota:
    return ElasticQuota(**wire.identity(source), max=parse_resources(source.spec.max))


def _native_group(source: _Object) -> NativeGroup:
    return NativeGroup(
        **wire.identity(source),
        conditions=wire.conditions(source.status.conditions),
        minimum=source.spec.scheduling_policy.gang.min_count,
    )


def _native_workload(source: _Object) -> NativeWorkload:
    least = min((each.policy.gang.min_count for each in source.spec.pod_groups), default=1)
    return NativeWorkload(**wire.identity(source), minimum=least)


KINDS = (
    Kind(KaiGroup.GROUP, "PodGroup", "podgroups", _Object, _kai_group),
    Kind(KaiQueue.GROUP, "Queue", "queues", _Object, _kai_queue, namespaced=False),
    Kind(CoschedulingGroup.GROUP, "PodGroup", "podgroups", _Object, _coscheduling_group),
    Kind(ElasticQuota.GROUP, "ElasticQuota", "elasticquotas", _Object, _elastic_quota),
    Kind(NativeGroup.GROUP, "PodGroup", "podgroups", _Object, _native_group),
    Kind(NativeWorkload.GROUP, "Workload", "workloads", _Object, _native_workload),
)
