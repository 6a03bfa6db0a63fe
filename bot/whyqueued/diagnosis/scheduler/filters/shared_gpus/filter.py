"""Matches the card-by-card fit of HAMi, of Volcano's deviceshare plugin and of KAI."""

import re
from functools import lru_cache

from msgspec.structs import replace

from whyqueued.diagnosis.scheduler.filters.check import UNLIMITED, Check, Rejections
from whyqueued.diagnosis.scheduler.filters.rejected import Rejected, RejectedSet
from whyqueued.diagnosis.scheduler.filters.shared_gpus import ledger
from whyqueued.diagnosis.scheduler.filters.shared_gpus.demand import Demand, demand_of
from whyqueued.diagnosis.scheduler.filters.shared_gpus.facts import (
    CardsInUse,
    CardsUnhealthy,
    CardTooSmall,
    GpuMemoryUnknown,
    GpusNotShared,
    NoSuchCard,
    OneShareOnly,
)
from whyqueued.diagnosis.scheduler.filters.shared_gpus.ledger import Cards, CardState
from whyqueued.model.caches import cached_on_nodes, cached_on_snapshot
from whyqueued.model.findings import NotModelled, Rejection
from whyqueued.model.node_tables import allocatable_column, node_column, node_partition
from whyqueued.model.nodes import NodeState
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import count_gpus, parse_amount
from whyqueued.model.shared_gpus import (
    KAI_COUNT,
    KAI_MEMORY,
    MEMORY_LABEL,
    NVIDIA_GPU,
    RESOURCE_NAMES,
    Share,
    registered,
    replicas_of,
)
from whyqueued.model.snapshot import Snapshot

MOST_PODS_ON_A_NODE = 512
_OTHER_VENDOR = re.compile(r"hami\.io/node-.*register.*")

_Verdict = Rejection | int
"""Why no pod fits, or how many do."""


def shared_gpus(pod: Pod, snapshot: Snapshot) -> Check | None:
    demand = demand_of(pod, snapshot)
    return _check(snapshot, demand) if demand else None


@cached_on_snapshot
def _check(snapshot: Snapshot, demand: Demand) -> Check:
    index, rules = snapshot.index, replace(demand, nodes=frozenset(), exclusive=False)
    judged, room = index.set_of(demand.nodes), _room(snapshot, rules)
    sets = [RejectedSet(n & judged, why) for why, n in _refusals(snapshot, rules).groups.items()]
    if demand.exclusive:
        plain = allocatable_column(snapshot, demand.resource).at_least(1) - judged
        sets.append(RejectedSet(plain, GpusNotShared(demand.scheme)))
    return Check(
        rejected=Rejected(index, [each for each in sets if each.nodes]),
        room=lambda name: room.most(index.set_of([name])) if name in judged else UNLIMITED,
        room_for=lambda copies: room.at_least(copies) | (index.all - judged),
    )


@node_partition
def _refusals(state: NodeState, demand: Demand) -> Rejection | None:
    verdict = _verdict(state, demand)
    return None if isinstance(verdict, int) else verdict


@node_column
def _room(state: NodeState, demand: Demand) -> int:
    verdict = _verdict(state, demand)
    return verdict if isinstance(verdict, int) else 0


def _verdict(state: NodeState, demand: Demand) -> _Verdict:
    found = ledger.ledger_of(state)
    if found is None or found.scheme != demand.scheme:
        return 0
    now, emptied = (ledger.anonymous(c, demand.wishes) for c in (found.cards, found.emptied()))
    return _judge(demand, now, emptied)


@lru_cache(maxsize=4096)
def _judge(demand: Demand, cards: Cards, emptied: Cards) -> _Verdict:
    if count := ledger.copies(cards, demand.shares, demand.wishes, MOST_PODS_ON_A_NODE):
        return count
    if not cards:
        return NotModelled(f"the list of cards that {demand.scheme} wrote on the node")
    if any(each.card.mode == "mig" and not demand.wishes.refusal(each.card) for each in cards):
        return NotModelled(f"cards that {demand.scheme} cuts into MIG instances on demand")
    share = max(demand.shares, key=lambda each: (each.cards, each.memory_on(cards[0].card)))
    if ledger.copies(emptied, demand.shares, demand.wishes, 1):
        short = (s for s in demand.shares if ledger.choose(cards, s, demand.wishes) is None)
        return _in_use(demand, next(short, share), cards)
    return _never(demand, share, emptied)


