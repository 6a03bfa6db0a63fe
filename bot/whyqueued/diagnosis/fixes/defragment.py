"""The fewest moves that free enough room, each to a node where the pod is known to fit."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.fixes.clearing import fewest_to_leave, held_by, occupants, promising
from whyqueued.diagnosis.fixes.pending import PendingPods
from whyqueued.diagnosis.fixes.trial import Trial
from whyqueued.diagnosis.scheduler.filters.resources import copies_within, free_amounts
from whyqueued.diagnosis.scheduler.fit import Fit, fit_of
from whyqueued.diagnosis.workloads import kubectl
from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.diagnosis.workloads.ownership import top_owner
from whyqueued.diagnosis.workloads.workload import unborn
from whyqueued.model.admission import DisruptionBudget
from whyqueued.model.caches import cached_on_nodes
from whyqueued.model.causes import Cause, Trait
from whyqueued.model.controllers import Controller
from whyqueued.model.findings import Fact
from whyqueued.model.nodes import NodeState
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import Resources, count_gpus, scaled, total
from whyqueued.model.records import Ref, Value
from whyqueued.model.shared_gpus import shares_gpu
from whyqueued.model.snapshot import Snapshot

_MOST_MOVES = 32
_MOST_FAILURES = 6


class Move(Value, frozen=True, kw_only=True):
    pod: Ref
    gpus: int
    source: str
    destination: str
    recreated: bool
    """Otherwise nothing brings it back, and its owner must submit it again."""
    restarts_peers: bool
    loses_local_data: bool


class MoveWork(Fact, frozen=True):
    moves: tuple[Move, ...]
    budgets_read: bool
    gpus: int = 0


def defragmentation(trial: Trial) -> Iterator[Trial]:
    pending = trial.pending
    only_lacks_room = Trait.NO_ROOM.causes.issuperset(trial.causes)
    # After rivals have had their turn, some of the pods on the nodes are only simulated.
    if (
        trial.origin
        or pending is None
        or not only_lacks_room
        or not 0 < pending.short <= _MOST_MOVES
    ):
        return
    plan = _MovePlan(trial.case, pending)
    states = promising(trial.case.snapshot, pending, [Cause.CAPACITY_FULL])
    if not plan.free_room(states):
        return
    moved = [replace(pod, node=destination) for pod, destination in plan.moves]
    moves = tuple(_described(trial.case, *each) for each in plan.moves)
    gpus = sum(each.gpus for each in moves)
    fact = MoveWork(moves, trial.case.snapshot.knows(DisruptionBudget), gpus)
    pods, sources = [each.pod for each in moves], sorted({each.source for each in moves})
    remedy = Remedy(
        fact=fact,
        who="admin",
        apply=lambda case: case.with_objects(moved),
        burden=6,
        kind="move",
        targets=tuple(pods),
        # Without the cordon, the pods would come straight back.
        commands=(
            ("kubectl", "cordon", *sources),
            *kubectl.delete(pods),
            ("kubectl", "uncordon", *sources),
        ),
    )
    yield trial.then(remedy)


class _MovePlan:
    def __init__(self, case: Case, pending: PendingPods) -> None:
        self.moves: list[tuple[Pod, str]] = []
        self._gained = 0
        self._snapshot = case.snapshot
        self._pending = pending
        self._own = {pod.ref for pod in case.workload.pods}
        self._free: dict[str, Resources] = {}
        self._wanted_nodes = set(pending.near.nodes_with_only([Cause.CAPACITY_FULL]))
        self._immovable: set[Ref] = set()
        self._open: dict[tuple[Fit, str | None, int], list[str]] = {}

    def free_room(self, states: Sequence[NodeState]) -> bool:
        """Clears the cheapest node first. A node's plan is drawn again when its turn comes."""
        line = [(len(pods), n) for n, s in enumerate(states) if (pods := self._must_leave(s))]
        heapq.heapify(line)
        while (
            line and self._gained < self._pending.short and len(self._immovable) <= _MOST_FAILURES
        ):
            moves, index = heapq.heappop(line)
            pods = self._must_leave(states[index])
            if len(self.moves) + len(pods) > _MOST_MOVES:
                break
            if pods:
                heapq.heappush(line, (len(pods), index))
            if 0 < len(pods) <= moves:
                self._move(pods)
        return self._gained >= self._pending.short

    def _must_leave(self, state: NodeState) -> list[Pod]:
        planned = [pod for pod, _ in self.moves]
        barred = self._own | self._immovable | {pod.ref for pod in planned}
        movable = filter(_is_movable, occupants(state, self._pending))
        pods = {pod.ref: pod for pod in movable if pod.ref not in barred}
        leaving = fewest_to_leave(
            self._free_on(state.node.name),
            self._pending,
            {ref: pod.held | {"pods": 1} for ref, pod in pods.items()},
            lambda refs: self._budgets_allow([*planned, *map(pods.__getitem__, refs)]),
        )
        return [pods[ref] for ref in leaving or ()]

    def _move(self, pods: Sequence[Pod]) -> None:
        """All of them, or none."""
        source, before, moves = pods[0].node, dict(self._free), []
        had = self._pending.room(self._free_on(source))
        for pod in sorted(pods, key=lambda pod: -count_gpus(pod.held)):
            destination = self._destination(pod)
            if destination is None:
                self._immovable.add(pod.ref)
                self._free = before
                return
            self._free[destination] = self._with(destination, pod)
            moves.append((pod, destination))
        self._free[source] = total([self._free_on(source), held_by(pods)])
        self._gained += self._pending.room(self._free[source]) - had
        self.moves += moves

    def _destination(self, pod: Pod) -> str | None:
        """The fullest node of its GPU model that takes it, at no loss to the stuck pods."""
        for name in self._open_to(pod):
            free = self._free_on(name)
            if name != pod.node and copies_within(free, pod.held):
                lost = self._pending.room(free) - self._pending.room(self._with(name, pod))
                if not lost or name not in self._wanted_nodes:
                    return name
        return None

    def _open_to(self, pod: Pod) -> list[str]:
        """Nodes whose rules admit it, fullest first. Pods of any size share one `Fit`."""
        snapshot, scarce = self._snapshot, self._pending.scarce
        # Room promised to a nominated pod is the one rule that depends on size.
        shape = pod.shape if any(snapshot.pods("nominated")) else replace(pod.shape, requests={})
        fit = fit_of(replace(unborn(pod), shape=shape), snapshot)
        model = snapshot.nodes[pod.node].node.gpu_model if count_gpus(pod.held) else None
        key = fit, model, pod.held.get(scarce, 0)
        if key not in self._open:
            free = free_amounts(snapshot, scarce)
            models = _gpu_models(snapshot)
            roomy = [name for name in fit.fitting if free[name] >= key[-1]]
            alike = [name for name in roomy if model is None or models[name] == model]
            self._open[key] = sorted(alike, key=free.__getitem__)
        return self._open[key]

    def _budgets_allow(self, pods: Sequence[Pod]) -> bool:
        evictions: Counter[Ref] = Counter()
        for pod in pods:
            budgets = self._snapshot.all(DisruptionBudget, pod.namespace)
            covering = [b for b in budgets if b.selector and b.selector.matches(pod.labels)]
            evictions.update(each.ref for each in covering)
            # The API server refuses to evict a pod that two budgets cover.
            if len(covering) > 1 or any(evictions[each.ref] > each.allowed for each in covering):
                return False
        return True

    def _free_on(self, name: str) -> Resources:
        return self._free.get(name) or self._snapshot.nodes[name].free

    def _with(self, name: str, pod: Pod) -> Resources:
        return total([self._free_on(name), scaled(held_by([pod]), -1)])


@cached_on_nodes
def _gpu_models(snapshot: Snapshot) -> dict[str, str | None]:
    return {name: state.node.gpu_model for name, state in snapshot.nodes.items()}


def _is_movable(pod: Pod) -> bool:
    """Destinations are judged before any move, which is sound only for pods without such rules."""
    shape = pod.shape
    tied = shape.affinity or shape.anti_affinity or shape.spread or shape.host_ports
    return not (tied or shape.device_claims or shares_gpu(pod)) and pod.deleted is None


def _described(case: Case, pod: Pod, destination: str) -> Move:
    top = top_owner(case.snapshot, pod)
    return Move(
        pod=pod.ref,
        gpus=count_gpus(pod.held),
        source=pod.node,
        destination=destination,
        recreated=bool(pod.owners),
        restarts_peers=isinstance(top, Controller) and top.cooperative,
        loses_local_data=pod.shape.has_local_data,
    )
