"""TrainJobs, and the runtimes that hold their templates."""

from collections.abc import Iterator
from functools import partial

import msgspec
from msgspec.structs import replace

from whyqueued.kube import wire
from whyqueued.kube.kinds.operators.jobset import NAME_LABEL, ROLE_LABEL, JobSetSpec, job_sets
from whyqueued.kube.kinds.operators.status import Status, state_of
from whyqueued.kube.pod_patch import patched
from whyqueued.kube.pod_spec import PodSpec, PodTemplate, WireContainer, WireResources, pod_set
from whyqueued.kube.wire import Kind, Object, Wire
from whyqueued.model.controllers import Controller, PodSetTemplate, WorkType
from whyqueued.model.records import Ref
from whyqueued.model.runtimes import (
    TRAINER_ROLE,
    UNSUPPORTED,
    ClusterTrainingRuntime,
    TrainingRuntime,
)

_GROUP = TrainingRuntime.GROUP
_BUILT_IN_MANAGER = "trainer.kubeflow.org/trainjob-controller"
_NO_CHANGE = WireContainer()


class _RuntimeRef(Wire):
    name: str = ""
    kind: str = ClusterTrainingRuntime.KIND


class _Trainer(Wire):
    num_nodes: int = 0
    image: str = ""
    resources_per_node: WireResources | None = None


class _Override(PodSpec):
    """Its pod's fields stand beside `targetJobs` in Trainer 2.0, and under `spec` in 2.1."""

    target_jobs: tuple[_RuntimeRef, ...] = ()
    spec: PodSpec | None = None


class _Template(Wire):
    spec: JobSetSpec = msgspec.field(default_factory=JobSetSpec)


class _Mpi(Wire):
    run_launcher_as_node: bool = False


class _Policy(Wire):
    num_nodes: int = 1
    mpi: _Mpi = msgspec.field(default_factory=_Mpi)


class _RuntimeSpec(Wire):
    ml_policy: _Policy = msgspec.field(default_factory=_Policy)
    template: _Template = msgspec.field(default_factory=_Template)


class _RuntimePatch(Wire):
    training_runtime_spec: _RuntimeSpec = msgspec.field(default_factory=_RuntimeSpec)


class _Spec(Wire):
    pod_spec_overrides: tuple[_Override, ...] = ()
    pod_template_overrides: tuple[_Override, ...] = ()
    runtime_patches: tuple[_RuntimePatch, ...] = ()
    runtime_ref: _RuntimeRef = msgspec.field(default_factory=_RuntimeRef)
    trainer: _Trainer = msgspec.field(default_factory=_Trainer)
    suspend: bool = False
    managed_by: str = ""
    active_deadline_seconds: int | None = None


class _TrainJob(Object):
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: Status | None = None


def _patches(spec: _Spec) -> Iterator[tuple[str, PodSpec]]:
    for override in (*spec.pod_spec_overrides, *spec.pod_template_overrides):
        yield from ((target.name, override.spec or override) for target in override.target_jobs)
    for patch in spec.runtime_patches:
        for job in patch.training_runtime_spec.template.spec.replicated_jobs:
            yield job.name, job.template.spec.template.spec


def _overrides(spec: _Spec) -> Iterator[PodSetTemplate]:
    """Each holds only what it overrides; a count of 0 leaves that to the runtime."""
    by_role = {TRAINER_ROLE: PodSpec()}
    for role, patch in _patches(spec):
        by_role[role] = patched(by_role.get(role, PodSpec()), patch)
    trainer = spec.trainer
    for role, pod in by_role.items():
        trains = role == TRAINER_ROLE
        container = WireContainer(TRAINER_ROLE, trainer.image, trainer.resources_per_node)
        template = PodTemplate(
            spec=replace(pod, containers=(container if trains else _NO_CHANGE,), init_containers=())
        )
        yield pod_set(role, trainer.num_nodes * trains, template, None, selects={ROLE_LABEL: role})


def _train_job(source: _TrainJob) -> Controller:
    spec = source.spec
    local = spec.runtime_ref.kind == TrainingRuntime.KIND
    namespace = source.metadata.namespace if local else ""
    unmade = source.status and any(c.reason == UNSUPPORTED for c in source.status.conditions)
    return Controller(
        **wire.identity(source),
        **state_of(source.status, succeeded=["Complete"], failed=[] if unmade else ["Failed"]),
        kind="TrainJob",
        group=_GROUP,
        pod_sets=tuple(_overrides(spec)),
        runtime=Ref(spec.runtime_ref.kind, namespace, spec.runtime_ref.name, _GROUP),
        time_limit=spec.active_deadline_seconds,
        suspended=spec.suspend,
        suspend_path="/spec/suspend",
        managed_by="" if spec.managed_by == _BUILT_IN_MANAGER else spec.managed_by,
        cooperative=True,
        pod_labels={NAME_LABEL: source.metadata.name},
        work_type=WorkType.TRAINING,
    )


class _Runtime(Object):
    spec: _RuntimeSpec = msgspec.field(default_factory=_RuntimeSpec)


def _runtime(cls: type[TrainingRuntime], source: _Runtime) -> TrainingRuntime:
    nodes = source.spec.ml_policy.num_nodes
    sets = tuple(
        replace(
            each,
            count=nodes if each.name == TRAINER_ROLE else each.count,
            path=None,
            count_paths=(),
        )
        for each in job_sets(source.spec.template.spec)
    )
    as_node = source.spec.ml_policy.mpi.run_launcher_as_node
    return cls(**wire.identity(source), pod_sets=sets, launcher_is_node=as_node)


KINDS = (
    Kind(_GROUP, "TrainJob", "trainjobs", _TrainJob, _train_job),
    *(
        Kind(
            _GROUP,
            cls.KIND,
            f"{cls.KIND.lower()}s",
            _Runtime,
            partial(_runtime, cls),
            namespaced=cls is TrainingRuntime,
        )
        for cls in (TrainingRuntime, ClusterTrainingRuntime)
    ),
)
