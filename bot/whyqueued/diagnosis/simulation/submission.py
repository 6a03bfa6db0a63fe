"""What would come of submitting a draft now."""

from collections.abc import Sequence
from typing import NamedTuple

from whyqueued.diagnosis.simulation.changes import family_of
from whyqueued.diagnosis.simulation.turn import Turn
from whyqueued.diagnosis.stages.blockers import Blockers, blockers
from whyqueued.diagnosis.stages.scheduling import on_nodes
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.holders import holder
from whyqueued.model.causes import Cause, Stage, Verdict
from whyqueued.model.controllers import Controller
from whyqueued.model.findings import Fact, Finding, Holder, finding
from whyqueued.model.pods import Pod
from whyqueued.model.records import Ref
from whyqueued.model.report import Outcome


class StartsAtACost(Fact, frozen=True):
    """It would start now, by evicting other work or with fewer pods than it asks for."""

    victims: tuple[Holder, ...]
    pods: int
    asked: int


class RivalsGoFirst(Fact, frozen=True):
    competitors: int


class Submission(NamedTuple):
    found: Blockers
    """What blocks it once the work that already waits has had its turn."""
    victims: tuple[Ref, ...] = ()
    start: Finding | None = None
    """For a start that needs more words than "it would start"."""


def submit(case: Case, alone: Blockers) -> Submission:
    if not case.snapshot.nodes or not case.workload.needed:
        return Submission(alone)
    turn = Turn(case, alone)
    if turn.starts and getattr(case.workload.top, "partly_read", False):
        return Submission(alone._replace(findings=[]))
    if turn.starts:
        pods, asked = sum(each.needed for each in turn.pod_sets), case.workload.needed
        victims = tuple(dict.fromkeys(turn.victims))
        fact = StartsAtACost(tuple(_holder(case, ref) for ref in victims), pods, asked)
        start = finding(Cause.NONE, fact) if victims or pods < asked else None
        return Submission(alone._replace(findings=[]), victims, start)
    if alone.findings:
        return Submission(alone)
    return Submission(alone._replace(findings=_why_it_loses(turn)))


def _why_it_loses(turn: Turn) -> list[Finding]:
    """For a draft that nothing blocks when it is judged alone."""
    # Its queue may give it another flavor than the one that it was judged on.
    later = on_nodes(turn.case, turn.pod_sets, None) if turn.admitted else []
    later = later or blockers(turn.case).findings
    if turn.competitors:
        cause = later[0].cause if later else Cause.QUEUE_HEAD_OF_LINE
        return [finding(cause, RivalsGoFirst(turn.competitors), verdict=Verdict.WAIT)]
    return later or [finding(Cause.UNKNOWN, RivalsGoFirst(0), stage=Stage.ADMISSION)]


def outcome_of(decisive: Finding, victims: Sequence[Ref]) -> Outcome:
    if decisive.never:
        return "never"
    if decisive.verdict is Verdict.NOT_WAITING:
        return "preempts" if victims else "starts"
    return "unknown" if decisive.verdict is Verdict.UNKNOWN else "waits"


def _holder(case: Case, ref: Ref) -> Holder:
    top, *_ = family = family_of(case.snapshot, ref)
    assert isinstance(top, Pod | Controller)
    pods = [each for each in family if isinstance(each, Pod) and each.node and not each.finished]
    return holder(case.policy, top, pods)
