"""One ClusterQueue's waiting Workloads, as a run of scheduling cycles works through them."""

from bisect import insort
from heapq import heapify, heappop, heappush
from operator import itemgetter

from whyqueued.diagnosis.queues.kueue.alike import Alike
from whyqueued.diagnosis.queues.kueue.line import Rank, order_of
from whyqueued.diagnosis.queues.kueue.messages import is_inadmissible
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.model.kueue import ClusterQueue, KueueWorkload


class PendingQueue:
    """Under BestEffortFIFO a Workload that does not fit is parked, and all that are like it.

    Kueue calls those inadmissible, and tries them again only after quota has come free.
    """

    def __init__(self, kueue: Kueue, queue: ClusterQueue) -> None:
        self.queue, self._order = queue, order_of(kueue, queue)
        self.drafts: list[KueueWorkload] = []
        self.preemptor: KueueWorkload | None = None
        """It stays at the head until it is admitted or found not to fit."""
        self._numbers: dict[tuple[int, Alike], int] = {}
        self._groups: list[list[tuple[Rank, KueueWorkload]]] = []
        """Like Workloads, each group in the queue's order."""
        self.parked: set[int] = set()
        """Positions in the groups, which are the same for the same Workloads."""
        for rank, each in zip(self._order.ranks, self._order.workloads, strict=True):
            if each.is_draft:
                self.drafts.append(each)
                continue
            number = self._number(each)
            self._groups[number].append((rank, each))
            if not queue.strict and number not in self.parked and is_inadmissible(each):
                self.parked.add(number)
        self._firsts = self._first_of_each_group()

    def head(self) -> KueueWorkload | None:
        while not self.preemptor and self._firsts:
            rank, number = self._firsts[0]
            group = self._groups[number]
            if group and group[0][0] == rank and number not in self.parked:
                return group[0][1]
            heappop(self._firsts)
        return self.preemptor

    def add(self, workload: KueueWorkload) -> None:
        number = self._number(workload)
        insort(self._groups[number], (self._order.rank(workload), workload), key=itemgetter(0))
        self.parked.discard(number)
        heappush(self._firsts, (self._groups[number][0][0], number))

    def remove(self, workload: KueueWorkload) -> None:
        number, self.preemptor = self._number(workload), None
        group = self._groups[number]
        del group[next(n for n, (_, each) in enumerate(group) if each is workload)]
        if group:
            heappush(self._firsts, (group[0][0], number))

    def park(self, workload: KueueWorkload) -> None:
        self.preemptor = None
        if not self.queue.strict:
            self.parked.add(self._number(workload))

    def wake(self) -> None:
        self.parked = set()
        self._firsts = self._first_of_each_group()

    def _first_of_each_group(self) -> list[tuple[Rank, int]]:
        firsts = [(group[0][0], number) for number, group in enumerate(self._groups) if group]
        heapify(firsts)
        return firsts

    def _number(self, workload: KueueWorkload) -> int:
        number = self._numbers.setdefault((workload.priority, Alike(workload)), len(self._groups))
        if number == len(self._groups):
            self._groups.append([])
        return number
