"""Full or fragmented: what is free on the eligible nodes, and who holds the rest."""

from collections.abc import Iterable, Mapping
from functools import reduce
from operator import and_

from whyqueued.config.policy import Policy
from whyqueued.diagnosis.nodes.pools import pools_of
from whyqueued.diagnosis.scheduler.nearness import Group, Nearness
from whyqueued.diagnosis.stages.waiting import OVERDUE_SECONDS
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.holders import holders_of
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.caches import ByIdentity, cached_on_snapshot
from whyqueued.model.causes import Cause, Trait, Verdict
from whyqueued.model.controllers import Controller
from whyqueued.model.findings import Fact, Finding, Holder, finding
from whyqueued.model.node_sets import NodeSet
from whyqueued.model.node_tables import capacity_column, copies_on, free_column, largest_column
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import is_accelerator
from whyqueued.model.records import Ref, Value
from whyqueued.model.snapshot import Snapshot

_STILL_ELIGIBLE = Trait.HELD_ON_NODE.causes | {
    Cause.LARGER_THAN_ANY_NODE,
    Cause.TOPOLOGY_SPREAD_UNSATISFIED,
    Cause.UNKNOWN,
}
_NODES_NAMED = 5


class Free(Value, frozen=True, kw_only=True):
    """The resource that runs out, across the eligible nodes."""

    resource: str
    wanted: int
    total: int
    best: int
    nodes: int
    nodes_with_some: int
    fragmented: bool
    stranded_gpus: int
    """Free, and on nodes that lack `resource`."""
    most_ever: int
    """Copies that the nodes would hold with all other work gone."""
    nearest: tuple[str, ...]


class NoRoom(Fact, frozen=True, kw_only=True):
    free: Free
    pool: str
    one_pool: bool
    """All the nodes that were counted are in `pool`, which has the nearest."""
    model: str | None
    needed: int
    wanted: int
    fitting: int
    holders: tuple[Holder, ...]
    too_many: bool
    own_only: bool
    """Its own pods are all that holds the room."""
    overdue: bool
    """What holds the room was told to stop long ago, and has not."""


def room_finding(
    case: Case, pod_set: PodSet, near: Nearness, group: Group, fitting: int
) -> Finding:
    """`fitting` of the role's pods have already been placed in `case.snapshot`."""
    snapshot, requests = case.snapshot, pod_set.pod.shape.requests
    eligible = near.with_only({*_STILL_ELIGIBLE, *group.causes})
    free = _free(snapshot, tuple(requests.items()), eligible)
    pools = pools_of(snapshot, case.policy)
    pool = pools.of_node[free.nearest[0]]
    wanted = _pods_as_large(case, pod_set)
    holders = _holders(case, free)
    own_only = [each.ref for each in holders] == [case.workload.ref]
    at_once = case.needs_all_at_once or (own_only and _keeps_its_pods(case))
    too_many = wanted > free.most_ever and at_once
    late = snapshot.now - OVERDUE_SECONDS
    overdue = bool(holders) and all(h.ending and (h.ends_by or late) < late for h in holders)
    fact = NoRoom(
        free=free,
        pool=pool,
        one_pool=not eligible - pools.by_name[pool].members,
        model=snapshot.nodes[free.nearest[0]].node.gpu_model,
        needed=pod_set.needed,
        wanted=wanted,
        fitting=fitting,
        holders=holders,
        too_many=too_many,
        own_only=own_only,
        overdue=overdue,
    )
    return finding(
        Cause.FRAGMENTED if free.fragmented else Cause.CAPACITY_FULL,
        fact,
        verdict=Verdict.CHANGE_JOB if too_many else Verdict.NEEDS_ADMIN if overdue else None,
        never=too_many,
        role=pod_set.name,
        nodes=free.nearest,
        culprit=Ref("Pool", "", pool),
    )


def cannot_all_fit(case: Case, pod_set: PodSet, nodes: Iterable[str]) -> bool:
    """Not even with these nodes empty and every device in them working."""
    snapshot, requests = case.snapshot, pod_set.pod.shape.requests
    copies = copies_on(snapshot, capacity_column, requests, snapshot.index.all & nodes)
    return copies < _pods_as_large(case, pod_set)


