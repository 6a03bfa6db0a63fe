"""Waiting is of no use when what is lacking is held by work that has already finished."""

from collections.abc import Iterator, Sequence

from whyqueued.diagnosis.quota.resource_quota import OverNamespaceQuota
from whyqueued.diagnosis.scheduler.filters.resources import copies_within
from whyqueued.diagnosis.scheduler.nearness import nearness
from whyqueued.diagnosis.stages.room import NoRoom
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.holders import abandons_pods
from whyqueued.diagnosis.workloads.ownership import by_top_owner
from whyqueued.model.causes import Cause, Trait, Verdict
from whyqueued.model.findings import Fact, Finding, Holder, finding
from whyqueued.model.quantities import total


class HeldByFinishedWork(Fact, frozen=True):
    holders: tuple[Holder, ...]
    quota: bool


def held_for_good(case: Case, findings: Sequence[Finding]) -> Iterator[Finding]:
    for found in (each for each in findings if each.verdict is Verdict.WAIT):
        holders: Sequence[Holder] = getattr(found.fact, "holders", ())
        staying = tuple(each for each in holders if isinstance(each, Holder) and each.abandoned)
        if staying and not _starts_anyway(case, found, staying, len(holders)):
            own = all(each.ref.namespace == case.workload.namespace for each in staying)
            yield finding(
                found.cause,
                HeldByFinishedWork(staying, found.cause.has(Trait.QUOTA)),
                verdict=Verdict.CHANGE_JOB if own else Verdict.NEEDS_ADMIN,
                role=found.role,
                nodes=found.nodes,
                culprit=found.culprit,
            )
            return


def _starts_anyway(case: Case, found: Finding, staying: Sequence[Holder], holders: int) -> bool:
    """Once all the other work has ended."""
    fact = found.fact
    if isinstance(fact, OverNamespaceQuota):
        kept = sum(each.short[1] if each.short else each.gpus for each in staying)
        return fact.hard - kept >= fact.kept + fact.needed or (
            not case.needs_all_at_once and fact.hard - kept >= _per_pod(case, fact)
        )
    return (
        _has_room_beside_them(case, found) if isinstance(fact, NoRoom) else len(staying) < holders
    )


def _per_pod(case: Case, fact: OverNamespaceQuota) -> float:
    return fact.needed / max(sum(each.missing for each in case.workload.pod_sets), 1)


def _has_room_beside_them(case: Case, found: Finding) -> bool:
    snapshot = case.snapshot
    pod_set = next(each for each in case.workload.pod_sets if each.name == found.role)
    lacking = pod_set.needed + len(pod_set.placed) if case.needs_all_at_once else 1
    for name in nearness(pod_set.pod, snapshot).with_only(
        {*Trait.HELD_ON_NODE.causes, Cause.UNKNOWN}
    ):
        state = snapshot.nodes[name]
        groups = by_top_owner(snapshot, state.pods).values()
        kept = total([pod.held for top, pods in groups if abandons_pods(top) for pod in pods])
        room = {resource: n - kept.get(resource, 0) for resource, n in state.largest.items()}
        lacking -= copies_within(room, pod_set.pod.shape.requests)
        if lacking <= 0:
            return True
    return False
