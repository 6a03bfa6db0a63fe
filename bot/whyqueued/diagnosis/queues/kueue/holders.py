"""The Workloads that hold quota as a simulation goes on, in the order that Kueue evicts them."""

from bisect import insort
from collections.abc import Collection, Iterator

from whyqueued.diagnosis.queues.kueue.ledger import FlavorResource
from whyqueued.diagnosis.queues.kueue.occupancy import Reservation, reservation_of
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.model.kueue import KueueWorkload

EvictionRank = tuple[bool, int, float, str, str]


def eviction_rank(workload: KueueWorkload) -> EvictionRank:
    """Those already on their way out, then the lowest priority, then the latest to get quota."""
    reserved = workload.condition("QuotaReserved")
    since = (reserved.since if reserved else None) or 0.0
    return not workload.is_true("Evicted"), workload.priority, -since, workload.uid, workload.name


class QuotaHolders:
    """Private to one simulation, which changes it."""

    def __init__(self, kueue: Kueue) -> None:
        self._kueue = kueue
        self._by_queue: dict[str, list[KueueWorkload]] = {}
        self._reservations: dict[tuple[str, str], Reservation] = {}

    def add(self, workload: KueueWorkload, reservation: Reservation) -> None:
        insort(self._of(workload.reserved_in), workload, key=eviction_rank)
        self._reservations[workload.namespace, workload.name] = reservation

    def remove(self, workload: KueueWorkload) -> None:
        queue = workload.reserved_in
        self._by_queue[queue] = [each for each in self._of(queue) if each is not workload]

    def reservation(self, workload: KueueWorkload) -> Reservation:
        key = workload.namespace, workload.name
        if key not in self._reservations:
            self._reservations[key] = reservation_of(self._kueue, workload)
        return self._reservations[key]

    def evictable(
        self, queue: str, policy: str, by: KueueWorkload, contested: Collection[FlavorResource]
    ) -> Iterator[KueueWorkload]:
        """Those in the queue that use a contested resource, and that the policy lets it evict."""
        age = self._kueue.age
        for each in self._of(queue) if policy != "Never" else ():
            if policy != "Any" and each.priority >= by.priority:
                if each.priority > by.priority or policy == "LowerPriority":
                    if each.is_true("Evicted"):
                        continue
                    return
                if age(each) <= age(by):
                    continue
            if any(resource in each.usage.get(flavor, ()) for flavor, resource in contested):
                yield each

    def _of(self, queue: str) -> list[KueueWorkload]:
        if queue not in self._by_queue:
            self._by_queue[queue] = sorted(self._kueue.holding.get(queue, ()), key=eviction_rank)
        return self._by_queue[queue]
