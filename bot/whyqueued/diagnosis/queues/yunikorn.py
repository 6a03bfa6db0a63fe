"""YuniKorn keeps its queues out of the API, so their state is known by its word alone."""

import re

from whyqueued.diagnosis.queues.assessment import Assessment
from whyqueued.diagnosis.queues.facts import QueueSaid, by_its_word
from whyqueued.diagnosis.queues.system import QueueChoice, QueueSystem
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Quote
from whyqueued.model.pods import Pod
from whyqueued.model.report import Line
from whyqueued.model.snapshot import Snapshot

SYSTEM = "YuniKorn"

_QUEUE_KEYS = ("yunikorn.apache.org/queue", "queue")
_TASK_GROUP = "yunikorn.apache.org/task-group-name"
_ITS_EVENTS = ("Scheduling", "PodUnschedulable", "GangScheduling", "Informational", "TaskRejected")
_OVER_QUOTA = re.compile(r"does not fit in queue|exceeds the available user quota|queue quota")
_REJECTIONS = (
    (re.compile(r"draining|stopped|not a leaf"), Cause.QUEUE_INACTIVE),
    (re.compile(r"(?i)access|\bacl\b|denied"), Cause.QUEUE_FORBIDDEN),
    (re.compile(r"larger than max"), Cause.QUEUE_QUOTA_TOO_SMALL),
    (re.compile(r"queue|placement rule|failed to place"), Cause.QUEUE_MISSING),
)


class YuniKorn(QueueSystem):
    name = SYSTEM
    annotations = (r"yunikorn\.apache\.org/(app-id|queue|task-group-name)",)

    def assess(self, case: Case) -> Assessment | None:
        return _assess(case)

    def queue_of(self, case: Case) -> QueueChoice | None:
        pods = (each.pod for each in case.workload.pod_sets)
        pod = next((each for each in pods if each.shape.scheduler == "yunikorn"), None)
        return QueueChoice(_queue(pod), pod.shape.priority or 0) if pod and _queue(pod) else None


def _queue(pod: Pod) -> str:
    return next(filter(None, map((pod.labels | pod.annotations).get, _QUEUE_KEYS)), "")


def _assess(case: Case) -> Assessment | None:
    snapshot = case.snapshot
    pod_sets = [
        pod_set for pod_set in case.workload.pod_sets if pod_set.pod.shape.scheduler == "yunikorn"
    ]
    if not pod_sets:
        return None
    queue = _queue(pod_sets[0].pod)
    waiting = [pod for pod_set in pod_sets for pod in pod_set.waiting]
    refusals = filter(None, (_refusal(snapshot, pod, queue) for pod in waiting))
    refusal = None if case.simulated else next(refusals, None)
    gang = sum(pod_set.wanted for pod_set in pod_sets if _TASK_GROUP in pod_set.pod.annotations)
    return Assessment(
        findings=(by_its_word(refusal),) if refusal else (),
        line=Line(system=SYSTEM, queue=queue) if queue else None,
        gang_minimum=gang if gang > 1 else None,
        schedules=any(e.reason in _ITS_EVENTS for p in waiting for e in snapshot.events_about(p)),
    )


def _refusal(snapshot: Snapshot, pod: Pod, queue: str) -> QueueSaid | None:
    def fact(cause: Cause, said: Quote) -> QueueSaid:
        return QueueSaid(system=SYSTEM, queue=queue, cause=cause, said=said, recomputed=False)

    scheduled = pod.condition("PodScheduled")
    if scheduled and scheduled.reason == "SchedulingSkipped":
        said = Quote(pod.ref, scheduled.message, scheduled.reason, scheduled.since)
        return fact(Cause.QUEUE_QUOTA_FULL, said)
    if scheduled and scheduled.reason == "Unschedulable":
        return None
    for event in reversed(snapshot.events_about(pod)):
        said = Quote(pod.ref, event.message, event.reason, event.last)
        if event.reason in ("TaskRejected", "ApplicationFailed"):
            causes = (cause for pattern, cause in _REJECTIONS if pattern.search(event.message))
            return fact(next(causes, Cause.UNKNOWN), said)
        if event.reason in _ITS_EVENTS and _OVER_QUOTA.search(event.message):
            return fact(Cause.QUEUE_QUOTA_FULL, said)
    return None
