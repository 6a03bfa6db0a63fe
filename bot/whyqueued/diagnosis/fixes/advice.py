"""The fixes that a report offers, in the order in which to consider them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from whyqueued.diagnosis import outlook
from whyqueued.diagnosis.fixes.capacity import AddNodes, more_nodes, why_not_more_nodes
from whyqueued.diagnosis.fixes.defragment import MoveWork, defragmentation
from whyqueued.diagnosis.fixes.endings import EndWork, endings
from whyqueued.diagnosis.fixes.manifest import manifest_corrections
from whyqueued.diagnosis.fixes.near_nodes import near_nodes
from whyqueued.diagnosis.fixes.new_template import new_template
from whyqueued.diagnosis.fixes.node_rules import OtherModel
from whyqueued.diagnosis.fixes.patches import patch_for
from whyqueued.diagnosis.fixes.permissions import RenewOrder, permissions
from whyqueued.diagnosis.fixes.search import budget_for, search
from whyqueued.diagnosis.fixes.sizes import FewerGpus, merged, smaller_sizes
from whyqueued.diagnosis.fixes.trial import Proposer, Trial
from whyqueued.diagnosis.outlook.deadlock import MutualDeadlock
from whyqueued.diagnosis.quota.pool_policy import target_pools
from whyqueued.diagnosis.simulation.changes import simulating
from whyqueued.diagnosis.stages.blockers import Blockers, blockers
from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.diagnosis.workloads.workload import workload_of
from whyqueued.model.causes import Cause, Trait
from whyqueued.model.findings import Fact, Finding
from whyqueued.model.insights import Insights
from whyqueued.model.records import Namespace, Ref
from whyqueued.model.report import Fix, Step
from whyqueued.model.snapshot import Snapshot

_MOST_FIXES = 6
_MOST_ALIKE = 2
# In a pool of its own, a team rearranges or extends what it has before it settles for less.
_IN_A_DEDICATED_POOL: dict[type[Fact], int] = {
    EndWork: -3,
    MoveWork: -3,
    AddNodes: -3,
    RenewOrder: -3,
    FewerGpus: 2,
    OtherModel: 3,
}


class Advice(NamedTuple):
    fixes: tuple[Fix, ...] = ()
    notes: tuple[Fact, ...] = ()
    partial: bool = False
    """The deadline ended the search."""


class Resubmit(Fact, frozen=True):
    pass


class OtherCluster(Fact, frozen=True):
    cluster: str
    region: str | None


_RESUBMIT = Remedy(fact=Resubmit(), who="you", apply=lambda case: case, resubmit=True, burden=5)


def advise(case: Case, found: Blockers, findings: Sequence[Finding], insights: Insights) -> Advice:
    """`findings` are the report's: those in `found`, and the outlook."""
    if case.workload.finished or not found.findings:
        return Advice()
    root = Trial(partial(simulating, case, found.findings), budget_for(case.snapshot))
    if root.starts:
        return Advice()
    contributed = list(outlook.remedies(case, findings))
    proposers: list[Proposer] = [
        lambda trial: map(trial.then, trial.found.queue.remedies),
        lambda trial: map(trial.then, contributed),
        manifest_corrections,
        new_template,
        near_nodes,
        smaller_sizes,
        permissions,
        partial(endings, insights=insights, stuck_too=_deadlocked_with(findings)),
        defragmentation,
    ]
    causes = {each.cause for each in findings}
    if Cause.SCALE_UP_IN_PROGRESS not in causes:
        proposers.append(more_nodes)
    weigh = partial(_burden, dedicated=_is_dedicated(case, found))
    if root.afresh.starts:
        # Any change to the manifest would seem to work, so none is worth offering.
        plans = search(root, [partial(_in_place, each) for each in proposers], weigh)
        # For a rollout or a schedule, that would only throw away the pods that run.
        is_standing = case.workload.top.ref.kind == "CronJob" or Cause.SELF_DEADLOCK in causes
        plans = plans if is_standing else sorted([*plans, (_RESUBMIT,)], key=weigh)
    else:
        plans = search(root, proposers, weigh)
    fixes = _varied(_fix(root, plan) for plan in plans)
    adds_nodes = any(isinstance(each.fact, AddNodes) for plan in plans for each in plan)
    if adds_nodes or causes & {Cause.SCALE_UP_IN_PROGRESS, Cause.SCALE_UP_BLOCKED}:
        return Advice(fixes)
    return Advice(fixes, tuple(why_not_more_nodes(found)))


