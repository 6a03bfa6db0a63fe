"""Topology-aware admission: is there a rack, block or zone with room for the whole group?"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from whyqueued.diagnosis.nodes.health import is_down
from whyqueued.diagnosis.queues.entries import MAX_LISTED, TopHolders, pods_below, tops_of
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.diagnosis.queues.view import cached_on_view
from whyqueued.diagnosis.scheduler.filters.node_affinity import node_affinity
from whyqueued.diagnosis.scheduler.filters.resources import copies_within
from whyqueued.diagnosis.scheduler.filters.taints import OutOfService, taints
from whyqueued.model.causes import Verdict
from whyqueued.model.findings import Fact
from whyqueued.model.kueue import (
    AdmissionCheck,
    ClusterQueue,
    ResourceFlavor,
    Topology,
    WorkloadPods,
)
from whyqueued.model.nodes import NodeState
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import Resources, scaled, total

HOSTNAME = "kubernetes.io/hostname"

Path = tuple[str, ...]
"""A node's value at each level."""


class NoDomain(Fact, frozen=True, kw_only=True):
    flavor: str
    topology: str
    pod_set: str
    level: str
    """Empty when its pods may be anywhere in the flavor."""
    needed: int
    fitting: int
    fitting_anywhere: int
    """If the level were only preferred."""
    most_in_service: int
    """On empty nodes, leaving out those that are `out_of_service`."""
    most_ever: int
    roomiest: str
    slice_level: str
    slice_size: int
    unlabelled: tuple[str, ...]
    """Levels whose label some of the flavor's nodes lack. Kueue ignores such nodes."""
    ignored: tuple[str, ...]
    out_of_service: tuple[str, ...]
    barred: tuple[str, ...]
    """Nodes that its selector, or their taints, keep it off."""
    nodes: int
    candidates: tuple[str, ...]
    """Nodes of the domains that could hold it."""
    holders: TopHolders = TopHolders()

    @property
    def verdict(self) -> Verdict:
        if self.never:
            return Verdict.NEEDS_ADMIN if self.ignored or not self.nodes else Verdict.CHANGE_JOB
        return Verdict.NEEDS_ADMIN if self.most_in_service < self.needed else Verdict.WAIT

    @property
    def never(self) -> bool:
        return self.most_ever < self.needed


class _Attempt(NamedTuple):
    placed: int
    spare: int
    domain: Path
    left: dict[Path, Resources]


def chooses_nodes(kueue: Kueue, queue: ClusterQueue, flavor: ResourceFlavor) -> bool:
    """Where a check brings new nodes, Kueue looks for a domain only once they have come."""
    if not flavor.topology or layout_of(kueue, flavor.name) is None:
        return False
    checks = (kueue.snapshot.get(AdmissionCheck, name) for name in queue.checks_for([flavor.name]))
    return not any(each and each.brings_nodes for each in checks)


def no_domain(kueue: Kueue, flavor: ResourceFlavor, sets: list[WorkloadPods]) -> NoDomain | None:
    layout = layout_of(kueue, flavor.name)
    return layout.refusal(sets) if layout else None


@cached_on_view
def layout_of(kueue: Kueue, name: str) -> "Layout | None":
    flavor = kueue.flavor(name)
    topology = kueue.snapshot.get(Topology, flavor.topology)
    if topology is None or not topology.levels or not kueue.snapshot.nodes:
        return None
    return Layout(kueue, flavor, topology.levels)


def by_group(sets: Sequence[WorkloadPods]) -> list[list[WorkloadPods]]:
    """The pod sets that share a domain, the largest first."""
    groups: dict[str, list[WorkloadPods]] = {}
    for each in sorted(sets, key=lambda each: -each.count):
        groups.setdefault(each.topology.group or f"/{each.name}", []).append(each)
    return list(groups.values())


