"""Matches kube-scheduler's NodeResourcesFit plugin, and tells its one complaint apart into five."""

from whyqueued.diagnosis.filters.check import Check, Rejections
from whyqueued.diagnosis.health import broken_device_plugin, installed_gpus
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.findings import NotModelled, Rejection
from whyqueued.model.nodes import NodeState
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import Resources, is_accelerator, is_extended
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot


class NotEnoughFree(Rejection, frozen=True):
    CAUSE = Cause.CAPACITY_FULL

    resource: str
    wanted: int
    free: int


class NodeTooSmall(Rejection, frozen=True):
    CAUSE = Cause.LARGER_THAN_ANY_NODE

    resource: str
    wanted: int
    most: int
    capacity: int


class NotAdvertised(Rejection, frozen=True):
    CAUSE = Cause.RESOURCE_NOT_ADVERTISED

    resource: str
    offered: tuple[str, ...] = ()
    """The accelerators that the node offers instead."""
    silent_hardware: bool = False
    """It has GPUs, by its labels or its device plugin, and offers none."""
    plugin: Ref | None = None

    @property
    def verdict(self) -> Verdict:
        return Verdict.CHANGE_JOB if self.offered else Verdict.NEEDS_ADMIN


class DevicesLost(Rejection, frozen=True):
    CAUSE = Cause.NODES_UNAVAILABLE

    resource: str
    capacity: int
    allocatable: int
    plugin: Ref | None = None


class AtPodLimit(Rejection, frozen=True):
    CAUSE = Cause.POD_LIMIT_REACHED

    limit: int


def resources(pod: Pod, snapshot: Snapshot) -> Check:
    requests = pod.shape.requests
    return snapshot.memo(("resources", *requests.items()), lambda: _check(requests, snapshot))


def unseen_pods(pod: Pod, snapshot: Snapshot) -> Check | None:
    """Without every pod, a node that looks free may be full."""
    if snapshot.is_dump or snapshot.knows(Pod):
        return None
    unknown = (NotModelled("the pods of other namespaces could not be read"),)
    return snapshot.memo("unseen", lambda: Check(rejected=dict.fromkeys(snapshot.nodes, unknown)))


def copies_within(free: Resources, requests: Resources) -> int:
    copies = free.get("pods", 0)
    for name, wanted in requests.items():
        copies = min(copies, free.get(name, 0) // wanted)
    return max(copies, 0)


def _check(requests: Resources, snapshot: Snapshot) -> Check:
    nodes = snapshot.nodes
    rejected: dict[str, tuple[Rejection, ...]] = {}
    for resource, wanted in (*requests.items(), ("pods", 1)):
        for name, why in _short_of(resource, wanted, snapshot).items():
            rejected[name] = rejected[name] + why if name in rejected else why
    return Check(rejected=rejected, room=lambda name: copies_within(nodes[name].free, requests))


def _short_of(resource: str, wanted: int, snapshot: Snapshot) -> Rejections:
    def compute() -> Rejections:
        merely_full: dict[int, tuple[Rejection]] = {}
        rejected = {}
        for name, state in snapshot.nodes.items():
            free = state.free.get(resource, 0)
            if free >= wanted:
                continue
            if resource == "pods" or state.largest.get(resource, 0) < wanted:
                rejected[name] = (_never_enough(resource, wanted, state, snapshot),)
            elif free in merely_full:
                rejected[name] = merely_full[free]
            else:
                why = NotEnoughFree(resource, wanted, max(free, 0))
                rejected[name] = merely_full[free] = (why,)
        return rejected

    return snapshot.memo(("short", resource, wanted), compute)


def _never_enough(resource: str, wanted: int, state: NodeState, snapshot: Snapshot) -> Rejection:
    node = state.node
    allocatable, capacity = node.allocatable.get(resource, 0), node.capacity.get(resource, 0)
    if resource == "pods":
        return AtPodLimit(allocatable)
    if not is_extended(resource):
        if allocatable or not resource.startswith("hugepages-"):
            return NodeTooSmall(resource, wanted, max(state.largest.get(resource, 0), 0), capacity)
        return NotAdvertised(resource)
    if capacity >= wanted > allocatable:
        return DevicesLost(resource, capacity, allocatable, _plugin(state))
    if allocatable:
        return NodeTooSmall(resource, wanted, max(state.largest[resource], 0), capacity)
    if not is_accelerator(resource):
        return NotAdvertised(resource)
    offered, labelled = _hardware(snapshot)[node.name]
    plugin = _plugin(state) if not offered and _troubled_nodes(snapshot) & {node.name} else None
    if plugin and installed_gpus(node) >= wanted and _offered_elsewhere(resource, snapshot):
        return DevicesLost(resource, installed_gpus(node), 0, plugin)
    return NotAdvertised(resource, offered, not offered and (labelled or bool(plugin)), plugin)


def _plugin(state: NodeState) -> Ref | None:
    pod = broken_device_plugin(state)
    return pod.ref if pod else None


def _troubled_nodes(snapshot: Snapshot) -> set[str]:
    return snapshot.memo("troubled nodes", lambda: {pod.node for pod in snapshot.pods("troubled")})


def _hardware(snapshot: Snapshot) -> dict[str, tuple[tuple[str, ...], bool]]:
    """For each node, the accelerators it offers and whether anything says that it has some."""

    def of(state: NodeState) -> tuple[tuple[str, ...], bool]:
        node = state.node
        offered = tuple(sorted(r for r, n in node.allocatable.items() if n and is_accelerator(r)))
        present = node.labels.get("nvidia.com/gpu.present") == "true"
        return offered, bool(offered or present or node.gpu_model or installed_gpus(node))

    return snapshot.node_memo("hardware", lambda: {n: of(s) for n, s in snapshot.nodes.items()})


def _offered_elsewhere(resource: str, snapshot: Snapshot) -> bool:
    return snapshot.node_memo(
        ("offered", resource),
        lambda: any(resource in offered for offered, _ in _hardware(snapshot).values()),
    )
