"""The order of one ClusterQueue's line."""

import math
from bisect import bisect_left
from functools import cached_property
from operator import itemgetter

from whyqueued.diagnosis.queues.entries import MAX_LISTED, Entry
from whyqueued.diagnosis.queues.kueue.eligibility import competes
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.diagnosis.queues.view import cached_on_view
from whyqueued.model.caches import ByIdentity
from whyqueued.model.kueue import ClusterQueue, KueueWorkload

Rank = tuple[float, int, float, str, str]


class AdmissionOrder:
    def __init__(self, kueue: Kueue, queue: ClusterQueue) -> None:
        self._kueue, self._queue = kueue, queue
        waiting = kueue.waiting.get(queue.name, ())
        ranked = [(self.rank(each), each) for each in waiting if competes(kueue, queue, each)]
        ranked.sort(key=itemgetter(0))
        self.ranks = [rank for rank, _ in ranked]
        self.workloads = [each for _, each in ranked]

    @cached_property
    def first(self) -> list[Entry]:
        return [self._kueue.entry(each) for each in self.workloads[:MAX_LISTED]]

    def index(self, workload: KueueWorkload) -> int:
        """How many are ahead of it, or would be."""
        return bisect_left(self.ranks, self.rank(workload))

    def rank(self, workload: KueueWorkload) -> Rank:
        usage = 0.0
        if self._queue.orders_by_usage and (local := self._kueue.local_queue(workload)):
            consumed = self._kueue.settings.weighted(local.consumed)
            usage = consumed / local.weight if local.weight else math.inf
        return usage, -workload.priority, self._kueue.age(workload), workload.uid, workload.name


def order_of(kueue: Kueue, queue: ClusterQueue) -> AdmissionOrder:
    return _order(kueue, ByIdentity(queue))


@cached_on_view
def _order(kueue: Kueue, queue: ByIdentity[ClusterQueue]) -> AdmissionOrder:
    return AdmissionOrder(kueue, queue.value)
