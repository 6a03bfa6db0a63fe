"""Which racks and nodes Kueue gives a Workload's pods in a topology-aware flavor."""

from collections.abc import Iterator, Mapping, Sequence

from whyqueued.diagnosis.queues.entries import pods_below, tops_of
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.diagnosis.queues.kueue.topology import HOSTNAME, Layout, Path, by_group, layout_of
from whyqueued.diagnosis.queues.view import cached_on_view
from whyqueued.diagnosis.scheduler.filters.resources import copies_within
from whyqueued.model.caches import ByIdentity
from whyqueued.model.kueue import KueueWorkload, TopologyRequest, WorkloadPods
from whyqueued.model.pods import PodShape
from whyqueued.model.quantities import Resources, scaled, total

Room = Mapping[Path, Resources]
"""Amounts on the smallest domains, which are usually nodes."""
Spread = dict[Path, int]
"""Pods on each of them."""


class Domains:
    """The tree of one flavor's domains. `taken` is always on top of what the snapshot has."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.by_host = layout.levels[-1] == HOSTNAME
        self._leaf_of = {path[-1]: path for path in layout.free} if self.by_host else {}
        depths = range(len(layout.levels) + 1)
        self._at = [sorted({path[:depth] for path in layout.free}) for depth in depths]
        self._below: dict[Path, list[Path]] = {}
        for path in (each for level in self._at[1:] for each in level):
            self._below.setdefault(path[:-1], []).append(path)
        self._known: dict[
            tuple[ByIdentity[PodShape], TopologyRequest, bool], tuple[Spread, set[Path]]
        ] = {}

    def place(
        self, sets: Sequence[WorkloadPods], taken: Room, *, idle: bool = False
    ) -> dict[str, Spread] | None:
        """By pod set, or `None` if there is no room. With `idle`, as if nothing ran."""
        placed: dict[str, Spread] = {}
        for group in by_group(sets):
            attempts = (
                self._fill(group, d, taken, idle) for d in self._able(group[0], taken, idle)
            )
            if (spreads := next(filter(None, attempts), None)) is None:
                return None
            placed |= spreads
            for pods in group:
                taken = added(taken, room_for(pods, spreads[pods.name]))
        return placed

    def has(self, room: Room, taken: Room) -> bool:
        return all(
            self.layout.free[path].get(name, 0) - taken.get(path, {}).get(name, 0) >= amount
            for path, amounts in room.items()
            for name, amount in amounts.items()
        )

    def held_by(self, kueue: Kueue, workload: KueueWorkload) -> Room:
        room: Room = {}
        if any(pods.hosts for pods in workload.pod_sets):
            for pods in workload.pod_sets:
                spread = {self._leaf_of[h]: n for h, n in pods.hosts.items() if h in self._leaf_of}
                room = added(room, room_for(pods, spread))
            return room
        snapshot = kueue.snapshot
        for pod in pods_below(snapshot, tops_of(snapshot, workload)):
            labels = snapshot.nodes[pod.node].node.labels if pod.node in snapshot.nodes else {}
            path = tuple(labels.get(level, "") for level in self.layout.levels)
            if path in self.layout.free:
                room = added(room, {path: pod.held | {"pods": 1}})
        return room

    def _able(self, pods: WorkloadPods, taken: Room, idle: bool) -> Iterator[Path]:
        """The domains that hold all its pods: the narrowest level first, and the tightest."""
        asked, fitting = pods.topology, self._fitting(pods, taken, idle)
        if asked.required:
            depths: Sequence[int] = [self._depth(asked.required)]
        elif asked.preferred:
            depths = range(self._depth(asked.preferred), -1, -1)
        else:
            depths = [self._depth(asked.slice_level) or len(self.layout.levels), 0]
        for depth in depths:
            able = (each for each in self._at[depth] if fitting[each] >= pods.count)
            yield from sorted(able, key=fitting.__getitem__)

    def _fill(
        self, group: Sequence[WorkloadPods], domain: Path, taken: Room, idle: bool
    ) -> dict[str, Spread] | None:
        spreads = {}
        for pods in group:
            fitting = self._fitting(pods, taken, idle)
            if fitting[domain] < pods.count:
                return None
            spreads[pods.name] = dict(self._spread(pods.topology, domain, pods.count, fitting))
            taken = added(taken, room_for(pods, spreads[pods.name]))
        return spreads

    def _spread(
        self, asked: TopologyRequest, domain: Path, count: int, fitting: Spread
    ) -> Iterator[tuple[Path, int]]:
        """Pods that ask for no level fill the fullest nodes; others use the fewest domains."""
        if domain not in self._below:
            yield domain, count
            return
        packs = not (asked.required or asked.preferred)
        parts = self._below[domain]
        if packs and not domain:
            parts = self._at[self._depth(asked.slice_level) or -1]
        left = sorted((p for p in parts if fitting[p]), key=fitting.__getitem__, reverse=not packs)
        while count:
            enough = [] if packs else [each for each in left if fitting[each] >= count]
            part = min(enough, key=fitting.__getitem__) if enough else left[0]
            left.remove(part)
            yield from self._spread(asked, part, min(count, fitting[part]), fitting)
            count -= min(count, fitting[part])

    def _fitting(self, pods: WorkloadPods, taken: Room, idle: bool) -> Spread:
        """How many of the pods each domain of every level has room for."""
        free, requests = self.layout.idle if idle else self.layout.free, pods.shape.requests
        key = (ByIdentity(pods.shape), pods.topology, idle)
        if key not in self._known:
            barred = self.layout.barred(pods, mended=False)
            leaves = {p: 0 if p in barred else copies_within(free[p], requests) for p in free}
            self._known[key] = self._summed_up(pods.topology, {(): 0}, leaves), barred
        fitting, barred = self._known[key]
        changed = {
            path: copies_within(total([free[path], scaled(amounts, -1)]), requests)
            for path, amounts in taken.items()
            if path not in barred
        }
        return self._summed_up(pods.topology, fitting, changed) if changed else fitting

    def _summed_up(self, asked: TopologyRequest, known: Spread, changed: Spread) -> Spread:
        fitting = dict(known)
        for depth in range(len(self.layout.levels), -1, -1):
            size = asked.slice_size if depth and depth == self._depth(asked.slice_level) else 1
            fitting.update((path, n // size * size) for path, n in changed.items())
            above = {path[:-1] for path in changed if path}
            changed = {path: sum(fitting[each] for each in self._below[path]) for path in above}
        return fitting

    def _depth(self, level: str) -> int:
        return self.layout.levels.index(level) + 1 if level in self.layout.levels else 0


@cached_on_view
def domains_of(kueue: Kueue, flavor: str) -> Domains | None:
    layout = layout_of(kueue, flavor) if kueue.flavor(flavor).topology else None
    return Domains(layout) if layout else None


def room_for(pods: WorkloadPods, spread: Spread) -> Room:
    return {path: scaled(pods.shape.requests | {"pods": 1}, n) for path, n in spread.items()}


def added(room: Room, more: Room, sign: int = 1) -> Room:
    return {**room, **{p: total([room.get(p, {}), scaled(n, sign)]) for p, n in more.items()}}
