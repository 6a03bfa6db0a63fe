"""A rollout whose new pods wait for room that its old pods keep until the new ones run."""

from collections.abc import Sequence

from whyqueued.diagnosis.scheduler.fit import fit_of
from whyqueued.diagnosis.simulation.changes import without_pods
from whyqueued.diagnosis.simulation.eventually import (
    fits_beside,
    over_quota,
    over_quota_beside,
)
from whyqueued.diagnosis.stages.mounts import AttachedElsewhere
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.ownership import descendants
from whyqueued.model.causes import Cause, Trait, Verdict
from whyqueued.model.controllers import Controller
from whyqueued.model.findings import Fact, Finding, finding
from whyqueued.model.pods import Pod
from whyqueued.model.records import Ref

_SHORT_OF_ROOM = {Cause.CAPACITY_FULL, Cause.FRAGMENTED, Cause.POD_LIMIT_REACHED}
_HELD_BY_PODS = {*_SHORT_OF_ROOM, *Trait.HELD_ON_NODE.causes, *Trait.QUOTA.causes}
_REVISION_KINDS = ("ReplicaSet", "RayCluster", "Revision")
_REVISION = "deployment.kubernetes.io/revision"


class RolloutStuck(Fact, frozen=True, kw_only=True):
    rollout: Ref
    old_pods: tuple[Ref, ...]
    held: str
    """`room`, `quota` or `a disk`."""
    certain: bool
    """No other work could make room by ending."""


def deadlock(case: Case, findings: Sequence[Finding]) -> Finding | None:
    main = findings[0] if findings else None
    disk = main.fact if main and isinstance(main.fact, AttachedElsewhere) else None
    if main is None or not (disk or main.cause in _HELD_BY_PODS):
        return None
    quota = main.cause.has(Trait.QUOTA)
    for rollout in (each for each in case.workload.controllers if each.keeps_old_pods):
        old, new = _pods_by_age(case, rollout)
        starting = not disk and any(pod.phase == "Pending" for pod in new)
        # The rollout still moves while an old pod is ending or a new one is starting.
        if not old or starting or any(pod.deleted for pod in old):
            continue
        freed = without_pods(case, old)
        waiting = [pod_set.pod for pod_set in case.workload.pod_sets if pod_set.needed]
        if disk:
            helps = certain = any(pod.ref == disk.holder for pod in old)
        elif quota:
            helps = not over_quota(freed)
            certain = helps and over_quota_beside(case, ())
        else:
            helps = all(fit_of(pod, freed.snapshot).passing for pod in waiting)
            certain = helps and not _others_could_make_room(case, waiting, main)
        if helps:
            refs = tuple(pod.ref for pod in old)
            held = "a disk" if disk else "quota" if quota else "room"
            return finding(
                Cause.SELF_DEADLOCK,
                RolloutStuck(rollout=rollout.ref, old_pods=refs, held=held, certain=certain),
                verdict=Verdict.CHANGE_JOB if certain else main.verdict,
                never=certain,
                role=main.role,
            )
    return None


def _others_could_make_room(case: Case, waiting: Sequence[Pod], main: Finding) -> bool:
    own = [pod for pod_set in case.workload.pod_sets for pod in pod_set.placed]
    # A port, a disk or anti-affinity rules out the nodes that its own pods are on.
    barred = set() if main.cause in _SHORT_OF_ROOM else {pod.node for pod in own}
    return main.cause is not Cause.VOLUME_UNAVAILABLE and all(
        fits_beside(pod, 1, own, case.snapshot, barred) for pod in waiting
    )


def _pods_by_age(case: Case, rollout: Controller) -> tuple[list[Pod], list[Pod]]:
    """The placed pods of its earlier revisions, and of its newest."""
    snapshot = case.snapshot
    revisions = [
        each
        for each in snapshot.owned_by(rollout)
        if isinstance(each, Controller) and each.kind in _REVISION_KINDS
    ]
    # A rollback makes an old ReplicaSet the newest again.
    revisions.sort(
        key=lambda each: (each.annotations.get(_REVISION, "").zfill(9), each.created or 0)
    )
    *earlier, newest = [
        [p for p in descendants(snapshot, each) if isinstance(p, Pod) and p.node and not p.finished]
        for each in revisions
    ] or [[]]
    return [pod for pods in earlier for pod in pods], newest