def _keeps_its_pods(case: Case) -> bool:
    """Such as a Ray cluster, which can work short-handed but whose pods never take turns."""
    top = case.workload.top
    return isinstance(top, Controller) and not top.on_demand and top.kind != "Job"


def _pods_as_large(case: Case, pod_set: PodSet) -> int:
    return sum(each.wanted for each in case.workload.pod_sets if _needs_as_much(each, pod_set))


def _needs_as_much(other: PodSet, pod_set: PodSet) -> bool:
    """Such as a master that trains beside its workers."""
    theirs, ours = other.pod.shape, pod_set.pod.shape
    rules = [(s.node_selector, s.node_affinity, s.tolerations) for s in (theirs, ours)]
    as_large = all(theirs.requests.get(name, 0) >= n for name, n in ours.requests.items())
    return other.name == pod_set.name or (rules[0] == rules[1] and as_large)


@cached_on_snapshot
def _free(snapshot: Snapshot, amounts: tuple[tuple[str, int], ...], nodes: NodeSet) -> Free:
    requests = dict(amounts)
    free = {name: free_column(snapshot, name) for name in requests}
    enough = {name: nodes & free[name].at_least(wanted) for name, wanted in amounts}
    gpus_first = sorted(requests, key=lambda name: (not is_accelerator(name), name))
    nowhere = [name for name in gpus_first if not enough[name]]
    gpu = gpus_first[0] if is_accelerator(gpus_first[0]) else None
    has_gpus = nodes if gpu is None else enough[gpu]
    resource = nowhere[0] if nowhere else _most_often_short(enough, has_gpus, nodes)
    stranding = has_gpus - enough[resource]
    large_enough = nodes & largest_column(snapshot, resource).at_least(requests[resource])
    nearest = free[resource].largest(stranding or large_enough or nodes, _NODES_NAMED)
    in_total = all(free[name].total(nodes) >= wanted for name, wanted in amounts)
    return Free(
        resource=resource,
        wanted=requests[resource],
        total=free[resource].total(nodes),
        best=max(snapshot.nodes[nearest[0]].free.get(resource, 0), 0),
        nodes=len(nodes),
        nodes_with_some=len(nodes & free[resource].at_least(1)),
        fragmented=in_total and not reduce(and_, enough.values()),
        stranded_gpus=free[gpu].total(stranding) if gpu else 0,
        most_ever=copies_on(snapshot, largest_column, requests, nodes),
        nearest=tuple(nearest),
    )


def _most_often_short(enough: Mapping[str, NodeSet], *choices: NodeSet) -> str:
    for nodes in choices:
        short = {name: count for name in enough if (count := len(nodes - enough[name]))}
        if short:
            return min(short, key=lambda name: (-short[name], name))
    # Only room promised to a nominated pod is missing.
    return max(enough, key=is_accelerator)


def _holders(case: Case, free: Free) -> tuple[Holder, ...]:
    if case.simulated:
        return ()
    waiting = (pod for pod_set in case.workload.pod_sets for pod in pod_set.waiting)
    # Its own pods that were placed only to count them hold nothing.
    own = frozenset(pod.ref for pod in waiting if _has_room_set_aside(case.snapshot, pod))
    return _holders_on(case.snapshot, free.nearest, free.resource, own, ByIdentity(case.policy))


def _has_room_set_aside(snapshot: Snapshot, pod: Pod) -> bool:
    now = snapshot.get(Pod, pod.name, pod.namespace) or pod
    return bool(now.node or now.nominated_node)


@cached_on_snapshot
def _holders_on(
    snapshot: Snapshot,
    nodes: tuple[str, ...],
    resource: str,
    but: frozenset[Ref],
    policy: ByIdentity[Policy],
) -> tuple[Holder, ...]:
    pods = [pod for name in nodes for pod in snapshot.nodes[name].pods]
    pods += [pod for pod in snapshot.pods("nominated") if pod.nominated_node in nodes]
    real = (pod for pod in pods if "~" not in pod.name and pod.ref not in but)
    holding = (pod for pod in real if pod.held.get(resource))
    holders = holders_of(snapshot, policy.value, holding, resource)
    return tuple(sorted(holders, key=lambda each: not each.ending))
