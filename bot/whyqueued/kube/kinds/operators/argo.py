"""Argo Workflows, which make their pods step by step."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime

import msgspec
from msgspec.structs import replace

from whyqueued.config.yaml_text import load_documents
from whyqueued.kube import wire
from whyqueued.kube.kinds.operators.schedules import scheduled
from whyqueued.kube.kinds.operators.status import progress_of, refusal_in
from whyqueued.kube.pod_patch import patched
from whyqueued.kube.pod_spec import PodSpec, PodTemplate, WireContainer, pod_set
from whyqueued.kube.wire import Kind, Metadata, Object, Wire
from whyqueued.model.controllers import Controller, Hold, PodSetTemplate, WorkType
from whyqueued.model.records import Ref

_GROUP = "argoproj.io"
_LOCKED = re.compile(r"Waiting for (\S+) lock")
_LIMITED = re.compile(r"too many workflows|parallelism", re.IGNORECASE)


class _Pause(Wire):
    duration: str | int = ""


class _ContainerSet(Wire):
    containers: tuple[WireContainer, ...] = ()


class _Template(PodSpec):
    """Shares `nodeSelector`, `affinity`, `tolerations` and more with a pod spec."""

    name: str = ""
    metadata: Metadata = msgspec.field(default_factory=Metadata)
    container: WireContainer | None = None
    script: WireContainer | None = None
    container_set: _ContainerSet = msgspec.field(default_factory=_ContainerSet)
    sidecars: tuple[WireContainer, ...] = ()
    pod_spec_patch: str = ""
    suspend: _Pause | None = None
    active_deadline_seconds: int | str | None = None  # type: ignore[assignment]


class _Spec(_Template):
    templates: tuple[_Template, ...] = ()
    pod_priority_class_name: str = ""
    suspend: bool = False  # type: ignore[assignment]


class _Step(Wire):
    type: str = ""
    phase: str = ""
    template_name: str = ""
    message: str = ""


class _Lock(Wire):
    mutex: str = ""
    semaphore: str = ""
    holder: str = ""
    holders: tuple[str, ...] = ()


class _Locks(Wire):
    waiting: tuple[_Lock, ...] = ()


class _Status(Wire):
    phase: str = ""
    message: str = ""
    started_at: datetime | None = None
    nodes: dict[str, _Step] = {}
    synchronization: dict[str, _Locks] = {}


class _Workflow(Object):
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


def _pod_sets(spec: _Spec, refused: Sequence[_Step]) -> Iterator[PodSetTemplate]:
    for template in spec.templates:
        container = template.container or template.script
        main = [replace(container, name="main")] if container else template.container_set.containers
        if not main:
            continue
        pod = PodSpec(
            containers=(*main, *template.sidecars),
            init_containers=template.init_containers,
            node_selector=template.node_selector or spec.node_selector,
            affinity=template.affinity or spec.affinity,
            tolerations=template.tolerations or spec.tolerations,
            scheduler_name=template.scheduler_name or spec.scheduler_name,
            priority_class_name=template.priority_class_name or spec.pod_priority_class_name,
            service_account_name=template.service_account_name or spec.service_account_name,
        )
        due = sum(step.template_name == template.name for step in refused)
        try:
            for text in filter(None, (spec.pod_spec_patch, template.pod_spec_patch)):
                pod = patched(pod, *msgspec.convert(load_documents(text), tuple[PodSpec]))
            if not any("{{" in value for value in pod.node_selector.values()):
                yield pod_set(template.name, due, PodTemplate(template.metadata, pod), None)
        except (ValueError, msgspec.ValidationError):
            # Its resources are parameters, so only its pods can tell.
            continue


def _runs_pods(template: _Template) -> bool:
    return bool(template.container or template.script or template.container_set.containers)


def _is_held(message: str) -> bool:
    return bool(_LOCKED.search(message) or _LIMITED.search(message))


def _hold(namespace: str, status: _Status, pending: Sequence[_Step]) -> Hold | None:
    if any(step.type == "Pod" and not _is_held(step.message) for step in pending):
        # Steps that wait for a turn are then only behind one that cannot start.
        return None
    messages = (status.message, *(step.message for step in pending))
    message = next(filter(_is_held, messages), None)
    if message is None:
        return None
    if (locked := _LOCKED.search(message)) is None:
        return Hold(message=message)
    holders = {
        _holder(namespace, holder)
        for locks in status.synchronization.values()
        for lock in locks.waiting
        if locked[1] in (lock.mutex, lock.semaphore)
        for holder in (lock.holder, *lock.holders)
        if holder
    }
    return Hold(lock=locked[1], holders=tuple(sorted(holders)), message=message)


def _holder(namespace: str, written: str) -> Ref:
    """`namespace/workflow`, then perhaps a step; older versions give the name alone."""
    parts = written.split("/")
    namespace, name = parts[:2] if len(parts) > 1 else (namespace, written)
    return Ref("Workflow", namespace, name, _GROUP)


def _awaits_resume(spec: _Spec, status: _Status) -> bool:
    timed = {each.name for each in spec.templates if each.suspend and each.suspend.duration}
    return any(
        (step.type, step.phase) == ("Suspend", "Running") and step.template_name not in timed
        for step in status.nodes.values()
    )


def _workflow(source: _Workflow) -> Controller:
    spec, status = source.spec, source.status
    pending = [step for step in status.nodes.values() if step.phase == "Pending"]
    refused = [step for step in pending if refusal_in(step.message)]
    hold = _hold(source.metadata.namespace, status, pending)
    limit, sets = spec.active_deadline_seconds, tuple(_pod_sets(spec, refused))
    return Controller(
        **wire.identity(source),
        kind="Workflow",
        group=_GROUP,
        conditions=refusal_in(refused[0].message if refused else status.message),
        pod_sets=sets,
        partly_read=len(sets) < sum(map(_runs_pods, spec.templates)),
        progress=progress_of(status.phase, succeeded=["Succeeded"], failed=["Failed", "Error"]),
        status=status.phase,
        # Any other message may be a step's own output.
        message=hold.message if hold else "",
        started=wire.epoch(status.started_at),
        time_limit=limit if isinstance(limit, int) else None,
        suspended=spec.suspend or _awaits_resume(spec, status),
        suspend_path="/spec/suspend" if spec.suspend else None,
        on_demand=True,
        pod_labels={"workflows.argoproj.io/workflow": source.metadata.name},
        hold=hold,
        work_type=WorkType.TRAINING,
    )


KINDS = (
    Kind(_GROUP, "Workflow", "workflows", _Workflow, _workflow),
    scheduled(_GROUP, "CronWorkflow"),
)
