"""Follows one piece of work through Volcano: its queue, enqueue, allocate and its gang."""

from collections.abc import Iterator
from itertools import chain

from msgspec.structs import replace

from whyqueued.diagnosis.queues.assessment import Assessment
from whyqueued.diagnosis.queues.entries import HolderIndex, gpus_first, likeliest_to_help
from whyqueued.diagnosis.queues.facts import (
    OverQueueLimit,
    QueueSaid,
    by_its_word,
    missing_queue,
    outgrown,
)
from whyqueued.diagnosis.queues.gang import (
    GroupRuleNotModelled,
    absent_group,
    assess_gang,
    group_name,
    needs_of,
)
from whyqueued.diagnosis.queues.volcano.checks import Checks, Refusal
from whyqueued.diagnosis.queues.volcano.remedies import other_queues, raising, reopening
from whyqueued.diagnosis.queues.volcano.settings import SCHEDULER
from whyqueued.diagnosis.queues.volcano.state import SYSTEM, Gang, Volcano, group_of, volcano_of
from whyqueued.diagnosis.queues.volcano.subject import own_group, unsubmitted, uses_volcano
from whyqueued.diagnosis.queues.volcano.tasks import unmet_minimums
from whyqueued.diagnosis.queues.volcano.usage import line_of, quota_row
from whyqueued.diagnosis.scheduler.placement import all_fit
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.admission import ResourceQuota
from whyqueued.model.causes import Basis, Cause, Stage, Trait, Verdict
from whyqueued.model.findings import Fact, Finding, Quote, finding
from whyqueued.model.quantities import scaled, total
from whyqueued.model.records import Ref
from whyqueued.model.report import Line
from whyqueued.model.volcano import JOB_GROUP, VolcanoGroup, VolcanoQueue

_REFUSALS = {
    "queue resource quota insufficient": Cause.QUEUE_QUOTA_FULL,
    "resource quota insufficient, requested": Cause.NAMESPACE_QUOTA_EXCEEDED,
    "resource in cluster is overused": Cause.CAPACITY_FULL,
}
_OF_THE_NODES = (Cause.CAPACITY_FULL, Cause.NODES_UNAVAILABLE)


class QueueClosed(Fact, frozen=True):
    queue: str
    state: str


class NotALeaf(Fact, frozen=True):
    queue: str
    below: tuple[str, ...]


class VolcanoSilent(Fact, frozen=True):
    stopped: bool


def assess(case: Case) -> Assessment | None:
    workload, snapshot = case.workload, case.snapshot
    installed = snapshot.namespaces(VolcanoQueue) or snapshot.namespaces(VolcanoGroup)
    if not installed or not (uses_volcano(workload) or own_group(case)):
        return None
    volcano, group = volcano_of(snapshot), own_group(case)
    if group is None and not case.draft:
        found = _without_group(case, volcano)
    else:
        found = _assess(case, volcano, volcano.gang(group or unsubmitted(workload)))
    return replace(found, consulted=(VolcanoGroup, VolcanoQueue))


def why_ended(case: Case) -> list[Finding]:
    """Volcano gives up on a job without a queue within minutes, and deletes its PodGroup."""
    if case.workload.ref.group != JOB_GROUP:
        return []
    missing = _missing(volcano_of(case.snapshot), unsubmitted(case.workload), given_up=True)
    return [missing] if missing else []


def _without_group(case: Case, volcano: Volcano) -> Assessment:
    workload, expected = case.workload, unsubmitted(case.workload)
    waiting = any(pod_set.waiting for pod_set in workload.pod_sets)
    named = group_name(workload, group_of)
    if waiting and named and (case.snapshot.knows(VolcanoGroup) or _never_tried(case, named)):
        return absent_group(SYSTEM, named, case.snapshot.all(VolcanoGroup, workload.namespace))
    if (waiting or workload.ref.group == JOB_GROUP) and (missing := _missing(volcano, expected)):
        return Assessment(findings=(missing,))
    queue = volcano.queues.get(expected.queue)
    if queue and not case.snapshot.knows(VolcanoGroup):
        # Its group may only have been left out of what was read.
        likely = _in_queue(case, volcano, queue, volcano.gang(expected))
        if likely.findings and likely.line:
            return replace(likely, line=replace(likely.line, position=None, length=0))
    return Assessment(gang_minimum=expected.minimum if expected.minimum > 1 else None)


