"""Places a workload's pods on a copy of the snapshot. Success is proof; failure is not."""

from collections.abc import Iterator, Sequence
from itertools import count, islice, repeat
from typing import NamedTuple

from msgspec.structs import replace

from whyqueued.diagnosis.scheduler.fit import Fit, fit_of
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import count_gpus
from whyqueued.model.snapshot import Snapshot

# Placing pods one at a time costs a pass over the nodes each.
_NODE_VISITS = 200_000


class Placement(NamedTuple):
    snapshot: Snapshot
    placed: int
    left_over: tuple[PodSet, ...]


def all_fit(snapshot: Snapshot, pod_sets: Sequence[PodSet]) -> bool:
    needing = [pod_set for pod_set in pod_sets if pod_set.needed]
    fits = [fit_of(pod_set.pod, snapshot) for pod_set in needing]
    if any(not fit.fitting for fit in fits):
        return False
    if len(needing) == 1 and needing[0].needed == 1:
        return True
    if len(needing) == 1 and fits[0].exact and fits[0].replicas is not None:
        return fits[0].replicas >= needing[0].needed
    return not pack(snapshot, needing).left_over


def place(snapshot: Snapshot, pod_sets: Sequence[PodSet]) -> Snapshot | None:
    placement = pack(snapshot, pod_sets)
    return None if placement.left_over else placement.snapshot


def pack(snapshot: Snapshot, pod_sets: Sequence[PodSet]) -> Placement:
    """Largest pods first, each on the fullest node that takes it."""
    placed = 0
    left_over = []
    for pod_set in sorted((each for each in pod_sets if each.needed), key=_size, reverse=True):
        snapshot, done = _place_pod_set(snapshot, pod_set)
        placed += done
        if done < pod_set.needed:
            left_over.append(pod_set)
    return Placement(snapshot, placed, tuple(left_over))


def _place_pod_set(snapshot: Snapshot, pod_set: PodSet) -> tuple[Snapshot, int]:
    unplaced = _pods_of(pod_set, snapshot)
    done = 0
    for _ in range(max(_NODE_VISITS // max(len(snapshot.nodes), 1), 16)):
        fit = fit_of(pod_set.pod, snapshot)
        if not fit.fitting:
            break
        slots = zip(_slots(snapshot, fit), unplaced, strict=False)
        pods = [replace(pod, node=name) for name, pod in slots]
        taken = [r for each in fit.checks.values() if each.take for r in each.take(pods)]
        snapshot = snapshot.apply([*pods, *taken])
        done += len(pods)
        if done == pod_set.needed:
            break
    return snapshot, done


def _slots(snapshot: Snapshot, fit: Fit) -> Iterator[str]:
    def spare(name: str) -> tuple[int, int]:
        free = snapshot.nodes[name].free
        return count_gpus(free), free.get("cpu", 0)

    if any(each.limit or not each.exact for each in fit.checks.values()):
        # Each copy changes where the next may go. The roomiest node keeps most ways open.
        yield max(fit.fitting, key=fit.room_on)
        return
    for name in sorted(fit.fitting, key=spare):
        yield from repeat(name, fit.room_on(name))


def _pods_of(pod_set: PodSet, snapshot: Snapshot) -> Iterator[Pod]:
    yield from pod_set.waiting
    # No real pod has a tilde in its name.
    names = (f"{pod_set.name}~{index}" for index in count())
    unused = (name for name in names if not snapshot.get(Pod, name, pod_set.pod.namespace))
    yield from (
        replace(pod_set.pod, name=name, created=None) for name in islice(unused, pod_set.missing)
    )


def _size(pod_set: PodSet) -> tuple[int, int, int]:
    requests = pod_set.pod.shape.requests
    return count_gpus(requests), requests.get("cpu", 0), requests.get("memory", 0)
