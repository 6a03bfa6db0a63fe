"""Why pods, made or yet to be made, get no node."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.queues.assessment import Assessment
from whyqueued.diagnosis.scheduler.filters.resources import copies_within
from whyqueued.diagnosis.scheduler.fit import fit_of
from whyqueued.diagnosis.scheduler.messages import likeliest_cause, scheduler_said
from whyqueued.diagnosis.scheduler.nearness import nearness
from whyqueued.diagnosis.scheduler.placement import all_fit, pack
from whyqueued.diagnosis.stages.disks import being_made
from whyqueued.diagnosis.stages.near_miss import near_misses
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.holders import holders_of
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.causes import Basis, Cause, Trait, Verdict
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
    cause: Cause = Cause.UNKNOWN


def pod_sets_to_place(case: Case, queue: Assessment) -> list[PodSet]:
    """With what the queue would add to their pods."""
    pod_sets = []
    for pod_set in case.workload.pod_sets:
        if added := queue.additions.get(pod_set.name):
            shape = pod_set.pod.shape
            shape = replace(
                shape,
                node_selector=added.node_selector | shape.node_selector,
                tolerations=shape.tolerations + added.tolerations,
            )
            pod_set = replace(pod_set, pod=replace(pod_set.pod, shape=shape))
        pod_sets.append(pod_set)
    return pod_sets


def gates(case: Case, queue: Assessment) -> Iterator[Finding]:
    pods = [
        pod
        for pod_set in case.workload.pod_sets
        if pod_set.needed
        for pod in pod_set.waiting or [pod_set.pod]
    ]
    held = {gate for pod in pods for gate in pod.shape.gates} - queue.gates
    if held:
        yield finding(Cause.SCHEDULING_GATED, Gated(tuple(sorted(held))), basis=Basis.OBSERVED)


def silent_scheduler(case: Case, queue: Assessment) -> Iterator[Finding]:
    waiting = [
        pod for pod_set in case.workload.pod_sets for pod in pod_set.waiting if not pod.shape.gates
    ]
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


def on_nodes(case: Case, pod_sets: Sequence[PodSet], gang_minimum: int | None) -> list[Finding]:
    snapshot = case.snapshot
    needing = [pod_set for pod_set in pod_sets if pod_set.needed]
    if not snapshot.nodes or all_fit(snapshot, needing):
        return []
    nowhere = [pod_set for pod_set in needing if not fit_of(pod_set.pod, snapshot).fitting]
    if nowhere:
        found = [
            each
            for pod_set in nowhere
            for each in _preempting(case, pod_set) or near_misses(case, pod_set)
        ]
        return sorted(found, key=lambda each: not _has_lasting(found, each.role))
    placement = pack(snapshot, needing)
    findings = []
    running = sum(len(pod_set.placed) for pod_set in pod_sets)
    if gang_minimum and running + placement.placed < gang_minimum:
        findings.append(_gang(snapshot, pod_sets, gang_minimum, running + placement.placed))
    filled = replace(case, snapshot=placement.snapshot)
    for pod_set in placement.left_over:
        fitting = min(
            fit_of(pod_set.pod, snapshot).replicas or 0, placement.placed, pod_set.needed - 1
        )
        if fit_of(pod_set.pod, placement.snapshot).fitting:
            fact = OnlySomeFit(pod_set.needed, fitting)
            findings.append(finding(Cause.CAPACITY_FULL, fact, role=pod_set.name))
        else:
            findings += near_misses(filled, pod_set, fitting)
    return findings


def by_scheduler_alone(case: Case) -> Iterator[Finding]:
    """For a waiting pod that our own arithmetic cannot explain."""
    pod_set = next((pod_set for pod_set in case.workload.pod_sets if pod_set.waiting), None)
    if pod_set is None or case.simulated:
        return
    said = scheduler_said(pod_set.pod, case.snapshot)
    nodes = fit_of(pod_set.pod, case.snapshot).fitting
    if (promised := pod_set.pod.nominated_node) in nodes:
        cleared = VictimsEnding(promised, (), case.snapshot.now)
        yield finding(Cause.PREEMPTION_IN_PROGRESS, cleared, role=pod_set.name, nodes=(promised,))
        return
    fitting = len(nodes) or None
    cause = likeliest_cause(said.text if said else "", pod_set.pod.shape.requests)
    if promised and not case.snapshot.nodes:
        cause = Cause.PREEMPTION_IN_PROGRESS
    yield finding(
        cause,
        SchedulerOnly(said, fitting, cause),
        basis=Basis.OBSERVED,
        verdict=Verdict.UNKNOWN,
        role=pod_set.name,
    )


def _has_lasting(findings: Sequence[Finding], pod_set: str | None) -> bool:
    return any(each.role == pod_set and each.verdict is not Verdict.WAIT for each in findings)


def _preempting(case: Case, pod_set: PodSet) -> list[Finding]:
    state = case.snapshot.nodes.get(pod_set.pod.nominated_node)
    victims = [pod for pod in state.pods if pod.deleted is not None] if state else []
    if not victims:
        return []
    node = pod_set.pod.nominated_node
    holders = tuple(holders_of(case.snapshot, case.policy, victims))
    fact = VictimsEnding(node, holders, max(pod.deleted or 0.0 for pod in victims))
    return [finding(Cause.PREEMPTION_IN_PROGRESS, fact, role=pod_set.name, nodes=(node,))]


def _gang(snapshot: Snapshot, pod_sets: Sequence[PodSet], minimum: int, fitting: int) -> Finding:
    most_now = most_ever = 0
    for pod_set in pod_sets:
        near = nearness(pod_set.pod, snapshot)
        now = near.fit.replicas
        most_now += len(pod_set.placed) + (
            pod_set.needed if now is None else min(pod_set.needed, now)
        )
        passing = {Cause.NODES_UNAVAILABLE, Cause.TOPOLOGY_SPREAD_UNSATISFIED, Cause.UNKNOWN}
        states = map(
            snapshot.nodes.__getitem__, near.nodes_with_only(Trait.HELD_ON_NODE.causes | passing)
        )
        requests = pod_set.pod.shape.requests
        copies = [copies_within(state.node.capacity, requests) for state in states]
        ever = sum(map(bool, copies)) if one_per_node(pod_set.pod) else sum(copies)
        most_ever += min(pod_set.wanted, ever)
    never = most_ever < min(minimum, sum(pod_set.wanted for pod_set in pod_sets))
    return finding(
        Cause.GANG_INCOMPLETE,
        GangShort(minimum, fitting, most_ever, proved=most_now < minimum),
        verdict=Verdict.CHANGE_JOB if never else None,
        never=never,
    )
