"""Pods."""

from datetime import datetime
from sys import intern

import msgspec
from msgspec.structs import replace

from whyqueued.kube import wire
from whyqueued.kube.card_uses import card_uses
from whyqueued.kube.pod_spec import PodSpec, WireResources, shape_of
from whyqueued.kube.wire import Kind, Object, Wire, WireCondition, WireQuantities
from whyqueued.model.pods import ContainerState, Pod, PodShape
from whyqueued.model.quantities import Resources
from whyqueued.model.requests import larger_of, with_requests

_NO_CLAIMS: dict[str, str] = {}
_WORTH_KEEPING_WHEN_TRUE = ("DisruptionTarget", "PodResizePending")
# Any other exit message is the program's own output.
_RUNTIME_EXITS = ("StartError", "ContainerCannotRun")


class _Phase(Wire):
    reason: str = ""
    message: str = ""
    exit_code: int = 0
    started_at: datetime | None = None
    finished_at: datetime | None = None


class _State(Wire):
    waiting: _Phase | None = None
    running: _Phase | None = None
    terminated: _Phase | None = None


class _ContainerStatus(Wire):
    name: str = ""
    ready: bool = False
    restart_count: int = 0
    state: _State | None = None
    last_state: _State | None = None
    resources: WireResources | None = None
    allocated_resources: WireQuantities | None = None


class _ClaimStatus(Wire):
    name: str = ""
    resource_claim_name: str = ""


class _Status(Wire):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    nominated_node_name: str = ""
    start_time: datetime | None = None
    conditions: tuple[WireCondition, ...] = ()
    init_container_statuses: tuple[_ContainerStatus, ...] = ()
    container_statuses: tuple[_ContainerStatus, ...] = ()
    resource_claim_statuses: tuple[_ClaimStatus, ...] = ()


class _Pod(Object):
    spec: PodSpec = msgspec.field(default_factory=PodSpec)
    status: _Status = msgspec.field(default_factory=_Status)


def _pod(source: _Pod) -> Pod:
    meta, status = source.metadata, source.status
    node = intern(source.spec.node_name)
    shape = shape_of(source.spec)
    telling = [
        each
        for each in status.conditions
        if each.status != "True" or each.type in _WORTH_KEEPING_WHEN_TRUE
    ]
    claims = status.resource_claim_statuses
    return Pod(
        **wire.identity(source),
        conditions=wire.conditions(telling) if telling else (),
        shape=shape,
        node=node,
        nominated_node=status.nominated_node_name,
        phase=intern(status.phase),
        reason=status.reason,
        message=status.message,
        started=wire.epoch(status.start_time),
        resized=_resized(shape, status),
        states=_states(status),
        claim_names={c.name: c.resource_claim_name for c in claims} if claims else _NO_CLAIMS,
        cards=card_uses(meta, shape) if node else (),
        ended=_ended(status) if status.phase in ("Succeeded", "Failed") else None,
        finalizers=meta.finalizers if meta.deletion_timestamp else (),
    )


def _ended(status: _Status) -> float | None:
    states = (each.state for each in status.init_container_statuses + status.container_statuses)
    ends = [each.terminated.finished_at for each in states if each and each.terminated]
    return max(filter(None, map(wire.epoch, ends)), default=None)


def _states(status: _Status) -> tuple[ContainerState, ...]:
    states = [_state(each, True) for each in status.init_container_statuses if not each.ready]
    states += [_state(each, False) for each in status.container_statuses if not each.ready]
    return tuple(filter(None, states)) if states else ()


def _state(written: _ContainerStatus, init: bool) -> ContainerState | None:
    state = written.state or _State()
    if state.terminated and state.terminated.exit_code == 0:
        return None
    ended = state.terminated or (written.last_state or _State()).terminated
    message = state.waiting.message if state.waiting else ""
    if ended and ended.reason in _RUNTIME_EXITS:
        message = ended.message
    ended_at = ended.finished_at if ended else None
    return ContainerState(
        name=written.name,
        init=init,
        running=state.running is not None,
        waiting=(state.waiting.reason or "Waiting") if state.waiting else "",
        message=message,
        exit_code=ended.exit_code if ended else None,
        exit_reason=ended.reason if ended else "",
        restarts=written.restart_count,
        since=wire.epoch(state.running.started_at if state.running else ended_at),
    )


def _resized(shape: PodShape, status: _Status) -> Resources | None:
    """During an in-place resize a container holds the larger of what it has and what it wants."""
    reported = status.init_container_statuses + status.container_statuses
    actual = {each.name: each for each in reported if each.resources is not None}
    if not actual:
        return None
    refused = any(
        each.type == "PodResizePending" and each.reason == "Infeasible"
        for each in status.conditions
    )
    containers = list(shape.containers)
    for index, container in enumerate(containers):
        found = actual.get(container.name)
        if not found or not found.resources or (container.init and not container.sidecar):
            continue
        has, given = found.resources.requests, found.allocated_resources
        if has != container.requests or given not in (None, has):
            wanted = {} if refused else container.requests
            held = larger_of(wanted, wire.as_written(has), wire.as_written(given or {}))
            containers[index] = replace(container, requests=held, limits={})
    if tuple(containers) == shape.containers:
        return None
    return with_requests(replace(shape, containers=tuple(containers))).requests


KINDS = (Kind("", "Pod", "pods", _Pod, _pod),)
