"""Whom Kueue evicts under fair sharing: work of whichever queue borrows the largest share."""

from collections import deque
from collections.abc import Iterator

from whyqueued.diagnosis.queues.kueue.holders import EvictionRank, eviction_rank
from whyqueued.diagnosis.queues.kueue.ledger import Ledger, Share
from whyqueued.diagnosis.queues.kueue.occupancy import Occupancy
from whyqueued.diagnosis.queues.kueue.settings import FINAL_SHARE
from whyqueued.diagnosis.queues.kueue.targets import Preemptor
from whyqueued.model.kueue import KueueWorkload

_Candidates = dict[str, deque[KueueWorkload]]


def fair_targets(preemptor: Preemptor, occupancy: Occupancy) -> list[KueueWorkload]:
    search = _Search(preemptor, occupancy)
    for each in search.victims():
        search.evict(each)
        if preemptor.fits(search.left):
            return preemptor.fewest(search.left, search.evicted)
    return []


class _Search:
    def __init__(self, preemptor: Preemptor, occupancy: Occupancy) -> None:
        self._preemptor, self._own = preemptor, preemptor.queue.name
        self._path = occupancy.ledger.path(self._own)
        self.left = occupancy
        self.evicted: list[KueueWorkload] = []
        self._ledger = occupancy.ledger.charged([(self._own, preemptor.usage)])
        """Shares are compared as they would be with the preemptor admitted."""

    def evict(self, victim: KueueWorkload) -> None:
        self.evicted.append(victim)
        self.left = self._preemptor.without(self.left, victim)
        self._ledger = self._without(victim)

    def victims(self) -> Iterator[KueueWorkload]:
        """Each must be evicted before the next is asked for."""
        preemptor = self._preemptor
        others = (each.name for each in preemptor.kueue.siblings(self._own))
        names = [
            self._own,
            *(n for n in others if self._ledger.borrows_any(n, preemptor.contested)),
        ]
        candidates = {name: deque(preemptor.candidates_in(name)) for name in names}
        first, *later = preemptor.kueue.settings.fair_strategies
        reclaims = not self._ledger.borrows_any(self._own, preemptor.contested)
        passed_over: _Candidates = {}
        while queue := self._greediest(self._path[-1], candidates):
            each = candidates[queue].popleft()
            if queue == self._own or reclaims or self._is_fair(each, final=first == FINAL_SHARE):
                yield each
            else:
                passed_over.setdefault(queue, deque()).append(each)
        while later and (queue := self._greediest(self._path[-1], passed_over)):
            if self._is_fair(each := passed_over.pop(queue)[0], final=False):
                yield each

    def _is_fair(self, victim: KueueWorkload, *, final: bool) -> bool:
        """Compares the two sides just below the lowest cohort that they share."""
        path = self._ledger.path(victim.reserved_in)
        theirs = [each for each in path if each not in self._path][-1]
        ours = self._ledger.share([each for each in self._path if each not in path][-1])
        if final:
            return ours <= self._without(victim).share(theirs)
        return ours < self._ledger.share(theirs)

    def _without(self, victim: KueueWorkload) -> Ledger:
        return self._ledger.charged([(victim.reserved_in, victim.usage)], -1)

    def _greediest(self, owner: str, candidates: _Candidates) -> str | None:
        """The queue with candidates that is reached by always following the largest share."""
        ledger = self._ledger
        if owner not in self._path and not ledger.borrows_at_all(owner):
            return None
        if not ledger.children(owner):
            return owner if candidates.get(owner) else None
        found = {
            child: queue
            for child in ledger.children(owner)
            if (ledger.children(child) or candidates.get(child))
            and (queue := self._greediest(child, candidates))
        }

        def rank(child: str) -> tuple[Share, bool]:
            return ledger.share(child), bool(ledger.children(child))

        def next_victim(queue: str) -> tuple[bool, bool, EvictionRank]:
            first = eviction_rank(candidates[queue][0])
            return first[0], queue == self._own, first

        by_victim = sorted(found, key=lambda child: next_victim(found[child]))
        return found[max(by_victim, key=rank)] if found else None
