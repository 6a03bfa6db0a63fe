"""Whom Kueue evicts to let a Workload in."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from whyqueued.diagnosis.queues.entries import Crowd, Roster, pods_below, tops_of
from whyqueued.diagnosis.queues.kueue.flavors import assign, borrows
from whyqueued.diagnosis.queues.kueue.ledger import Ledger
from whyqueued.diagnosis.queues.kueue.line import age, size_of
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.diagnosis.scheduler.placement import all_fit
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Fact, Finding, Holder, finding
from whyqueued.model.kueue import ClusterQueue, KueueWorkload, Usage

_PREEMPTOR = re.compile(r"\bUID: ([^,)\s]+)")


class EvictedStillEnding(Fact, frozen=True):
    victims: Crowd
    ends_by: float | None


class WasPreempted(Fact, frozen=True):
    at: float | None
    reclaimed: bool
    """Another queue took back quota that this work had borrowed."""
    by: Holder | None


def victims(kueue: Kueue, queue: ClusterQueue, workload: KueueWorkload) -> list[KueueWorkload]:
    """Those evicted for it that still hold quota; else the fewest that it may evict to fit."""
    evicted = _evicted_by(kueue).get(workload.uid, []) if workload.uid else []
    if ending := [each for each in evicted if each.holds_quota]:
        return ending
    policy = queue.preemption
    if policy.within == policy.reclaim == "Never":
        return []
    ages = kueue.memo(
        ("ages", queue.name, workload.priority),
        lambda: sorted(
            age(kueue, each)
            for each in kueue.holding.get(queue.name, ())
            if each.priority == workload.priority
        ),
    )
    older = bisect_right(ages, age(kueue, workload))
    key = ("victims", queue.name, workload.priority, older, size_of(workload))
    return kueue.memo(key, lambda: (workload, _search(kueue, queue, workload)))[1]


def was_preempted(kueue: Kueue, roster: Roster, workload: KueueWorkload) -> WasPreempted | None:
    evicted, why = workload.condition("Evicted"), workload.condition("Preempted")
    if evicted is None or (uid := _preemptor_of(workload)) is None:
        return None
    holding = kueue.memo("uids", lambda: {w.uid: w for ws in kueue.holding.values() for w in ws})
    by = roster.one(kueue.entry(holding[uid])) if uid and uid in holding else None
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
        Roster(snapshot, case.policy).crowd(entries), max(pod.deleted or 0.0 for pod in ending)
    )
    return finding(Cause.PREEMPTION_IN_PROGRESS, fact)


def _evicted_by(kueue: Kueue) -> dict[str, list[KueueWorkload]]:
    def find() -> dict[str, list[KueueWorkload]]:
        found: dict[str, list[KueueWorkload]] = {}
        for each in kueue.snapshot.all(KueueWorkload):
            if (uid := _preemptor_of(each)) is not None:
                found.setdefault(uid, []).append(each)
        return found

    return kueue.memo("evicted", find)


def _preemptor_of(victim: KueueWorkload) -> str | None:
    """Its UID, which is empty if Kueue does not say."""
    evicted = victim.condition("Evicted")
    if evicted is None or not evicted.true or evicted.reason != "Preempted":
        return None
    named = _PREEMPTOR.search(evicted.message)
    return named[1] if named else ""


def _search(kueue: Kueue, queue: ClusterQueue, workload: KueueWorkload) -> list[KueueWorkload]:
    asks = kueue.asks(workload)
    usage = assign(kueue, queue, asks, kueue.ledger, on_nodes=False).usage
    if borrows(kueue.idle, queue, usage) and not queue.preemption.while_borrowing:
        return []

    def is_enough(ledger: Ledger, chosen: list[KueueWorkload]) -> bool:
        found = assign(kueue, queue, asks, ledger, on_nodes=False)
        lenders = [each for each in chosen if each.reserved_in != queue.name]
        allowed = all(_yields_to_borrower(queue, workload, each) for each in lenders)
        return not found.refusals and (allowed or not borrows(ledger, queue, found.usage))

    candidates = sorted(_candidates(kueue, queue, workload, usage), key=lambda w: _rank(queue, w))
    for pool in (candidates, [each for each in candidates if each.reserved_in == queue.name]):
        ledger, chosen = kueue.ledger, []
        for each in pool:
            if each.reserved_in == queue.name or _on_loan(ledger, each, usage):
                ledger = ledger.charged([(each.reserved_in, each.usage)], -1)
                chosen.append(each)
                if is_enough(ledger, chosen):
                    for spare in reversed(chosen[:-1]):
                        spared = ledger.charged([(spare.reserved_in, spare.usage)])
                        if is_enough(spared, rest := [w for w in chosen if w is not spare]):
                            ledger, chosen = spared, rest
                    return chosen
    return []


def _candidates(
    kueue: Kueue, queue: ClusterQueue, workload: KueueWorkload, usage: Usage
) -> Iterator[KueueWorkload]:
    for owner in (queue, *kueue.siblings(queue)):
        rule = queue.preemption.within if owner is queue else queue.preemption.reclaim
        for each in kueue.holding.get(owner.name, ()) if rule != "Never" else ():
            newer = each.priority == workload.priority and age(kueue, each) > age(kueue, workload)
            outranked = each.priority < workload.priority or (newer and "Newer" in rule)
            if (rule == "Any" or outranked) and not usage.keys().isdisjoint(each.usage):
                yield each


def _rank(queue: ClusterQueue, candidate: KueueWorkload) -> tuple[bool, bool, int, float, str]:
    reserved = candidate.condition("QuotaReserved")
    since = (reserved.since if reserved else None) or 0.0
    own = candidate.reserved_in == queue.name
    return not candidate.is_true("Evicted"), own, candidate.priority, -since, candidate.uid


def _on_loan(ledger: Ledger, candidate: KueueWorkload, usage: Usage) -> bool:
    return any(
        ledger.borrowed(candidate.reserved_in, flavor, resource)
        for flavor, amounts in usage.items()
        for resource in amounts.keys() & candidate.usage.get(flavor, {}).keys()
    )


def _yields_to_borrower(
    queue: ClusterQueue, workload: KueueWorkload, victim: KueueWorkload
) -> bool:
    policy = queue.preemption
    low = policy.borrowing_threshold is None or victim.priority <= policy.borrowing_threshold
    return policy.while_borrowing and low and victim.priority < workload.priority