def in_other_clusters(
    case: Case, findings: Sequence[Finding], snapshots: Iterable[Snapshot]
) -> tuple[Fix, ...]:
    """Where the same manifest would start now. Clusters in the same region come first."""
    if not findings or not all(each.stage.before_node for each in findings):
        return ()
    # A webhook, say, may be there too, and no simulation would show it.
    if simulating(case, [each for each in findings if not each.cause.has(Trait.OUTLOOK)]).carried:
        return ()
    here = case.snapshot
    others = [each for each in snapshots if each.cluster != here.cluster]
    others.sort(key=lambda each: each.region != here.region)
    steps = [
        Step(fact=OtherCluster(each.cluster, each.region), who="you")
        for each in others
        if _starts_in(each, case)
    ]
    return tuple(
        Fix(steps=(step,), simulated=True, resubmit=not case.draft) for step in steps[:_MOST_ALIKE]
    )


def _starts_in(snapshot: Snapshot, case: Case) -> bool:
    has_namespace = not snapshot.knows(Namespace) or snapshot.get(
        Namespace, case.workload.namespace
    )
    if not has_namespace or not snapshot.nodes or snapshot.stale_since:
        return False
    workload = workload_of(snapshot, case.workload.top, draft=True)
    there = Case(
        snapshot=snapshot, workload=workload, policy=case.policy, draft=True, simulated=True
    )
    return bool(workload.needed) and not blockers(there).findings


def _in_place(propose: Proposer, trial: Trial) -> Iterator[Trial]:
    return (each for each in propose(trial) if not any(r.resubmit for r in each.remedies))


def _deadlocked_with(findings: Sequence[Finding]) -> set[Ref]:
    deadlocks = (each.fact for each in findings if isinstance(each.fact, MutualDeadlock))
    return {peer.ref for each in deadlocks for peer in each.peers}


def _is_dedicated(case: Case, found: Blockers) -> bool:
    pools = target_pools(case, found.pod_sets) if case.policy.pools else []
    return any(pool.declared and pool.declared.mode == "dedicated" for pool in pools[:1])


def _burden(plan: Sequence[Remedy], *, dedicated: bool) -> int:
    shifts = _IN_A_DEDICATED_POOL if dedicated else {}
    return sum(max(each.burden + shifts.get(type(each.fact), 0), 1) for each in plan)


def _varied(fixes: Iterable[Fix]) -> tuple[Fix, ...]:
    seen: Counter[frozenset[type]] = Counter()
    kept: list[Fix] = []
    for fix in fixes:
        kinds = frozenset(type(each.fact) for each in fix.steps)
        seen[kinds] += 1
        repeated = fix.patch is not None and any(fix.patch == each.patch for each in kept)
        if seen[kinds] <= _MOST_ALIKE and not repeated:
            kept.append(fix)
    return tuple(kept[:_MOST_FIXES])


def _steps(plan: Sequence[Remedy], workload: Ref) -> tuple[Step, ...]:
    steps: list[Step] = []
    for remedy in plan:
        for index, earlier in enumerate(steps):
            if both := merged(earlier.fact, remedy.fact):
                steps[index] = replace(earlier, fact=both)
                break
        else:
            steps.append(_step(remedy, workload))
    return tuple(steps)


def _step(remedy: Remedy, workload: Ref) -> Step:
    return Step(
        fact=remedy.fact,
        who=remedy.who,
        kind=remedy.kind,
        targets=remedy.targets or ((workload,) if remedy.kind == "edit" else ()),
        commands=remedy.commands,
    )


def _fix(root: Trial, plan: Sequence[Remedy]) -> Fix:
    # Without nodes, a simulation cannot say that the pods would find one.
    simulated = bool(root.case.snapshot.nodes)
    return Fix(
        steps=_steps(plan, root.case.workload.ref),
        simulated=simulated,
        patch=patch_for(root, plan) if simulated else None,
        resubmit=not root.case.draft and any(each.resubmit for each in plan),
    )
