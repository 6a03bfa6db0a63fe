"""What one action by an administrator does for many waiting workloads."""

from collections.abc import Iterator, Sequence

from whyqueued.diagnosis.fixes.advice import advise
from whyqueued.diagnosis.fixes.repairs import repair, repaired
from whyqueued.diagnosis.fixes.steps import steps_of
from whyqueued.diagnosis.outlook import with_outlook
from whyqueued.diagnosis.simulation.effects import started_by
from whyqueued.diagnosis.stages.blockers import Blockers, blockers
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.causes import Trait
from whyqueued.model.deadline import Deadline, DeadlineExceeded, check_deadline, enforcing
from whyqueued.model.insights import Insights
from whyqueued.model.records import Ref
from whyqueued.model.report import Fix
from whyqueued.model.snapshot import Snapshot

_MOST_CASES = 60
_MOST_CAUSES = 6
# Enough new nodes, or enough stopped work, would always start the most.
_LAST_RESORTS = ("add_nodes", "stop")


def best_single_action(
    cases: Sequence[Case], deadline: Deadline | None = None
) -> tuple[Fix, tuple[Ref, ...]] | None:
    """The one step that starts most of these workloads of one cluster, and those that it starts.

    Past the deadline it gives the best so far.
    """
    wanted = {each.workload.ref for each in cases}
    options = []
    try:
        with enforcing(deadline):
            for fix, after in _actions(cases):
                starting = started_by(cases[0].snapshot, after, cases[0].policy)
                started = tuple(ref for ref in starting if ref in wanted)
                options += [(Fix(steps=fix.steps, simulated=True), started)] if started else []
    except DeadlineExceeded:
        pass
    return max(
        options,
        key=lambda each: (each[0].steps[0].kind not in _LAST_RESORTS, len(each[1])),
        default=None,
    )


def started_by_repair(cases: Sequence[Case], deadline: Deadline | None = None) -> int | None:
    """How many of them start once the nodes at fault are mended; `None` if that is not known."""
    cases = [each for each in cases if each.snapshot.cluster == cases[0].snapshot.cluster]
    try:
        with enforcing(deadline):
            faulty = _faulty_nodes(_judged(cases))
            if not faulty or not any(each.workload.needed for each in cases):
                return None
            before = cases[0].snapshot
            started = started_by(before, repaired(before, faulty), cases[0].policy)
    except DeadlineExceeded:
        return None
    return len({each.workload.ref for each in cases}.intersection(started))


def _actions(cases: Sequence[Case]) -> Iterator[tuple[Fix, Snapshot]]:
    """Mending all faulty nodes, then the fixes of one workload for each of the commonest causes."""
    judged = _judged(cases)
    if faulty := _faulty_nodes(judged):
        remedy = repair(cases[0], faulty)
        fix = Fix(steps=steps_of([remedy], cases[0].workload.ref), simulated=False)
        yield fix, remedy.apply(cases[0]).snapshot
    alike: dict[object, list[tuple[Case, Blockers]]] = {}
    for case, found in judged:
        main = found.findings[0]
        alike.setdefault((main.cause, main.culprit), []).append((case, found))
    for (case, found), *_ in sorted(alike.values(), key=len, reverse=True)[:_MOST_CAUSES]:
        advice = advise(case, found, with_outlook(case, found.findings), Insights())
        for fix, after in zip(advice.fixes, advice.cases, strict=True):
            if len(fix.steps) == 1 and fix.steps[0].who == "admin" and not fix.resubmit:
                yield fix, after.snapshot


def _judged(cases: Sequence[Case]) -> list[tuple[Case, Blockers]]:
    """An even sample of a long list."""
    judged = []
    for case in cases[:: len(cases) // _MOST_CASES + 1]:
        check_deadline()
        if (found := blockers(case)).findings:
            judged.append((case, found))
    return judged


def _faulty_nodes(judged: Sequence[tuple[Case, Blockers]]) -> list[str]:
    names: set[str] = set()
    for case, found in judged:
        main = found.findings[0]
        if main.culprit and main.culprit.kind == "Node" and main.cause.has(Trait.NODE_FAULT):
            names |= {main.culprit.name} & case.snapshot.nodes.keys()
    return sorted(names)
