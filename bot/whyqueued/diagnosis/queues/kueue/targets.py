"""Whom Kueue evicts for a Workload, where fair sharing is off."""

from collections.abc import Collection, Iterable, Iterator
from heapq import merge
from itertools import pairwise
from typing import NamedTuple

from whyqueued.diagnosis.queues.kueue.holders import QuotaHolders, eviction_rank
from whyqueued.diagnosis.queues.kueue.ledger import FlavorResource, Ledger
from whyqueued.diagnosis.queues.kueue.occupancy import Occupancy, TopologyAsks
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.model.deadline import check_deadline
from whyqueued.model.kueue import ClusterQueue, KueueWorkload, Usage


class Preemptor(NamedTuple):
    """A Workload that needs others evicted, and what it needs."""

    kueue: Kueue
    holders: QuotaHolders
    queue: ClusterQueue
    workload: KueueWorkload
    usage: Usage
    contested: Collection[FlavorResource]
    topology: TopologyAsks = {}
    gone: Collection[KueueWorkload] = ()
    """Evicted for another in this cycle."""

    def fits(self, occupancy: Occupancy, *, borrowing: bool = True) -> bool:
        if not occupancy.has_quota(self.queue.name, self.usage, borrowing=borrowing):
            return False
        return occupancy.place(self.kueue, self.topology) is not None

    def candidates_in(self, queue: str) -> Iterator[KueueWorkload]:
        policies = self.queue.preemption
        policy = policies.within if queue == self.queue.name else policies.reclaim
        found = self.holders.evictable(queue, policy, self.workload, self.contested)
        return (each for each in found if not any(each is other for other in self.gone))

    def without(self, occupancy: Occupancy, *victims: KueueWorkload) -> Occupancy:
        check_deadline()
        return occupancy.charged(map(self.holders.reservation, victims), -1)

    def fewest(
        self, occupancy: Occupancy, victims: list[KueueWorkload], *, borrowing: bool = True
    ) -> list[KueueWorkload]:
        """`occupancy` is without them all. Spares those not needed, the last chosen first."""
        needed = victims[-1:]
        for each in reversed(victims[:-1]):
            check_deadline()
            spared = occupancy.charged([self.holders.reservation(each)])
            if self.fits(spared, borrowing=borrowing):
                occupancy = spared
            else:
                needed.append(each)
        return needed[::-1]


class _Borrower(NamedTuple):
    below: tuple[str, ...]
    """The queue, and the cohorts above it that the preemptor's queue is not in."""
    outranked: bool
    """The preemptor's side of the tree is within its quota, so it may reclaim while it borrows."""


def classical_targets(preemptor: Preemptor, occupancy: Occupancy) -> list[KueueWorkload]:
    queue, ledger = preemptor.queue, occupancy.ledger
    borrowers = {
        name: each
        for name, each in _borrowers(preemptor, ledger)
        if next(preemptor.candidates_in(name), None)
    }
    below_nominal = not any(ledger.borrows_with(queue.name, *c, 1) for c in preemptor.contested)
    may_borrow = queue.preemption.while_borrowing
    if not borrowers or not (may_borrow or below_nominal):
        attempts = [True]
    else:
        borrow_first = may_borrow or any(each.outranked for each in borrowers.values())
        attempts = [borrow_first, not borrow_first]
    for borrowing in attempts:
        left, victims = occupancy, []
        for each in _in_order(preemptor, borrowers):
            if borrower := borrowers.get(each.reserved_in):
                over = all(left.ledger.borrows_any(n, preemptor.contested) for n in borrower.below)
                yields = not borrowing or borrower.outranked or _yields_to_borrower(preemptor, each)
                if not (over and yields):
                    continue
            left = preemptor.without(left, each)
            victims.append(each)
            if preemptor.fits(left, borrowing=borrowing):
                return preemptor.fewest(left, victims, borrowing=borrowing)
    return []


def _borrowers(preemptor: Preemptor, ledger: Ledger) -> Iterator[tuple[str, _Borrower]]:
    """The other queues that are over their quota, as is every cohort between them and it."""
    if preemptor.queue.preemption.reclaim == "Never":
        return

    def over(owner: str, above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        if ledger.borrows_any(owner, preemptor.contested):
            if not ledger.children(owner):
                yield (owner, *above)
            for child in ledger.children(owner):
                yield from over(child, (owner, *above))

    asked = {(f, name): n for f, amounts in preemptor.usage.items() for name, n in amounts.items()}
    path, outranked = ledger.path(preemptor.queue.name), False
    for own, cohort in pairwise(path):
        outranked |= not any(ledger.borrows_with(own, *key, n) for key, n in asked.items())
        asked = {key: ledger.passed_up(own, *key, n) for key, n in asked.items()}
        for child in (each for each in ledger.children(cohort) if each != own):
            yield from ((below[0], _Borrower(below, outranked)) for below in over(child, ()))


def _in_order(preemptor: Preemptor, borrowers: dict[str, _Borrower]) -> Iterator[KueueWorkload]:
    def among(queues: Iterable[str]) -> Iterator[KueueWorkload]:
        return merge(*map(preemptor.candidates_in, queues), key=eviction_rank)

    tiers = (
        [name for name, each in borrowers.items() if each.outranked],
        [name for name, each in borrowers.items() if not each.outranked],
        [preemptor.queue.name],
    )
    # A merge keeps the tiers' order among equals.
    return merge(*map(among, tiers), key=lambda each: not each.is_true("Evicted"))


def _yields_to_borrower(preemptor: Preemptor, victim: KueueWorkload) -> bool:
    policy = preemptor.queue.preemption
    low = policy.borrowing_threshold is None or victim.priority <= policy.borrowing_threshold
    return policy.while_borrowing and low and victim.priority < preemptor.workload.priority
