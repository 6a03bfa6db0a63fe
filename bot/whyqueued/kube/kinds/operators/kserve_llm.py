"""KServe's LLMInferenceServices, which run as Deployments or as LeaderWorkerSets."""

from collections.abc import Iterator

import msgspec

from whyqueued.kube import wire
from whyqueued.kube.kinds.operators.status import Status, state_of
from whyqueued.kube.pod_spec import PodSpec, PodTemplate, pod_set
from whyqueued.kube.wire import Kind, Object, Wire
from whyqueued.model.controllers import Controller, PodSetTemplate, WorkType

_GROUP, _KIND = "serving.kserve.io", "LLMInferenceService"
_COMPONENT = "app.kubernetes.io/component"


class _Parallelism(Wire):
    pipeline: int = 0
    data: int = 0
    data_local: int = 0

    @property
    def group_size(self) -> int:
        if self.data or self.data_local:
            return max(self.data // max(self.data_local, 1), 1)
        return max(self.pipeline, 1)


class _Scaling(Wire):
    min_replicas: int = 1


class _Servers(Wire):
    replicas: int | None = None
    scaling: _Scaling = msgspec.field(default_factory=_Scaling)
    parallelism: _Parallelism = msgspec.field(default_factory=_Parallelism)
    template: PodSpec | None = None
    worker: PodSpec | None = None


class _Named(Wire):
    name: str = ""


class _Spec(_Servers):
    prefill: _Servers | None = None
    base_refs: tuple[_Named, ...] = ()


class _Service(Object):
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: Status | None = None


def _pod_sets(servers: _Servers, prefill: bool) -> Iterator[PodSetTemplate]:
    groups = servers.scaling.min_replicas if servers.replicas is None else servers.replicas
    roles = {"": (servers.template, groups)}
    if servers.worker:
        workers = groups * (servers.parallelism.group_size - 1)
        roles = {
            "leader": (servers.template or servers.worker, groups),
            "worker": (servers.worker, workers),
        }
    for role, (spec, count) in roles.items():
        name = "-".join(filter(None, (role, "prefill" * prefill)))
        selects = {_COMPONENT: f"llminferenceservice-workload-{name}".removesuffix("-")}
        template = PodTemplate(spec=spec or PodSpec())
        yield pod_set(name or "main", count, template, None, selects=selects)


def _service(source: _Service) -> Controller:
    spec = source.spec
    prefill = _pod_sets(spec.prefill, prefill=True) if spec.prefill else ()
    stop = wire.kept_annotations(source.metadata).get(f"{_GROUP}/stop", "")
    return Controller(
        **wire.identity(source),
        **state_of(source.status),
        kind=_KIND,
        group=_GROUP,
        pod_sets=(*_pod_sets(spec, prefill=False), *prefill),
        # The configurations that it builds on may add GPUs.
        partly_read=bool(spec.base_refs),
        suspended=stop.lower() == "true",
        work_type=WorkType.INFERENCE,
    )


KINDS = (Kind(_GROUP, _KIND, "llminferenceservices", _Service, _service),)
