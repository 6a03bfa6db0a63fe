"""Runs the stages and puts what they find in order, the main cause first."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from whyqueued.diagnosis import queues
from whyqueued.diagnosis.case import Case
from whyqueued.diagnosis.queues.assessment import Assessment
from whyqueued.diagnosis.stages import scheduling
from whyqueued.diagnosis.stages.admission import admission
from whyqueued.diagnosis.stages.exited import exited, failed_without_pods
from whyqueued.diagnosis.stages.pool_policy import pool_policy
from whyqueued.diagnosis.stages.refusals import creation_blockers, refusals
from whyqueued.diagnosis.stages.startup import startup
from whyqueued.diagnosis.suspicious import tiny_memory
from whyqueued.diagnosis.work import Role
from whyqueued.model.causes import Cause, Stage, Verdict
from whyqueued.model.controllers import Controller, Progress
from whyqueued.model.findings import Finding
from whyqueued.model.pods import DEFAULT_SCHEDULER

_BEFORE_THE_NODES = (Cause.PREEMPTION_IN_PROGRESS, Cause.SCHEDULER_ABSENT)


class Blockers(NamedTuple):
    findings: list[Finding]
    """Empty when nothing stands in its way."""
    queue: Assessment
    roles: list[Role]
    """With what the queue would add to their pods."""
    advisory: list[Finding]
    """Declared rules that it breaks and that nothing enforces at this point."""


def blockers(case: Case) -> Blockers:
    work = case.work
    if work.finished:
        return Blockers(_ended(case), Assessment(), list(work.roles), [])
    queue = queues.assess(case)
    roles = scheduling.roles_to_place(case, queue)
    queued = [each for each in queue.findings if each.stage is Stage.ADMISSION]
    held = [*queued, *admission(case, queue)]
    gates = list(scheduling.gates(case, queue))
    refused, would_refuse = creation_blockers(case)
    placing, would_place = _scheduling(case, queue, roles)
    declared = pool_policy(case, roles)
    enforced = bool(case.draft or held or gates or queue.holding)
    # What stops it now comes before what would stop the pods that do not exist yet.
    findings = [
        *(declared if enforced else ()),
        *held,
        *refused,
        *(would_refuse if held or not any(r.waiting or r.placed for r in roles) else ()),
        *gates,
        *(each for each in queue.findings if each.cause in _BEFORE_THE_NODES),
        *placing,
        *_on_their_nodes(case),
        *would_refuse,
        *would_place,
        *(each for each in queue.findings if each not in queued),
        *case.carried,
    ]
    if not findings or findings[0].cause is Cause.UNKNOWN:
        findings = [*scheduling.by_scheduler_alone(case), *findings]
    findings = [each for each in _distinct(findings) if each.cause not in case.waived]
    return Blockers(findings, queue, roles, [] if enforced else declared)


def _scheduling(
    case: Case, queue: Assessment, roles: list[Role]
) -> tuple[list[Finding], list[Finding]]:
    """What stops the pods that wait, and what would stop those yet to be made."""
    on_nodes = scheduling.on_nodes(case, roles, queue.gang_minimum)
    waiting = {role.name for role in roles if role.waiting}
    now = [each for each in on_nodes if each.role in waiting or (waiting and each.role is None)]
    later = [each for each in on_nodes if each not in now]
    silent = list(scheduling.silent_scheduler(case, queue))
    if silent and silent[0].culprit and silent[0].culprit.name == DEFAULT_SCHEDULER:
        return now + silent, later
    return silent + now, later


def _on_their_nodes(case: Case) -> list[Finding]:
    work = case.work
    found = []
    for role in work.roles:
        for pod in role.placed:
            starting = startup(pod, case.snapshot)
            if each := starting or exited(pod):
                found.append(tiny_memory(pod, replace(each, role=role.name)))
    # A failed pod is history once another has taken its place.
    if not found and not any(role.waiting for role in work.roles):
        alive = any(role.placed for role in work.roles)
        if not alive or any(role.missing for role in work.roles):
            found = list(_failures(case))[:1]
    order = list(Stage)
    found.sort(key=lambda each: (each.verdict is Verdict.WAIT, order.index(each.stage)))
    by_cause: dict[Cause, Finding] = {}
    for each in found:
        by_cause.setdefault(each.cause, each)
    return list(by_cause.values())


def _ended(case: Case) -> list[Finding]:
    top = case.work.top
    if isinstance(top, Controller) and top.progress is not Progress.FAILED:
        return []
    found = queues.why_ended(case) or list(_failures(case))[:1] or refusals(case)
    return found or ([failed_without_pods(top)] if isinstance(top, Controller) else [])


def _failures(case: Case) -> Iterator[Finding]:
    for pod in sorted(case.work.pods, key=lambda pod: pod.created or 0.0, reverse=True):
        if pod.phase == "Failed" and pod.deleted is None and (found := exited(pod)):
            yield tiny_memory(pod, found)


def _distinct(findings: Iterable[Finding]) -> list[Finding]:
    distinct: list[Finding] = []
    for each in findings:
        if not any(each.cause is other.cause and each.fact == other.fact for other in distinct):
            distinct.append(each)
    return distinct
