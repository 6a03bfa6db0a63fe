"""What happened in a cluster between samples: evictions and faults."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from whyqueued.model.history import ObservedWait
from whyqueued.views.evictions import Eviction, evictions_in
from whyqueued.views.node_faults import Fault, faults_in
from whyqueued.views.readings import Xid
from whyqueued.views.site import Site

MOST_ENTRIES = 2000
_MOST_PER_FAULT = 20


class Journal(msgspec.Struct, frozen=True, kw_only=True):
    """Oldest first. Stored: new fields need defaults."""

    began: float | None = None
    waits: tuple[tuple[float, ObservedWait], ...] = ()
    """From before the ledger, which takes them from here. Each has the time that it ended."""
    evictions: tuple[Eviction, ...] = ()
    faults: tuple[Fault, ...] = ()


def advance(journal: Journal, site: Site, xids: Sequence[Xid], oldest: float) -> Journal:
    """Seeing the same snapshot again changes nothing."""
    known = {each.id: each for each in (*evictions_in(site), *journal.evictions)}
    evictions = [each for each in known.values() if (each.at or 0) > oldest]
    faults = [f for f in _faults(journal.faults, faults_in(site, xids)) if f.last_seen > oldest]
    return Journal(
        began=max(journal.began or site.snapshot.now, oldest),
        waits=tuple(each for each in journal.waits if each[0] > oldest),
        evictions=tuple(sorted(evictions, key=lambda each: each.at or 0)[-MOST_ENTRIES:]),
        faults=tuple(sorted(faults, key=lambda each: each.last_seen)[-MOST_ENTRIES:]),
    )


def _faults(recorded: Sequence[Fault], present: Sequence[Fault]) -> Iterator[Fault]:
    found = {each.node: each for each in present}
    for old in recorded:
        new = None if old.ended else found.pop(old.node, None)
        yield replace(old, ended=True) if new is None else _continued(old, new)
    for new in found.values():
        yield replace(new, since=new.since or new.last_seen)


def _continued(old: Fault, new: Fault) -> Fault:
    affected = {(each.work.project, each.name): each for each in old.affected + new.affected}
    return replace(
        new,
        since=old.since,
        problems=tuple(dict.fromkeys(old.problems + new.problems))[:_MOST_PER_FAULT],
        gpus_lost=max(old.gpus_lost, new.gpus_lost),
        gpus_unavailable=max(old.gpus_unavailable, new.gpus_unavailable),
        affected=tuple(affected.values())[:_MOST_PER_FAULT],
    )
