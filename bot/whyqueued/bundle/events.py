"""A workload's own events: those in the cluster, and those kept after they expired there."""

from collections.abc import Iterable

from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.findings import Quote
from whyqueued.model.records import Event

_FIRST_WARNINGS = 10


def first_warnings(case: Case) -> tuple[Event, ...]:
    """The earliest warning of each sort: a hundred pods mostly say the same."""
    first: dict[tuple[str, str], Event] = {}
    for event in _live(case):
        if event.warning:
            first.setdefault((event.about.kind, event.reason), event)
    return tuple(first.values())[:_FIRST_WARNINGS]


def history(case: Case, kept: Iterable[Event]) -> tuple[Quote, ...]:
    """Oldest first, and yet to pass the access filter."""
    own = (each for each in kept if each.about.namespace == case.workload.namespace)
    events = {(each.name, each.message): each for each in (*own, *_live(case))}
    return tuple(
        Quote(each.about, each.message, each.reason, each.first, each.count)
        for each in sorted(events.values(), key=_oldest_first)
    )


def _live(case: Case) -> list[Event]:
    events = (event for each in case.workload.family for event in case.snapshot.events_about(each))
    return sorted(events, key=_oldest_first)


def _oldest_first(event: Event) -> tuple[float, str]:
    return event.first, event.name
