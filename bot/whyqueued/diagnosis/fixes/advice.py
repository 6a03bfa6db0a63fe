"""The fixes that a report offers, in the order in which to consider them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from whyqueued.diagnosis import outlook
from whyqueued.diagnosis.fixes.capacity import AddNodes, more_nodes, why_not_more_nodes
from whyqueued.diagnosis.fixes.defragment import MoveWork, defragmentation
from whyqueued.diagnosis.fixes.endings import EndWork, endings
from whyqueued.diagnosis.fixes.excerpts import excerpt
from whyqueued.diagnosis.fixes.manifest import manifest_corrections
from whyqueued.diagnosis.fixes.near_nodes import near_nodes
from whyqueued.diagnosis.fixes.new_template import new_template
from whyqueued.diagnosis.fixes.node_rules import OtherModel
from whyqueued.diagnosis.fixes.patches import patch_for
from whyqueued.diagnosis.fixes.permissions import RenewOrder, permissions
from whyqueued.diagnosis.fixes.search import Search, Weigh, is_yours, only_edits, session_for
from whyqueued.diagnosis.fixes.sizes import FewerGpus, smaller_sizes
from whyqueued.diagnosis.fixes.steps import steps_of
from whyqueued.diagnosis.fixes.trial import Proposer, Trial
from whyqueued.diagnosis.outlook.deadlock import MutualDeadlock
from whyqueued.diagnosis.quota.pool_policy import target_pools
from whyqueued.diagnosis.simulation.changes import simulating
from whyqueued.diagnosis.stages.blockers import Blockers
from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.deadline import DeadlineExceeded, enforcing
from whyqueued.model.findings import Fact, Finding
from whyqueued.model.insights import Insights
from whyqueued.model.records import Ref
from whyqueued.model.report import Fix

_MOST_FIXES = 6
_MOST_ALIKE = 2
_MOST_CONTESTED = 2
# What is added to a fix's burden when it must be asked for, and when it evicts other work.
_ASKING = 2
_EVICTING = 4
# For work that is about to start, no heavier fix is worth it.
_LIGHT = 2
# In a pool of its own, a team rearranges or extends what it has before it settles for less.
_IN_A_DEDICATED_POOL: dict[type[Fact], int] = {
    EndWork: -4,
    MoveWork: -4,
    AddNodes: -5,
    RenewOrder: -3,
    FewerGpus: 2,
    OtherModel: 3,
}


class Advice(NamedTuple):
    fixes: tuple[Fix, ...] = ()
    notes: tuple[Fact, ...] = ()
    partial: bool = False
    """The deadline ended the search."""
    cases: tuple[Case, ...] = ()
    """For each fix, the case after its steps and before any waiting work has moved."""


class Resubmit(Fact, frozen=True):
    pass


def advise(case: Case, found: Blockers, findings: Sequence[Finding], insights: Insights) -> Advice:
    """`findings` are the report's: those in `found`, and the outlook."""
    if case.workload.finished or not found.findings:
        return Advice()
    root = Trial(partial(simulating, case, found.findings), session_for(case.snapshot))
    if not root.found.findings and not (case.draft and root.contested):
        return Advice()
    # If it may evict as it is, then any change at all would seem to start it.
    root.session.may_evict = not root.starts
    weigh = partial(_burden, dedicated=_is_dedicated(case, found))
    search, cut_short = Search(root, weigh), False
    try:
        _run(search, root, findings, insights)
    except DeadlineExceeded:
        cut_short = True
    with enforcing(None):
        offered = _varied(root, _ranked(search, weigh, findings))
    causes = {each.cause for each in findings}
    plans = (each.remedies for each in (*search.working, *search.contested))
    adds_nodes = any(isinstance(each.fact, AddNodes) for plan in plans for each in plan)
    scales = causes & {Cause.SCALE_UP_IN_PROGRESS, Cause.SCALE_UP_BLOCKED}
    return Advice(
        fixes=tuple(fix for fix, _ in offered),
        notes=() if adds_nodes or scales or cut_short else tuple(why_not_more_nodes(found)),
        partial=cut_short,
        cases=tuple(trial.case for _, trial in offered),
    )


