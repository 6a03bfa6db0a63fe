"""Polyaxon's Operation, and the kinds that later versions split it into. None has a `spec`."""

from functools import partial

import msgspec

from whyqueued.kube import wire
from whyqueued.kube.kinds.operators.kubeflow import Replicas, replica_sets
from whyqueued.kube.kinds.operators.status import Status, state_of
from whyqueued.kube.pod_spec import pod_set
from whyqueued.kube.wire import Kind, Object, Wire
from whyqueued.model.controllers import Controller, PodSetTemplate, WorkType

_RUN_LABEL = "app.kubernetes.io/instance"
_FRAMEWORKS = ("pytorch", "tf", "mpi", "paddle", "xgboost", "mx")


class _Distributed(Wire):
    replica_specs: dict[str, Replicas] = {}


class _Termination(Wire):
    active_deadline_seconds: int | None = None


class _Operation(Object):
    batch_job_spec: Replicas | None = None
    service_spec: Replicas | None = None
    pytorch_job_spec: _Distributed | None = None
    tf_job_spec: _Distributed | None = None
    mpi_job_spec: _Distributed | None = None
    paddle_job_spec: _Distributed | None = None
    xgboost_job_spec: _Distributed | None = None
    mx_job_spec: _Distributed | None = None
    termination: _Termination = msgspec.field(default_factory=_Termination)
    status: Status | None = None


def _pod_sets(source: _Operation) -> tuple[PodSetTemplate, ...]:
    """None for Ray and Dask, whose own objects below it tell."""
    if job := source.batch_job_spec:
        return (pod_set("main", 1, job.template, "/batchJobSpec/template"),)
    if service := source.service_spec:
        return (pod_set("main", service.replicas, service.template, "/serviceSpec/template"),)
    for framework in _FRAMEWORKS:
        if spec := getattr(source, f"{framework}_job_spec"):
            return replica_sets(spec.replica_specs, f"/{framework}JobSpec/replicaSpecs")
    return ()


def _operation(group: str, kind: str, source: _Operation) -> Controller:
    run, sets = source.metadata.labels.get(_RUN_LABEL), _pod_sets(source)
    return Controller(
        **wire.identity(source),
        **state_of(source.status, succeeded=["Succeeded", "Stopped"], failed=["Failed"]),
        kind=kind,
        group=group,
        pod_sets=sets,
        time_limit=source.termination.active_deadline_seconds,
        cooperative=any(each.selects for each in sets),
        pod_labels={_RUN_LABEL: run} if run else {},
        work_type=WorkType.DEVELOPMENT if source.service_spec else WorkType.TRAINING,
    )


KINDS = tuple(
    Kind(group, kind, f"{kind.lower()}s", _Operation, partial(_operation, group, kind))
    for group, kind in (
        ("core.polyaxon.com", "Operation"),
        ("polyaxon.com", "Job"),
        ("polyaxon.com", "Service"),
        ("polyaxon.com", "KfJob"),
        ("polyaxon.com", "Cluster"),
    )
)
