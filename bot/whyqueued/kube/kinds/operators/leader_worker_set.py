"""LeaderWorkerSets."""

import msgspec
from msgspec.structs import replace

from whyqueued.kube import wire
from whyqueued.kube.kinds.operators.status import Status, state_of
from whyqueued.kube.pod_spec import PodTemplate, pod_set
from whyqueued.kube.wire import Kind, Object, Wire
from whyqueued.model.controllers import Controller, PodSetTemplate, WorkType

_GROUP = "leaderworkerset.x-k8s.io"
_PATH = "/spec/leaderWorkerTemplate"


class _Templates(Wire):
    size: int = 1
    leader_template: PodTemplate | None = None
    worker_template: PodTemplate = msgspec.field(default_factory=PodTemplate)


class _Spec(Wire):
    replicas: int = 1
    leader_worker_template: _Templates = msgspec.field(default_factory=_Templates)
    startup_policy: str = ""


class _LeaderWorkerSet(Object):
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: Status | None = None


def _pod_sets(spec: _Spec, own: dict[str, str]) -> tuple[PodSetTemplate, ...]:
    templates, groups = spec.leader_worker_template, spec.replicas
    workers = pod_set(
        "worker", groups * templates.size, templates.worker_template, f"{_PATH}/workerTemplate"
    )
    if templates.leader_template is None:
        # The leader is made from the workers' template, so a change must reach both.
        return (replace(workers, count_paths=(f"{_PATH}/size",) if groups == 1 else ()),)
    leaders = pod_set(
        "leader",
        groups,
        templates.leader_template,
        f"{_PATH}/leaderTemplate",
        selects=own | {"leaderworkerset.sigs.k8s.io/worker-index": "0"},
    )
    count, deferred = max(workers.count - groups, 0), spec.startup_policy == "LeaderReady"
    return leaders, replace(workers, count=count, selects=own, deferred=deferred)


def _leader_worker_set(source: _LeaderWorkerSet) -> Controller:
    own = {"leaderworkerset.sigs.k8s.io/name": source.metadata.name}
    return Controller(
        **wire.identity(source),
        **state_of(source.status),
        kind="LeaderWorkerSet",
        group=_GROUP,
        pod_sets=_pod_sets(source.spec, own),
        cooperative=True,
        pod_labels=own,
        work_type=WorkType.INFERENCE,
    )


KINDS = (Kind(_GROUP, "LeaderWorkerSet", "leaderworkersets", _LeaderWorkerSet, _leader_worker_set),)