def _never_tried(case: Case, group: str) -> bool:
    """In a dump without groups, one that no controller makes most likely does not exist."""
    workload = case.workload
    by_hand = workload.ref.group != JOB_GROUP and not group.startswith("podgroup-")
    tried = any(pod.node or pod.condition("PodScheduled") for pod in workload.pods)
    return case.snapshot.is_dump and by_hand and not tried


def _assess(case: Case, volcano: Volcano, gang: Gang) -> Assessment:
    workload, group = case.workload, gang.group
    queue = volcano.queues.get(group.queue)
    found = Assessment(line=Line(system=SYSTEM, queue=group.queue))
    if queue:
        found = _in_queue(case, volcano, queue, gang)
    elif workload.needed and (missing := _missing(volcano, group)):
        found = replace(found, findings=(missing,))
    if not workload.needed:
        return found
    if found.findings and found.findings[0].stage is Stage.ADMISSION:
        yours = other_queues(case, volcano, group, found.findings[0])
        found = replace(found, remedies=(*yours, *found.remedies))
    if volcano.settings.gangs:
        found |= assess_gang(case, group.name or workload.ref.name, group.minimum, gang.members)
        if not any(each.cause is Cause.GANG_INCOMPLETE for each in found.findings):
            found |= Assessment(findings=tuple(unmet_minimums(case, gang)))
    podless = not gang.members and not group.enqueued
    explained = bool(found.findings)
    return _deferring_to_nodes(case, found) | Assessment(
        findings=tuple(_unexplained(case, volcano, group, explained=explained)),
        holding=podless and not case.draft and not any(c.suspended for c in workload.controllers),
        schedules=_has_looked(case, group) and not volcano.settings.stopped,
        needs_admission=bool(queue) and not (case.draft and group.name),
        notes=tuple(_not_modelled(volcano, group, found)),
    )


def _deferring_to_nodes(case: Case, found: Assessment) -> Assessment:
    """Where the nodes explain the want of room, the cluster's sums only say why it has no pods."""
    full = [each for each in found.findings if each.cause in _OF_THE_NODES]
    if not full or all_fit(
        case.snapshot, [pod_set for pod_set in case.workload.pod_sets if pod_set.needed]
    ):
        return found
    rest = tuple(each for each in found.findings if each not in full)
    return replace(found, findings=rest, notes=(*found.notes, full[0].fact))


def _in_queue(case: Case, volcano: Volcano, queue: VolcanoQueue, gang: Gang) -> Assessment:
    holder_index, group = HolderIndex(case.snapshot, case.policy), gang.group
    refusals = (
        _refusals(case, Checks(volcano, holder_index, queue), gang) if case.workload.needed else []
    )
    resources = [each.resource for each in refusals] or gpus_first(case.workload.requests)
    rows = (quota_row(volcano, queue, name, enqueued=group.enqueued) for name in resources)
    findings = [each.finding for each in refusals]
    if findings and isinstance(over := findings[0].fact, OverQueueLimit) and not over.never:
        findings += outgrown(case, volcano.queues[over.queue].ref, over.resource, int(over.limit))
    found = Assessment(
        findings=tuple(findings),
        line=line_of(volcano, holder_index, queue, group, next(rows, None)),
        remedies=tuple(raising(volcano, refusals)),
        rivals=holder_index.rivals(
            entry
            for each in refusals
            for entry in likeliest_to_help(each.users, each.resource, each.short)
            if entry.record is not group
        ),
    )
    if not case.workload.needed:
        return found
    if below := volcano.children(queue.name):
        fact = NotALeaf(queue.name, tuple(sorted(each.name for each in below)))
        inner = finding(Cause.QUEUE_INACTIVE, fact, verdict=Verdict.CHANGE_JOB, never=True)
        found = Assessment(findings=(inner,)) | found
    # Older schedulers place work from a closed queue, but their webhook refuses new work.
    if queue.state != "Open" and (case.draft or not volcano.settings.ignores_closed_queues):
        closed = finding(
            Cause.QUEUE_INACTIVE, QueueClosed(queue.name, queue.state), culprit=queue.ref
        )
        found = Assessment(findings=(closed,), remedies=(reopening(volcano, queue.name),)) | found
    return found


