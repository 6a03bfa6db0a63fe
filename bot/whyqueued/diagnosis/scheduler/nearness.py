"""Ranks nodes by how near they come to taking a pod. The nearest name the main cause."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from whyqueued.diagnosis.scheduler.filters.resources import NotAdvertised
from whyqueued.diagnosis.scheduler.filters.taints import OutOfService, Untolerated
from whyqueued.diagnosis.scheduler.fit import Fit, fit_of
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Rejection
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import count_gpus, is_accelerator
from whyqueued.model.snapshot import Snapshot

# A node with room and one obstacle is nearer than a full one. A node that the job itself rules
# out is farther than any that it accepts. In this order a node's causes are also reported.
_DISTANCE = {
    Cause.VOLUME_UNBOUND: 1,
    Cause.NODE_SELECTOR_MISMATCH: 10,
    Cause.VOLUME_TOPOLOGY_CONFLICT: 10,
    Cause.POD_AFFINITY_UNSATISFIED: 10,
    Cause.RESOURCE_NOT_ADVERTISED: 30,
    Cause.LARGER_THAN_ANY_NODE: 12,
    Cause.NODES_UNAVAILABLE: 2,
    Cause.TAINT_NOT_TOLERATED: 3,
    Cause.VOLUME_UNAVAILABLE: 2,
    Cause.DEVICE_CLAIM_UNSATISFIED: 4,
    Cause.CAPACITY_FULL: 4,
    Cause.POD_LIMIT_REACHED: 2,
    Cause.HOST_PORT_CONFLICT: 2,
    Cause.POD_ANTI_AFFINITY_CONFLICT: 2,
    Cause.TOPOLOGY_SPREAD_UNSATISFIED: 2,
    Cause.UNKNOWN: 0,
}
_ORDER = {cause: index for index, cause in enumerate(_DISTANCE)}
_NOT_FOR_THIS_WORK = 60
_SHOULD_HAVE_IT = 6
_OFFERS_ANOTHER = 20
_A_SECOND_FAULT = 3

_Obstacle = tuple[Cause, type[Rejection], int]

ENDS_WITH_OTHER_WORK = frozenset(
    {
        Cause.CAPACITY_FULL,
        Cause.POD_LIMIT_REACHED,
        Cause.HOST_PORT_CONFLICT,
        Cause.POD_ANTI_AFFINITY_CONFLICT,
        Cause.VOLUME_UNAVAILABLE,
    }
)


class Group(NamedTuple):
    """Nodes that reject the pod for the same causes."""

    distance: int
    causes: tuple[Cause, ...]
    nodes: list[str]


class Nearness:
    def __init__(self, fit: Fit, wants_gpus: bool) -> None:
        self.fit = fit
        self._wants_gpus = wants_gpus

    @cached_property
    def groups(self) -> list[Group]:
        """Nearest first. Nodes that fit are in none."""
        merged: dict[tuple[int, tuple[Cause, ...]], list[str]] = {}
        for mark, names in self._nodes_by_obstacles():
            worst = {cause: far for cause, _, far in sorted(mark, key=lambda each: each[2])}
            faults = {kind for cause, kind, _ in mark if cause is Cause.NODES_UNAVAILABLE}
            distance = sum(worst.values()) + _A_SECOND_FAULT * (len(faults) > 1)
            causes = tuple(sorted(worst, key=_ORDER.__getitem__))
            merged.setdefault((distance, causes), []).extend(names)
        groups = [Group(distance, causes, sorted(n)) for (distance, causes), n in merged.items()]
        return sorted(groups, key=lambda each: (each.distance, -len(each.nodes), each.causes))

    def nodes_with_only(self, causes: Iterable[Cause]) -> list[str]:
        """Those that fit, or would but for these causes."""
        allowed = set(causes)
        near = (
            group.nodes
            for group in self.groups
            if allowed.issuperset(group.causes) and group.distance < _NOT_FOR_THIS_WORK
        )
        return [*self.fit.fitting, *(name for nodes in near for name in nodes)]

    def plausible(self) -> list[Group]:
        """Leaves out nodes that were never meant for this work, unless there are no others."""
        return [each for each in self.groups if each.distance < _NOT_FOR_THIS_WORK] or self.groups

    def _nodes_by_obstacles(self) -> Iterator[tuple[list[_Obstacle], list[str]]]:
        # A node's obstacles are kept as bits, which are far cheaper to join and hash than tuples.
        bits: dict[_Obstacle, int] = {}
        known: dict[int, int] = {}
        marks: dict[str, int] = {}
        for check in self.fit.checks.values():
            for name, why in check.rejected.items():
                if (mark := known.get(id(why))) is None:
                    own = {bits.setdefault(self._obstacle(each), 1 << len(bits)) for each in why}
                    mark = known[id(why)] = sum(own)
                marks[name] = marks.get(name, 0) | mark
        alike: defaultdict[int, list[str]] = defaultdict(list)
        for name, mark in marks.items():
            alike[mark].append(name)
        for mark, names in alike.items():
            yield [obstacle for obstacle, bit in bits.items() if mark & bit], names

    def _obstacle(self, why: Rejection) -> _Obstacle:
        return why.cause, type(why), self._distance(why)

    def _distance(self, why: Rejection) -> int:
        if isinstance(why, Untolerated):
            if why.control_plane or (why.marks_gpu_node and not self._wants_gpus):
                return _NOT_FOR_THIS_WORK
        elif isinstance(why, NotAdvertised):
            if why.silent_hardware or why.offered or not is_accelerator(why.resource):
                return _SHOULD_HAVE_IT if why.silent_hardware else _OFFERS_ANOTHER
        elif isinstance(why, OutOfService) and why.state == "being removed":
            return _SHOULD_HAVE_IT
        return getattr(why, "distance", _DISTANCE[why.cause])


def nearness(pod: Pod, snapshot: Snapshot) -> Nearness:
    fit = fit_of(pod, snapshot)
    wants_gpus = bool(count_gpus(pod.shape.requests) or pod.shape.device_claims)
    return snapshot.memo(("nearness", id(fit), wants_gpus), lambda: Nearness(fit, wants_gpus))
