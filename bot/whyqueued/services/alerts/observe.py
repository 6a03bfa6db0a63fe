"""One look at the clusters: what waits, what no longer does, and which orders are running out."""

import logging
from collections.abc import Iterable, Iterator

from whyqueued.access.audience import EVERYTHING
from whyqueued.config.policy import Policy
from whyqueued.config.section import seconds
from whyqueued.diagnosis.report.story import category_of
from whyqueued.diagnosis.workloads.like_jobs import name_stem
from whyqueued.errors import UserError
from whyqueued.model.answer import Answer
from whyqueued.model.causes import Cause, Stage, Verdict
from whyqueued.model.controllers import Controller, WorkType
from whyqueued.model.pods import Pod
from whyqueued.model.report import Report
from whyqueued.model.snapshot import Snapshot
from whyqueued.services.alerts.idle import idle_work
from whyqueued.services.alerts.records import (
    Ending,
    ExpiringOrder,
    Reason,
    Sighting,
    Wait,
    Workload,
)
from whyqueued.services.explain import Explainer, FixedSource, NotFound

log = logging.getLogger(__name__)

_LINKS = ("Job", "ReplicaSet", "StatefulSet")


def pinned(explainer: Explainer) -> Explainer:
    """Fixed at this moment, and without the clusters that are down or stale."""
    try:
        snapshots, _ = explainer.snapshots(EVERYTHING)
    except UserError:
        snapshots = []
    current = [FixedSource(each) for each in snapshots if each.stale_since is None]
    return Explainer(current, explainer.config, explainer.insights)


def observe(explainer: Explainer, followed: Iterable[Workload], now: float) -> Sighting:
    """`explainer` must be pinned."""
    snapshots = {each.cluster: each for each in explainer.snapshots(EVERYTHING)[0]}
    listed = filter(None, (wait_of(each.value) for each in explainer.waiting(EVERYTHING).reports))
    waits = {
        wait.workload: wait
        for wait in listed
        if _is_whole(snapshots[wait.workload.cluster], wait.workload)
    }
    endings: dict[Workload, Ending] = {}
    for workload in followed:
        if workload in waits or workload.cluster not in snapshots:
            continue
        try:
            if ending := ending_of(explainer, snapshots[workload.cluster], workload):
                endings[workload] = ending
        except Exception:
            # One odd workload must not silence the news of all the others.
            log.exception("diagnosis failed for a %s", workload.ref.kind)
    return Sighting(
        clusters=frozenset(snapshots),
        waits=waits,
        endings=endings,
        expiring=tuple(_expiring(explainer.config, now)),
        idle=tuple(
            work
            for snapshot in snapshots.values()
            for work in idle_work(explainer, snapshot, waits.values(), now)
        ),
    )


def is_wait(answer: Answer) -> bool:
    return _is_wait(answer.stage, answer.cause, answer.workload.type)


def _is_wait(stage: Stage, cause: Cause, type: str | None) -> bool:
    """A notebook is stopped by suspending it, and its owner is not waiting for anything."""
    return stage.waiting and not (cause is Cause.SUSPENDED and type == WorkType.DEVELOPMENT)


def wait_of(report: Report) -> Wait | None:
    about, main, verdict = report.workload, report.findings[0], report.decisive.verdict
    if not _is_wait(main.stage, main.cause, about.type):
        return None
    if main.culprit and not main.culprit.hidden:
        shared = "/".join((main.culprit.kind, main.culprit.namespace, main.culprit.name))
    elif verdict in (Verdict.WAIT, Verdict.NEEDS_ADMIN):
        shared = f"{about.pool}/{about.queue}"
    else:
        shared = f"{about.ref.namespace}/{about.owner or name_stem(about.ref.name)}"
    return Wait(
        workload=Workload(about.cluster, about.ref, about.uid),
        since=about.waiting_since or about.created or report.now,
        reason=Reason(main.cause, verdict, shared, report.never),
        owner=about.owner,
        pool=about.pool,
        queue=about.queue,
        gpus=about.gpus,
        labels=about.labels,
        category=category_of(report),
        forecast=report.forecast,
    )


def ending_of(explainer: Explainer, snapshot: Snapshot, workload: Workload) -> Ending | None:
    if not _is_whole(snapshot, workload):
        return None
    try:
        case = explainer.locate(workload.query, EVERYTHING)
    except NotFound:
        return Ending("deleted")
    work = case.workload
    # Under another name it is the same work, whose owner has since come into view.
    replaced = work.ref == workload.ref and work.top.uid != workload.uid
    if replaced or work.top.deleted is not None:
        return Ending("deleted")
    answer = explainer.answer(case, EVERYTHING, brief=True)
    if is_wait(answer):
        return None
    started = max((pod.started for pod in work.pods if pod.started), default=None)
    if answer.stage is Stage.EXITED:
        return Ending("exited", started)
    if any(pod.phase == "Running" and pod.deleted is None for pod in work.pods):
        return Ending("started", started)
    # No pod runs. That proves nothing if the objects between it and its pods are unread.
    proven = work.finished or _is_whole(snapshot, workload, *_LINKS)
    return Ending("finished", started) if proven else None


def _is_whole(snapshot: Snapshot, workload: Workload, *more_kinds: str) -> bool:
    """Whether the workload and its pods were read, so that what is absent does not exist."""
    ref = workload.ref
    for gap in snapshot.unread:
        if gap.kind not in (Pod.KIND, ref.kind, *more_kinds):
            continue
        if gap.ref is None and not _has_any(snapshot, gap.kind, ref.namespace):
            return False
        if gap.ref and gap.ref.namespace == ref.namespace and gap.ref.name.startswith(ref.name):
            return False
    return True


def _has_any(snapshot: Snapshot, kind: str, namespace: str) -> bool:
    """A kind that is forbidden across the cluster may still be read in one namespace."""
    records = snapshot.all(Pod if kind == Pod.KIND else Controller, namespace)
    return any(record.ref.kind == kind for record in records)


def _expiring(policy: Policy, now: float) -> Iterator[ExpiringOrder]:
    horizon = now + seconds(policy.order_warning)
    for pool in policy.pools:
        for order in pool.orders:
            expires = order.expires_at
            if order.status_at(now) == "active" and expires is not None and expires <= horizon:
                yield ExpiringOrder(pool.name, order.id, order.quantity, expires)
