"""A history file in place of the ledger."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from whyqueued.model.history import JobRecord
from whyqueued.model.insights import Insights
from whyqueued.model.snapshot import Snapshot

ReadInsights = Callable[[Snapshot], Insights]


def of_cluster(records: Sequence[JobRecord], cluster: str) -> tuple[JobRecord, ...]:
    """A file about one cluster is taken to be about this one, whatever name it gives it."""
    names = {each.cluster for each in records} - {""}
    if len(names) <= 1 or not cluster:
        return tuple(records)
    return tuple(each for each in records if each.cluster.lower() in ("", cluster.lower()))


def with_history(read: ReadInsights, records: Sequence[JobRecord]) -> ReadInsights:
    history = cache(lambda cluster: of_cluster(records, cluster))
    return lambda snapshot: replace(read(snapshot), history=history(snapshot.cluster))
