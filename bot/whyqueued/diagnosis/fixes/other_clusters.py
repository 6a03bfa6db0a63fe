"""Other clusters in which the same manifest would start."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice

from whyqueued.diagnosis.simulation.changes import simulating
from whyqueued.diagnosis.simulation.turn import Turn
from whyqueued.diagnosis.stages.blockers import blockers
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.workload import workload_of
from whyqueued.model.causes import Trait
from whyqueued.model.deadline import Deadline, DeadlineExceeded, enforcing
from whyqueued.model.findings import Fact, Finding
from whyqueued.model.records import Namespace
from whyqueued.model.report import Fix, Step
from whyqueued.model.snapshot import Snapshot

_MOST_CLUSTERS = 2


class OtherCluster(Fact, frozen=True):
    cluster: str
    region: str | None


def in_other_clusters(
    case: Case,
    findings: Sequence[Finding],
    snapshots: Iterable[Snapshot],
    deadline: Deadline | None = None,
) -> tuple[Fix, ...]:
    """Where the same manifest would start now. Clusters in the same region come first."""
    if not findings or not all(each.stage.before_node for each in findings):
        return ()
    here = case.snapshot
    others = [each for each in snapshots if each.cluster != here.cluster]
    others.sort(key=lambda each: each.region != here.region)
    fixes = []
    with suppress(DeadlineExceeded), enforcing(deadline):
        # A webhook, say, may be there too, and no simulation would show it.
        if simulating(case, [f for f in findings if not f.cause.has(Trait.OUTLOOK)]).carried:
            return ()
        for there in islice((each for each in others if _starts_in(each, case)), _MOST_CLUSTERS):
            step = Step(fact=OtherCluster(there.cluster, there.region), who="you")
            fixes.append(Fix(steps=(step,), simulated=True, resubmit=not case.draft))
    return tuple(fixes)


def _starts_in(snapshot: Snapshot, case: Case) -> bool:
    has_namespace = not snapshot.knows(Namespace) or snapshot.get(
        Namespace, case.workload.namespace
    )
    if not has_namespace or not snapshot.nodes or snapshot.stale_since:
        return False
    workload = workload_of(snapshot, case.workload.top, draft=True, policy=case.policy)
    there = Case(
        snapshot=snapshot, workload=workload, policy=case.policy, draft=True, simulated=True
    )
    found = blockers(there)
    return bool(workload.needed) and not found.findings and Turn(there, found).starts
