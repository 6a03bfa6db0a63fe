"""The one diagnosis that every command shares."""

from collections.abc import Sequence

from msgspec.structs import replace

from whyqueued.config.policy import Policy
from whyqueued.diagnosis import coverage, fixes
from whyqueued.diagnosis.blockers import Blockers, blockers
from whyqueued.diagnosis.case import Case
from whyqueued.diagnosis.evidence import evidence, timeline
from whyqueued.diagnosis.fit import fit_of
from whyqueued.diagnosis.identity import owner_of, type_of
from whyqueued.diagnosis.notes import notes
from whyqueued.diagnosis.outlook import with_outlook
from whyqueued.diagnosis.pools import pools_of
from whyqueued.diagnosis.quotas import quotas_of
from whyqueued.diagnosis.stages.pool_policy import main_role, target_pools
from whyqueued.diagnosis.start import start_of
from whyqueued.diagnosis.verdict import decisive, without_blockers
from whyqueued.diagnosis.waiting import waiting_since
from whyqueued.diagnosis.work import Role, work_of
from whyqueued.model.causes import Cause, Stage
from whyqueued.model.controllers import Controller
from whyqueued.model.findings import Finding
from whyqueued.model.insights import Insights
from whyqueued.model.pods import Pod
from whyqueued.model.report import Identity, PoolRoom, Report, RoleStatus
from whyqueued.model.snapshot import Snapshot

_NO_POLICY = Policy()
_NO_INSIGHTS = Insights()


def case_of(snapshot: Snapshot, top: Pod | Controller, policy: Policy = _NO_POLICY) -> Case:
    return Case(snapshot=snapshot, work=work_of(snapshot, top), policy=policy)


def pool_of(case: Case) -> str | None:
    return next((pool.name for pool in target_pools(case, case.work.roles)), None)


def diagnose(
    case: Case, insights: Insights = _NO_INSIGHTS, brief: bool = False, nodes: bool = False
) -> Report:
    """`brief` leaves out fixes, evidence and notes; `nodes` adds the verdict on every node."""
    snapshot, found = case.snapshot, blockers(case)
    blocking = with_outlook(case, found.findings) if found.findings else []
    findings = blocking or [without_blockers(case, found.queue)]
    settling = decisive(findings)
    role = _role_at_issue(found.roles, findings)
    fit = fit_of(role.pod, snapshot) if role and snapshot.nodes else None
    pools = target_pools(case, found.roles)
    pool = pools[0] if pools else None
    unplaced = role is not None and (role.needed or not (role.placed or case.work.finished))
    report = Report(
        workload=_identity(case, found, pool.name if pool else None, findings[0]),
        now=snapshot.now,
        findings=(*findings, *found.advisory),
        decisive=settling,
        draft=case.draft,
        roles=tuple(_status(each, snapshot) for each in found.roles),
        role=role.name if role else None,
        schedulable_replicas=fit.replicas if fit else None,
        replicas_exact=fit.exact if fit else True,
        nodes={n: fit.reasons(n) for n in snapshot.nodes} if fit and unplaced and nodes else None,
        quotas=quotas_of(case, found.queue.line, pool),
        line=found.queue.line,
        unread=coverage.unread(case, found, findings, fit),
        stale_since=snapshot.stale_since,
    )
    if brief:
        return report
    advice = fixes.advise(case, found, blocking, insights) if blocking else None
    return replace(
        report,
        funnel=tuple(fit.funnel()) if fit and unplaced else (),
        pools=_room_by_pool(case, role) if role and case.draft else (),
        start=start_of(case, report, insights),
        fixes=advice.fixes if advice else (),
        notes=(*found.queue.notes, *(advice.notes if advice else ()), *notes(case, report, role)),
        evidence=evidence(case, report, pool, insights),
        timeline=timeline(case),
        checked=coverage.checked(case, found, fit if unplaced else None),
    )


def _role_at_issue(roles: Sequence[Role], findings: Sequence[Finding]) -> Role | None:
    about_nodes = (each.role for each in findings if each.stage is Stage.SCHEDULING and each.role)
    name = next(about_nodes, None)
    return next((role for role in roles if role.name == name), None) or main_role(roles)


def _identity(case: Case, found: Blockers, pool: str | None, main: Finding) -> Identity:
    snapshot, work = case.snapshot, case.work
    members = pools_of(snapshot, case.policy).by_name[pool].nodes if pool else ()
    waits = not case.draft and main.cause is not Cause.NONE and main.stage is not Stage.EXITED
    return Identity(
        ref=work.ref,
        uid=work.top.uid,
        cluster=snapshot.cluster,
        region=snapshot.region or next((snapshot.nodes[n].node.region for n in members), None),
        type=type_of(case.policy, work.top, work.pods),
        owner=owner_of(case.policy, work.top, work.pods),
        labels=work.top.labels,
        created=work.top.created,
        waiting_since=waiting_since(work) if waits else None,
        gpus=work.gpus,
        pool=pool,
        queue=found.queue.line.queue if found.queue.line else None,
    )


def _status(role: Role, snapshot: Snapshot) -> RoleStatus:
    return RoleStatus(
        name=role.name,
        wanted=role.wanted,
        placed=len(role.placed),
        waiting=len(role.waiting),
        missing=role.missing,
        requests=role.pod.shape.requests,
        schedulable_replicas=fit_of(role.pod, snapshot).replicas,
    )


def _room_by_pool(case: Case, role: Role) -> tuple[PoolRoom, ...]:
    fit = fit_of(role.pod, case.snapshot)
    return tuple(
        PoolRoom(
            pool=pool.name,
            cluster=case.snapshot.cluster,
            schedulable_replicas=fit.replicas_on(pool.nodes) if case.snapshot.nodes else None,
        )
        for pool in pools_of(case.snapshot, case.policy).by_name.values()
    )
