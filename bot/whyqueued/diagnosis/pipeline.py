"""The one diagnosis that every command shares."""

import dataclasses
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from whyqueued.config.policy import Policy
from whyqueued.diagnosis import fixes
from whyqueued.diagnosis.nodes.pools import pools_of
from whyqueued.diagnosis.outlook import with_outlook
from whyqueued.diagnosis.outlook.start import with_forecast, with_savings, with_time_limits
from whyqueued.diagnosis.quota.pool_policy import main_pod_set, target_pools
from whyqueued.diagnosis.quota.summary import quotas_of
from whyqueued.diagnosis.report import coverage
from whyqueued.diagnosis.report.evidence import evidence, timeline
from whyqueued.diagnosis.report.notes import notes
from whyqueued.diagnosis.report.story import with_story
from whyqueued.diagnosis.report.verdict import decisive, without_blockers
from whyqueued.diagnosis.scheduler.fit import fit_of
from whyqueued.diagnosis.simulation.submission import outcome_of, submit
from whyqueued.diagnosis.stages.blockers import Blockers, blockers
from whyqueued.diagnosis.stages.certainty import with_evidence
from whyqueued.diagnosis.stages.waiting import waiting_since
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.gpu_counts import gpus_of_pods
from whyqueued.diagnosis.workloads.identity import owner_of, type_of
from whyqueued.diagnosis.workloads.pod_at_issue import pod_at_issue
from whyqueued.diagnosis.workloads.workload import PodSet, workload_of
from whyqueued.model.causes import Cause, Stage
from whyqueued.model.controllers import Controller
from whyqueued.model.deadline import Deadline, DeadlineExceeded, enforcing
from whyqueued.model.findings import Finding
from whyqueued.model.insights import Insights
from whyqueued.model.nodes import Node
from whyqueued.model.pods import Pod
from whyqueued.model.records import Unread
from whyqueued.model.report import Identity, PoolRoom, Report, RoleStatus
from whyqueued.model.snapshot import Snapshot

_NO_POLICY = Policy()
_NO_INSIGHTS = Insights()


def case_of(snapshot: Snapshot, top: Pod | Controller, policy: Policy = _NO_POLICY) -> Case:
    return Case(
        snapshot=snapshot, workload=workload_of(snapshot, top, policy=policy), policy=policy
    )


def pool_of(case: Case) -> str | None:
    return next((pool.name for pool in target_pools(case, case.workload.pod_sets)), None)


def diagnose(
    case: Case,
    insights: Insights = _NO_INSIGHTS,
    brief: bool = False,
    nodes: bool = False,
    deadline: Deadline | None = None,
) -> Report:
    """`brief` leaves out fixes, evidence and notes; `nodes` adds the verdict on every node.

    Past the deadline it gives the fullest report that it has by then, marked `partial`.
    """
    report = None
    try:
        with enforcing(deadline):
            for fuller in _reports(case, insights, brief, nodes):
                report = fuller
    except DeadlineExceeded:
        return replace(report or without_nodes(case), partial=True)
    assert report is not None
    return report


def without_nodes(case: Case) -> Report:
    """What can be said without judging any node, which is where a diagnosis spends its time."""
    snapshot = case.snapshot.apply(delete=[state.node for state in case.snapshot.nodes.values()])
    unread = (*snapshot.unread, Unread(Node.KIND, "judging them took too long"))
    blind = replace(case, snapshot=dataclasses.replace(snapshot, unread=unread))
    return next(_reports(blind, _NO_INSIGHTS, brief=True, nodes=False))


