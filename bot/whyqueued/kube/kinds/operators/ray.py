"""RayClusters, RayJobs and RayServices."""

from datetime import datetime

import msgspec

from whyqueued.kube import wire
from whyqueued.kube.kinds.operators.status import Status, progress_of, state_of
from whyqueued.kube.pod_spec import PodTemplate, pod_set
from whyqueued.kube.wire import Kind, Object, Wire
from whyqueued.model.controllers import Controller, PodSetTemplate, WorkType
from whyqueued.model.records import Labels

_GROUP = "ray.io"
_CLUSTER_LABEL = "ray.io/cluster"
_BUILT_IN_MANAGER = "ray.io/kuberay-operator"


class _Group(Wire):
    group_name: str = ""
    template: PodTemplate = msgspec.field(default_factory=PodTemplate)
    replicas: int = 0
    min_replicas: int = 0
    max_replicas: int | None = None
    num_of_hosts: int = 1
    suspend: bool = False

    @property
    def pods(self) -> int:
        replicas = max(self.replicas, self.min_replicas)
        if self.max_replicas is not None:
            replicas = min(replicas, self.max_replicas)
        return 0 if self.suspend else replicas * self.num_of_hosts


class _ClusterSpec(Wire):
    head_group_spec: _Group = msgspec.field(default_factory=_Group)
    worker_group_specs: tuple[_Group, ...] = ()
    suspend: bool = False
    managed_by: str = ""


def _groups(spec: _ClusterSpec | None, path: str) -> tuple[PodSetTemplate, ...]:
    if spec is None:
        return ()
    head = pod_set(
        "head",
        1,
        spec.head_group_spec.template,
        f"{path}/headGroupSpec/template",
        selects={"ray.io/node-type": "head"},
    )
    workers = (
        pod_set(
            group.group_name,
            group.pods,
            group.template,
            f"{path}/workerGroupSpecs/{index}/template",
            count_paths=_count_paths(group, f"{path}/workerGroupSpecs/{index}"),
            selects={"ray.io/group": group.group_name},
        )
        for index, group in enumerate(spec.worker_group_specs)
    )
    return (head, *workers)


def _count_paths(group: _Group, path: str) -> tuple[str, ...]:
    # Bounds would undo a change to `replicas` alone.
    if group.num_of_hosts != 1:
        return ()
    bounds = {"minReplicas": group.min_replicas, "maxReplicas": group.max_replicas}
    return tuple(f"{path}/{name}" for name in ("replicas", *filter(bounds.get, bounds)))


def _manager(written: str) -> str:
    return "" if written == _BUILT_IN_MANAGER else written


class _Cluster(Object):
    spec: _ClusterSpec = msgspec.field(default_factory=_ClusterSpec)
    status: Status | None = None


def _cluster(source: _Cluster) -> Controller:
    return Controller(
        **wire.identity(source),
        **state_of(source.status),
        kind="RayCluster",
        group=_GROUP,
        pod_sets=_groups(source.spec, "/spec"),
        suspended=source.spec.suspend,
        suspend_path="/spec/suspend",
        managed_by=_manager(source.spec.managed_by),
        pod_labels={_CLUSTER_LABEL: source.metadata.name},
        work_type=WorkType.TRAINING,
    )


class _Policy(Wire):
    policy: str = "DeleteNone"


class _Deletion(Wire):
    on_success: _Policy = msgspec.field(default_factory=_Policy)
    on_failure: _Policy = msgspec.field(default_factory=_Policy)
    deletion_rules: tuple[_Policy, ...] = ()


class _JobSpec(Wire):
    ray_cluster_spec: _ClusterSpec | None = None
    submitter_pod_template: PodTemplate = msgspec.field(default_factory=PodTemplate)
    cluster_selector: Labels = {}
    suspend: bool = False
    managed_by: str = ""
    active_deadline_seconds: int | None = None
    shutdown_after_job_finishes: bool = False
    ttl_seconds_after_finished: int = 0
    deletion_strategy: _Deletion | None = None