def _refusals(case: Case, checks: Checks, gang: Gang) -> list[Refusal]:
    """The first check that it fails; a queue's own limit before the cluster's."""
    group, workload = gang.group, case.workload
    needs = needs_of(case, group.minimum, gang.members)
    entering = {} if group.enqueued else group.min_resources
    # Below its minimum a gang waits for that minimum, but it has not started until all have.
    everything = case.draft or case.simulated or needs.at_minimum
    missing = total(
        scaled(pod_set.pod.shape.requests, pod_set.missing) for pod_set in workload.pod_sets
    )
    unseen = missing if group.name else needs.in_all
    for step in (
        chain(checks.too_large(needs.at_once), checks.too_large(entering)),
        checks.enqueue(entering),
        checks.allocate(needs.in_all if everything else needs.at_once, unseen),
    ):
        if failed := list(step):
            return [min(failed, key=lambda each: not each.finding.cause.has(Trait.QUEUE_QUOTA))]
    return []


def _missing(volcano: Volcano, group: VolcanoGroup, *, given_up: bool = False) -> Finding | None:
    if group.queue in volcano.queues or not volcano.snapshot.knows(VolcanoQueue):
        return None
    return missing_queue(
        SYSTEM, VolcanoQueue(name=group.queue).ref, volcano.queues, given_up=given_up
    )


def _has_looked(case: Case, group: VolcanoGroup) -> bool:
    return bool(group.enqueued or group.conditions or case.snapshot.events_about(group))


def _unexplained(
    case: Case, volcano: Volcano, group: VolcanoGroup, *, explained: bool
) -> Iterator[Finding]:
    stopped, read = volcano.settings.stopped, group.queue in volcano.queues
    if case.simulated or (case.draft and not stopped):
        return
    # A missing queue is met with the same silence.
    if stopped or (read and not explained and not _has_looked(case, group)):
        yield finding(
            Cause.SCHEDULER_ABSENT,
            VolcanoSilent(stopped),
            basis=Basis.OBSERVED,
            verdict=Verdict.NEEDS_ADMIN,
            culprit=Ref("Scheduler", "", SCHEDULER.name),
        )
    elif not explained and not group.enqueued:
        cause, said = _last_refusal(case, group)
        quotas = any(case.snapshot.all(ResourceQuota, group.namespace))
        if cause is Cause.NAMESPACE_QUOTA_EXCEEDED and quotas:
            return  # The quota itself gives the numbers.
        fact = QueueSaid(system=SYSTEM, queue=group.queue, cause=cause, said=said, recomputed=read)
        yield by_its_word(fact)


def _last_refusal(case: Case, group: VolcanoGroup) -> tuple[Cause, Quote | None]:
    for event in reversed(case.snapshot.events_about(group)):
        for phrase, cause in _REFUSALS.items():
            if phrase in event.message:
                return cause, Quote(group.ref, event.message, event.reason, event.last)
    return Cause.UNKNOWN, None


def _not_modelled(volcano: Volcano, group: VolcanoGroup, found: Assessment) -> Iterator[Fact]:
    if group.has_layout:
        yield GroupRuleNotModelled(SYSTEM, "layout")
    if volcano.settings.evicts and found.findings:
        yield GroupRuleNotModelled(SYSTEM, "eviction")
