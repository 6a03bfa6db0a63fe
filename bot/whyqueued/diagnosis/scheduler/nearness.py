"""Ranks nodes by how near they come to taking a pod. The nearest name the main cause."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain

from whyqueued.diagnosis.scheduler.filters.resources import NotAdvertised
from whyqueued.diagnosis.scheduler.filters.taints import OutOfService, Untolerated
from whyqueued.diagnosis.scheduler.fit import Fit, fit_of
from whyqueued.model.caches import cached_on_snapshot
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Rejection
from whyqueued.model.node_sets import NodeSet
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import count_gpus, is_accelerator
from whyqueued.model.snapshot import Snapshot

_ORDER = {cause: index for index, cause in enumerate(Cause)}
_NOT_FOR_THIS_WORK = 60
_SHOULD_HAVE_IT = 6
_OFFERS_ANOTHER = 20
_A_SECOND_FAULT = 3

_Obstacle = tuple[Cause, type[Rejection], int]


@dataclass(frozen=True)
class Group:
    """Nodes that reject the pod for the same causes."""

    distance: int
    causes: tuple[Cause, ...]
    members: NodeSet

    @cached_property
    def nodes(self) -> list[str]:
        """`members`, as a list."""
        return list(self.members)


class Nearness:
    def __init__(self, fit: Fit, wants_gpus: bool) -> None:
        self.fit = fit
        self._wants_gpus = wants_gpus

    @cached_property
    def groups(self) -> list[Group]:
        """Nearest first. Nodes that fit are in none."""
        merged: dict[tuple[int, tuple[Cause, ...]], int] = {}
        for obstacles, bits in self._nodes_by_obstacles():
            rank = _rank(obstacles)
            merged[rank] = merged.get(rank, 0) | bits
        index = self.fit.nodes.index
        groups = [Group(*rank, NodeSet(index, bits)) for rank, bits in merged.items()]
        return sorted(groups, key=lambda each: (each.distance, -len(each.members), each.causes))

    def with_only(self, causes: Iterable[Cause]) -> NodeSet:
        """Those that fit, or would but for these causes."""
        near = sum(group.members.bits for group in self._groups_with_only(causes))
        return NodeSet(self.fit.nodes.index, self.fit.passing.bits | near)

    def nodes_with_only(self, causes: Iterable[Cause]) -> list[str]:
        """`with_only`, as a list with the nearest first."""
        return list(chain(self.fit.fitting, *(g.nodes for g in self._groups_with_only(causes))))

    def plausible(self) -> list[Group]:
        """Leaves out nodes that were never meant for this work, unless there are no others."""
        return [each for each in self.groups if each.distance < _NOT_FOR_THIS_WORK] or self.groups

    def _groups_with_only(self, causes: Iterable[Cause]) -> list[Group]:
        allowed = set(causes)
        return [
            group
            for group in self.groups
            if group.distance < _NOT_FOR_THIS_WORK and allowed.issuperset(group.causes)
        ]

    def _nodes_by_obstacles(self) -> list[tuple[tuple[_Obstacle, ...], int]]:
        """The nodes are given as the bits of a `NodeSet`."""
        having: dict[_Obstacle, int] = {}
        for each in self.fit.rejected_sets:
            obstacle = self._obstacle(each.why)
            having[obstacle] = having.get(obstacle, 0) | each.nodes.bits
        cells: list[tuple[tuple[_Obstacle, ...], int]] = [((), self.fit.nodes.bits)]
        for obstacle, bits in having.items():
            split = [((*known, obstacle), both) for known, n in cells if (both := n & bits)]
            cells = split + [(known, rest) for known, n in cells if (rest := n ^ (n & bits))]
        return [cell for cell in cells if cell[0]]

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
        return getattr(why, "distance", why.cause.distance)


def nearness(pod: Pod, snapshot: Snapshot) -> Nearness:
    fit = fit_of(pod, snapshot)
    wants_gpus = bool(count_gpus(pod.shape.requests) or pod.shape.device_claims)
    return _nearness(snapshot, fit, wants_gpus)


@cached_on_snapshot
def _nearness(snapshot: Snapshot, fit: Fit, wants_gpus: bool) -> Nearness:
    return Nearness(fit, wants_gpus)


@lru_cache(maxsize=4096)
def _rank(obstacles: tuple[_Obstacle, ...]) -> tuple[int, tuple[Cause, ...]]:
    """A node's distance, and its causes in the order in which they are reported."""
    worst = {cause: far for cause, _, far in sorted(obstacles, key=lambda each: each[2])}
    faults = {kind for cause, kind, _ in obstacles if cause is Cause.NODES_UNAVAILABLE}
    distance = sum(worst.values()) + _A_SECOND_FAULT * (len(faults) > 1)
    return distance, tuple(sorted(worst, key=_ORDER.__getitem__))
