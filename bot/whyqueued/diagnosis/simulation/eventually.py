"""What a workload could get in the end, once all other work but some has finished."""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from whyqueued.diagnosis import queues
from whyqueued.diagnosis.quota.limit import Limit
from whyqueued.diagnosis.quota.pool_policy import target_pools
from whyqueued.diagnosis.quota.summary import limits_of
from whyqueued.diagnosis.scheduler.filters.resources import copies_within
from whyqueued.diagnosis.scheduler.nearness import nearness
from whyqueued.diagnosis.simulation.engine import Simulation
from whyqueued.diagnosis.stages.blockers import blockers
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.causes import Cause, Trait
from whyqueued.model.node_sets import NodeSet
from whyqueued.model.node_tables import largest_column, room_for
from whyqueued.model.pods import Pod, is_daemon
from whyqueued.model.quantities import total
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot

# Ending one queue's work can show that another's borrows its quota.
_MOST_ROUNDS = 4


def exceeded_limits(case: Case) -> list[Limit]:
    pool = next(iter(target_pools(case, case.workload.pod_sets)), None)
    return [each for each in (*queues.limits(case), *limits_of(case, pool)) if each.exceeded]


def over_quota(case: Case) -> bool:
    """Whether a quota of any kind holds it back."""
    found = blockers(replace(case, simulated=True))
    return any(each.cause.has(Trait.QUOTA) for each in found.findings)


def over_quota_beside(case: Case, staying: Collection[Ref]) -> bool:
    """Even once every workload that holds its quota has finished, but for these and itself."""
    staying = {*staying, case.workload.ref}
    for _ in range(_MOST_ROUNDS):
        limits = exceeded_limits(case)
        others = {ref for each in limits for ref in each.held} - staying
        if limits and not any(each.release(others).exceeded for each in limits):
            return False
        others |= set(queues.assess(case).rivals) - staying
        if not others:
            return over_quota(case)
        simulation = Simulation(case.snapshot, case.policy)
        simulation.finish(others)
        case = replace(case, snapshot=simulation.snapshot, simulated=True)
    return False


def usable_nodes(pod: Pod, snapshot: Snapshot) -> NodeSet:
    """Those that might take it once other work has ended."""
    passing = Trait.HELD_ON_NODE.causes | {Cause.TOPOLOGY_SPREAD_UNSATISFIED, Cause.UNKNOWN}
    return nearness(pod, snapshot).with_only(passing)


def fits_beside(
    pod: Pod, copies: int, staying: Sequence[Pod], snapshot: Snapshot, barred: Iterable[str] = ()
) -> bool:
    """Once all other work has ended. It counts resources alone, so only a no is proof."""
    stays = {(each.namespace, each.name) for each in staying}
    large = room_for(snapshot, largest_column, pod.shape.requests, 1)
    for name in (usable_nodes(pod, snapshot) & large) - barred:
        state = snapshot.nodes[name]
        kept = [p.held for p in state.pods if _is_permanent(p) or (p.namespace, p.name) in stays]
        used = total([*kept, {"pods": len(kept)}])
        free = {r: n - used.get(r, 0) for r, n in state.node.allocatable.items()}
        copies -= copies_within(free, pod.shape.requests)
        if copies <= 0:
            return True
    return False


def _is_permanent(pod: Pod) -> bool:
    """Nobody can wait for the cluster's own services to end."""
    return is_daemon(pod) or pod.namespace == "kube-system"
