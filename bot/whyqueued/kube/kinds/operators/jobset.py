"""JobSets."""

import msgspec
from msgspec.structs import replace

from whyqueued.kube import wire
from whyqueued.kube.kinds.batch import JobTemplate
from whyqueued.kube.kinds.operators.status import Status, state_of
from whyqueued.kube.pod_spec import pod_set
from whyqueued.kube.wire import Kind, Object, Wire
from whyqueued.model.controllers import Controller, PodSetTemplate, WorkType

NAME_LABEL = "jobset.sigs.k8s.io/jobset-name"
ROLE_LABEL = "jobset.sigs.k8s.io/replicatedjob-name"

_GROUP = "jobset.x-k8s.io"
_BUILT_IN_MANAGER = "jobset.sigs.k8s.io/jobset-controller"


class _Dependency(Wire):
    name: str = ""


class _ReplicatedJob(Wire):
    name: str = ""
    replicas: int = 1
    template: JobTemplate = msgspec.field(default_factory=JobTemplate)
    depends_on: tuple[_Dependency, ...] = ()


class _Startup(Wire):
    startup_policy_order: str = ""


class JobSetSpec(Wire):
    replicated_jobs: tuple[_ReplicatedJob, ...] = ()
    startup_policy: _Startup = msgspec.field(default_factory=_Startup)
    suspend: bool = False
    managed_by: str = ""


class _JobSet(Object):
    spec: JobSetSpec = msgspec.field(default_factory=JobSetSpec)
    status: Status | None = None


def job_sets(spec: JobSetSpec) -> tuple[PodSetTemplate, ...]:
    in_order = spec.startup_policy.startup_policy_order == "InOrder"
    return tuple(
        replace(
            _pods(job, f"/spec/replicatedJobs/{index}"),
            deferred=bool(job.depends_on) or (in_order and index > 0),
        )
        for index, job in enumerate(spec.replicated_jobs)
    )


def _pods(job: _ReplicatedJob, path: str) -> PodSetTemplate:
    spec = job.template.spec
    count_paths: tuple[str, ...] = ()
    if spec.width == 1 and job.replicas > 1:
        count_paths = (f"{path}/replicas",)
    elif job.replicas == 1:
        names = ("parallelism", "completions")[: 2 if spec.completions == spec.width else 1]
        count_paths = tuple(f"{path}/template/spec/{name}" for name in names)
    return pod_set(
        job.name,
        job.replicas * spec.width,
        spec.template,
        f"{path}/template/spec/template",
        count_paths=count_paths,
        selects={ROLE_LABEL: job.name},
    )


def _job_set(source: _JobSet) -> Controller:
    spec = source.spec
    return Controller(
        **wire.identity(source),
        **state_of(source.status, succeeded=["Completed"], failed=["Failed"]),
        kind="JobSet",
        group=_GROUP,
        pod_sets=job_sets(spec),
        suspended=spec.suspend,
        suspend_path="/spec/suspend",
        managed_by="" if spec.managed_by == _BUILT_IN_MANAGER else spec.managed_by,
        cooperative=True,
        pod_labels={NAME_LABEL: source.metadata.name},
        work_type=WorkType.TRAINING,
    )


KINDS = (Kind(_GROUP, "JobSet", "jobsets", _JobSet, _job_set),)
