"""Half-started jobs that each hold room that the others need: drivers, leaders, Ray heads."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from whyqueued.diagnosis.outlook.what_if import (
    fits_beside,
    over_quota,
    over_quota_beside,
    usable_nodes,
    without,
)
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.holders import holders_of
from whyqueued.diagnosis.workloads.ownership import by_top_owner
from whyqueued.diagnosis.workloads.workload import Workload, workload_of
from whyqueued.model.causes import Cause, Trait, Verdict
from whyqueued.model.controllers import Controller
from whyqueued.model.findings import Fact, Finding, Holder, finding
from whyqueued.model.pods import Pod
from whyqueued.model.snapshot import Snapshot

GROUP_LABEL = "leaderworkerset.sigs.k8s.io/group-index"
_SPARK_ROLE = "spark-role"


class MutualDeadlock(Fact, frozen=True, kw_only=True):
    peers: tuple[Holder, ...]
    """Empty when the groups of one workload block each other."""
    running_role: str
    waiting_role: str
    quota: bool


class _Team(NamedTuple):
    """Pods that do nothing until those it `lacks` run too."""

    workload: Workload
    placed: list[Pod]
    lacks: list[tuple[Pod, int]]


def deadlock(case: Case, findings: Sequence[Finding]) -> Finding | None:
    main = findings[0] if findings else None
    if main is None or case.draft:
        return None
    quota = main.cause is Cause.NAMESPACE_QUOTA_EXCEEDED
    if quota:
        blocking = _over_quota(case)
    elif main.cause.has(Trait.NO_ROOM):
        blocking = _on_nodes(case)
    else:
        return None
    if not blocking:
        return None
    others = (
        pod for each in blocking if each.workload.ref != case.workload.ref for pod in each.placed
    )
    pod_sets = blocking[0].workload.pod_sets
    fact = MutualDeadlock(
        peers=tuple(holders_of(case.snapshot, case.policy, others)),
        running_role=_word(
            next(pod_set.name for pod_set in pod_sets if pod_set.placed), "first pod"
        ),
        waiting_role=_word(next(pod_set.name for pod_set in pod_sets if pod_set.needed), "worker"),
        quota=quota,
    )
    mine = all(each.ref.namespace == case.workload.namespace for each in fact.peers)
    verdict = Verdict.CHANGE_JOB if mine else Verdict.NEEDS_ADMIN
    return finding(Cause.SELF_DEADLOCK, fact, verdict=verdict, never=True)


def _word(pod_set: str, otherwise: str) -> str:
    """A role's name may be another tenant's text, unless its operator chose it."""
    return (
        pod_set
        if pod_set in ("driver", "executor", "leader", "head", "master", "launcher")
        else otherwise
    )


def _on_nodes(case: Case) -> list[_Team]:
    """The teams in its way, if none of them can finish starting and it would fit without them."""
    snapshot = case.snapshot
    stuck = snapshot.memo("stuck on nodes", lambda: _stuck_on_nodes(snapshot))
    if not stuck:
        return []
    own = [each for each in stuck if each.workload.ref == case.workload.ref]
    if not own and any(pod_set.placed for pod_set in case.workload.pod_sets):
        return []
    team = (
        own[0]
        if own
        else _Team(case.workload, [], [(r.pod, 1) for r in case.workload.pod_sets if r.waiting])
    )
    held = [pod for each in stuck for pod in each.placed]
    if _completes(team, held, snapshot) or not _completes(team, team.placed, snapshot):
        return []
    nodes = {name for pod, _ in team.lacks for name in usable_nodes(pod, snapshot)}
    return [t for t in stuck if t is not team and any(pod.node in nodes for pod in t.placed)]


def _stuck_on_nodes(snapshot: Snapshot) -> list[_Team]:
    """A team that can finish starting will end in time, which may free another."""
    waiting = by_top_owner(snapshot, snapshot.pods("unplaced")).values()
    teams = [team for top, _ in waiting for team in _teams(snapshot, top)]
    while True:
        held = [pod for each in teams for pod in each.placed]
        stuck = [each for each in teams if not _completes(each, held, snapshot)]
        if len(stuck) == len(teams):
            return stuck
        teams = stuck


def _completes(team: _Team, held: Sequence[Pod], snapshot: Snapshot) -> bool:
    return all(fits_beside(pod, copies, held, snapshot) for pod, copies in team.lacks)


def _over_quota(case: Case) -> list[_Team]:
    snapshot, workload = case.snapshot, case.workload
    tops = by_top_owner(snapshot, snapshot.all(Pod, workload.namespace)).values()
    teams = [team for top, _ in tops for team in _teams(snapshot, top)]
    peers = [each for each in teams if each.workload.ref != workload.ref]
    held = {pod.name for each in teams for pod in each.workload.pods}
    if not peers or over_quota(without(case, [pod for each in peers for pod in each.placed])):
        return []
    cases = (case, *(Case(snapshot=snapshot, workload=each.workload) for each in peers))
    return peers if all(over_quota_beside(each, held) for each in cases) else []


def _teams(snapshot: Snapshot, top: Pod | Controller) -> Iterator[_Team]:
    spark = _SPARK_ROLE in top.labels or top.ref.kind == "SparkApplication"
    if not spark and not (isinstance(top, Controller) and top.cooperative):
        return
    workload = workload_of(snapshot, top)
    placed = [pod for pod_set in workload.pod_sets for pod in pod_set.placed]
    if spark:
        # One executor is enough to make progress.
        lacks = [
            (pod_set.pod, 1)
            for pod_set in workload.pod_sets
            if pod_set.needed and not pod_set.placed
        ]
        yield from [_Team(workload, placed, lacks)] if placed and lacks else ()
        return
    groups = sorted({pod.labels.get(GROUP_LABEL, "") for pod in placed})
    for group in groups:
        lacks = [
            (pod_set.pod, count)
            for pod_set in workload.pod_sets
            if (count := len(_in_group(pod_set.waiting, group)) if group else pod_set.needed)
        ]
        if lacks:
            yield _Team(workload, _in_group(placed, group), lacks)


def _in_group(pods: Sequence[Pod], group: str) -> list[Pod]:
    return [pod for pod in pods if pod.labels.get(GROUP_LABEL, "") == group]
