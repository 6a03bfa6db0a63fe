"""What happened in a cluster between samples: waits that ended, evictions and faults."""

from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from whyqueued.diagnosis.workloads.workload import workload_of
from whyqueued.model.insights import ObservedWait
from whyqueued.model.quantities import count_gpus
from whyqueued.model.records import Ref, Value
from whyqueued.views.demand import Waiting
from whyqueued.views.evictions import Eviction, evictions_in
from whyqueued.views.node_faults import Fault, faults_in
from whyqueued.views.readings import Xid
from whyqueued.views.site import Site

MOST_ENTRIES = 2000
WAITS_PER_SIZE = 50
_MOST_PER_FAULT = 20


class InLine(Value, frozen=True, array_like=True):
    ref: Ref
    uid: str
    since: float


class Journal(msgspec.Struct, frozen=True, kw_only=True):
    """Oldest first. Stored: new fields need defaults."""

    began: float | None = None
    waiting: tuple[InLine, ...] = ()
    waits: tuple[tuple[float, ObservedWait], ...] = ()
    """Each with the time that it ended."""
    evictions: tuple[Eviction, ...] = ()
    faults: tuple[Fault, ...] = ()


def advance(
    journal: Journal, site: Site, waiting: Sequence[Waiting], xids: Sequence[Xid], oldest: float
) -> Journal:
    """Seeing the same snapshot again changes nothing."""
    still = {(each.ref, each.uid) for each in waiting}
    left = [each for each in journal.waiting if (each.ref, each.uid) not in still]
    waits = [*journal.waits, *(wait for each in left for wait in _ended(site, each))]
    known = {each.id: each for each in (*evictions_in(site), *journal.evictions)}
    evictions = [each for each in known.values() if (each.at or 0) > oldest]
    faults = [f for f in _faults(journal.faults, faults_in(site, xids)) if f.last_seen > oldest]
    return Journal(
        began=max(journal.began or site.snapshot.now, oldest),
        waiting=tuple(InLine(each.ref, each.uid, each.since) for each in waiting if each.since),
        waits=_newest_of_each_size([each for each in waits if each[0] > oldest])[-MOST_ENTRIES:],
        evictions=tuple(sorted(evictions, key=lambda each: each.at or 0)[-MOST_ENTRIES:]),
        faults=tuple(sorted(faults, key=lambda each: each.last_seen)[-MOST_ENTRIES:]),
    )


def _ended(site: Site, was: InLine) -> Iterator[tuple[float, ObservedWait]]:
    """Work that was deleted or scaled down while it waited says nothing about waits."""
    top = site.snapshot.resolve(was.ref)
    if top is None or top.uid != was.uid:
        return
    work = workload_of(site.snapshot, top)
    placed = [pod for pod in work.pods if pod.node and (top.finished or not pod.finished)]
    if not placed or work.needed:
        return
    # The pods say when, so the wait is right even if the bot was away at the time.
    started = max(pod.started or site.snapshot.now for pod in placed)
    pool = site.pool_of(max(placed, key=lambda pod: count_gpus(pod.held)))
    if pool and started > was.since:
        gpus = sum(count_gpus(pod.held) for pod in placed)
        yield started, ObservedWait(pool, gpus, started - was.since)


def _newest_of_each_size(
    waits: list[tuple[float, ObservedWait]],
) -> tuple[tuple[float, ObservedWait], ...]:
    seen: Counter[tuple[str, int]] = Counter()
    kept = []
    for at, wait in sorted(waits, key=lambda each: -each[0]):
        seen[wait.pool, wait.gpus] += 1
        if seen[wait.pool, wait.gpus] <= WAITS_PER_SIZE:
            kept.append((at, wait))
    return tuple(kept[::-1])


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
