"""Chooses the work that must end for a quota, or the nodes, to have enough."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import combinations
from math import comb

from whyqueued.diagnosis.fixes.clearing import fewest_to_leave, occupants, promising
from whyqueued.diagnosis.fixes.others import Others
from whyqueued.diagnosis.fixes.pending import PendingPods
from whyqueued.diagnosis.fixes.trial import Trial
from whyqueued.diagnosis.quota.pool_policy import OverPersonalQuota
from whyqueued.diagnosis.quota.resource_quota import STORED_PODS, OverNamespaceQuota
from whyqueued.diagnosis.scheduler.filters.host_ports import PortTaken
from whyqueued.diagnosis.scheduler.filters.pod_affinity import Repelled
from whyqueued.diagnosis.stages.shared_room import NoRoomOnCards
from whyqueued.model.causes import Cause, Trait
from whyqueued.model.findings import Holder, Rejection
from whyqueued.model.nodes import NodeState
from whyqueued.model.quantities import Resources, is_accelerator, total
from whyqueued.model.records import Ref

MOST_HOLDERS = 32
_MOST_SUMS = 3000
HELD_ON_NODES = Trait.HELD_ON_NODE.causes | {Cause.DEVICE_CLAIM_UNSATISFIED}

MayEnd = Callable[[Ref], bool]


class _Node:
    def __init__(self, state: NodeState, pending: PendingPods, others: Others) -> None:
        self.holding = others.holding(occupants(state, pending))
        self.in_the_way = set(_named_by(pending.near.fit.reasons(state.node.name)))
        self._free = state.free
        self._pending = pending

    def slots(self, gone: Collection[Ref]) -> int:
        return self._pending.room(self._free_without(gone)) if self.in_the_way.issubset(gone) else 0

    def next_slot(self, gone: list[Ref], may_end: MayEnd) -> list[Ref]:
        """Who else must end for one more pod to fit here; nobody if it cannot be done."""
        first = sorted(self.in_the_way.difference(gone))
        if not all(map(may_end, first)):
            return []
        gone = gone + first
        if first and self.slots(gone):
            return first
        left = {ref: held for ref, held in self.holding.items() if ref not in gone}
        free = self._free_without(gone)
        rest = fewest_to_leave(free, self._pending, left, lambda refs: may_end(refs[-1]))
        return first + rest if rest else []

    def _free_without(self, gone: Collection[Ref]) -> Resources:
        return total([self._free, *(self.holding[ref] for ref in gone if ref in self.holding)])


def holding_quota(trial: Trial, may_end: MayEnd) -> list[Ref]:
    if over := next(trial.facts(OverNamespaceQuota), None):
        if over.resource == STORED_PODS:
            # Ending work does not delete its pods.
            return []
        return _covering(over.holders, over.used + over.needed - over.hard, over.resource, may_end)
    if personal := next(trial.facts(OverPersonalQuota), None):
        lacking = sum(each.gpus for each in personal.holders) + personal.needed - personal.quota
        return _covering(personal.holders, lacking, None, may_end)
    queue = trial.found.queue
    line, rivals = queue.line, set(queue.rivals)
    if Cause.QUEUE_QUOTA_FULL in trial.causes and line and line.resource:
        lacking = trial.case.workload.requests.get(line.resource, 0) - (line.remaining or 0)
        holders = [each for each in line.holders if each.ref in rivals]
        if enough := _covering(holders, lacking, line.resource, may_end):
            return enough
    return list(filter(may_end, queue.rivals[:MOST_HOLDERS]))[:1]


def holding_room(trial: Trial, others: Others, may_end: MayEnd) -> list[Ref]:
    pending = trial.pending
    if pending is None:
        return []
    if on_cards := next(trial.facts(NoRoomOnCards), None):
        # What a card has free is not in a node's resources, so each round ends one more.
        return list(filter(may_end, (each.ref for each in on_cards.holders)))[:1]
    states = promising(trial.case.snapshot, pending, HELD_ON_NODES)
    nodes = [_Node(state, pending, others) for state in states]
    hosts: dict[Ref, list[_Node]] = {}
    for node in nodes:
        for ref in node.holding.keys() | node.in_the_way:
            hosts.setdefault(ref, []).append(node)
    ended: list[Ref] = []
    short = max(pending.short, 1)

    def gain(refs: list[Ref]) -> int:
        touched = {node for ref in refs for node in hosts[ref]}
        return min(sum(each.slots(ended + refs) - each.slots(ended) for each in touched), short)

    def cost(refs: list[Ref]) -> tuple[float, int, int]:
        stopped = [each for each in map(others.holder, refs) if not each.ending]
        gpus, cpu = sum(each.gpus for each in stopped), sum(each.cpu for each in stopped)
        return len(stopped) / gain(refs), gpus, cpu

    options = {node: node.next_slot(ended, may_end) for node in nodes}
    costs = {node: cost(refs) for node, refs in options.items() if refs}
    while short > 0 and costs and len(ended) <= MOST_HOLDERS:
        best = options[min(costs, key=costs.__getitem__)]
        short -= gain(best)
        ended += best
        for node in dict.fromkeys(node for ref in best for node in hosts[ref]):
            options[node] = node.next_slot(ended, may_end) if short > 0 else []
            costs.pop(node, None)
            if options[node]:
                costs[node] = cost(options[node])
    if short <= 0:
        return _fewer(ended, nodes, max(pending.short, 1), others, may_end)
    # Wide jobs also free nodes that were not weighed, which a simulation will show.
    wide = sum(max(each.gpus, each.pods) for each in map(others.holder, ended))
    return ended if wide >= pending.short else []


def _fewer(
    ended: list[Ref], nodes: Sequence[_Node], short: int, others: Others, may_end: MayEnd
) -> list[Ref]:
    """Tries every smaller set while there are few of them, else only leaving one out."""
    if len(ended) < 2 or any(others.holder(ref).ending for ref in ended):
        return ended
    goal = short + sum(node.slots(()) for node in nodes)

    def is_enough(refs: Collection[Ref]) -> bool:
        return sum(node.slots(refs) for node in nodes) >= goal

    for ref in ended:
        if is_enough(rest := [each for each in ended if each != ref]):
            ended = rest
    refs = sorted({ref for node in nodes for ref in (*node.holding, *node.in_the_way)})
    while len(ended) > 1 and comb(len(refs), len(ended) - 1) * len(nodes) <= _MOST_SUMS:
        smaller = combinations(filter(may_end, refs), len(ended) - 1)
        if (found := next(filter(is_enough, smaller), None)) is None:
            break
        ended = list(found)
    return ended


def _named_by(rejections: Iterable[Rejection]) -> Iterator[Ref]:
    for why in rejections:
        if isinstance(why, PortTaken | Repelled):
            yield why.holder
        # A claim or device in use: one holder a round, as the first may be enough.
        yield from getattr(why, "holders", ())[:1]


def _covering(
    holders: Sequence[Holder], lacking: int, resource: str | None, may_end: MayEnd
) -> list[Ref]:
    """The largest holders, then the smallest that covers the rest. No resource means GPUs."""
    name = (resource or "").removeprefix("requests.").removeprefix("limits.")

    def size(each: Holder) -> int:
        sizes = {"cpu": each.cpu, "memory": each.memory}
        return each.gpus if not name or is_accelerator(name) else sizes.get(name, each.pods)

    left = sorted(holders, key=size)
    chosen: list[Ref] = []
    while lacking > 0 and left and len(chosen) < MOST_HOLDERS:
        best = next((each for each in left if size(each) >= lacking), left[-1])
        left.remove(best)
        if may_end(best.ref):
            chosen.append(best.ref)
            lacking -= size(best)
    return chosen if lacking <= 0 else []