def _reports(case: Case, insights: Insights, brief: bool, nodes: bool) -> Iterator[Report]:
    """Each is fuller than the one before."""
    snapshot, found = case.snapshot, blockers(case)
    submission = submit(case, found) if case.draft else None
    found = submission.found if submission else found
    blocking = with_outlook(case, found.findings) if found.findings else []
    blocking = [with_evidence(case, each) for each in blocking]
    findings = blocking or [
        (submission and submission.start) or without_blockers(case, found.queue)
    ]
    settling = decisive(findings)
    pod_set = _pod_set_at_issue(found.pod_sets, findings)
    fit = fit_of(pod_set.pod, snapshot) if pod_set and snapshot.nodes else None
    pools = target_pools(case, found.pod_sets)
    pool = pools[0] if pools else None
    unplaced = pod_set is not None and (
        pod_set.needed or not (pod_set.placed or case.workload.finished)
    )
    report = Report(
        workload=_identity(case, found, pool.name if pool else None, findings[0]),
        now=snapshot.now,
        findings=(*findings, *found.advisory),
        decisive=settling,
        draft=case.draft,
        gone=case.gone,
        roles=tuple(_status(each, snapshot) for each in found.pod_sets),
        role=pod_set.name if pod_set else None,
        schedulable_replicas=fit.replicas if fit else None,
        replicas_exact=fit.exact if fit else True,
        nodes=fit.reasons_by_node() if fit and unplaced and nodes else None,
        quotas=quotas_of(case, found.queue.line, pool),
        line=found.queue.line,
        unread=coverage.unread(case, found, findings, fit),
        stale_since=snapshot.stale_since,
        outcome=outcome_of(settling, submission.victims) if submission else None,
        victims=submission.victims if submission else (),
    )
    yield report
    report = with_forecast(case, report, insights)
    yield report
    if brief:
        return
    remarks = tuple(notes(case, report, pod_set))
    report = replace(
        report,
        funnel=tuple(fit.funnel()) if fit and unplaced else (),
        pools=_room_by_pool(case, pod_set) if pod_set and case.draft else (),
        notes=(*found.queue.notes, *remarks),
        evidence=() if case.gone else evidence(case, report, pool, insights),
        timeline=timeline(case),
        pod=pod_at_issue(case.workload),
        checked=coverage.checked(case, found, fit if unplaced else None),
    )
    yield report
    report = with_time_limits(case, with_story(case, report, insights))
    yield report
    if blocking:
        advice = fixes.advise(case, found, blocking, insights)
        report = replace(
            report,
            fixes=advice.fixes,
            notes=(*found.queue.notes, *advice.notes, *remarks),
            partial=advice.partial,
        )
        yield report
        yield replace(report, fixes=with_savings(case, report, advice.cases, insights))


def _pod_set_at_issue(pod_sets: Sequence[PodSet], findings: Sequence[Finding]) -> PodSet | None:
    about_nodes = (each.role for each in findings if each.stage is Stage.SCHEDULING and each.role)
    name = next(about_nodes, None)
    return next((pod_set for pod_set in pod_sets if pod_set.name == name), None) or main_pod_set(
        pod_sets
    )


def _identity(case: Case, found: Blockers, pool: str | None, main: Finding) -> Identity:
    snapshot, workload = case.snapshot, case.workload
    members = pools_of(snapshot, case.policy).by_name[pool].nodes if pool else ()
    waits = not case.draft and main.cause is not Cause.NONE and main.stage is not Stage.EXITED
    return Identity(
        ref=workload.ref,
        uid=workload.top.uid,
        cluster=snapshot.cluster,
        region=snapshot.region or next((snapshot.nodes[n].node.region for n in members), None),
        type=type_of(case.policy, workload.top, workload.pods),
        owner=owner_of(case.policy, workload.top, workload.pods),
        labels=workload.top.labels,
        created=workload.top.created,
        waiting_since=waiting_since(workload) if waits else None,
        gpus=gpus_of_pods(((each.pod, each.wanted) for each in workload.pod_sets), snapshot),
        pool=pool,
        queue=found.queue.line.queue if found.queue.line else None,
    )


def _status(pod_set: PodSet, snapshot: Snapshot) -> RoleStatus:
    return RoleStatus(
        name=pod_set.name,
        wanted=pod_set.wanted,
        placed=len(pod_set.placed),
        waiting=len(pod_set.waiting),
        missing=pod_set.missing,
        requests=pod_set.pod.shape.requests,
        schedulable_replicas=fit_of(pod_set.pod, snapshot).replicas,
    )


def _room_by_pool(case: Case, pod_set: PodSet) -> tuple[PoolRoom, ...]:
    fit = fit_of(pod_set.pod, case.snapshot)
    return tuple(
        PoolRoom(
            pool=pool.name,
            cluster=case.snapshot.cluster,
            schedulable_replicas=fit.replicas_on(pool.nodes) if case.snapshot.nodes else None,
        )
        for pool in pools_of(case.snapshot, case.policy).by_name.values()
    )
