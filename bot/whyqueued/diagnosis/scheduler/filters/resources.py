"""Matches kube-scheduler's NodeResourcesFit plugin, and tells its one complaint apart into five."""

import re
from collections.abc import Mapping
from difflib import SequenceMatcher
from functools import lru_cache

from whyqueued.diagnosis.nodes.health import broken_device_plugin, has_device_plugin, installed_gpus
from whyqueued.diagnosis.scheduler.filters.absence import everywhere
from whyqueued.diagnosis.scheduler.filters.check import Check, Rejections
from whyqueued.diagnosis.scheduler.filters.devices.inventory import slices_at
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.devices import DeviceClass
from whyqueued.model.findings import NotModelled, Rejection
from whyqueued.model.nodes import Node, NodeState
from whyqueued.model.pods import DEFAULT_SCHEDULER, Pod
from whyqueued.model.quantities import Resources, is_accelerator, is_extended
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot

_A_MISSPELLING = 0.75
_SHARE_OF_A_CARD = re.compile(r"/.*gpu.*(mem|core)", re.IGNORECASE)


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
    """What the node offers instead: other accelerators, or resources with a like name."""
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
    beyond = _left_to_its_scheduler(pod, snapshot)
    requests = {name: n for name, n in pod.shape.requests.items() if name not in beyond}
    return snapshot.memo(("resources", *requests.items()), lambda: _check(requests, snapshot))


def shared_cards(pod: Pod, snapshot: Snapshot) -> Check | None:
    unknown = [
        NotModelled(f"{name}, which the scheduler {pod.shape.scheduler} hands out")
        for name in _left_to_its_scheduler(pod, snapshot)
    ]
    return Check(rejected=everywhere(snapshot, unknown)) if unknown else None


def _left_to_its_scheduler(pod: Pod, snapshot: Snapshot) -> list[str]:
    """Schedulers that share out a card's memory or cores keep their own books."""
    if pod.shape.scheduler == DEFAULT_SCHEDULER:
        return []
    shares = filter(_SHARE_OF_A_CARD.search, pod.shape.requests)
    return [name for name in shares if not _is_offered(name, snapshot)]


def unseen_pods(pod: Pod, snapshot: Snapshot) -> Check | None:
    """Without every pod, a node that looks free may be full."""
    if snapshot.is_dump or snapshot.knows(Pod):
        return None
    unknown = (NotModelled("the pods of other namespaces could not be read"),)
    return snapshot.memo("unseen", lambda: Check(rejected=dict.fromkeys(snapshot.nodes, unknown)))


