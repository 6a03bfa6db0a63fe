"""Lets totals count physical GPUs, whether they are handed out whole, by claim or in shares."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.nodes.health import installed_gpus
from whyqueued.diagnosis.scheduler.filters.devices import inventory
from whyqueued.diagnosis.scheduler.filters.devices.selection import Matcher
from whyqueued.diagnosis.scheduler.filters.devices.supply import taint_rules, taints_on
from whyqueued.diagnosis.scheduler.filters.shared_gpus.ledger import Ledger, ledger_of
from whyqueued.diagnosis.workloads.gpu_counts import is_gpu_driver
from whyqueued.model.caches import cached_on_snapshot
from whyqueued.model.devices import Device, ResourceSlice
from whyqueued.model.node_tables import node_partition
from whyqueued.model.nodes import Node, NodeState
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import Resources, count_gpus, is_accelerator
from whyqueued.model.records import Record, Ref
from whyqueued.model.shared_gpus import (
    NVIDIA_GPU,
    Replicas,
    Scheme,
    kai_share,
    registered,
    replicas_of,
)
from whyqueued.model.snapshot import Snapshot

_CLAIMED = "resource.k8s.io/gpu"


@cached_on_snapshot
def _recounted(snapshot: Snapshot) -> list[Record]:
    shared = {name for nodes in sharing_schemes(snapshot).groups.values() for name in nodes}
    changed = [each for name in shared for each in _shared(snapshot.nodes[name])]
    matcher = Matcher()
    for name, slices in inventory.slices_at(snapshot).items():
        state = snapshot.nodes.get(name)
        if state and name not in shared and not count_gpus(state.node.allocatable):
            changed += _claimed(snapshot, state, slices, matcher)
    return changed


def with_claims_counted(snapshot: Snapshot) -> Snapshot:
    """For counting only. A card with anything on it is used, and counts for its first pod."""
    changed = _recounted(snapshot)
    return snapshot.apply(changed) if changed else snapshot


def with_nodes_counted(snapshot: Snapshot) -> Snapshot:
    """The same for `nodes` alone, which spares copying every namespace's pods."""
    changed = {each.ref: each for each in _recounted(snapshot)}
    states = []
    for node in (each for each in changed.values() if isinstance(each, Node)):
        pods = (changed.get(each.ref, each) for each in snapshot.nodes[node.name].pods)
        states.append(NodeState.of(node, (each for each in pods if isinstance(each, Pod))))
    return snapshot.with_states(states) if states else snapshot


def card_ledger(state: NodeState) -> Ledger | None:
    """Only for a node whose cards are shared: by HAMi, by Volcano, or at present by KAI."""
    is_shared = registered(state.node) or any(p.annotations and kai_share(p) for p in state.pods)
    found = ledger_of(state) if is_shared else None
    return found if found and found.cards else None


@node_partition
def sharing_schemes(state: NodeState) -> Scheme | None:
    if not count_gpus(state.node.capacity):
        return None
    found = replicas_of(state.node) or card_ledger(state)
    return found.scheme if found else None


def _shared(state: NodeState) -> list[Record]:
    if replicas := replicas_of(state.node):
        return _replicated(state, replicas)
    if (ledger := card_ledger(state)) is None:
        return []
    cards, held = ledger.cards, Counter(pods[0].ref for pods in ledger.pods if pods)
    total = installed_gpus(state.node) if ledger.scheme == "KAI" else len(cards)
    offered = min(sum(each.card.healthy for each in cards), count_gpus(state.node.allocatable))
    return _counted(state, NVIDIA_GPU, total, offered, held)


def _replicated(state: NodeState, replicas: Replicas) -> list[Record]:
    """Which card a share is on is not recorded, so shares are counted as if packed."""
    held: Counter[Ref] = Counter()
    shares = 0
    for pod in state.pods:
        before, shares = math.ceil(shares / replicas.each), shares + count_gpus(pod.held)
        held[pod.ref] = math.ceil(shares / replicas.each) - before
    offered = min(math.ceil(count_gpus(state.node.allocatable) / replicas.each), replicas.cards)
    return _counted(state, NVIDIA_GPU, replicas.cards, offered, held)


def _claimed(
    snapshot: Snapshot, state: NodeState, slices: Sequence[ResourceSlice], matcher: Matcher
) -> list[Record]:
    taken, rules = inventory.taken_devices(snapshot), taint_rules(snapshot)
    cards: set[str] = set()
    open_cards: set[str] = set()
    users: dict[str, Ref] = {}
    for each in slices:
        for device in each.devices if each.node and is_gpu_driver(each.driver) else ():
            own = [f"{each.driver}/{each.pool}/{card}" for card in _cards_of(device)]
            cards.update(own)
            if next(taints_on(each, device, rules, matcher), None) is None:
                open_cards.update(own)
            if claim := taken.get((each.driver, each.pool, device.name)):
                user = next(inventory.consumers_of(claim, snapshot), None)
                users = dict.fromkeys(own, user.ref if isinstance(user, Pod) else claim.ref) | users
    if not cards:
        return []
    total = max(installed_gpus(state.node), len(cards))
    here = {pod.ref for pod in state.pods}
    # A card that is held for no pod that we can see is neither free nor anybody's.
    offered = (open_cards | users.keys()) - {card for card, ref in users.items() if ref not in here}
    return _counted(state, _CLAIMED, total, len(offered), Counter(users.values()))


def _cards_of(device: Device) -> Iterator[str]:
    """A partition names its card by the counters that it draws on, or by an attribute."""
    named = {each.name: each.value for each in device.attributes if each.name == "parentUUID"}
    yield from device.counter_sets or (named.get("parentUUID", device.name),)


def _counted(
    state: NodeState, resource: str, total: int, offered: int, held: Mapping[Ref, int]
) -> list[Record]:
    def with_count(amounts: Resources, count: int) -> Resources:
        others = {name: n for name, n in amounts.items() if not is_accelerator(name)}
        return others | {resource: count} if count else others

    node = state.node
    pods = (
        replace(pod, resized=with_count(pod.held, count))
        for pod in state.pods
        if (count := held.get(pod.ref, 0)) != count_gpus(pod.held)
    )
    capacity, allocatable = with_count(node.capacity, total), with_count(node.allocatable, offered)
    return [replace(node, capacity=capacity, allocatable=allocatable), *pods]
