"""What the deadlocks ask: would it have room if these pods were gone?"""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.quota.resource_quota import namespace_quota, released
from whyqueued.diagnosis.scheduler.filters.resources import copies_within
from whyqueued.diagnosis.scheduler.nearness import nearness
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.causes import Cause, Trait
from whyqueued.model.pods import Pod, is_daemon
from whyqueued.model.quantities import total
from whyqueued.model.snapshot import Snapshot


def without(case: Case, pods: Sequence[Pod]) -> Case:
    gone = {each.ref for each in pods}
    pod_sets = tuple(
        replace(
            pod_set,
            placed=tuple(pod for pod in pod_set.placed if pod.ref not in gone),
            waiting=tuple(pod for pod in pod_set.waiting if pod.ref not in gone),
            surge=0,
        )
        for pod_set in case.workload.pod_sets
    )
    changed = case.with_objects(released(case.snapshot, pods), pods)
    return replace(changed, workload=replace(case.workload, pod_sets=pod_sets))


def over_quota(case: Case) -> bool:
    return any(each.cause is Cause.NAMESPACE_QUOTA_EXCEEDED for each in namespace_quota(case))


def over_quota_beside(case: Case, staying: Collection[str]) -> bool:
    """Even once every pod of its namespace has ended, but for those with these names."""
    neighbours = case.snapshot.all(Pod, case.workload.namespace)
    ending = [each for each in neighbours if each.name not in staying]
    return over_quota(case.with_objects(released(case.snapshot, ending)))


def usable_nodes(pod: Pod, snapshot: Snapshot) -> list[str]:
    """Those that might take it once other work has ended."""
    passing = Trait.HELD_ON_NODE.causes | {Cause.TOPOLOGY_SPREAD_UNSATISFIED, Cause.UNKNOWN}
    return nearness(pod, snapshot).nodes_with_only(passing)


def fits_beside(
    pod: Pod, copies: int, staying: Sequence[Pod], snapshot: Snapshot, barred: Collection[str] = ()
) -> bool:
    """Once all other work has ended. It counts resources alone, so only a no is proof."""
    stays = {each.ref for each in staying}
    for name in usable_nodes(pod, snapshot):
        if name in barred:
            continue
        state = snapshot.nodes[name]
        kept = [each.held for each in state.pods if _is_permanent(each) or each.ref in stays]
        used = total([*kept, {"pods": len(kept)}])
        free = {r: n - used.get(r, 0) for r, n in state.node.allocatable.items()}
        copies -= copies_within(free, pod.shape.requests)
        if copies <= 0:
            return True
    return False


def _is_permanent(pod: Pod) -> bool:
    """Nobody can wait for the cluster's own services to end."""
    return is_daemon(pod) or pod.namespace == "kube-system"
