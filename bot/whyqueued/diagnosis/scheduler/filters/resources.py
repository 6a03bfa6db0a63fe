"""Matches kube-scheduler's NodeResourcesFit plugin, and tells its one complaint apart into five."""

import re
from difflib import SequenceMatcher
from functools import lru_cache, partial

from whyqueued.diagnosis.nodes.health import broken_device_plugin, has_device_plugin, installed_gpus
from whyqueued.diagnosis.scheduler.filters.absence import everywhere
from whyqueued.diagnosis.scheduler.filters.check import Check
from whyqueued.diagnosis.scheduler.filters.devices.extended import (
    IMPLICIT_PREFIX,
    served_by_devices,
)
from whyqueued.diagnosis.scheduler.filters.rejected import Rejected, RejectedSet, varying
from whyqueued.diagnosis.scheduler.filters.shared_gpus.demand import demand_of
from whyqueued.model.caches import cached_on_snapshot
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.findings import NotModelled, Rejection
from whyqueued.model.node_sets import NodeSet
from whyqueued.model.node_tables import (
    allocatable_column,
    free_column,
    largest_column,
    node_partition,
    node_table,
    room_for,
)
from whyqueued.model.nodes import Node, NodeState
from whyqueued.model.pods import DEFAULT_SCHEDULER, Pod
from whyqueued.model.quantities import Resources, is_accelerator, is_extended
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot

_A_MISSPELLING = 0.75
_SHARE_OF_A_CARD = re.compile(r"/.*(gpu|dcu|mlu|ascend).*(mem|core)", re.IGNORECASE)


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
    """Leaves out what another filter judges: device by device, or card by card."""
    requests = pod.shape.requests
    beyond = _left_to_its_scheduler(pod, snapshot)
    elsewhere = {name: nodes for name, (_, nodes) in served_by_devices(pod, snapshot).items()}
    if demand := demand_of(pod, snapshot):
        beyond += demand.parts
        requests = requests | {demand.resource: sum(each.cards for each in demand.shares)}
        elsewhere[demand.resource] = demand.nodes | elsewhere.get(demand.resource, frozenset())
    amounts = tuple(each for each in requests.items() if each[0] not in beyond)
    return _check(snapshot, amounts, tuple(elsewhere.items()))


def shared_cards(pod: Pod, snapshot: Snapshot) -> Check | None:
    unknown = [
        NotModelled(f"{name}, which the scheduler {pod.shape.scheduler} hands out")
        for name in _left_to_its_scheduler(pod, snapshot)
    ]
    return Check(rejected=everywhere(snapshot, unknown)) if unknown else None


def _left_to_its_scheduler(pod: Pod, snapshot: Snapshot) -> list[str]:
    """A card's memory or cores, under a scheduler whose account of them we cannot read."""
    if pod.shape.scheduler == DEFAULT_SCHEDULER:
        return []
    shares = filter(_SHARE_OF_A_CARD.search, pod.shape.requests)
    unoffered = [name for name in shares if not _is_offered(snapshot, name)]
    demand = demand_of(pod, snapshot) if unoffered else None
    return [name for name in unoffered if not (demand and name in demand.parts)]


def unseen_pods(pod: Pod, snapshot: Snapshot) -> Check | None:
    """Without every pod, a node that looks free may be full."""
    if snapshot.is_dump or snapshot.knows(Pod):
        return None
    return _all_unknown(snapshot)


@cached_on_snapshot
def _all_unknown(snapshot: Snapshot) -> Check:
    unknown = NotModelled("the pods of other namespaces could not be read")
    return Check(rejected=everywhere(snapshot, [unknown]))


def copies_within(free: Resources, requests: Resources) -> int:
    copies = free.get("pods", 0)
    for name, wanted in requests.items():
        if (held := free.get(name, 0) // wanted) < copies:
            copies = held
    return copies if copies > 0 else 0


@node_table
def free_amounts(state: NodeState, resource: str) -> int:
    return state.free.get(resource, 0)


@cached_on_snapshot
def _check(
    snapshot: Snapshot,
    amounts: tuple[tuple[str, int], ...],
    elsewhere: tuple[tuple[str, frozenset[str]], ...],
) -> Check:
    """`elsewhere` has, for a resource, the nodes on which another filter judges it."""
    requests = dict(amounts)
    if not elsewhere:
        sets = [each for amount in (*amounts, ("pods", 1)) for each in _short_of(snapshot, *amount)]
        return Check(
            rejected=Rejected(snapshot.index, sets),
            room=lambda name: copies_within(snapshot.nodes[name].free, requests),
            room_for=partial(room_for, snapshot, free_column, requests),
        )
    exempt = {resource: snapshot.index.set_of(nodes) for resource, nodes in elsewhere}

    def room(name: str) -> int:
        counted = {r: n for r, n in amounts if r not in exempt or name not in exempt[r]}
        return copies_within(snapshot.nodes[name].free, counted)

    def nodes_with_room(copies: int) -> NodeSet:
        rest = {resource: n for resource, n in amounts if resource not in exempt}
        found = room_for(snapshot, free_column, rest, copies)
        for resource, nodes in exempt.items():
            found &= nodes | free_column(snapshot, resource).at_least(requests[resource] * copies)
        return found

    sets = [
        each._replace(nodes=nodes)
        for resource, wanted in (*amounts, ("pods", 1))
        for each in _short_of(snapshot, resource, wanted)
        if (nodes := each.nodes - exempt.get(resource, ()))
    ]
    return Check(rejected=Rejected(snapshot.index, sets), room=room, room_for=nodes_with_room)


@cached_on_snapshot
def _short_of(snapshot: Snapshot, resource: str, wanted: int) -> list[RejectedSet]:
    nodes, index = snapshot.nodes, snapshot.index
    short = index.all - free_column(snapshot, resource).at_least(wanted)
    full = short & largest_column(snapshot, resource).at_least(wanted)
    never = short if resource == "pods" else short - full
    sets = [
        *varying(
            short - never,
            lambda name: (NotEnoughFree(resource, wanted, max(nodes[name].free[resource], 0)),),
        )
    ]
    if never and (is_extended(resource) or resource.startswith("hugepages-")):
        alike = _too_few(snapshot, resource, wanted, _is_offered(snapshot, resource)).groups
        return sets + [RejectedSet(each & never, why) for why, each in alike.items()]
    # Hardly two jobs ask for the same CPU or memory, so these are not kept node by node.
    return [*sets, *varying(never, lambda n: (_never_enough(resource, wanted, nodes[n], True),))]


@node_partition
def _too_few(state: NodeState, resource: str, wanted: int, elsewhere: bool) -> Rejection | None:
    if state.largest.get(resource, 0) >= wanted:
        return None
    return _never_enough(resource, wanted, state, elsewhere)


def _never_enough(resource: str, wanted: int, state: NodeState, elsewhere: bool) -> Rejection:
    node = state.node
    allocatable, capacity = node.allocatable.get(resource, 0), node.capacity.get(resource, 0)
    if resource == "pods":
        return AtPodLimit(allocatable)
    if resource.startswith(IMPLICIT_PREFIX):
        return NotAdvertised(resource)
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


def _is_offered(snapshot: Snapshot, resource: str) -> bool:
    return bool(allocatable_column(snapshot, resource).at_least(1))
