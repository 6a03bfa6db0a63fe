"""Follows one piece of work through Kueue, in the order that Kueue asks its questions."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

from msgspec.structs import replace

from whyqueued.diagnosis.queues.assessment import Assessment, LazyRemedies
from whyqueued.diagnosis.queues.entries import HolderIndex, owners_of
from whyqueued.diagnosis.queues.facts import outgrown
from whyqueued.diagnosis.queues.kueue import notes, unmanaged
from whyqueued.diagnosis.queues.kueue.admin_remedies import admin_remedies
from whyqueued.diagnosis.queues.kueue.ahead import blocked_by_others
from whyqueued.diagnosis.queues.kueue.eligibility import (
    flavor_without_nodes,
    pending_checks,
    queue_faults,
    requests_refused,
    set_aside,
)
from whyqueued.diagnosis.queues.kueue.flavors import Assignment, attempt
from whyqueued.diagnosis.queues.kueue.preemption import (
    WillBeEvicted,
    room_on_its_way,
    victims,
    was_preempted,
    will_be_evicted,
)
from whyqueued.diagnosis.queues.kueue.quota import in_its_way, refusal_findings
from whyqueued.diagnosis.queues.kueue.remedies import labelling_remedies, owner_remedies
from whyqueued.diagnosis.queues.kueue.settling import settled_for
from whyqueued.diagnosis.queues.kueue.state import SYSTEM, Kueue, kueue_of
from whyqueued.diagnosis.queues.kueue.subject import (
    additions,
    flavors_of,
    label_of,
    subject_of,
    unsubmitted,
    workloads_of,
)
from whyqueued.diagnosis.queues.kueue.unread import by_message, without_queue
from whyqueued.diagnosis.queues.kueue.usage import line_of
from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Finding
from whyqueued.model.kueue import (
    ADMISSION_GATE,
    GATES,
    QUEUE_LABEL,
    ClusterQueue,
    KueueWorkload,
    LocalQueue,
    ResourceFlavor,
)
from whyqueued.model.report import Line

_KINDS = (KueueWorkload, LocalQueue, ClusterQueue, ResourceFlavor)


def assess(case: Case) -> Assessment | None:
    kueue = kueue_of(case.snapshot)
    workload = subject_of(case, kueue)
    if workload is None:
        found = _without_workload(case, kueue)
    elif case.draft and not workload.holds_quota:
        found = _draft(case, kueue, workload)
    elif workload.holds_quota:
        found = _with_quota(case, kueue, workload)
    else:
        found = _waiting(case, kueue, workload)
    if found is None:
        return None
    remedies = LazyRemedies(partial(_remedies, case, kueue, workload, found.findings))
    return replace(found, remedies=remedies, gates=GATES, consulted=_KINDS)


def _remedies(
    case: Case, kueue: Kueue, workload: KueueWorkload | None, findings: Sequence[Finding]
) -> Iterator[Remedy]:
    yield from labelling_remedies(case, findings)
    if workload:
        peers = [w for w in workloads_of(case) if w is not workload and not w.holds_quota]
        yield from owner_remedies(case, workload, findings)
        yield from admin_remedies(kueue, workload, peers, findings)


def _is_held(case: Case) -> bool:
    work = case.workload
    gated = any(
        ADMISSION_GATE in pod_set.pod.shape.gates for pod_set in work.pod_sets if pod_set.needed
    )
    return gated or any(each.suspended and not each.separate_runs for each in work.controllers)


def _draft(case: Case, kueue: Kueue, workload: KueueWorkload) -> Assessment | None:
    snapshot = case.snapshot
    unread = any(each.kind == LocalQueue.KIND for each in snapshot.unread)
    if not unread and not any(snapshot.namespaces(cls) for cls in _KINDS):
        return None
    if ignored := unmanaged.ignored(case, kueue, workload.queue):
        held = _is_held(case) and label_of(case.workload, QUEUE_LABEL)
        return Assessment(findings=(ignored,)) if held else None
    if label_of(case.workload, QUEUE_LABEL) and (
        unseen := unmanaged.mislabelled(case, kueue, workload.queue)
    ):
        return Assessment(findings=(unseen,))
    in_line = _waiting(case, kueue, workload)
    lacking = unmanaged.incomplete(case, workload.queue)
    return Assessment(findings=(lacking,), leads=True) | in_line if lacking else in_line


def _without_workload(case: Case, kueue: Kueue) -> Assessment | None:
    queue = label_of(case.workload, QUEUE_LABEL)
    if case.draft or queue is None or not _is_held(case):
        return None
    line = Line(system=SYSTEM, queue=queue)
    reason = unmanaged.ignored(case, kueue, queue) or unmanaged.mislabelled(case, kueue, queue)
    if reason := reason or unmanaged.incomplete(case, queue):
        return Assessment(findings=(reason,), line=line, holding=True, leads=True)
    if unmanaged.lacks_pod_priority(case):
        return Assessment(line=line, holding=True)
    # A what-if carries the silence along, as no change is known to end it.
    unexplained = () if case.simulated else (unmanaged.unexplained(case, queue),)
    silent = Assessment(findings=unexplained, line=line, holding=True)
    if case.snapshot.knows(KueueWorkload):
        return silent
    # Its Workload may only have been left out of what was read.
    stand_in = unsubmitted(case, queue)
    likely, owner = _waiting(case, kueue, stand_in), kueue.cluster_queue(stand_in)
    # With nothing pending, the quota in use may be its own.
    in_line = owner is None or owner.pending or not owner.reserved
    if in_line and likely.findings and likely.findings[0].cause is not Cause.UNKNOWN:
        return replace(likely, line=likely.line and replace(likely.line, position=None, length=0))
    events = (event for each in case.workload.family for event in case.snapshot.events_about(each))
    if (owner and owner.pending) or any(each.reason == "CreatedWorkload" for each in events):
        return replace(silent, findings=(by_message(stand_in, queue, recomputed=False),))
    return silent


def _with_quota(case: Case, kueue: Kueue, workload: KueueWorkload) -> Assessment:
    flavors = flavors_of(kueue, workload.pod_sets)
    doomed: list[WillBeEvicted] = []
    line = Line(system=SYSTEM, queue=workload.reserved_in)
    if queue := case.snapshot.get(ClusterQueue, workload.reserved_in):
        line = line_of(case, kueue, queue, workload, Assignment(flavors, workload.usage, []))
        holder_index = HolderIndex(case.snapshot, case.policy)
        doomed = will_be_evicted(kueue, holder_index, workload, settled_for(kueue, queue, workload))
    held = _is_held(case) or case.draft
    found = set_aside(workload) or pending_checks(workload, kueue.snapshot)
    if found is None and case.workload.needed:
        found = room_on_its_way(case, kueue, workload)
    coming = notes.nodes_to_come(kueue, (c.name for c in workload.checks if c.state != "Ready"))
    unplaced = not held and any(pod_set.waiting for pod_set in case.workload.pod_sets)
    tied = list(chain(*flavors.values())) if unplaced else []
    nowhere = None if found else flavor_without_nodes(kueue, tied)
    return Assessment(
        findings=tuple(filter(None, (found, nowhere))),
        leads=nowhere is not None,
        other_nodes=bool(coming),
        notes=(*doomed, *coming, *notes.once_admitted(() if nowhere else tied)),
        line=line,
        holding=held,
        additions=additions(case.workload.pod_sets, workload, flavors) if held else {},
    )


def _waiting(case: Case, kueue: Kueue, workload: KueueWorkload) -> Assessment:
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
    holder_index = HolderIndex(snapshot, case.policy, shown=not case.simulated)
    found = attempt(kueue, queue, workload)
    settled = settled_for(kueue, queue, workload)
    evicted = victims(kueue, workload, settled)
    faults = list(queue_faults(kueue, local, queue, workload))
    if aside:
        faults.insert(len(faults) if workload.active else 0, aside)
    others = (
        [] if faults else list(blocked_by_others(kueue, holder_index, queue, workload, settled))
    )
    refused = None if faults else requests_refused(workload)
    findings = [
        *filter(None, [refused]),
        *faults,
        *refusal_findings(kueue, holder_index, queue, workload, found, evicted),
        *_outgrown(case, kueue, queue, found),
        *(each for each, _ in others),
    ]
    if not findings and workload.name and not (case.simulated or case.draft):
        findings = [by_message(workload, queue.name, recomputed=True)]
    rivals = chain(*(entries[:1] for _, entries in others), in_its_way(kueue, queue, found))
    coming = notes.nodes_to_come(kueue, queue.checks_for(found.usage))
    preempted = filter(None, [was_preempted(kueue, holder_index, workload)])
    grant = settled.granted.get(workload.ref)
    given = grant.nomination.pod_sets if grant else ()
    flavors = flavors_of(kueue, given) if grant else found.flavors
    return Assessment(
        findings=tuple(findings),
        victims=tuple(dict.fromkeys(ref for each in evicted for ref in owners_of(snapshot, each))),
        leads=refused is not None,
        other_nodes=bool(coming),
        line=line_of(case, kueue, queue, workload, found),
        holding=True,
        needs_admission=bool(workload.name) and grant is None,
        additions=additions(case.workload.pod_sets, workload, flavors, given),
        rivals=holder_index.rivals(chain(rivals, *(entries[1:] for _, entries in others))),
        notes=(
            *preempted,
            *will_be_evicted(kueue, holder_index, workload, settled),
            *notes.when_admitted(kueue, queue, grant),
            *notes.while_waiting(case, kueue, queue, found),
            *coming,
        ),
    )


def _outgrown(case: Case, kueue: Kueue, queue: ClusterQueue, found: Assignment) -> list[Finding]:
    """A server's pods are admitted one by one, each in any flavor."""
    if found.never or not found.shortages:
        return []
    resource = found.shortages[-1].resource
    ceiling = sum(kueue.ledger.ceiling(queue.name, flavor, resource) for flavor in queue.quotas)
    return outgrown(case, queue.ref, resource, ceiling)
