"""Who else uses, or keeps back, the quota that a ClusterQueue lacks."""

from typing import NamedTuple

from whyqueued.diagnosis.queues.entries import Entry, largest_first
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.diagnosis.queues.view import cached_on_view
from whyqueued.model.kueue import KueueWorkload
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


@cached_on_view
def neighbours(kueue: Kueue, queue: str, flavor: str, resource: str) -> tuple[Neighbour, ...]:
    """Those that use the resource or limit what they lend of it, the largest borrower first."""

    def neighbour(name: str) -> Neighbour:
        quota = kueue.ledger.quota(name, flavor, resource)
        limit = quota.lending_limit
        binding = limit if limit is not None and limit < quota.nominal else None
        return Neighbour(name, quota.nominal, kueue.ledger.used(name, flavor, resource), binding)

    related = (neighbour(each.name) for each in kueue.siblings(queue))
    relevant = (each for each in related if each.used or each.lending_limit is not None)
    return tuple(sorted(relevant, key=lambda each: (-each.borrowed, -each.used)))


@cached_on_view
def users(kueue: Kueue, queue: str, flavor: str, resource: str) -> Users:
    own = _using(kueue, queue, flavor, resource)
    starting = [e for e in own if isinstance(e.record, KueueWorkload) and e.record.starting]
    others = neighbours(kueue, queue, flavor, resource)
    return Users(
        own, starting, [e for n in others for e in _using(kueue, n.queue, flavor, resource)]
    )


@cached_on_view
def _using(kueue: Kueue, queue: str, flavor: str, resource: str) -> list[Entry]:
    holding = kueue.holding.get(queue, ())
    return largest_first(kueue.entry(w) for w in holding if resource in w.usage.get(flavor, ()))
