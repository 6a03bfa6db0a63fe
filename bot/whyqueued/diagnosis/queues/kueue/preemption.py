"""Findings about evictions: those that are coming, under way or past."""

import re
from collections.abc import Iterable, Sequence

from whyqueued.diagnosis.queues.entries import HolderIndex, TopHolders, pods_below, tops_of
from whyqueued.diagnosis.queues.kueue.settling import Settled
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.diagnosis.queues.view import cached_on_view
from whyqueued.diagnosis.scheduler.placement import all_fit
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Fact, Finding, Holder, finding
from whyqueued.model.kueue import ClusterQueue, KueueWorkload
from whyqueued.model.pods import Pod
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot

_PREEMPTOR = re.compile(r"\bUID: ([^,)\s]+)")


class EvictedStillEnding(Fact, frozen=True):
    victims: TopHolders
    ends_by: float | None


class WasPreempted(Fact, frozen=True):
    at: float | None
    reclaimed: bool
    """Another queue took back quota that this work had borrowed."""
    by: Holder | None


class WillPreempt(Fact, frozen=True):
    queue: str
    victims: TopHolders
    reclaims: bool
    """All of them run on quota that their own queues have borrowed."""


class WillBeEvicted(Fact, frozen=True):
    by: Holder


def victims(kueue: Kueue, workload: KueueWorkload, settled: Settled) -> Sequence[KueueWorkload]:
    """Those evicted for it that still hold quota; else those that Kueue will evict."""
    evicted = _evicted_by(kueue).get(workload.uid, []) if workload.uid else []
    if ending := [each for each in evicted if each.holds_quota]:
        return ending
    grant = settled.granted.get(workload.ref)
    return grant.victims if grant else ()


def will_preempt(
    kueue: Kueue, holder_index: HolderIndex, queue: ClusterQueue, evicted: Sequence[KueueWorkload]
) -> Finding:
    reclaims = all(each.reserved_in != queue.name for each in evicted)
    fact = WillPreempt(queue.name, holder_index.top(list(map(kueue.entry, evicted))), reclaims)
    return finding(Cause.QUEUE_QUOTA_FULL, fact, culprit=queue.ref)


def will_be_evicted(
    kueue: Kueue, holder_index: HolderIndex, workload: KueueWorkload, settled: Settled
) -> list[WillBeEvicted]:
    grant = settled.evictors.get(workload.ref)
    if grant is None or workload.is_true("Evicted"):
        return []
    return [WillBeEvicted(holder_index.one(kueue.entry(grant.waiting)))]


def pods_of(snapshot: Snapshot, workload: KueueWorkload) -> list[Pod]:
    """A Workload that pods own covers those pods only, and a Job's none of its siblings'."""
    refs = (Ref(each.kind, workload.namespace, each.name, each.group) for each in workload.owners)
    return pods_below(snapshot, filter(None, map(snapshot.resolve, refs)))


def was_preempted(
    kueue: Kueue, holder_index: HolderIndex, workload: KueueWorkload
) -> WasPreempted | None:
    evicted, why = workload.condition("Evicted"), workload.condition("Preempted")
    if evicted is None or (uid := _preemptor_of(workload)) is None:
        return None
    holding = _holding_by_uid(kueue)
    by = holder_index.one(kueue.entry(holding[uid])) if uid and uid in holding else None
    return WasPreempted(evicted.since, why is not None and "Cohort" in why.reason, by)


def room_on_its_way(case: Case, kueue: Kueue, workload: KueueWorkload) -> Finding | None:
    """Most victims give their quota back at once, while their pods still fill the nodes."""
    snapshot = case.snapshot
    evicted = [
        each
        for uid in dict.fromkeys((workload.uid, ""))
        for each in _evicted_by(kueue).get(uid, ())
    ]
    pods = {
        each.name: [
            p for p in pods_below(snapshot, tops_of(snapshot, each)) if p.node and p.deleted
        ]
        for each in evicted
    }
    ending = [pod for each in pods.values() for pod in each]
    if not ending or all_fit(snapshot, case.workload.pod_sets):
        return None
    if not all_fit(snapshot.apply(delete=ending), case.workload.pod_sets):
        return None
    entries = [kueue.entry(each) for each in evicted if pods[each.name]]
    fact = EvictedStillEnding(
        HolderIndex(snapshot, case.policy).top(entries), max(pod.deleted or 0.0 for pod in ending)
    )
    return finding(Cause.PREEMPTION_IN_PROGRESS, fact)


@cached_on_view
def _holding_by_uid(kueue: Kueue) -> dict[str, KueueWorkload]:
    return {each.uid: each for holding in kueue.holding.values() for each in holding}


@cached_on_view
def _evicted_by(kueue: Kueue) -> dict[str, list[KueueWorkload]]:
    snapshot, found = kueue.snapshot, dict[str, list[KueueWorkload]]()
    for namespace in snapshot.namespaces(KueueWorkload):
        for uid, each in snapshot.digest(KueueWorkload, namespace, _preempted):
            found.setdefault(uid, []).append(each)
    return found


def _preempted(workloads: Iterable[KueueWorkload]) -> list[tuple[str, KueueWorkload]]:
    return [(uid, each) for each in workloads if (uid := _preemptor_of(each)) is not None]


def _preemptor_of(victim: KueueWorkload) -> str | None:
    """Its UID, which is empty if Kueue does not say."""
    evicted = victim.condition("Evicted")
    if evicted is None or not evicted.true or evicted.reason != "Preempted":
        return None
    named = _PREEMPTOR.search(evicted.message)
    return named[1] if named else ""
