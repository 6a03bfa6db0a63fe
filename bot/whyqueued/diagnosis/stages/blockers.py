"""Runs the stages and puts what they find in order, the main cause first."""

from collections.abc import Iterable
from typing import NamedTuple

from whyqueued.diagnosis import queues
from whyqueued.diagnosis.queues.assessment import Assessment
from whyqueued.diagnosis.quota.pool_policy import pool_policy
from whyqueued.diagnosis.stages import scheduling
from whyqueued.diagnosis.stages.admission import admission
from whyqueued.diagnosis.stages.binding import failed_binding
from whyqueued.diagnosis.stages.certainty import with_evidence
from whyqueued.diagnosis.stages.disks import awaited_disks, refused_claims
from whyqueued.diagnosis.stages.finished_holders import held_for_good
from whyqueued.diagnosis.stages.operator_pods import operator_down
from whyqueued.diagnosis.stages.placed import on_their_nodes, why_ended
from whyqueued.diagnosis.stages.pods_not_created import awaited_end
from whyqueued.diagnosis.stages.refusals import creation_blockers
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.causes import Cause, Trait
from whyqueued.model.findings import Finding
from whyqueued.model.pods import DEFAULT_SCHEDULER


class Blockers(NamedTuple):
    findings: list[Finding]
    """Empty when nothing stands in its way."""
    queue: Assessment
    pod_sets: list[PodSet]
    """With what the queue would add to their pods."""
    advisory: list[Finding]
    """Declared rules that it breaks and that nothing enforces at this point."""


def blockers(case: Case) -> Blockers:
    workload = case.workload
    if workload.finished:
        return Blockers(why_ended(case), Assessment(), list(workload.pod_sets), [])
    queue = queues.assess(case)
    pod_sets = scheduling.pod_sets_to_place(case, queue)
    queued = queue.leading
    held = [*queued, *admission(case, queue)]
    gates = list(scheduling.gates(case, queue))
    refused, would_refuse = creation_blockers(case)
    placing, would_place = _scheduling(case, queue, pod_sets)
    declared = pool_policy(case, pod_sets)
    enforced = bool(case.draft or held or gates or queue.holding)
    # What stops it now comes before what would stop the pods that do not exist yet.
    findings = [
        *(declared if enforced else ()),
        *held,
        *refused,
        *_stuck_behind_old_pod(case),
        *(would_refuse if held or not any(r.waiting or r.placed for r in pod_sets) else ()),
        *gates,
        *filter(None, [failed_binding(case)]),
        *(each for each in queue.findings if each.cause.has(Trait.ANY_NODE)),
        *placing,
        *on_their_nodes(case),
        *would_refuse,
        *would_place,
        *(each for each in queue.findings if each not in queued),
        *case.carried,
    ]
    if not findings or findings[0].cause is Cause.UNKNOWN:
        findings = [*scheduling.by_scheduler_alone(case), *findings]
    findings = [each for each in _distinct(findings) if each.cause not in case.waived]
    if not case.simulated:
        findings = [with_evidence(case, each) for each in findings]
        findings += held_for_good(case, findings)
    if findings and (down := operator_down(case, queue, findings[0])):
        findings = [down, *(each for each in findings if each.cause is not Cause.UNKNOWN)]
    return Blockers(findings, queue, pod_sets, [] if enforced else declared)


def _stuck_behind_old_pod(case: Case) -> list[Finding]:
    ending = awaited_end(case)
    return [ending] if ending and ending.verdict.needs_someone else []


def _scheduling(
    case: Case, queue: Assessment, pod_sets: list[PodSet]
) -> tuple[list[Finding], list[Finding]]:
    """What stops the pods that wait, and what would stop those yet to be made."""
    on_nodes = [] if queue.other_nodes else scheduling.on_nodes(case, pod_sets, queue.gang_minimum)
    waiting = {pod_set.name for pod_set in pod_sets if pod_set.waiting}
    now = [each for each in on_nodes if each.role in waiting or (waiting and each.role is None)]
    later = [each for each in on_nodes if each not in now]
    now = [*refused_claims(case), *(now or awaited_disks(case))]
    silent = list(scheduling.silent_scheduler(case, queue))
    if silent and silent[0].culprit and silent[0].culprit.name == DEFAULT_SCHEDULER:
        return now + silent, later
    return silent + now, later


def _distinct(findings: Iterable[Finding]) -> list[Finding]:
    distinct: list[Finding] = []
    for each in findings:
        if not any(each.cause is other.cause and each.fact == other.fact for other in distinct):
            distinct.append(each)
    return distinct
