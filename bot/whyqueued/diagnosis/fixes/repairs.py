"""Nodes brought back into service."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.fixes.pending import PendingPods
from whyqueued.diagnosis.nodes.health import (
    bad_conditions,
    driver_upgrade,
    installed_gpus,
    out_of_service,
    taint_state,
)
from whyqueued.diagnosis.scheduler.filters.resources import DevicesLost, NotAdvertised
from whyqueued.diagnosis.scheduler.filters.taints import OutOfService
from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.diagnosis.workloads.kubectl import Command
from whyqueued.model.findings import Fact, Rejection
from whyqueued.model.nodes import Node, NodeState
from whyqueued.model.quantities import count_gpus, is_accelerator, is_extended
from whyqueued.model.selectors import Taint
from whyqueued.model.snapshot import Snapshot

_NVIDIA_GPU = "nvidia.com/gpu"
_SET_BY_KUBERNETES = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/")


class RepairNodes(Fact, frozen=True):
    nodes: tuple[str, ...]
    states: tuple[str, ...]
    """What is wrong with them, in plain words."""


def repaired(snapshot: Snapshot, node_names: Iterable[str]) -> Snapshot:
    """Without their cordons, fault taints and bad conditions, and with every GPU working."""
    states = filter(None, map(snapshot.nodes.get, node_names))
    return snapshot.apply(_mended(state.node) for state in states)


def is_repairable(why: Rejection) -> bool:
    if isinstance(why, OutOfService):
        return not why.passing
    return isinstance(why, DevicesLost) or (isinstance(why, NotAdvertised) and why.silent_hardware)


def repair(case: Case, names: Sequence[str]) -> Remedy:
    nodes = [case.snapshot.nodes[name].node for name in names]
    wrong = {out_of_service(node) or "missing GPUs" for node in nodes}
    return Remedy(
        fact=RepairNodes(tuple(names), tuple(sorted(wrong))),
        who="admin",
        apply=lambda case: replace(case, snapshot=repaired(case.snapshot, names)),
        burden=3,
        kind="repair",
        targets=tuple(node.ref for node in nodes),
        commands=tuple(_commands(nodes)),
    )


def _commands(nodes: Sequence[Node]) -> Iterator[Command]:
    """No command mends a fault, so for one there is only the command that shows it."""
    unwell = [
        n.name
        for n in nodes
        if not n.cordoned or bad_conditions(n) or _marks(n) or driver_upgrade(n)
    ]
    if unwell:
        yield ("kubectl", "describe", "node", *unwell)
    for node in nodes:
        if marks := _marks(node):
            yield ("kubectl", "taint", "node", node.name, *(f"{t.key}:{t.effect}-" for t in marks))
    if cordoned := [node.name for node in nodes if node.cordoned and not driver_upgrade(node)]:
        yield ("kubectl", "uncordon", *cordoned)


def _marks(node: Node) -> list[Taint]:
    """Fault taints that someone set. Kubernetes removes its own once the fault has gone."""
    faults = (each for each in node.taints if taint_state(each))
    return [each for each in faults if not each.key.startswith(_SET_BY_KUBERNETES)]


def fewest_to_repair(case: Case, pending: PendingPods, names: Sequence[str]) -> list[str]:
    """Enough of these nodes to make up the shortfall, the roomiest first."""
    room = {name: _room_if_mended(case.snapshot.nodes[name], pending) for name in names}
    chosen: list[str] = []
    short = pending.short
    for name in sorted(names, key=lambda name: -room[name]):
        if short > 0 and (room[name] or not chosen):
            chosen.append(name)
            short -= room[name]
    return chosen


def _room_if_mended(state: NodeState, pending: PendingPods) -> int:
    free = {
        name: n - state.used.get(name, 0) for name, n in _mended(state.node).allocatable.items()
    }
    return pending.room(free)


def _mended(node: Node) -> Node:
    devices = {name: amount for name, amount in node.capacity.items() if is_extended(name)}
    if not count_gpus(devices) and (labelled := installed_gpus(node)):
        devices[next(filter(is_accelerator, devices), _NVIDIA_GPU)] = labelled
    bad = bad_conditions(node)
    return replace(
        node,
        cordoned=False,
        taints=tuple(each for each in node.taints if not taint_state(each)),
        conditions=tuple(each for each in node.conditions if each not in bad),
        capacity=node.capacity | devices,
        allocatable=node.allocatable | devices,
    )
