"""What a change to the cluster, or the passing of time, does for all the work that waits."""

import heapq
from collections.abc import Callable, Iterable, Mapping

from msgspec.structs import replace

from whyqueued.config.policy import Policy
from whyqueued.diagnosis.queues.system import Admission
from whyqueued.diagnosis.simulation.engine import Intercept, Simulation
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.caches import ByIdentity, cached_on_snapshot
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot


def started_by(before: Snapshot, after: Snapshot, policy: Policy) -> list[Ref]:
    """The workloads that start in `after` and would not have started in `before`, in order."""
    started = Simulation(after, policy, before).settle()
    return [ref for ref in started if ref not in _starting_anyway(before, ByIdentity(policy))]


def started_by_ending(snapshot: Snapshot, ended: Iterable[Ref], policy: Policy) -> list[Ref]:
    """The workloads that start if these end together, in order."""
    simulation = Simulation(snapshot, policy)
    simulation.finish(ended)
    return started_by(snapshot, simulation.snapshot, policy)


def admitted_step_by_step(case: Case, changes: Iterable[Callable[[Case], Case]]) -> bool:
    """Whether it has quota in the end, if the queues come to rest after each change."""
    own, admitted = case.workload.ref, False

    def note(admission: Admission) -> None:
        nonlocal admitted
        admitted = own in admission.owners or (admitted and own not in admission.victims)

    for change in changes:
        case = after_admissions(change(case), note)
    return admitted


def after_admissions(case: Case, intercept: Intercept | None = None) -> Case:
    """Once the queues have let in all that they can. A draft is not in their line yet."""
    simulation = Simulation(case.snapshot, case.policy)
    simulation.admit(intercept=intercept)
    unchanged = simulation.snapshot is case.snapshot
    return case if unchanged else replace(case, snapshot=simulation.snapshot)


def start_times(
    snapshot: Snapshot,
    policy: Policy,
    ends: Mapping[Ref, float],
    run_times: Mapping[Ref, float] | None = None,
    until: Ref | None = None,
) -> dict[Ref, float]:
    """When each waiting workload starts. One that is left out does not, as far as is known.

    `ends` are the moments at which running work ends, and `run_times` the seconds for which
    waiting work runs once it has started. It stops early once `until` has started.
    """
    simulation, due = Simulation(snapshot, policy), [(moment, ref) for ref, moment in ends.items()]
    heapq.heapify(due)
    first: dict[Ref, float] = {}
    while True:
        now = simulation.snapshot.now
        for ref in simulation.settle():
            first.setdefault(ref, now)
            if run_times and ref in run_times:
                heapq.heappush(due, (now + run_times[ref], ref))
        if not due or until in first:
            return first
        simulation.advance(due[0][0])
        ended = []
        while due and due[0][0] <= simulation.snapshot.now:
            moment, ref = heapq.heappop(due)
            began = simulation.started.get(ref)
            # Work that was evicted on the way starts its run again.
            run = run_times.get(ref) if run_times and ref not in ends else None
            if run is None or (began is not None and began + run <= moment):
                ended.append(ref)
        simulation.finish(ended)


@cached_on_snapshot
def _starting_anyway(snapshot: Snapshot, policy: ByIdentity[Policy]) -> frozenset[Ref]:
    return frozenset(Simulation(snapshot, policy.value).settle())
