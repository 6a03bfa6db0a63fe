"""How much of the waiting work one repair would start."""

from collections.abc import Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.blockers import blockers
from whyqueued.diagnosis.case import Case
from whyqueued.diagnosis.fixes import repaired
from whyqueued.diagnosis.placement import place
from whyqueued.diagnosis.waiting import waiting_since

_MOST_SIMULATED = 200


def started_by_repair(cases: Sequence[Case]) -> int | None:
    """Each takes its room before the next is tried. `None` if no node is at fault."""
    if not cases or len(cases) > _MOST_SIMULATED:
        return None
    cases = [each for each in cases if each.snapshot.cluster == cases[0].snapshot.cluster]
    culprits = (each.culprit for case in cases for each in blockers(case).findings[:1])
    faulty = {each.name for each in culprits if each and each.kind == "Node"}
    if not faulty or not any(case.work.needed for case in cases):
        return None
    snapshot, started = repaired(cases[0].snapshot, sorted(faulty)), 0
    for case in sorted(cases, key=lambda each: waiting_since(each.work) or 0.0):
        found = blockers(replace(case, snapshot=snapshot, simulated=True))
        if not found.findings and (filled := place(snapshot, found.roles)):
            snapshot, started = filled, started + 1
    return started
