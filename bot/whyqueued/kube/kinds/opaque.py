"""Owners of a kind that is not modelled, read by the conventions that most kinds follow."""

from collections.abc import Iterator
from typing import Any

import msgspec

from whyqueued.kube import wire
from whyqueued.kube.pod_spec import PodSpec, shape_of
from whyqueued.kube.wire import Object, WireCondition
from whyqueued.model.controllers import Controller, PodSetTemplate, Progress
from whyqueued.model.pods import PodShape
from whyqueued.model.records import Condition

_MOST_SHAPES = 20
_SUCCEEDED = {"succeeded", "success", "successful", "complete", "completed", "finished", "done"}
_FAILED = {"failed", "aborted", "cancelled", "canceled", "killed"}
# Flyte writes its protobuf enums as numbers or as names.
_FLYTE_PHASES = {0: "Ready", 1: "Running", 3: "Succeeded", 5: "Failed", 6: "Aborted"}
_FLYTE_RESOURCES = {
    **dict.fromkeys(("1", "CPU"), "cpu"),
    **dict.fromkeys(("2", "GPU"), "nvidia.com/gpu"),
    **dict.fromkeys(("3", "MEMORY"), "memory"),
}


class Opaque(Object):
    spec: Any = None
    status: Any = None
    # Flyte keeps its tasks beside `spec`, and KAITO has no `spec` at all.
    tasks: Any = None
    inference: Any = None
    tuning: Any = None


def opaque_owner(group: str, kind: str, source: Opaque) -> Controller | None:
    # A manifest that has not been submitted has no UID, and may leave its namespace out.
    if source.metadata.uid and not source.metadata.namespace:
        return None
    spec, status = (each if isinstance(each, dict) else {} for each in (source.spec, source.status))
    shapes: list[PodShape] = []
    for shape in _shapes([spec, source.tasks, source.inference, source.tuning]):
        if shape not in shapes and len(shapes) < _MOST_SHAPES:
            shapes.append(shape)
    phase, conditions = _phase(group, status), _conditions(status)
    suspended = spec.get("suspend") is True
    return Controller(
        **wire.identity(source),
        kind=kind,
        group=group,
        conditions=conditions,
        pod_sets=(PodSetTemplate(name="main", count=0),) if spec.get("replicas") == 0 else (),
        progress=Progress.UNSEEN if shapes and not status else _progress(phase, conditions),
        status=phase,
        message=max(_messages(status), key=len, default=""),
        suspended=suspended,
        suspend_path="/spec/suspend" if suspended else None,
        on_demand=True,
        opaque=True,
        embedded=tuple(shapes),
    )


def _phase(group: str, status: dict[str, Any]) -> str:
    phase = status.get("phase", status.get("state"))
    if isinstance(phase, dict):
        phase = phase.get("phase")
    if isinstance(phase, int) and "flyte" in group:
        return _FLYTE_PHASES.get(phase, "")
    return phase if isinstance(phase, str) and phase.isalpha() else ""


def _conditions(status: dict[str, Any]) -> tuple[Condition, ...]:
    try:
        written = msgspec.convert(status.get("conditions") or (), tuple[WireCondition, ...])
    except msgspec.ValidationError:
        return ()
    return wire.conditions(written)


def _progress(phase: str, conditions: tuple[Condition, ...]) -> Progress:
    words = {phase.lower(), *(each.type.lower() for each in conditions if each.true)}
    if words & _FAILED:
        return Progress.FAILED
    return Progress.SUCCEEDED if words & _SUCCEEDED else Progress.ACTIVE


def _messages(status: Any) -> Iterator[str]:
    for key, value in status.items() if isinstance(status, dict) else ():
        if key == "message" and isinstance(value, str):
            yield value
        yield from _messages(value)


def _shapes(value: Any) -> Iterator[PodShape]:
    if isinstance(value, list):
        for each in value:
            yield from _shapes(each)
    elif isinstance(value, dict):
        if shape := _shape(value):
            yield shape
        else:
            yield from _shapes(list(value.values()))


def _shape(fields: dict[str, Any]) -> PodShape | None:
    """Of a pod spec, or of anything else that states requests or limits."""
    if "containers" not in fields:
        sides = {side: _amounts(fields.get(side)) for side in ("requests", "limits")}
        # A storage claim states its size in the same way.
        if not any(sides.values()) or "storage" in sides["requests"]:
            return None
        limits = {n: v for n, v in sides["requests"].items() if "/" in n} | sides["limits"]
        fields = {"containers": [{"name": "main", "resources": sides | {"limits": limits}}]}
    try:
        shape = shape_of(msgspec.convert(fields, PodSpec))
    except (msgspec.ValidationError, ValueError):
        return None
    return shape if shape.containers else None


def _amounts(written: Any) -> dict[str, Any]:
    if not isinstance(written, list):
        return written if isinstance(written, dict) else {}
    named = ((str(each.get("name")), each) for each in written if isinstance(each, dict))
    return {_FLYTE_RESOURCES[n]: each.get("value") for n, each in named if n in _FLYTE_RESOURCES}
