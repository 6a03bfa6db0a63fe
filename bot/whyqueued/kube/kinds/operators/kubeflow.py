"""PyTorchJob and its siblings, and MPIJob."""

from collections.abc import Mapping
from functools import partial

import msgspec
from msgspec.structs import replace

from whyqueued.kube.kinds.operators.gang import with_gang
from whyqueued.kube.kinds.operators.status import Status, state_of
from whyqueued.kube.pod_spec import PodTemplate, pod_set
from whyqueued.kube.wire import Kind, Object, Wire
from whyqueued.model.controllers import Controller, PodSetTemplate, WorkType

_GROUP = "kubeflow.org"
_FRAMEWORKS = {
    "PyTorchJob": "pytorch",
    "TFJob": "tf",
    "XGBoostJob": "xgb",
    "PaddleJob": "paddle",
    "JAXJob": "jax",
    "MXJob": "mx",
    "MPIJob": "mpi",
}
_BUILT_IN_MANAGERS = ("kubeflow.org/training-operator", "kubeflow.org/mpi-operator")


class Replicas(Wire):
    replicas: int = 1
    template: PodTemplate = msgspec.field(default_factory=PodTemplate)


class _Scheduling(Wire):
    queue: str = ""
    min_available: int | None = None


class _RunPolicy(Wire):
    scheduling_policy: _Scheduling = msgspec.field(default_factory=_Scheduling)
    suspend: bool = False
    managed_by: str = ""
    active_deadline_seconds: int | None = None


class _Elastic(Wire):
    min_replicas: int | None = None


class _Spec(Wire):
    pytorch_replica_specs: dict[str, Replicas] = {}
    tf_replica_specs: dict[str, Replicas] = {}
    xgb_replica_specs: dict[str, Replicas] = {}
    paddle_replica_specs: dict[str, Replicas] = {}
    jax_replica_specs: dict[str, Replicas] = {}
    mx_replica_specs: dict[str, Replicas] = {}
    mpi_replica_specs: dict[str, Replicas] = {}
    run_policy: _RunPolicy = msgspec.field(default_factory=_RunPolicy)
    elastic_policy: _Elastic = msgspec.field(default_factory=_Elastic)
    launcher_creation_policy: str = ""


class _Job(Object):
    api_version: str = ""
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: Status | None = None


def replica_sets(
    specs: Mapping[str, Replicas], path: str, label: str = "replica-type"
) -> tuple[PodSetTemplate, ...]:
    return tuple(
        pod_set(
            role.lower(),
            each.replicas,
            each.template,
            f"{path}/{role}/template",
            count_paths=(f"{path}/{role}/replicas",) if role.lower() == "worker" else (),
            selects={f"training.kubeflow.org/{label}": role.lower()},
        )
        for role, each in sorted(specs.items())
    )


def _job(kind: str, source: _Job) -> Controller:
    spec, framework = source.spec, _FRAMEWORKS[kind]
    mpi_operator = kind == "MPIJob" and not source.api_version.endswith("/v1")
    sets = replica_sets(
        getattr(spec, f"{framework}_replica_specs"),
        f"/spec/{framework}ReplicaSpecs",
        "job-role" if mpi_operator else "replica-type",
    )
    if spec.launcher_creation_policy == "WaitForWorkersReady":
        sets = tuple(replace(each, deferred=each.name == "launcher") for each in sets)
    workers = sum(each.count for each in sets if each.name == "worker")
    policy = spec.run_policy
    gang = policy.scheduling_policy
    return Controller(
        **with_gang(source, gang.queue, gang.min_available),
        **state_of(source.status, succeeded=["Succeeded"], failed=["Failed"]),
        kind=kind,
        group=_GROUP,
        pod_sets=sets,
        time_limit=policy.active_deadline_seconds,
        suspended=policy.suspend,
        suspend_path="/spec/runPolicy/suspend",
        managed_by="" if policy.managed_by in _BUILT_IN_MANAGERS else policy.managed_by,
        cooperative=(spec.elastic_policy.min_replicas or workers) >= workers,
        pod_labels={"training.kubeflow.org/job-name": source.metadata.name},
        work_type=WorkType.TRAINING,
    )


KINDS = tuple(
    Kind(_GROUP, kind, f"{kind.lower()}s", _Job, partial(_job, kind)) for kind in _FRAMEWORKS
)
