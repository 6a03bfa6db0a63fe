"""The order of a ClusterQueue, and what is left of its quota when each turn comes."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from whyqueued.diagnosis.queues.entries import MAX_LISTED, Entry
from whyqueued.diagnosis.queues.kueue.flavors import Assignment, assign, borrows
from whyqueued.diagnosis.queues.kueue.ledger import Ledger
from whyqueued.diagnosis.queues.kueue.standing import competes, is_active
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.model.kueue import ClusterQueue, Workload


class Turn(NamedTuple):
    ledger: Ledger
    """After those ahead that fit have been let in."""
    let_in: tuple[Entry, ...] = ()
    head: Workload | None = None
    """Under StrictFIFO, the one ahead that does not fit."""


class Order:
    def __init__(self, kueue: Kueue, queue: ClusterQueue) -> None:
        self._kueue, self._queue = kueue, queue
        waiting = (
            each for each in kueue.waiting.get(queue.name, ()) if competes(kueue, queue, each)
        )
        self.workloads = sorted(waiting, key=self._rank)

    @cached_property
    def first(self) -> list[Entry]:
        return [self._kueue.entry(each) for each in self.workloads[:MAX_LISTED]]

    def index(self, workload: Workload) -> int:
        """How many are ahead of it, or would be."""
        return bisect_left(self.workloads, self._rank(workload), key=self._rank)

    def turn(self, index: int) -> Turn:
        return self._turns[min(index, len(self._turns) - 1)]

    def attempt(self, workload: Workload, ledger: Ledger) -> Assignment:
        return assign(self._kueue, self._queue, self._kueue.asks(workload), ledger)

    @cached_property
    def _turns(self) -> list[Turn]:
        turns = [Turn(self._kueue.ledger)]
        refused = set()
        for workload in self.workloads:
            turn, size = turns[-1], size_of(workload)
            found = None if size in refused else self.attempt(workload, turn.ledger)
            if found and not found.refusals:
                ledger = turn.ledger.charged([(self._queue.name, found.usage)])
                turn = Turn(ledger, (*turn.let_in, self._kueue.entry(workload)))
            elif self._queue.strict:
                return [*turns, turn._replace(head=workload)]
            else:
                refused.add(size)
            turns.append(turn)
        return turns

    def _rank(self, workload: Workload) -> tuple[float, int, float, str, str]:
        usage = 0.0
        if self._queue.orders_by_usage and (local := self._kueue.local_queue(workload)):
            consumed = self._kueue.settings.weighted(local.consumed)
            usage = consumed / local.weight if local.weight else math.inf
        return usage, -workload.priority, age(self._kueue, workload), workload.uid, workload.name


def order_of(kueue: Kueue, queue: ClusterQueue) -> Order:
    return kueue.memo(("order", queue.name), lambda: Order(kueue, queue))


def age(kueue: Kueue, workload: Workload) -> float:
    """When it joined the line, which some evictions reset."""
    evicted = workload.condition("Evicted")
    if evicted and evicted.true and evicted.since:
        resets = kueue.settings.wait_for_pods_ready.requeuing_strategy.timestamp == "Eviction"
        if evicted.reason == "AdmissionCheck" or (evicted.reason == "PodsReadyTimeout" and resets):
            return evicted.since
    return workload.created or 0.0


def size_of(workload: Workload) -> tuple[object, ...]:
    """Equal for Workloads that ask for the same, as long as they are alive."""
    sets = ((p.count, p.min_count, p.topology, id(p.shape)) for p in workload.pod_sets)
    return (workload.namespace, *sets)


def heads_holding_back(
    kueue: Kueue, queue: ClusterQueue, workload: Workload, found: Assignment
) -> Iterator[tuple[ClusterQueue, Workload, Assignment]]:
    """Blocked StrictFIFO heads in its cohort that go first and keep the quota they wait for."""
    ledger = kueue.ledger
    mine = (borrows(ledger, queue, found.usage), -workload.priority, age(kueue, workload))
    for other, head, wants in kueue.memo(("heads", queue.name), lambda: _heads(kueue, queue)):
        if (borrows(ledger, other, wants.usage), -head.priority, age(kueue, head)) < mine:
            yield other, head, wants


def _heads(kueue: Kueue, queue: ClusterQueue) -> list[tuple[ClusterQueue, Workload, Assignment]]:
    heads = []
    for other in kueue.siblings(queue):
        # A queue that can always take its quota back has no need to keep it from others.
        if not other.strict or other.preemption.reclaim == "Any" or not is_active(kueue, other):
            continue
        order = order_of(kueue, other)
        for head in order.workloads[:1]:
            wants = order.attempt(head, kueue.ledger)
            if wants.shortages and not wants.never and not borrows(kueue.idle, other, wants.usage):
                heads.append((other, head, wants))
    return heads
