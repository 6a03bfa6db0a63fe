"""Which pods must leave a node before it takes one more of the stuck ones."""

import heapq
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TypeVar

from whyqueued.diagnosis.fixes.pending import PendingPods
from whyqueued.model.causes import Cause
from whyqueued.model.nodes import NodeState
from whyqueued.model.pods import Pod, is_daemon
from whyqueued.model.quantities import Resources, count_gpus, total
from whyqueued.model.snapshot import Snapshot

K = TypeVar("K")

_WEIGHED_IN_FULL = 32
_NODES_WEIGHED = 7
_SYSTEM_PRIORITY = 2_000_000_000


def promising(snapshot: Snapshot, pending: PendingPods, causes: Iterable[Cause]) -> list[NodeState]:
    """All the nodes of a small cluster; of a large one, the emptiest and the least crowded."""
    states = [snapshot.nodes[name] for name in pending.near.nodes_with_only(causes)]
    if len(states) <= _WEIGHED_IN_FULL:
        return states
    scarce, most = pending.scarce, _NODES_WEIGHED + min(pending.short, _WEIGHED_IN_FULL)
    emptiest = heapq.nlargest(most, states, key=lambda each: each.free.get(scarce, 0))
    least_crowded = heapq.nsmallest(most, states, key=lambda each: len(each.pods))
    return list({each.node.name: each for each in emptiest + least_crowded}.values())


def _is_ordinary(pod: Pod) -> bool:
    """Somebody's work, rather than a part of the cluster."""
    system = pod.namespace == "kube-system" or pod.shape.priority >= _SYSTEM_PRIORITY
    return not system and not is_daemon(pod)


def occupants(state: NodeState, pending: PendingPods) -> list[Pod]:
    """The ordinary pods that hold something of which this node may have too little."""
    copies = min(pending.room(state.free) + max(pending.short, 1), pending.room(state.largest))
    pods = filter(_is_ordinary, state.pods)
    if state.free.get("pods", 0) < copies:
        return list(pods)
    scarce = {name for name, n in pending.requests.items() if n * copies > state.free.get(name, 0)}
    return [pod for pod in pods if not scarce.isdisjoint(pod.held)]


def held_by(pods: Collection[Pod]) -> Resources:
    return total(pod.held for pod in pods) | {"pods": len(pods)}


def fewest_to_leave(
    free: Resources,
    pending: PendingPods,
    holding: Mapping[K, Resources],
    allowed: Callable[[Sequence[K]], bool] = lambda _: True,
) -> list[K] | None:
    """Takes whoever covers most of what is lacking, and of equals the one that holds least."""
    copies = pending.room(free) + 1
    if copies > 1 and pending.one_per_node:
        return None
    wanted = {name: amount * copies for name, amount in (pending.requests | {"pods": 1}).items()}
    lacking = {name: n - free.get(name, 0) for name, n in wanted.items() if n > free.get(name, 0)}
    left = dict(lacking)

    def use(key: K) -> tuple[float, int, int]:
        held = holding[key]
        covered = sum(min(held.get(name, 0), n) / lacking[name] for name, n in left.items())
        return covered, -count_gpus(held), -held.get("cpu", 0)

    chosen: list[K] = []
    useful = [key for key, held in holding.items() if not held.keys().isdisjoint(lacking)]
    while left:
        ranked = sorted(useful, key=use, reverse=True)
        best = next((key for key in ranked if use(key)[0] and allowed([*chosen, key])), None)
        if best is None:
            return None
        chosen.append(best)
        useful.remove(best)
        held = holding[best]
        left = {name: n - held.get(name, 0) for name, n in left.items() if n > held.get(name, 0)}
    for key in list(chosen):
        others = total(holding[each] for each in chosen if each != key)
        if all(others.get(name, 0) >= n for name, n in lacking.items()):
            chosen.remove(key)
    return chosen