def _in_use(demand: Demand, share: Share, cards: Cards) -> CardsInUse:
    wishes = demand.wishes
    suitable = [
        each
        for each in cards
        if ledger.is_open(each.card, wishes) and not CardState(each.card).lacks(share)
    ]
    full = [each for each in suitable if each.lacks(share, wishes.alone)]
    with_room = len(suitable) - len(full)
    best = max(full or suitable, key=lambda each: (each.free_memory, -each.cores))
    lacking = best.lacks(share, wishes.alone) if with_room < share.cards else None
    wanted, free = share.memory_on(best.card), best.free_memory
    if lacking == "cores":
        wanted, free = share.cores, max(best.card.cores - best.cores, 0)
    elif lacking == "memory" and wanted == best.card.memory:
        lacking = "whole"
    in_percent = best.card.memory == ledger.KAI_MEMORY_IF_UNKNOWN and demand.scheme == "KAI"
    return CardsInUse(
        demand.scheme, lacking or "together", share.cards, with_room, wanted, free, in_percent
    )


def _never(demand: Demand, share: Share, emptied: Cards) -> Rejection:
    scheme, wishes, names = demand.scheme, demand.wishes, RESOURCE_NAMES.get(demand.scheme)
    cards = [each.card for each in emptied]
    accepted = [each for each in cards if not wishes.refusal(each)]
    if len(accepted) < share.cards <= len(cards):
        key, value = next(filter(None, map(wishes.refusal, cards)))
        return NoSuchCard(key, value, tuple(sorted({each.model for each in cards})))
    if len(cards) < share.cards:
        setting = names.cards if names else KAI_COUNT
        return CardTooSmall(scheme, "cards", share.cards, len(cards), setting)
    memory = sorted((each.memory for each in accepted), reverse=True)[share.cards - 1]
    if share.memory > memory:
        if scheme == "KAI" and memory == ledger.KAI_MEMORY_IF_UNKNOWN:
            return GpuMemoryUnknown(share.memory, MEMORY_LABEL)
        setting = names.memory if names else KAI_MEMORY
        return CardTooSmall(scheme, "memory", share.memory, memory, setting)
    if (healthy := sum(each.healthy for each in accepted)) < len(accepted):
        return CardsUnhealthy(scheme, len(accepted), healthy)
    wanted = sum(each.cards for each in demand.shares)
    return CardTooSmall(scheme, "together", wanted, len(accepted), demand.resource)


def unbookable_shares(pod: Pod, snapshot: Snapshot) -> Check | None:
    """For nodes that offer shares as if they were cards, with no card-by-card account."""
    mps, other_vendors = _nodes_offering_shares(snapshot)
    if not (mps or other_vendors) or not count_gpus(pod.shape.requests):
        return None
    most = [
        (parse_amount(name, amount), name)
        for each in pod.shape.containers
        for name, amount in (each.requests | each.limits).items()
        if name in (NVIDIA_GPU, f"{NVIDIA_GPU}.shared")
    ]
    return _unbookable(snapshot, *max(most, default=(0, "")))


@cached_on_nodes
def _unbookable(snapshot: Snapshot, wanted: int, resource: str) -> Check:
    mps, other_vendors = _nodes_offering_shares(snapshot)
    unknown = (NotModelled("the shares of accelerators other than NVIDIA's, which HAMi hands out"),)
    rejected: Rejections = dict.fromkeys(other_vendors, unknown)
    if wanted > 1:
        refusing = allocatable_column(snapshot, resource).at_least(1) & mps
        rejected = {**rejected, **dict.fromkeys(refusing, (OneShareOnly(resource, wanted),))}
    return Check(rejected=rejected)


@cached_on_nodes
def _nodes_offering_shares(snapshot: Snapshot) -> tuple[frozenset[str], frozenset[str]]:
    nodes = [state.node for state in snapshot.nodes.values()]
    mps = (n.name for n in nodes if (found := replicas_of(n)) and found.scheme == "MPS")
    others = (
        node.name
        for node in nodes
        if any(map(_OTHER_VENDOR.fullmatch, node.annotations)) and not registered(node)
    )
    return frozenset(mps), frozenset(others)
