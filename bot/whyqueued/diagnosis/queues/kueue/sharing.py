"""Who else uses, or keeps back, the quota that a ClusterQueue lacks."""

from typing import NamedTuple

from whyqueued.diagnosis.queues.entries import Entry, largest_first
from whyqueued.diagnosis.queues.kueue.flavors import Shortage
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.model.kueue import ClusterQueue
from whyqueued.model.records import Value


class Neighbour(Value, frozen=True):
    """Another queue of the cohort."""

    queue: str
    nominal: int
    used: int
    lending_limit: int | None
    """Set only where it is below `nominal`."""

    @property
    def borrowed(self) -> int:
        return max(self.used - self.nominal, 0)


class Users(NamedTuple):
    own: list[Entry]
    starting: list[Entry]
    """Those of `own` that hold quota and are not running."""
    others: list[Entry]
    """Of its neighbours, borrowers first."""


def neighbours(kueue: Kueue, queue: ClusterQueue, short: Shortage) -> tuple[Neighbour, ...]:
    """Those that use the resource or limit what they lend of it, the largest borrower first."""
    where = short.flavor, short.resource

    def neighbour(name: str) -> Neighbour:
        quota, used = kueue.ledger.quota(name, *where), kueue.ledger.used(name, *where)
        limit = quota.lending_limit
        binding = limit if limit is not None and limit < quota.nominal else None
        return Neighbour(name, quota.nominal, used, binding)

    def find() -> tuple[Neighbour, ...]:
        related = (neighbour(each.name) for each in kueue.siblings(queue))
        telling = (each for each in related if each.used or each.lending_limit is not None)
        return tuple(sorted(telling, key=lambda each: (-each.borrowed, -each.used)))

    return kueue.memo(("neighbours", queue.name, where), find)


def users(kueue: Kueue, queue: ClusterQueue, short: Shortage) -> Users:
    def using(name: str, *, starting: bool = False) -> list[Entry]:
        return largest_first(
            kueue.entry(each)
            for each in kueue.holding.get(name, ())
            if short.resource in each.usage.get(short.flavor, ())
            and (each.starting or not starting)
        )

    def find() -> Users:
        others = [entry for each in neighbours(kueue, queue, short) for entry in using(each.queue)]
        return Users(using(queue.name), using(queue.name, starting=True), others)

    return kueue.memo(("users", queue.name, short.flavor, short.resource), find)
