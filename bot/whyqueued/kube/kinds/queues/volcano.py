"""Volcano's Job, PodGroup and Queue."""

import msgspec
from msgspec import field

from whyqueued.kube import wire
from whyqueued.kube.pod_spec import PodTemplate, pod_set
from whyqueued.kube.wire import Kind, Object, Wire, WireCondition, WireQuantities
from whyqueued.model.controllers import Controller, PodSetTemplate, Progress, WorkType
from whyqueued.model.quantities import parse_resources
from whyqueued.model.volcano import (
    JOB_GROUP,
    MINIMUM_ANNOTATION,
    QUEUE_ANNOTATION,
    TASK_KEY,
    VOLCANO,
    VolcanoGroup,
    VolcanoQueue,
)

_PROGRESS = {
    "": Progress.UNSEEN,
    "Completing": Progress.SUCCEEDED,
    "Completed": Progress.SUCCEEDED,
    "Failed": Progress.FAILED,
    "Terminating": Progress.FAILED,
    "Terminated": Progress.FAILED,
}


class _Task(Wire):
    name: str = ""
    replicas: int = 0
    min_available: int | None = None
    template: PodTemplate = field(default_factory=PodTemplate)


class _JobSpec(Wire):
    queue: str = ""
    scheduler_name: str = ""
    priority_class_name: str = ""
    min_available: int = 0
    tasks: tuple[_Task, ...] = ()


class _State(Wire):
    phase: str = ""
    message: str = ""


class _JobStatus(Wire):
    state: _State = field(default_factory=_State)


class _Job(Object):
    spec: _JobSpec = field(default_factory=_JobSpec)
    status: _JobStatus = field(default_factory=_JobStatus)


def _job(source: _Job) -> Controller:
    """Its queue and minimum become the annotations by which other kinds state theirs."""
    spec, state = source.spec, source.status.state
    identity = wire.identity(source)
    stated = {QUEUE_ANNOTATION: spec.queue or "default"}
    least = spec.min_available or sum(
        each.replicas if each.min_available is None else each.min_available for each in spec.tasks
    )
    replicas = sum(each.replicas for each in spec.tasks)
    if least != replicas:
        stated[MINIMUM_ANNOTATION] = str(least)
    return Controller(
        **identity | {"annotations": identity["annotations"] | stated},
        kind="Job",
        group=JOB_GROUP,
        pod_sets=tuple(_task(spec, index) for index in range(len(spec.tasks))),
        progress=_PROGRESS.get(state.phase, Progress.ACTIVE),
        status=state.phase,
        message=state.message,
        suspended=state.phase in ("Aborting", "Aborted"),
        cooperative=least >= replicas,
        work_type=WorkType.TRAINING,
    )


def _task(spec: _JobSpec, index: int) -> PodSetTemplate:
    task, path = spec.tasks[index], f"/spec/tasks/{index}"
    name = task.name or f"default{index}"
    pod = task.template.spec
    pod.scheduler_name = pod.scheduler_name or spec.scheduler_name or "volcano"
    pod.priority_class_name = pod.priority_class_name or spec.priority_class_name
    counts = {f"{path}/replicas": task.replicas}
    if task.min_available is not None:
        counts[f"{path}/minAvailable"] = task.min_available
    if spec.min_available:
        counts["/spec/minAvailable"] = spec.min_available
    # The count can be patched only if every minimum that depends on it simply equals it.
    alone = len(spec.tasks) == 1 or not spec.min_available
    return pod_set(
        name,
        task.replicas,
        task.template,
        f"{path}/template",
        count_paths=tuple(counts) if alone and len(set(counts.values())) == 1 else (),
        selects={TASK_KEY: name},
    )


class _NetworkTopology(Wire):
    mode: str = "hard"


class _GroupSpec(Wire):
    queue: str = ""
    min_member: int = 1
    min_task_member: dict[str, int] = {}
    min_resources: WireQuantities = {}
    priority_class_name: str = ""
    network_topology: _NetworkTopology | None = None
    sub_group_policy: tuple[msgspec.Raw, ...] = ()


class _Status(Wire):
    phase: str = ""
    conditions: tuple[WireCondition, ...] = ()
    state: str = ""
    allocated: WireQuantities = {}


class _Group(Object):
    spec: _GroupSpec = field(default_factory=_GroupSpec)
    status: _Status = field(default_factory=_Status)


def _group(source: _Group) -> VolcanoGroup:
    spec = source.spec
    least = {
        name: quantity
        for name, quantity in spec.min_resources.items()
        if not name.startswith(("requests.", "limits.", "count/"))
    }
    network, by_task = spec.network_topology, spec.min_task_member
    return VolcanoGroup(
        **wire.identity(source),
        conditions=wire.conditions(source.status.conditions),
        queue=spec.queue or "default",
        minimum=spec.min_member,
        task_minimums=by_task if sum(by_task.values()) <= spec.min_member else {},
        min_resources=parse_resources(least),
        priority_class=spec.priority_class_name,
        phase=source.status.phase,
        has_layout=bool(spec.sub_group_policy) or (network is not None and network.mode == "hard"),
    )


class _Guarantee(Wire):
    resource: WireQuantities = {}


class _QueueSpec(Wire):
    weight: int = 1
    priority: int = 0
    capability: WireQuantities = {}
    guarantee: _Guarantee = field(default_factory=_Guarantee)
    parent: str = ""


class _Queue(Object):
    spec: _QueueSpec = field(default_factory=_QueueSpec)
    status: _Status = field(default_factory=_Status)


def _queue(source: _Queue) -> VolcanoQueue:
    spec = source.spec
    return VolcanoQueue(
        **wire.identity(source),
        weight=max(spec.weight, 1),
        priority=spec.priority,
        capability=parse_resources(spec.capability),
        guarantee=parse_resources(spec.guarantee.resource),
        parent=spec.parent,
        state=source.status.state or "Open",
        allocated=parse_resources(source.status.allocated),
    )


KINDS = (
    Kind(JOB_GROUP, "Job", "jobs", _Job, _job),
    Kind(VOLCANO, "PodGroup", "podgroups", _Group, _group),
    Kind(VOLCANO, "Queue", "queues", _Queue, _queue, namespaced=False),
)
