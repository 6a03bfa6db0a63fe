"""A case with some remedies applied. Nothing is worked out until it is asked for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from whyqueued.diagnosis.fixes.pending import PendingPods, pending_pods
from whyqueued.diagnosis.simulation.changes import resubmitted
from whyqueued.diagnosis.simulation.effects import admitted_step_by_step, after_admissions
from whyqueued.diagnosis.simulation.turn import Turn
from whyqueued.diagnosis.stages.blockers import Blockers, blockers
from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.model.causes import Cause
from whyqueued.model.deadline import check_deadline
from whyqueued.model.findings import Fact
from whyqueued.model.snapshot import Snapshot

F = TypeVar("F", bound=Fact)

MOST_RIVALS = 16
"""With more competitors than this, a fix is not enlarged step by step to serve them all."""


@dataclass
class Session:
    """What all the trials for one answer share."""

    before: Snapshot
    simulations: int
    """How many more it can afford."""
    may_evict: bool = True
    """Whether starting by preemption counts as starting."""


@dataclass(frozen=True, eq=False)
class Trial:
    make: Callable[[], Case]
    session: Session
    remedies: tuple[Remedy, ...] = ()
    origin: "Trial | None" = None
    """For `after_rivals`: the trial that further remedies are applied to."""
    unchanged: "Trial | None" = None
    """The trial that the first remedy was applied to."""

    @cached_property
    def case(self) -> Case:
        return self.make()

    @cached_property
    def found(self) -> Blockers:
        """What blocks it when it is judged alone."""
        check_deadline()
        self.session.simulations -= 1
        return blockers(self.case)

    @cached_property
    def turn(self) -> Turn:
        return Turn(self.case, self.found, self.session.before)

    @property
    def affordable(self) -> bool:
        """It has been simulated, or may yet be."""
        return "found" in vars(self) or self.session.simulations > 0

    @property
    def starts(self) -> bool:
        """After everything ahead of it, or level with it, has had its turn."""
        may_start = self.session.may_evict or not self.found.findings
        return may_start and self.turn.starts and self._starts_at_any_pace

    @cached_property
    def _starts_at_any_pace(self) -> bool:
        """Kueue may hand out what one command frees before the next command is run."""
        if not self.turn.admitted or self.unchanged is None:
            return True
        if self.case.draft:
            # It is submitted after the last command, when others may have taken what was freed.
            later = after_admissions(self.case)
            return later is self.case or Turn(later, blockers(later), self.session.before).starts
        if self.found.queue.needs_admission:
            return True
        changes = [part for each in self.remedies for part in each.one_by_one or (each.apply,)]
        return self.turn.wins_every_race and (
            len(changes) < 2 or admitted_step_by_step(self.unchanged.case, changes)
        )

    @property
    def contested(self) -> bool:
        """There is room for it, and other waiting work may take that room first."""
        return not self.found.findings and not self.turn.starts

    @cached_property
    def after_rivals(self) -> "Trial":
        """Shows proposers what it still lacks once the others have had their turn."""
        return Trial(lambda: self.turn.case, self.session, self.remedies, origin=self)

    @property
    def never_starts(self) -> bool:
        return any(each.never for each in self.found.findings)

    @property
    def causes(self) -> set[Cause]:
        return {each.cause for each in self.found.findings}

    @property
    def afresh(self) -> "Trial":
        """Where changes to the manifest start from: the work's own pods are out of the way."""
        return self if self.case.draft else self._resubmitted

    @cached_property
    def pending(self) -> PendingPods | None:
        return pending_pods(self.case, self.found)

    def facts(self, cls: type[F]) -> Iterator[F]:
        return (each.fact for each in self.found.findings if isinstance(each.fact, cls))

    def then(self, *remedies: Remedy) -> "Trial":
        start = self.origin or self

        def make() -> Case:
            case = (start.afresh if any(each.resubmit for each in remedies) else start).case
            for each in remedies:
                case = each.apply(case)
            return case

        return Trial(
            make, self.session, self.remedies + remedies, unchanged=start.unchanged or start
        )

    @cached_property
    def _resubmitted(self) -> "Trial":
        return Trial(lambda: resubmitted(self.case), self.session, self.remedies)


Proposer = Callable[[Trial], Iterator[Trial]]
"""Suggests what to try next for work that does not start yet."""