class _JobStatus(Wire):
    """`message` is left out: it quotes the job's own logs."""

    job_deployment_status: str = ""
    reason: str = ""
    ray_cluster_name: str = ""
    start_time: datetime | None = None
    end_time: datetime | None = None


class _Job(Object):
    spec: _JobSpec = msgspec.field(default_factory=_JobSpec)
    status: _JobStatus = msgspec.field(default_factory=_JobStatus)


def _cleans_up_after(spec: _JobSpec, failed: bool) -> int | None:
    deletion = spec.deletion_strategy or _Deletion()
    policy = deletion.on_failure if failed else deletion.on_success
    if spec.shutdown_after_job_finishes or policy.policy != "DeleteNone":
        return spec.ttl_seconds_after_finished
    deleting = (each for each in deletion.deletion_rules if each.policy != "DeleteNone")
    return 0 if any(deleting) else None


def _job(source: _Job) -> Controller:
    spec, status = source.spec, source.status
    cluster = spec.cluster_selector.get(_CLUSTER_LABEL) or status.ray_cluster_name
    # Only its Job, once there is one, can tell that the submitter is due.
    submitter = pod_set(
        "submitter",
        0,
        spec.submitter_pod_template,
        "/spec/submitterPodTemplate",
        selects={"job-name": source.metadata.name},
    )
    return Controller(
        **wire.identity(source),
        kind="RayJob",
        group=_GROUP,
        pod_sets=(*_groups(spec.ray_cluster_spec, "/spec/rayClusterSpec"), submitter),
        progress=progress_of(
            status.job_deployment_status,
            succeeded=["Complete"],
            failed=["Failed", "ValidationFailed"],
        ),
        status=status.job_deployment_status,
        message=status.reason,
        started=wire.epoch(status.start_time),
        ended=wire.epoch(status.end_time),
        cleans_up_after=_cleans_up_after(spec, status.job_deployment_status == "Failed"),
        time_limit=spec.active_deadline_seconds,
        suspended=spec.suspend,
        suspend_path="/spec/suspend",
        managed_by=_manager(spec.managed_by),
        cooperative=True,
        pod_labels={_CLUSTER_LABEL: cluster} if cluster else {},
        work_type=WorkType.TRAINING,
    )


class _ServiceSpec(Wire):
    ray_cluster_config: _ClusterSpec = msgspec.field(default_factory=_ClusterSpec)
    suspend: bool = False


class _Serving(Wire):
    ray_cluster_name: str = ""


class _ServiceStatus(Status):
    active_service_status: _Serving = msgspec.field(default_factory=_Serving)
    pending_service_status: _Serving = msgspec.field(default_factory=_Serving)


class _Service(Object):
    spec: _ServiceSpec = msgspec.field(default_factory=_ServiceSpec)
    status: _ServiceStatus | None = None


def _service(source: _Service) -> Controller:
    spec, status = source.spec, source.status or _ServiceStatus()
    active = status.active_service_status.ray_cluster_name
    pending = status.pending_service_status.ray_cluster_name
    inner = spec.ray_cluster_config.suspend and not spec.suspend
    return Controller(
        **wire.identity(source),
        **state_of(source.status),
        kind="RayService",
        group=_GROUP,
        pod_sets=_groups(spec.ray_cluster_config, "/spec/rayClusterConfig"),
        suspended=spec.suspend or inner,
        suspend_path="/spec/rayClusterConfig/suspend" if inner else "/spec/suspend",
        keeps_old_pods=bool(active and pending),
        pod_labels={_CLUSTER_LABEL: pending or active} if pending or active else {},
        work_type=WorkType.INFERENCE,
    )


KINDS = (
    Kind(_GROUP, "RayCluster", "rayclusters", _Cluster, _cluster),
    Kind(_GROUP, "RayJob", "rayjobs", _Job, _job),
    Kind(_GROUP, "RayService", "rayservices", _Service, _service),
)