def copies_within(free: Resources, requests: Resources) -> int:
    copies = free.get("pods", 0)
    for name, wanted in requests.items():
        if (held := free.get(name, 0) // wanted) < copies:
            copies = held
    return copies if copies > 0 else 0


def free_amounts(snapshot: Snapshot, resource: str) -> Mapping[str, int]:
    """By node. One compact table is much faster to read again than every node's own."""
    return snapshot.per_node(
        ("free", resource), lambda states: {n: s.free.get(resource, 0) for n, s in states.items()}
    )


def _check(requests: Resources, snapshot: Snapshot) -> Check:
    nodes = snapshot.nodes
    rejected: dict[str, tuple[Rejection, ...]] = {}
    for resource, wanted in (*requests.items(), ("pods", 1)):
        short = _short_of(resource, wanted, snapshot)
        if any(each.extended_resource == resource for each in snapshot.all(DeviceClass)):
            short = {**short, **_left_to_devices(resource, snapshot)}
        both = {name: rejected[name] + short[name] for name in rejected.keys() & short.keys()}
        rejected.update(short)
        rejected.update(both)
    return Check(rejected=rejected, room=lambda name: copies_within(nodes[name].free, requests))


def _short_of(resource: str, wanted: int, snapshot: Snapshot) -> Rejections:
    offered_elsewhere = _is_offered(resource, snapshot)
    free_on = free_amounts(snapshot, resource)

    def judge(states: Mapping[str, NodeState]) -> dict[str, tuple[Rejection, ...]]:
        merely_full: dict[int, tuple[Rejection]] = {}
        alike: dict[Rejection, tuple[Rejection]] = {}
        rejected: dict[str, tuple[Rejection, ...]] = {}
        for name, state in states.items():
            free = free_on[name]
            if free >= wanted:
                continue
            if resource == "pods" or state.largest.get(resource, 0) < wanted:
                why = _never_enough(resource, wanted, state, offered_elsewhere)
                rejected[name] = alike.setdefault(why, (why,))
            elif free in merely_full:
                rejected[name] = merely_full[free]
            else:
                why = NotEnoughFree(resource, wanted, max(free, 0))
                rejected[name] = merely_full[free] = (why,)
        return rejected

    return snapshot.per_node(("short", resource, wanted, offered_elsewhere), judge)


def _left_to_devices(resource: str, snapshot: Snapshot) -> Rejections:
    unknown = (NotModelled(f"{resource} as served by a device class"),)
    published = snapshot.nodes.keys() & slices_at(snapshot).keys()
    return {n: unknown for n in published if not snapshot.nodes[n].node.allocatable.get(resource)}


def _never_enough(resource: str, wanted: int, state: NodeState, elsewhere: bool) -> Rejection:
    node = state.node
    allocatable, capacity = node.allocatable.get(resource, 0), node.capacity.get(resource, 0)
    if resource == "pods":
        return AtPodLimit(allocatable)
    if not is_extended(resource):
        if allocatable or not resource.startswith("hugepages-"):
            return NodeTooSmall(resource, wanted, max(state.largest.get(resource, 0), 0), capacity)
        return NotAdvertised(resource, _alike(resource, node))
    if allocatable:
        if capacity >= wanted > allocatable:
            return DevicesLost(resource, capacity, allocatable, _plugin(state))
        return NodeTooSmall(resource, wanted, max(state.largest[resource], 0), capacity)
    if capacity or is_accelerator(resource):
        return _none_offered(resource, wanted, state, elsewhere)
    return NotAdvertised(resource, _alike(resource, node))


def _alike(resource: str, node: Node) -> tuple[str, ...]:
    """What the node offers that the pod may have meant."""
    offered = (name for name, amount in node.allocatable.items() if amount)
    return tuple(sorted(name for name in offered if _resembles(resource, name)))


@lru_cache(maxsize=1024)
def _resembles(wanted: str, offered: str) -> bool:
    if wanted.startswith("hugepages-"):
        return offered.startswith("hugepages-")
    (domain, _, name), (its_domain, _, its_name) = wanted.partition("/"), offered.partition("/")
    if domain == its_domain:
        # A domain with a dot is a vendor's, whose resources have nothing else in common.
        return "." not in domain or SequenceMatcher(None, name, its_name).ratio() >= _A_MISSPELLING
    return name == its_name


def _none_offered(resource: str, wanted: int, state: NodeState, elsewhere: bool) -> Rejection:
    """`elsewhere` says whether any node offers the resource."""
    node, plugin = state.node, _plugin(state)
    capacity = node.capacity.get(resource, 0)
    offered = sorted(name for name, n in node.allocatable.items() if n and is_accelerator(name))
    if offered and capacity < wanted:
        return NotAdvertised(resource, tuple(offered))
    installed = capacity or installed_gpus(node)
    if elsewhere and 0 < installed < wanted:
        return NodeTooSmall(resource, wanted, installed, installed)
    # Many cards seldom fail at once, so with no plugin in sight it is the plugin that is down.
    plugin_down = plugin is not None or (capacity > 1 and not has_device_plugin(state))
    lost = (capacity or plugin) if elsewhere else (capacity and not plugin_down)
    if lost and installed >= wanted:
        return DevicesLost(resource, installed, 0, plugin)
    labelled = node.labels.get("nvidia.com/gpu.present") == "true" or node.gpu_model
    return NotAdvertised(resource, (), bool(labelled or installed or plugin), plugin)


def _plugin(state: NodeState) -> Ref | None:
    pod = broken_device_plugin(state)
    return pod.ref if pod else None


def _is_offered(resource: str, snapshot: Snapshot) -> bool:
    return snapshot.node_memo(
        ("offered", resource),
        lambda: any(state.node.allocatable.get(resource) for state in snapshot.nodes.values()),
    )
