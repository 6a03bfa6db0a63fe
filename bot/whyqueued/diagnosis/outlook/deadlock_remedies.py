"""Remedies for deadlocks."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from whyqueued.diagnosis.outlook.deadlock import GROUP_LABEL, MutualDeadlock
from whyqueued.diagnosis.outlook.rollout import RolloutStuck
from whyqueued.diagnosis.scheduler.placement import all_fit
from whyqueued.diagnosis.simulation.changes import family_of, with_deleted, without_pods
from whyqueued.diagnosis.simulation.turn import Turn
from whyqueued.diagnosis.stages.blockers import blockers
from whyqueued.diagnosis.workloads import kubectl
from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Fact, Finding, Holder
from whyqueued.model.records import Ref

_RECREATE = {"type": "Recreate"}
_ONE_BY_ONE = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}


class ReplaceOldPods(Fact, frozen=True):
    rollout: Ref
    all_at_once: bool


class EndPeers(Fact, frozen=True):
    peers: tuple[Holder, ...]


class FewerGroups(Fact, frozen=True):
    groups: int


def remedies(case: Case, findings: Sequence[Finding]) -> Iterator[Remedy]:
    for fact in (each.fact for each in findings):
        if isinstance(fact, RolloutStuck):
            yield _replace_old_pods(case, fact)
        elif isinstance(fact, MutualDeadlock):
            yield from [_end_peers(case, fact)] if fact.peers else _fewer_groups(case)


def _replace_old_pods(case: Case, stuck: RolloutStuck) -> Remedy:
    old = [pod for pod in case.workload.pods if pod.ref in stuck.old_pods]
    deployed = stuck.rollout.kind == "Deployment"
    disk = stuck.held == "a disk"
    all_at_once = len(old) == 1 or disk or not deployed
    strategy = _RECREATE if all_at_once else _ONE_BY_ONE
    patch = ({"op": "add", "path": "/spec/strategy", "value": strategy},)

    def apply(case: Case) -> Case:
        return without_pods(case.waiving(Cause.VOLUME_MOUNT_FAILED) if disk else case, old)

    return Remedy(
        kind="edit",
        targets=(stuck.rollout,),
        commands=(kubectl.patch(stuck.rollout, patch),) if deployed else (),
        fact=ReplaceOldPods(stuck.rollout, all_at_once),
        who="you",
        apply=apply,
        patch=patch if deployed and case.workload.ref == stuck.rollout else None,
        burden=2,
    )


def _end_peers(case: Case, mutual_deadlock: MutualDeadlock) -> Remedy:
    """As few as will do, its own team's and the latest to start first."""
    namespace = case.workload.namespace
    peers = sorted(
        mutual_deadlock.peers, key=lambda p: (p.ref.namespace != namespace, -(p.since or 0.0))
    )

    def ending(case: Case, count: int) -> Case:
        ended = [record for each in peers[:count] for record in family_of(case.snapshot, each.ref)]
        return replace(case, snapshot=with_deleted(case.snapshot, ended))

    def enough(count: int) -> bool:
        freed = ending(case, count)
        found = blockers(freed)
        return not found.findings and Turn(freed, found, case.snapshot).starts

    count = bisect_left(range(len(peers)), True, lo=1, key=enough)
    targets = tuple(each.ref for each in peers[:count])
    return Remedy(
        kind="stop",
        targets=targets,
        commands=kubectl.delete(targets),
        fact=EndPeers(tuple(peers[:count])),
        who="you" if all(each.ref.namespace == namespace for each in peers[:count]) else "admin",
        apply=partial(ending, count=count),
        burden=2,
    )


def _fewer_groups(case: Case) -> Iterator[Remedy]:
    """The most that fit. A LeaderWorkerSet drops its highest groups first."""
    pods = case.workload.pods
    indexes = sorted({pod.labels.get(GROUP_LABEL, "") for pod in pods}, key=lambda n: (len(n), n))
    for groups in range(len(indexes) - 1, 0, -1):
        dropped = [pod for pod in pods if pod.labels.get(GROUP_LABEL) in indexes[groups:]]
        smaller = without_pods(case, dropped)
        if all_fit(smaller.snapshot, smaller.workload.pod_sets):
            yield Remedy(
                fact=FewerGroups(groups),
                kind="edit",
                commands=(kubectl.kubectl("scale", case.workload.ref, f"--replicas={groups}"),),
                who="you",
                apply=partial(without_pods, pods=dropped),
                patch=({"op": "add", "path": "/spec/replicas", "value": groups},),
                burden=2,
            )
            return
