"""Half-started jobs that each hold room that the others need: drivers, leaders, Ray heads."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from whyqueued.diagnosis.simulation.changes import without_pods
from whyqueued.diagnosis.simulation.eventually import (
    exceeded_limits,
    fits_beside,
    over_quota,
    over_quota_beside,
    usable_nodes,
)
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.holders import holders_of
from whyqueued.diagnosis.workloads.ownership import by_top_owner
from whyqueued.diagnosis.workloads.workload import Workload, workload_of
from whyqueued.model.admission import ResourceQuota
from whyqueued.model.caches import cached_on_snapshot
from whyqueued.model.causes import Cause, Trait, Verdict
from whyqueued.model.controllers import Controller
from whyqueued.model.deadline import check_deadline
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


class _PartialGang(NamedTuple):
    """Pods that do nothing until those it `lacks` run too."""

    workload: Workload
    placed: list[Pod]
    lacks: list[tuple[Pod, int]]


def deadlock(case: Case, findings: Sequence[Finding]) -> Finding | None:
    main = findings[0] if findings else None
    if main is None or case.draft:
        return None
    quota = main.cause.has(Trait.QUOTA) and not main.never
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


def _on_nodes(case: Case) -> list[_PartialGang]:
    """The gangs in its way, if none of them can finish starting and it would fit without them."""
    snapshot = case.snapshot
    stuck = _stuck_on_nodes(snapshot)
    if not stuck:
        return []
    own = [each for each in stuck if each.workload.ref == case.workload.ref]
    if not own and any(pod_set.placed for pod_set in case.workload.pod_sets):
        return []
    gang = (
        own[0]
        if own
        else _PartialGang(
            case.workload, [], [(r.pod, 1) for r in case.workload.pod_sets if r.waiting]
        )
    )
    held = [pod for each in stuck for pod in each.placed]
    if _completes(gang, held, snapshot) or not _completes(gang, gang.placed, snapshot):
        return []
    nodes = {name for pod, _ in gang.lacks for name in usable_nodes(pod, snapshot)}
    return [t for t in stuck if t is not gang and any(pod.node in nodes for pod in t.placed)]


@cached_on_snapshot
def _stuck_on_nodes(snapshot: Snapshot) -> list[_PartialGang]:
    """A gang that can finish starting will end in time, which may free another."""
    gangs = _with_unplaced_pods(snapshot)
    while True:
        check_deadline()
        held = [pod for each in gangs for pod in each.placed]
        stuck = [each for each in gangs if not _completes(each, held, snapshot)]
        if len(stuck) == len(gangs):
            return stuck
        gangs = stuck


def _completes(gang: _PartialGang, held: Sequence[Pod], snapshot: Snapshot) -> bool:
    return all(fits_beside(pod, copies, held, snapshot) for pod, copies in gang.lacks)


def _over_quota(case: Case) -> list[_PartialGang]:
    """The gangs that hold its quota, if none can finish starting and it would fit without them."""
    snapshot, workload = case.snapshot, case.workload
    # Pods that a ResourceQuota refuses do not exist, while those that a queue holds back do.
    gangs = {each.workload.ref: each for each in _with_unplaced_pods(snapshot)}
    if snapshot.keys(ResourceQuota, workload.namespace):
        gangs |= {each.workload.ref: each for each in _in_namespace(snapshot, workload.namespace)}
    gangs.pop(workload.ref, None)
    if not gangs:
        return []
    holders = {ref for limit in exceeded_limits(case) for ref in limit.held}
    peers = [each for ref, each in sorted(gangs.items()) if ref in holders]
    staying = [workload.ref, *(each.workload.ref for each in peers)]
    if not peers or not over_quota_beside(case, staying):
        return []
    if over_quota(without_pods(case, [pod for each in peers for pod in each.workload.pods])):
        return []
    # Gangs of one queue and size share their fate.
    kinds = {(p.workload.namespace, *p.lacks[0][0].shape.requests.items()): p for p in peers}
    cases = (replace(case, workload=each.workload) for each in kinds.values())
    return peers if all(over_quota_beside(each, staying) for each in cases) else []


@cached_on_snapshot
def _with_unplaced_pods(snapshot: Snapshot) -> list[_PartialGang]:
    tops = by_top_owner(snapshot, snapshot.pods("unplaced")).values()
    return [gang for top, _ in tops for gang in _partial_gangs(snapshot, top)]


@cached_on_snapshot
def _in_namespace(snapshot: Snapshot, namespace: str) -> list[_PartialGang]:
    tops = by_top_owner(snapshot, snapshot.all(Pod, namespace)).values()
    return [gang for top, _ in tops for gang in _partial_gangs(snapshot, top)]


def _partial_gangs(snapshot: Snapshot, top: Pod | Controller) -> Iterator[_PartialGang]:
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
        yield from [_PartialGang(workload, placed, lacks)] if placed and lacks else ()
        return
    groups = sorted({pod.labels.get(GROUP_LABEL, "") for pod in placed})
    for group in groups:
        lacks = [
            (pod_set.pod, count)
            for pod_set in workload.pod_sets
            if (count := len(_in_group(pod_set.waiting, group)) if group else pod_set.needed)
        ]
        if lacks:
            yield _PartialGang(workload, _in_group(placed, group), lacks)


def _in_group(pods: Sequence[Pod], group: str) -> list[Pod]:
    return [pod for pod in pods if pod.labels.get(GROUP_LABEL, "") == group]
