"""Matches kube-scheduler's DefaultPreemption plugin: whom a pod would evict, and where."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from math import inf
from typing import NamedTuple

from whyqueued.diagnosis.scheduler.filters.resources import copies_within
from whyqueued.diagnosis.scheduler.fit import fit_of
from whyqueued.model.admission import DisruptionBudget, PriorityClass
from whyqueued.model.causes import Cause, Trait
from whyqueued.model.deadline import check_deadline
from whyqueued.model.node_sets import NodeSet
from whyqueued.model.node_tables import allocatable_column, node_column, room_for
from whyqueued.model.nodes import NodeState
from whyqueued.model.pods import DEFAULT_SCHEDULER, Pod
from whyqueued.model.quantities import total
from whyqueued.model.snapshot import Snapshot

# The scheduler too stops once it has this many, on a cluster of up to 1,000 nodes.
_CANDIDATES = 100
_PRIORITY_OFFSET = 1 << 31
# DaemonSet pods can be evicted too, so a node that is too small beside them may do.
_COUNTED = {*Trait.SIZE.causes, Cause.POD_LIMIT_REACHED}
_RESOLVABLE = {*_COUNTED, *Trait.HELD_ON_NODE.causes, Cause.TOPOLOGY_SPREAD_UNSATISFIED}


class Preemption(NamedTuple):
    node: str
    victims: tuple[Pod, ...]
    """The most important first."""
    violations: int
    """How many of them a disruption budget protects. That only makes the node a later choice."""


def may_preempt(pod: Pod, snapshot: Snapshot) -> bool:
    """Its policy allows it, a lower priority exists, and no earlier victim is still ending."""
    shape = pod.shape
    declared = snapshot.get(PriorityClass, shape.priority_class)
    if shape.scheduler != DEFAULT_SCHEDULER or not shape.preempts:
        return False
    if (declared and not declared.preempts) or shape.priority <= lowest_priority(snapshot):
        return False
    nominated = snapshot.nodes.get(pod.nominated_node)
    return not (nominated and any(each.deleted for each in _below(pod, nominated)))


def preemption(pod: Pod, snapshot: Snapshot, among: NodeSet) -> Preemption | None:
    """For a pod that fits none of these nodes as they are."""
    if not may_preempt(pod, snapshot):
        return None
    lower = _priority_rank(snapshot).at_least(_PRIORITY_OFFSET - pod.shape.priority + 1)
    nodes = among & lower & room_for(snapshot, allocatable_column, pod.shape.requests, 1)
    for each in fit_of(pod, snapshot).rejected_sets if nodes else ():
        if each.why.cause not in _RESOLVABLE:
            nodes -= each.nodes
    states = (snapshot.nodes[name] for name in nodes)
    roomy = (state for state in states if _has_room(pod, state, _below(pod, state)))
    return min(islice(_candidates(pod, snapshot, roomy), _CANDIDATES), key=_harm, default=None)


def lowest_priority(snapshot: Snapshot) -> int:
    """No pod on a node has a lower one."""
    if snapshot.knows(PriorityClass):
        return min([0, *(each.value for each in snapshot.all(PriorityClass))])
    return _PRIORITY_OFFSET - _priority_rank(snapshot).most(snapshot.index.all)


@node_column
def _priority_rank(state: NodeState) -> int:
    """Higher where the lowest priority is lower, since a column holds no negative number."""
    return _PRIORITY_OFFSET - min([p.shape.priority for p in state.pods], default=_PRIORITY_OFFSET)


def _below(pod: Pod, state: NodeState) -> list[Pod]:
    priority = pod.shape.priority
    return [each for each in state.pods if each.shape.priority < priority]


def _has_room(pod: Pod, state: NodeState, gone: Sequence[Pod]) -> bool:
    free = total([state.free, {"pods": len(gone)}, *(each.held for each in gone)])
    return copies_within(free, pod.shape.requests) > 0


def _candidates(pod: Pod, snapshot: Snapshot, states: Iterable[NodeState]) -> Iterator[Preemption]:
    for state in states:
        check_deadline()
        fits, lower = _judge(pod, snapshot, state), _below(pod, state)
        if fits(lower):
            yield _spare_all_it_can(state.node.name, lower, fits, snapshot)


def _judge(pod: Pod, snapshot: Snapshot, state: NodeState) -> Callable[[Sequence[Pod]], bool]:
    """Says whether the pod fits this node without the given pods."""
    name = state.node.name
    causes = {each.cause for each in fit_of(pod, snapshot).reasons(name)}
    promised = any(each.nominated_node == name for each in snapshot.pods("nominated"))
    # Evicting can also break a rule: the pod may need a victim beside it.
    if causes <= _COUNTED and not (promised or pod.shape.affinity or pod.shape.spread):
        return lambda gone: _has_room(pod, state, gone)
    return lambda gone: name in fit_of(pod, snapshot.apply(delete=gone)).passing


def _spare_all_it_can(
    node: str, lower: list[Pod], fits: Callable[[Sequence[Pod]], bool], snapshot: Snapshot
) -> Preemption:
    """Puts pods back while it still fits: protected ones first, and the more important first."""
    gone = sorted(lower, key=_importance)
    protected = _protected(gone, snapshot)
    for pod in sorted(gone, key=lambda each: each not in protected):
        if fits(rest := [each for each in gone if each is not pod]):
            gone = rest
    return Preemption(node, tuple(gone), sum(each in protected for each in gone))


def _importance(pod: Pod) -> tuple[int, float]:
    """Smaller is more important. A pod that has not started counts as starting now."""
    return -pod.shape.priority, pod.started or inf


def _protected(pods: Sequence[Pod], snapshot: Snapshot) -> list[Pod]:
    """Those beyond what their budgets allow, were they all evicted in this order."""
    evictions: Counter[tuple[str, str]] = Counter()
    protected = []
    for pod in pods:
        budgets = [
            each
            for each in snapshot.all(DisruptionBudget, pod.namespace)
            # Unlike the eviction API, the scheduler takes an empty selector to match nothing.
            if pod.labels and each.selector and each.selector.requirements
            if each.selector.matches(pod.labels)
        ]
        evictions.update((each.namespace, each.name) for each in budgets)
        if any(evictions[each.namespace, each.name] > each.allowed for each in budgets):
            protected.append(pod)
    return protected


def _harm(choice: Preemption) -> tuple[float, ...]:
    """The scheduler's order of preference among nodes."""
    victims = choice.victims
    if not victims:
        return (-1,)
    return (
        choice.violations,
        victims[0].shape.priority,
        sum(each.shape.priority + _PRIORITY_OFFSET for each in victims),
        len(victims),
        -(victims[0].started or inf),
    )
