"""Nodes brought back into service."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.fixes.trial import Need
from whyqueued.diagnosis.nodes.health import (
    bad_conditions,
    installed_gpus,
    out_of_service,
    taint_state,
)
from whyqueued.diagnosis.scheduler.filters.resources import DevicesLost, NotAdvertised
from whyqueued.diagnosis.scheduler.filters.taints import OutOfService
from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.model.findings import Fact, Rejection
from whyqueued.model.nodes import Node, NodeState
from whyqueued.model.quantities import count_gpus, is_accelerator, is_extended
from whyqueued.model.snapshot import Snapshot

_NVIDIA_GPU = "nvidia.com/gpu"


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
    wrong = {out_of_service(case.snapshot.nodes[name].node) or "missing GPUs" for name in names}
    return Remedy(
        fact=RepairNodes(tuple(names), tuple(sorted(wrong))),
        who="admin",
        apply=lambda case: replace(case, snapshot=repaired(case.snapshot, names)),
        burden=3,
    )


def fewest_to_repair(case: Case, need: Need, names: Sequence[str]) -> list[str]:
    """Enough of these nodes to make up the shortfall, the roomiest first."""
    room = {name: _room_if_mended(case.snapshot.nodes[name], need) for name in names}
    chosen: list[str] = []
    short = need.short
    for name in sorted(names, key=lambda name: -room[name]):
        if short > 0 and (room[name] or not chosen):
            chosen.append(name)
            short -= room[name]
    return chosen


def _room_if_mended(state: NodeState, need: Need) -> int:
    free = {
        name: n - state.used.get(name, 0) for name, n in _mended(state.node).allocatable.items()
    }
    return need.room(free)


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