class Layout:
    """A flavor's nodes, by their place in its topology."""

    def __init__(self, kueue: Kueue, flavor: ResourceFlavor, levels: Path) -> None:
        self._snapshot, self._flavor, self.levels = kueue.snapshot, flavor, levels
        self._nodes: dict[Path, list[NodeState]] = {}
        self._ignored: dict[str, set[str]] = {}
        for state in kueue.snapshot.nodes.values():
            labels = state.node.labels
            if flavor.node_labels.items() <= labels.items():
                if lacking := set(levels) - labels.keys():
                    self._ignored[state.node.name] = lacking
                else:
                    self._nodes.setdefault(tuple(map(labels.__getitem__, levels)), []).append(state)
        promised = _promised(kueue) if levels[-1] == HOSTNAME else {}
        self.free = {
            path: total([*(s.free for s in states if _in_service(s)), promised.get(path[-1], {})])
            for path, states in self._nodes.items()
        }

    @cached_property
    def idle(self) -> dict[Path, Resources]:
        """What would be free if nothing ran."""
        nodes = self._nodes.items()
        return {path: total(s.largest for s in states if _in_service(s)) for path, states in nodes}

    @cached_property
    def _empty(self) -> dict[Path, Resources]:
        return {path: total(s.largest for s in states) for path, states in self._nodes.items()}

    def refusal(self, sets: Sequence[WorkloadPods]) -> NoDomain | None:
        free = self.free
        for group in by_group(sets):
            best = _best(self._attempts(group, free, mended=False))
            if best.placed < sum(each.count for each in group):
                return self._explained(group, free, best)
            free = free | best.left
        return None

    def _explained(
        self, group: Sequence[WorkloadPods], free: dict[Path, Resources], best: _Attempt
    ) -> NoDomain:
        needed, asked = sum(each.count for each in group), group[0].topology
        relaxed = [replace(each, topology=replace(each.topology, required="")) for each in group]
        in_service = self._attempts(group, self.idle, mended=False)
        able = (path for each in in_service if each.placed >= needed for path in each.left)
        barred = self.barred(group[0], mended=True)
        return NoDomain(
            flavor=self._flavor.name,
            topology=self._flavor.topology,
            pod_set=group[0].name,
            level=asked.required,
            needed=needed,
            fitting=best.placed,
            fitting_anywhere=_best(self._attempts(relaxed, free, mended=False)).placed,
            most_in_service=_best(in_service).placed,
            most_ever=_best(self._attempts(group, self._empty, mended=True)).placed,
            roomiest=best.domain[-1] if best.domain else "",
            slice_level=asked.slice_level,
            slice_size=asked.slice_size,
            unlabelled=tuple(sorted(set().union(*self._ignored.values()))),
            ignored=tuple(self._ignored),
            out_of_service=tuple(s.node.name for s in self._in(self._nodes) if not _in_service(s)),
            barred=tuple(sorted(each.node.name for each in self._in(barred))),
            nodes=sum(map(len, self._nodes.values())),
            candidates=tuple(each.node.name for each in islice(self._in(able), MAX_LISTED)),
        )

    def _in(self, paths: Iterable[Path]) -> Iterator[NodeState]:
        return (state for path in paths for state in self._nodes[path])

    def _attempts(
        self, group: Sequence[WorkloadPods], free: dict[Path, Resources], *, mended: bool
    ) -> list[_Attempt]:
        barred = [self.barred(each, mended=mended) for each in group]
        attempts = []
        for domain, paths in self._split(free, group[0].topology.required).items():
            left = {path: free[path] for path in paths}
            counts = [self._fill(each, left, no) for each, no in zip(group, barred, strict=True)]
            placed = sum(min(each.count, n) for each, n in zip(group, counts, strict=True))
            attempts.append(_Attempt(placed, counts[0], domain, left))
        return attempts

    def _fill(self, pods: WorkloadPods, left: dict[Path, Resources], barred: set[Path]) -> int:
        """Takes the pods' room out of `left`. Returns how many there was room for."""
        requests, asked = pods.shape.requests, pods.topology
        size = asked.slice_size if asked.slice_level else 1
        wanted, capacity = pods.count, 0
        for paths in self._split(left, asked.slice_level).values():
            room = {p: copies_within(left[p], requests) for p in paths if p not in barred}
            whole = sum(room.values()) // size * size
            capacity += whole
            for path, copies in room.items():
                if taken := min(copies, whole, wanted):
                    left[path] = total([left[path], scaled(requests | {"pods": 1}, -taken)])
                    whole, wanted = whole - taken, wanted - taken
        return capacity

    def _split(self, paths: Iterable[Path], level: str) -> dict[Path, list[Path]]:
        depth = self.levels.index(level) + 1 if level in self.levels else 0
        domains: dict[Path, list[Path]] = {}
        for path in paths:
            domains.setdefault(path[:depth], []).append(path)
        return domains

    def barred(self, pods: WorkloadPods, *, mended: bool) -> set[Path]:
        """Kueue looks at selectors and taints only when it chooses single nodes."""
        if self.levels[-1] != HOSTNAME:
            return set()
        shape = replace(pods.shape, tolerations=pods.shape.tolerations + self._flavor.tolerations)
        pod = Pod(name="", shape=shape)
        checks = filter(None, (node_affinity(pod, self._snapshot), taints(pod, self._snapshot)))
        names = {
            name
            for check in checks
            for name, reasons in check.rejected.items()
            if not (mended and all(isinstance(why, OutOfService) for why in reasons))
        }
        return {path for path, states in self._nodes.items() if states[0].node.name in names}


def _best(attempts: Iterable[_Attempt]) -> _Attempt:
    """The tightest domain that holds the group, else the one that holds most of it."""
    return min(attempts, key=lambda a: (-a.placed, a.spare), default=_Attempt(0, 0, (), {}))


def _in_service(state: NodeState) -> bool:
    return not state.node.cordoned and not is_down(state.node)


def _promised(kueue: Kueue) -> dict[str, Resources]:
    """As negative amounts: room on each host for admitted pods that are not there yet."""
    snapshot = kueue.snapshot
    promised: dict[str, Resources] = {}
    for workload in (each for held in kueue.holding.values() for each in held):
        if workload.is_true("PodsReady") or not any(each.hosts for each in workload.pod_sets):
            continue
        pods = pods_below(snapshot, tops_of(snapshot, workload))
        nodes = (snapshot.nodes[pod.node].node for pod in pods if pod.node in snapshot.nodes)
        arrived = Counter(node.labels.get(HOSTNAME, "") for node in nodes)
        for pod_set in workload.pod_sets:
            for host, count in (Counter(pod_set.hosts) - arrived).items():
                absent = scaled(pod_set.shape.requests | {"pods": 1}, -count)
                promised[host] = total([promised.get(host, {}), absent])
            arrived -= Counter(pod_set.hosts)
    return promised
