"""Tries single changes first, then builds on those that removed a blocker."""

from collections.abc import Callable, Iterable, Sequence

from whyqueued.diagnosis.fixes.trial import Budget, Proposer, Trial
from whyqueued.diagnosis.workloads.case import Remedy
from whyqueued.model.snapshot import Snapshot

_MOST_STEPS = 5
# A simulation costs a few passes over the nodes.
_NODE_VISITS = 30_000
_FEWEST_SIMULATIONS = 12
_MOST_SIMULATIONS = 120

Weigh = Callable[[Sequence[Remedy]], int]


def budget_for(snapshot: Snapshot) -> Budget:
    affordable = _NODE_VISITS // max(len(snapshot.nodes), 1)
    return Budget(min(max(affordable, _FEWEST_SIMULATIONS), _MOST_SIMULATIONS))


def search(root: Trial, proposers: Iterable[Proposer], weigh: Weigh) -> list[tuple[Remedy, ...]]:
    """Sets of remedies that start the work, lightest first."""
    working: list[tuple[Remedy, ...]] = []
    tried: list[tuple[Remedy, ...]] = []
    partial = [root]
    while partial and root.budget.simulations > 0:
        parent = min(partial, key=lambda each: weigh(each.remedies))
        partial.remove(parent)
        if not _could_improve(parent.remedies, working, weigh):
            continue
        proposed = [each for propose in proposers for each in propose(parent)]
        for trial in sorted(proposed, key=lambda each: weigh(each.remedies)):
            plan = trial.remedies
            if parent is not root and not _could_improve(plan, working, weigh):
                continue
            if not trial.affordable or _is_redundant(plan, tried, working):
                continue
            tried.append(plan)
            if trial.starts:
                plan = _only_what_is_needed(root, plan, len(parent.remedies))
                working += [] if _is_redundant(plan, [], working) else [plan]
            elif len(plan) < _MOST_STEPS and _made_progress(parent, trial):
                partial.append(trial)
    return sorted(working, key=weigh)


def _could_improve(
    plan: Sequence[Remedy], working: Sequence[Sequence[Remedy]], weigh: Weigh
) -> bool:
    """A combination must beat every fix so far, or every one that needs no administrator."""
    rivals = [each for each in working if _is_yours(each) or not _is_yours(plan)]
    return all(weigh(plan) < weigh(each) for each in rivals)


def _is_yours(plan: Sequence[Remedy]) -> bool:
    return all(each.who == "you" for each in plan)


def _is_redundant(
    plan: Sequence[Remedy], tried: Iterable[Sequence[Remedy]], working: Iterable[Sequence[Remedy]]
) -> bool:
    facts = [each.fact for each in plan]

    def includes(other: Sequence[Remedy]) -> bool:
        return all(each.fact in facts for each in other)

    repeated = any(facts.count(each) > 1 for each in facts)
    done = any(len(each) == len(plan) and includes(each) for each in tried)
    return repeated or done or any(map(includes, working))


def _made_progress(parent: Trial, trial: Trial) -> bool:
    """A blocker has gone, whatever it hid."""
    left = [each.fact for each in trial.found.findings]
    return any(each.fact not in left for each in parent.found.findings)


def _only_what_is_needed(root: Trial, plan: tuple[Remedy, ...], earlier: int) -> tuple[Remedy, ...]:
    """A later step can make an earlier one pointless."""
    for step in plan[:earlier]:
        rest = tuple(each for each in plan if each is not step)
        # A later step of its kind builds on it, and the two are worded as one.
        built_on = any(type(each.fact) is type(step.fact) for each in rest)
        if not built_on and root.then(*rest).starts:
            plan = rest
    return plan
