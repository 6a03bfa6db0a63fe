"""Why pods, made or yet to be made, get no node."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.case import Case
from whyqueued.diagnosis.filters.resources import copies_within
from whyqueued.diagnosis.fit import fit_of
from whyqueued.diagnosis.holders import holders_of
from whyqueued.diagnosis.nearness import ENDS_WITH_OTHER_WORK, nearness
from whyqueued.diagnosis.placement import all_fit, pack
from whyqueued.diagnosis.queues.assessment import Assessment
from whyqueued.diagnosis.stages.disks import being_made
from whyqueued.diagnosis.stages.near_miss import near_misses
from whyqueued.diagnosis.stages.scheduler_message import likeliest_cause, scheduler_said
from whyqueued.diagnosis.work import Role
from whyqueued.model.causes import Basis, Cause, Verdict
from whyqueued.model.findings import Fact, Finding, Holder, Quote, finding
from whyqueued.model.pods import DEFAULT_SCHEDULER, Pod, one_per_node
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot


class Gated(Fact, frozen=True):
    gates: tuple[str, ...]


class SchedulerSilent(Fact, frozen=True):
    scheduler: str


class VictimsEnding(Fact, frozen=True):
    node: str
    victims: tuple[Holder, ...]
    ends_by: float


class GangShort(Fact, frozen=True):
    minimum: int
    fitting: int
    most_ever: int
    proved: bool
    """Otherwise only our own packing failed, and a better one may exist."""


class OnlySomeFit(Fact, frozen=True):
    needed: int
    fitting: int


class SchedulerOnly(Fact, frozen=True):
    said: Quote | None
    fitting: int | None
    """Nodes that we find it fits, against the scheduler's word; `None` if we cannot tell."""


def roles_to_place(case: Case, queue: Assessment) -> list[Role]:
    """With what the queue would add to their pods."""
    roles = []
    for role in case.work.roles:
        if added := queue.additions.get(role.name):
            shape = role.pod.shape
            shape = replace(
                shape,
                node_selector=added.node_selector | shape.node_selector,
                tolerations=shape.tolerations + added.tolerations,
            )
            role = replace(role, pod=replace(role.pod, shape=shape))
        roles.append(role)
    return roles


def gates(case: Case, queue: Assessment) -> Iterator[Finding]:
    pods = [pod for role in case.work.roles if role.needed for pod in role.waiting or [role.pod]]
    held = {gate for pod in pods for gate in pod.shape.gates} - queue.gates
    if held:
        yield finding(Cause.SCHEDULING_GATED, Gated(tuple(sorted(held))), basis=Basis.OBSERVED)


def silent_scheduler(case: Case, queue: Assessment) -> Iterator[Finding]:
    waiting = [pod for role in case.work.roles for pod in role.waiting if not pod.shape.gates]
    if case.simulated or queue.schedules or queue.findings or not waiting:
        return
    if not any(_was_seen(pod, case.snapshot) for pod in waiting):
        name = waiting[0].shape.scheduler
        yield finding(
            Cause.SCHEDULER_ABSENT,
            SchedulerSilent(name),
            basis=Basis.OBSERVED,
            verdict=Verdict.NEEDS_ADMIN if name == DEFAULT_SCHEDULER else None,
            culprit=Ref("Scheduler", "", name),
        )


def _was_seen(pod: Pod, snapshot: Snapshot) -> bool:
    chosen = pod.nominated_node or any(each.selected_node for each in being_made(pod, snapshot))
    return bool(chosen or scheduler_said(pod, snapshot))


def on_nodes(case: Case, roles: Sequence[Role], gang_minimum: int | None) -> list[Finding]:
    snapshot = case.snapshot
    needing = [role for role in roles if role.needed]
    if not snapshot.nodes or all_fit(snapshot, needing):
        return []
    nowhere = [role for role in needing if not fit_of(role.pod, snapshot).fitting]
    if nowhere:
        found = [
            each for role in nowhere for each in _preempting(case, role) or near_misses(case, role)
        ]
        return sorted(found, key=lambda each: not _has_lasting(found, each.role))
    placement = pack(snapshot, needing)
    findings = []
    running = sum(len(role.placed) for role in roles)
    if gang_minimum and running + placement.placed < gang_minimum:
        findings.append(_gang(snapshot, roles, gang_minimum, running + placement.placed))
    filled = replace(case, snapshot=placement.snapshot)
    for role in placement.left_over:
        fitting = min(fit_of(role.pod, snapshot).replicas or 0, placement.placed, role.needed - 1)
        if fit_of(role.pod, placement.snapshot).fitting:
            fact = OnlySomeFit(role.needed, fitting)
            findings.append(finding(Cause.CAPACITY_FULL, fact, role=role.name))
        else:
            findings += near_misses(filled, role, fitting)
    return findings


def by_scheduler_alone(case: Case) -> Iterator[Finding]:
    """For a waiting pod that our own arithmetic cannot explain."""
    role = next((role for role in case.work.roles if role.waiting), None)
    if role is None or case.simulated:
        return
    said = scheduler_said(role.pod, case.snapshot)
    nodes = fit_of(role.pod, case.snapshot).fitting
    if (promised := role.pod.nominated_node) in nodes:
        cleared = VictimsEnding(promised, (), case.snapshot.now)
        yield finding(Cause.PREEMPTION_IN_PROGRESS, cleared, role=role.name, nodes=(promised,))
        return
    fitting = len(nodes) or None
    cause = likeliest_cause(said.text if said else "")
    yield finding(
        cause,
        SchedulerOnly(said, fitting),
        basis=Basis.OBSERVED,
        verdict=Verdict.UNKNOWN,
        role=role.name,
    )


def _has_lasting(findings: Sequence[Finding], role: str | None) -> bool:
    return any(each.role == role and each.verdict is not Verdict.WAIT for each in findings)


def _preempting(case: Case, role: Role) -> list[Finding]:
    state = case.snapshot.nodes.get(role.pod.nominated_node)
    victims = [pod for pod in state.pods if pod.deleted is not None] if state else []
    if not victims:
        return []
    node = role.pod.nominated_node
    holders = tuple(holders_of(case.snapshot, case.policy, victims))
    fact = VictimsEnding(node, holders, max(pod.deleted or 0.0 for pod in victims))
    return [finding(Cause.PREEMPTION_IN_PROGRESS, fact, role=role.name, nodes=(node,))]


def _gang(snapshot: Snapshot, roles: Sequence[Role], minimum: int, fitting: int) -> Finding:
    most_now = most_ever = 0
    for role in roles:
        near = nearness(role.pod, snapshot)
        now = near.fit.replicas
        most_now += len(role.placed) + (role.needed if now is None else min(role.needed, now))
        passing = {Cause.NODES_UNAVAILABLE, Cause.TOPOLOGY_SPREAD_UNSATISFIED, Cause.UNKNOWN}
        states = map(
            snapshot.nodes.__getitem__, near.nodes_with_only(ENDS_WITH_OTHER_WORK | passing)
        )
        requests = role.pod.shape.requests
        copies = [copies_within(state.node.capacity, requests) for state in states]
        ever = sum(map(bool, copies)) if one_per_node(role.pod) else sum(copies)
        most_ever += min(role.wanted, ever)
    never = most_ever < min(minimum, sum(role.wanted for role in roles))
    return finding(
        Cause.GANG_INCOMPLETE,
        GangShort(minimum, fitting, most_ever, proved=most_now < minimum),
        verdict=Verdict.CHANGE_JOB if never else None,
        never=never,
    )
