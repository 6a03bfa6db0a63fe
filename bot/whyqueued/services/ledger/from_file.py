"""A history file in place of the ledger, or added to it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from whyqueued.errors import UserError
from whyqueued.model.history import JobRecord
from whyqueued.model.insights import Insights
from whyqueued.model.snapshot import Snapshot

if TYPE_CHECKING:
    from whyqueued.adapters.ledger import Ledger

ReadInsights = Callable[[Snapshot], Insights]


class Imported(NamedTuple):
    added: int
    known: int
    unfinished: int
    too_old: int
    elsewhere: int
    over_limit: int


def of_cluster(records: Sequence[JobRecord], cluster: str) -> tuple[JobRecord, ...]:
    """A file about one cluster is taken to be about this one, whatever name it gives it."""
    names = {each.cluster for each in records} - {""}
    if len(names) <= 1 or not cluster:
        return tuple(records)
    return tuple(each for each in records if each.cluster.lower() in ("", cluster.lower()))


def with_history(read: ReadInsights, records: Sequence[JobRecord]) -> ReadInsights:
    history = cache(lambda cluster: of_cluster(records, cluster))
    return lambda snapshot: replace(read(snapshot), history=history(snapshot.cluster))


def import_records(
    ledger: "Ledger", records: Sequence[JobRecord], clusters: Sequence[str], now: float
) -> Imported:
    """Repeating it changes nothing. Work that has not ended is left for the bot to record."""
    if len(clusters) > 1 and not all(each.cluster for each in records):
        raise UserError("Some rows name no cluster. Say which one they are about with --cluster.")
    placed = [
        msgspec.structs.replace(each, cluster=name)
        for name in clusters
        for each in (
            of_cluster(records, name)
            if len(clusters) == 1
            else [each for each in records if each.cluster.lower() == name.lower()]
        )
    ]
    ended = [each for each in placed if each.ended is not None and each.ended <= now]
    kept = [each for each in ended if ledger.keeps(each, now)]
    added = ledger.add_all(kept)
    return Imported(
        added=added,
        known=len(kept) - added,
        unfinished=len(placed) - len(ended),
        too_old=len(ended) - len(kept),
        elsewhere=len(records) - len(placed),
        over_limit=sum(ledger.trim(name, now) for name in clusters),
    )
