"""How much of the waiting work one repair would start."""

from collections.abc import Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.fixes import repaired
from whyqueued.diagnosis.scheduler.placement import place
from whyqueued.diagnosis.stages.blockers import blockers
from whyqueued.diagnosis.stages.waiting import waiting_since
from whyqueued.diagnosis.workloads.case import Case

_MOST_SIMULATED = 200


def started_by_repair(cases: Sequence[Case]) -> int | None:
    """Each takes its room before the next is tried. `None` if no node is at fault."""
    if not cases or len(cases) > _MOST_SIMULATED:
        return None
    cases = [each for each in cases if each.snapshot.cluster == cases[0].snapshot.cluster]
    culprits = (each.culprit for case in cases for each in blockers(case).findings[:1])
    faulty = {each.name for each in culprits if each and each.kind == "Node"}
    if not faulty or not any(case.workload.needed for case in cases):
        return None
    snapshot, started = repaired(cases[0].snapshot, sorted(faulty)), 0
    for case in sorted(cases, key=lambda each: waiting_since(each.workload) or 0.0):
        found = blockers(replace(case, snapshot=snapshot, simulated=True))
        if not found.findings and (filled := place(snapshot, found.pod_sets)):
            snapshot, started = filled, started + 1
    return started
