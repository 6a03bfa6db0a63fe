"""The order of a ClusterQueue, and what is left of its quota when each turn comes."""

import math
from bisect import bisect_left
from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import islice
from operator import le
from threading import Lock
from typing import NamedTuple

from whyqueued.diagnosis.queues.entries import MAX_LISTED, Entry
from whyqueued.diagnosis.queues.kueue.flavors import Assignment, assign, borrows
from whyqueued.diagnosis.queues.kueue.ledger import Ledger
from whyqueued.diagnosis.queues.kueue.standing import competes, is_active, requests_refused
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.model.kueue import ClusterQueue, KueueWorkload


class Turn(NamedTuple):
    ledger: Ledger
    """After those ahead that fit have been let in."""
    let_in: tuple[Entry, ...] = ()
    head: KueueWorkload | None = None
    """Under StrictFIFO, the one ahead that does not fit."""


class _Refused:
    """Where one Workload did not fit, a larger one of the same make does not either."""

    def __init__(self) -> None:
        self._sizes: dict[Hashable, list[list[int]]] = {}

    def add(self, workload: KueueWorkload) -> None:
        make, size = self._measure(workload)
        self._sizes.setdefault(make, []).append(size)

    def covers(self, workload: KueueWorkload) -> bool:
        make, size = self._measure(workload)
        return any(all(map(le, smaller, size)) for smaller in self._sizes.get(make, ()))

    @staticmethod
    def _measure(workload: KueueWorkload) -> tuple[Hashable, list[int]]:
        if len(workload.pod_sets) != 1:
            # A smaller pod set can take the very flavor that the next one needs.
            return size_of(workload), []
        (pods,) = workload.pod_sets
        shape = pods.shape
        nodes = (*shape.node_selector.items(), shape.node_affinity, shape.tolerations)
        make = (workload.namespace, pods.topology, shape.runtime_class, nodes, *shape.requests)
        return make, [pods.min_count or pods.count, *shape.requests.values()]


class AdmissionOrder:
    def __init__(self, kueue: Kueue, queue: ClusterQueue) -> None:
        self._kueue, self._queue = kueue, queue
        waiting = (
            each for each in kueue.waiting.get(queue.name, ()) if competes(kueue, queue, each)
        )
        self.workloads = sorted(waiting, key=self._rank)
        self._turns: list[Turn] = []
        self._coming = self._walk()
        self._walking = Lock()

    @cached_property
    def first(self) -> list[Entry]:
        return [self._kueue.entry(each) for each in self.workloads[:MAX_LISTED]]

    def index(self, workload: KueueWorkload) -> int:
        """How many are ahead of it, or would be."""
        return bisect_left(self.workloads, self._rank(workload), key=self._rank)

    def turn(self, index: int) -> Turn:
        # Requests that pin the same snapshot share one walk.
        with self._walking:
            self._turns.extend(islice(self._coming, max(index + 1 - len(self._turns), 0)))
        return self._turns[min(index, len(self._turns) - 1)]

    def attempt(self, workload: KueueWorkload, ledger: Ledger) -> Assignment:
        return assign(self._kueue, self._queue, self._kueue.asks(workload), ledger)

    def _walk(self) -> Iterator[Turn]:
        turn, refused = Turn(self._kueue.ledger), _Refused()
        yield turn
        for workload in self.workloads:
            hopeless = refused.covers(workload) or requests_refused(workload)
            found = None if hopeless else self.attempt(workload, turn.ledger)
            if found and not found.refusals:
                ledger = turn.ledger.charged([(self._queue.name, found.usage)])
                turn = Turn(ledger, (*turn.let_in, self._kueue.entry(workload)))
            elif self._queue.strict:
                yield turn._replace(head=workload)
                return
            elif found:
                refused.add(workload)
            yield turn

    def _rank(self, workload: KueueWorkload) -> tuple[float, int, float, str, str]:
        usage = 0.0
        if self._queue.orders_by_usage and (local := self._kueue.local_queue(workload)):
            consumed = self._kueue.settings.weighted(local.consumed)
            usage = consumed / local.weight if local.weight else math.inf
        return usage, -workload.priority, age(self._kueue, workload), workload.uid, workload.name


def order_of(kueue: Kueue, queue: ClusterQueue) -> AdmissionOrder:
    return kueue.memo(("order", queue.name), lambda: AdmissionOrder(kueue, queue))


def age(kueue: Kueue, workload: KueueWorkload) -> float:
    """When it joined the line, which some evictions reset."""
    evicted = workload.condition("Evicted")
    if evicted and evicted.true and evicted.since:
        resets = kueue.settings.wait_for_pods_ready.requeuing_strategy.timestamp == "Eviction"
        if evicted.reason == "AdmissionCheck" or (evicted.reason == "PodsReadyTimeout" and resets):
            return evicted.since
    return workload.created or 0.0


def size_of(workload: KueueWorkload) -> tuple[object, ...]:
    """Equal for Workloads that ask for the same, as long as they are alive."""
    sets = ((p.count, p.min_count, p.topology, id(p.shape)) for p in workload.pod_sets)
    return (workload.namespace, *sets)


def heads_holding_back(
    kueue: Kueue, queue: ClusterQueue, workload: KueueWorkload, found: Assignment
) -> Iterator[tuple[ClusterQueue, KueueWorkload, Assignment]]:
    """Blocked StrictFIFO heads in its cohort that go first and keep the quota they wait for."""
    ledger = kueue.ledger
    mine = (borrows(ledger, queue, found.usage), -workload.priority, age(kueue, workload))
    for other, head, wants in kueue.memo(("heads", queue.name), lambda: _heads(kueue, queue)):
        if (borrows(ledger, other, wants.usage), -head.priority, age(kueue, head)) < mine:
            yield other, head, wants


def _heads(
    kueue: Kueue, queue: ClusterQueue
) -> list[tuple[ClusterQueue, KueueWorkload, Assignment]]:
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
