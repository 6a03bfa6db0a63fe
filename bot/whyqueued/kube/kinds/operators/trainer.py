"""TrainJobs, and the runtimes that hold their templates."""

from functools import partial

import msgspec
from msgspec.structs import replace

from whyqueued.kube import wire
from whyqueued.kube.kinds.operators.jobset import NAME_LABEL, ROLE_LABEL, JobSetSpec, job_sets
from whyqueued.kube.kinds.operators.status import Status, state_of
from whyqueued.kube.pod_spec import PodSpec, PodTemplate, WireContainer, WireResources, pod_set
from whyqueued.kube.wire import Kind, Object, Wire
from whyqueued.model.controllers import Controller, WorkType
from whyqueued.model.records import Ref
from whyqueued.model.runtimes import (
    TRAINER_ROLE,
    UNSUPPORTED,
    ClusterTrainingRuntime,
    TrainingRuntime,
)

_GROUP = TrainingRuntime.GROUP
_BUILT_IN_MANAGER = "trainer.kubeflow.org/trainjob-controller"


class _RuntimeRef(Wire):
    name: str = ""
    kind: str = ClusterTrainingRuntime.KIND


class _Trainer(Wire):
    num_nodes: int = 0
    image: str = ""
    resources_per_node: WireResources | None = None


class _Spec(Wire):
    runtime_ref: _RuntimeRef = msgspec.field(default_factory=_RuntimeRef)
    trainer: _Trainer = msgspec.field(default_factory=_Trainer)
    suspend: bool = False
    managed_by: str = ""
    active_deadline_seconds: int | None = None


class _TrainJob(Object):
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: Status | None = None


def _train_job(source: _TrainJob) -> Controller:
    """Its one pod set holds only what it overrides; a count of 0 leaves that to the runtime."""
    spec, trainer = source.spec, source.spec.trainer
    container = WireContainer(TRAINER_ROLE, trainer.image, trainer.resources_per_node)
    overrides = pod_set(
        TRAINER_ROLE,
        trainer.num_nodes,
        PodTemplate(spec=PodSpec(containers=(container,))),
        None,
        selects={ROLE_LABEL: TRAINER_ROLE},
    )
    local = spec.runtime_ref.kind == TrainingRuntime.KIND
    namespace = source.metadata.namespace if local else ""
    unmade = source.status and any(c.reason == UNSUPPORTED for c in source.status.conditions)
    return Controller(
        **wire.identity(source),
        **state_of(source.status, succeeded=["Complete"], failed=[] if unmade else ["Failed"]),
        kind="TrainJob",
        group=_GROUP,
        pod_sets=(overrides,),
        runtime=Ref(spec.runtime_ref.kind, namespace, spec.runtime_ref.name, _GROUP),
        time_limit=spec.active_deadline_seconds,
        suspended=spec.suspend,
        suspend_path="/spec/suspend",
        managed_by="" if spec.managed_by == _BUILT_IN_MANAGER else spec.managed_by,
        cooperative=True,
        pod_labels={NAME_LABEL: source.metadata.name},
        work_type=WorkType.TRAINING,
    )


class _Policy(Wire):
    num_nodes: int = 1


class _Template(Wire):
    spec: JobSetSpec = msgspec.field(default_factory=JobSetSpec)


class _RuntimeSpec(Wire):
    ml_policy: _Policy = msgspec.field(default_factory=_Policy)
    template: _Template = msgspec.field(default_factory=_Template)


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
    return cls(**wire.identity(source), pod_sets=sets)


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
