"""Follows one piece of work through Kueue, in the order that Kueue asks its questions."""

from itertools import chain

from msgspec.structs import replace

from whyqueued.diagnosis.case import Case
from whyqueued.diagnosis.queues.assessment import Assessment
from whyqueued.diagnosis.queues.entries import Roster
from whyqueued.diagnosis.queues.kueue import unmanaged
from whyqueued.diagnosis.queues.kueue.admin_remedies import admin_remedies
from whyqueued.diagnosis.queues.kueue.ahead import blocked_by_others
from whyqueued.diagnosis.queues.kueue.flavors import Assignment
from whyqueued.diagnosis.queues.kueue.line import order_of
from whyqueued.diagnosis.queues.kueue.preemption import room_on_its_way, was_preempted
from whyqueued.diagnosis.queues.kueue.quota import in_its_way, refusal_findings
from whyqueued.diagnosis.queues.kueue.remedies import owner_remedies
from whyqueued.diagnosis.queues.kueue.standing import (
    pending_checks,
    queue_faults,
    set_aside,
)
from whyqueued.diagnosis.queues.kueue.state import SYSTEM, Kueue, kueue_of
from whyqueued.diagnosis.queues.kueue.subject import additions, label_of, subject_of, unsubmitted
from whyqueued.diagnosis.queues.kueue.unread import by_message, without_queue
from whyqueued.diagnosis.queues.kueue.usage import line_of
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Fact
from whyqueued.model.kueue import (
    ADMISSION_GATE,
    GATES,
    QUEUE_LABEL,
    ClusterQueue,
    LocalQueue,
    ResourceFlavor,
    Workload,
)
from whyqueued.model.report import Line

_KINDS = (Workload, LocalQueue, ClusterQueue, ResourceFlavor)


class ChecksToPass(Fact, frozen=True):
    queue: str
    checks: tuple[str, ...]


def assess(case: Case) -> Assessment | None:
    kueue = kueue_of(case.snapshot)
    workload = subject_of(case, kueue)
    if workload is None:
        found = _without_workload(case, kueue)
    elif case.draft:
        found = _draft(case, kueue, workload)
    elif workload.holds_quota:
        found = _with_quota(case, kueue, workload)
    else:
        found = _waiting(case, kueue, workload)
    if found is None:
        return None
    if workload:
        yours = owner_remedies(case, workload, found.findings)
        found = replace(found, remedies=(*yours, *admin_remedies(kueue, workload, found.findings)))
    return replace(found, gates=GATES, consulted=_KINDS)


def _is_held(case: Case) -> bool:
    work = case.work
    gated = any(ADMISSION_GATE in role.pod.shape.gates for role in work.roles if role.needed)
    return gated or any(each.suspended and not each.separate_runs for each in work.controllers)


def _draft(case: Case, kueue: Kueue, workload: Workload) -> Assessment | None:
    snapshot = case.snapshot
    unread = any(each.kind == LocalQueue.KIND for each in snapshot.unread)
    if not unread and not any(snapshot.namespaces(cls) for cls in _KINDS):
        return None
    if ignored := unmanaged.ignored(case, kueue, workload.queue):
        held = _is_held(case) and label_of(case.work, QUEUE_LABEL)
        return Assessment(findings=(ignored,)) if held else None
    lacking = unmanaged.incomplete(case, workload.queue)
    return Assessment(findings=(lacking,) if lacking else ()) | _waiting(case, kueue, workload)


def _without_workload(case: Case, kueue: Kueue) -> Assessment | None:
    queue = label_of(case.work, QUEUE_LABEL)
    if case.draft or queue is None or not _is_held(case):
        return None
    line = Line(system=SYSTEM, queue=queue)
    if reason := unmanaged.ignored(case, kueue, queue) or unmanaged.incomplete(case, queue):
        return Assessment(findings=(reason,), line=line, holding=True)
    silent = Assessment(findings=(unmanaged.unexplained(case, queue),), line=line, holding=True)
    if case.snapshot.knows(Workload):
        return silent
    # Its Workload may only have been left out of what was read.
    stand_in = unsubmitted(case, queue)
    likely, owner = _waiting(case, kueue, stand_in), kueue.cluster_queue(stand_in)
    # With nothing pending, the quota in use may be its own.
    in_line = owner is None or owner.pending or not owner.reserved
    if in_line and likely.findings and likely.findings[0].cause is not Cause.UNKNOWN:
        return replace(likely, line=likely.line and replace(likely.line, position=None, length=0))
    events = (event for each in case.work.family for event in case.snapshot.events_about(each))
    if (owner and owner.pending) or any(each.reason == "CreatedWorkload" for each in events):
        return replace(silent, findings=(by_message(stand_in, queue, recomputed=False),))
    return silent


def _with_quota(case: Case, kueue: Kueue, workload: Workload) -> Assessment:
    flavors = {
        each.name: [kueue.flavor(name) for name in dict.fromkeys(each.flavors.values())]
        for each in workload.pod_sets
    }
    line = Line(system=SYSTEM, queue=workload.reserved_in)
    if queue := case.snapshot.get(ClusterQueue, workload.reserved_in):
        roster = Roster(case.snapshot, case.policy)
        line = line_of(kueue, roster, queue, workload, Assignment(flavors, workload.usage, []))
    held = _is_held(case)
    found = set_aside(workload) or pending_checks(workload)
    if found is None and case.work.needed:
        found = room_on_its_way(case, kueue, workload)
    return Assessment(
        findings=(found,) if found else (),
        line=line,
        holding=held,
        additions=additions(case.work.roles, workload, flavors) if held else {},
    )


def _waiting(case: Case, kueue: Kueue, workload: Workload) -> Assessment:
    snapshot, aside = case.snapshot, set_aside(workload)
    local, queue = kueue.local_queue(workload), kueue.cluster_queue(workload)
    if local is None or queue is None:
        lost = without_queue(snapshot, workload, local)
        same = aside and lost.cause in (aside.cause, Cause.UNKNOWN)
        return Assessment(
            findings=tuple(filter(None, (aside, None if same else lost))),
            line=Line(system=SYSTEM, queue=local.cluster_queue if local else workload.queue),
            holding=True,
        )
    roster = Roster(snapshot, case.policy)
    found = order_of(kueue, queue).attempt(workload, kueue.ledger)
    faults = list(queue_faults(kueue, local, queue, workload))
    if aside:
        faults.insert(len(faults) if workload.active else 0, aside)
    others = [] if faults else list(blocked_by_others(kueue, roster, queue, workload, found))
    findings = [
        *faults,
        *refusal_findings(kueue, roster, queue, workload, found),
        *(each for each, _ in others),
    ]
    if not findings and workload.name and not case.simulated:
        findings = [by_message(workload, queue.name, recomputed=True)]
    rivals = chain(*(entries[:1] for _, entries in others), in_its_way(kueue, queue, found))
    return Assessment(
        findings=tuple(findings),
        line=line_of(kueue, roster, queue, workload, found),
        holding=True,
        additions=additions(case.work.roles, workload, found.flavors),
        rivals=roster.rivals(chain(rivals, *(entries[1:] for _, entries in others))),
        notes=tuple(filter(None, (was_preempted(workload), _checks_to_pass(queue, found)))),
    )


def _checks_to_pass(queue: ClusterQueue, found: Assignment) -> ChecksToPass | None:
    checks = [
        name
        for name, flavors in queue.checks.items()
        if not flavors or not found.usage.keys().isdisjoint(flavors)
    ]
    return ChecksToPass(queue.name, tuple(checks)) if checks else None
