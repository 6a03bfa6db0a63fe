"""Tries single changes first, then builds on those that removed a blocker."""

from collections.abc import Callable, Iterable, Sequence

from whyqueued.diagnosis.fixes.steps import builds_on, merged
from whyqueued.diagnosis.fixes.trial import MOST_RIVALS, Proposer, Session, Trial
from whyqueued.diagnosis.workloads.case import Remedy
from whyqueued.model.causes import Verdict
from whyqueued.model.snapshot import Snapshot

_MOST_STEPS = 5
# A simulation costs a few passes over the nodes.
_NODE_VISITS = 30_000
_FEWEST_SIMULATIONS = 12
_MOST_SIMULATIONS = 120

Weigh = Callable[[Sequence[Remedy]], int]


def session_for(snapshot: Snapshot) -> Session:
    affordable = _NODE_VISITS // max(len(snapshot.nodes), 1)
    return Session(snapshot, min(max(affordable, _FEWEST_SIMULATIONS), _MOST_SIMULATIONS))


class Search:
    """Its results so far stay readable if the deadline interrupts `run`."""

    def __init__(self, root: Trial, weigh: Weigh) -> None:
        self._root, self._weigh = root, weigh
        self._tried: list[tuple[Remedy, ...]] = []
        self.working: list[Trial] = []
        """Those that start the work."""
        self.contested: list[Trial] = []
        """Those that would start it if no other work waited."""
        self.corrections: list[Trial] = []
        """For work that can never start: edits after which it has only to wait."""

    def run(self, proposers: Sequence[Proposer]) -> None:
        root, weigh = self._root, self._weigh
        unfinished = [root.after_rivals if root.contested else root]
        while unfinished and root.session.simulations > 0:
            parent = min(unfinished, key=lambda each: weigh(each.remedies))
            unfinished.remove(parent)
            if not self._could_improve(parent.remedies):
                continue
            proposed = [each for propose in proposers for each in propose(parent)]
            for trial in sorted(proposed, key=lambda each: weigh(each.remedies)):
                plan = trial.remedies
                if parent.remedies and not self._could_improve(plan):
                    continue
                if parent.origin and _repeats_a_kind(parent.remedies, plan[len(parent.remedies) :]):
                    continue
                if trial.affordable and (next_step := self.consider(trial, parent)):
                    unfinished.append(next_step)

    def consider(self, trial: Trial, parent: Trial) -> Trial | None:
        """Returns the trial to build on, if this one helps and is not enough."""
        plan = trial.remedies
        if _is_redundant(plan, self._tried, self._plans):
            return None
        self._tried.append(plan)
        if trial.starts:
            trial = _only_what_is_needed(self._root, trial, len(parent.remedies))
            self.working += [] if _is_redundant(trial.remedies, [], self._plans) else [trial]
            return None
        if trial.contested:
            if not any(_includes(plan, each.remedies) for each in self.contested):
                self.contested.append(trial)
            affordable = len(plan) < _MOST_STEPS and trial.turn.competitors <= MOST_RIVALS
            return trial.after_rivals if affordable else None
        if only_edits(plan) and self._root.never_starts and _has_only_to_wait(trial):
            self.corrections.append(trial)
        return trial if len(plan) < _MOST_STEPS and _made_progress(parent, trial) else None

    @property
    def _plans(self) -> list[tuple[Remedy, ...]]:
        return [each.remedies for each in self.working]

    def _could_improve(self, plan: Sequence[Remedy]) -> bool:
        """A combination must beat every fix so far, or every one that needs no administrator."""
        others = [each for each in self._plans if is_yours(each) or not is_yours(plan)]
        return all(self._weigh(plan) < self._weigh(each) for each in others)


def is_yours(plan: Sequence[Remedy]) -> bool:
    return all(each.who == "you" for each in plan)


def only_edits(plan: Sequence[Remedy]) -> bool:
    return is_yours(plan) and all(each.kind == "edit" for each in plan)


def _has_only_to_wait(trial: Trial) -> bool:
    findings = trial.found.findings
    return bool(findings) and all(e.verdict is Verdict.WAIT and not e.never for e in findings)


def _includes(plan: Sequence[Remedy], other: Sequence[Remedy]) -> bool:
    facts = [each.fact for each in plan]
    return all(each.fact in facts for each in other)


def _is_redundant(
    plan: Sequence[Remedy], tried: Iterable[Sequence[Remedy]], working: Iterable[Sequence[Remedy]]
) -> bool:
    facts = [each.fact for each in plan]
    repeated = any(facts.count(each) > 1 and not merged(each, each) for each in facts)
    done = any(len(each) == len(plan) and _includes(plan, each) for each in tried)
    return repeated or done or any(_includes(plan, each) for each in working)


def _repeats_a_kind(earlier: Sequence[Remedy], added: Sequence[Remedy]) -> bool:
    """Two such steps cannot be worded as one. Their proposer sizes one for the rivals itself."""
    return any(
        type(first.fact) is type(second.fact) and not merged(first.fact, second.fact)
        for first in earlier
        for second in added
    )


def _made_progress(parent: Trial, trial: Trial) -> bool:
    """A blocker has gone, whatever it hid."""
    left = [each.fact for each in trial.found.findings]
    return any(each.fact not in left for each in parent.found.findings)


def _only_what_is_needed(root: Trial, trial: Trial, earlier: int) -> Trial:
    """A later step can make an earlier one pointless."""
    for step in trial.remedies[:earlier]:
        rest = tuple(each for each in trial.remedies if each is not step)
        built_on = any(builds_on(each.fact, step.fact) for each in rest)
        if not built_on and (shorter := root.then(*rest)).starts:
            trial = shorter
    return trial