def _run(search: Search, root: Trial, findings: Sequence[Finding], insights: Insights) -> None:
    case, causes = root.case, {each.cause for each in findings}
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
    if Cause.SCALE_UP_IN_PROGRESS not in causes:
        proposers.append(more_nodes)
    if case.draft or (root.afresh.found.findings and not root.afresh.starts):
        search.run(proposers)
        return
    # For a rollout or a schedule, submitting again would only throw away the pods that run.
    # A group that lacks a member would lack it again.
    repeats = causes & {Cause.SELF_DEADLOCK, Cause.GANG_INCOMPLETE}
    if case.workload.ref.kind != "CronJob" and not repeats:
        again = Remedy(
            fact=Resubmit(),
            who="you",
            apply=lambda case: case,
            resubmit=True,
            burden=5,
            targets=(case.workload.ref,),
        )
        search.consider(root.then(again), root)
    # Any change to the manifest would seem to work, so none is worth offering.
    search.run([partial(_in_place, each) for each in proposers])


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


def _ranked(search: Search, weigh: Weigh, findings: Sequence[Finding]) -> list[Trial]:
    """Those that start it, then a few that only give it a chance."""

    def cost(trial: Trial) -> tuple[int, bool]:
        asks, evicts = not is_yours(trial.remedies), trial.starts and bool(trial.turn.victims)
        return weigh(trial.remedies) + _ASKING * asks + _EVICTING * evicts, asks

    working = sorted(search.working, key=cost)
    chances = [each for each in sorted(search.contested, key=cost) if each.turn.competitors]
    waits = [each for each in working if _only_waits(each)]
    ranked = [each for each in working + chances[:_MOST_CONTESTED] if not _only_waits(each)]
    if _about_to_start(findings, room_is_emptying=bool(waits)):
        return [each for each in ranked if each.starts and cost(each)[0] <= _LIGHT]
    if search.corrections and not any(only_edits(each.remedies) for each in ranked):
        ranked.insert(min(len(ranked), _MOST_FIXES - 1), min(search.corrections, key=cost))
    return ranked


def _only_waits(trial: Trial) -> bool:
    """The work in its way is ending already, which nobody need do anything about."""
    return all(isinstance(e.fact, EndWork) and e.fact.under_way for e in trial.remedies)


def _about_to_start(findings: Sequence[Finding], *, room_is_emptying: bool) -> bool:
    coming = {Cause.PREEMPTION_IN_PROGRESS, Cause.SCALE_UP_IN_PROGRESS}
    on_its_way = room_is_emptying or any(each.cause in coming for each in findings)
    return on_its_way and all(each.verdict is Verdict.WAIT for each in findings)


def _varied(root: Trial, trials: Iterable[Trial]) -> list[tuple[Fix, Trial]]:
    seen: Counter[frozenset[type]] = Counter()
    kept: list[tuple[Fix, Trial]] = []
    for trial in trials:
        kinds = frozenset(type(each.fact) for each in trial.remedies)
        seen[kinds] += 1
        if seen[kinds] <= _MOST_ALIKE and len(kept) < _MOST_FIXES:
            fix = _fix(root, trial)
            if fix.patch is None or all(fix.patch != other.patch for other, _ in kept):
                kept.append((fix, trial))
    return kept


def _fix(root: Trial, trial: Trial) -> Fix:
    # Without nodes, a simulation cannot say that the pods would find one.
    has_nodes, plan = bool(root.case.snapshot.nodes), trial.remedies
    patch = patch_for(root, plan) if has_nodes else None
    waits = not trial.starts and bool(trial.found.findings)
    before, after = excerpt(root.case.workload, patch)
    return Fix(
        steps=steps_of(plan, root.case.workload.ref),
        simulated=has_nodes and trial.starts,
        patch=patch,
        before=before,
        after=after,
        resubmit=not root.case.draft and any(each.resubmit for each in plan),
        competitors=0 if trial.starts or waits else trial.turn.competitors,
        then_waits=waits,
        victims=trial.turn.victims if trial.starts else (),
    )
