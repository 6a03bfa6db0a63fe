"""Packs one workload's pods onto a copy of the snapshot. Success is proof; failure is not."""

from collections.abc import Iterator, Sequence
from itertools import chain, count, islice, repeat
from typing import NamedTuple

from msgspec.structs import replace

from whyqueued.diagnosis.scheduler.fit import Fit, fit_of
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.deadline import check_deadline
from whyqueued.model.node_tables import by_label, free_column
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import count_gpus, is_accelerator
from whyqueued.model.snapshot import Snapshot

_NODES_COMPARED = 100


class Placement(NamedTuple):
    snapshot: Snapshot
    placed: int
    left_over: tuple[PodSet, ...]


def all_fit(snapshot: Snapshot, pod_sets: Sequence[PodSet]) -> bool:
    needing = _in_order(pod_sets)
    if not all(fit_of(pod_set.pod, snapshot).passing for pod_set in needing):
        return False
    if not needing:
        return True
    *first, last = needing
    packed = pack(snapshot, first)
    if packed.left_over:
        return False
    # Nothing follows the last, so its pods need only be counted.
    fit = fit_of(last.pod, packed.snapshot)
    if last.needed == 1:
        return bool(fit.passing)
    if fit.replicas is not None and (fit.exact or fit.replicas < last.needed):
        return fit.replicas >= last.needed
    return not pack(packed.snapshot, [last]).left_over


def place(snapshot: Snapshot, pod_sets: Sequence[PodSet]) -> Snapshot | None:
    placement = pack(snapshot, pod_sets)
    return None if placement.left_over else placement.snapshot


def pack(snapshot: Snapshot, pod_sets: Sequence[PodSet]) -> Placement:
    """Largest pods first, each on the fullest node that takes it.

    It never gives up early, which would read as a lack of room. Only the deadline stops it.
    """
    placed = 0
    left_over = []
    for pod_set in _in_order(pod_sets):
        snapshot, done = _place_pod_set(snapshot, pod_set)
        placed += done
        if done < pod_set.needed:
            left_over.append(pod_set)
    return Placement(snapshot, placed, tuple(left_over))


def with_bound(snapshot: Snapshot, fit: Fit, pods: Sequence[Pod]) -> Snapshot:
    """`pods` have their nodes. Their claims get the disks and devices that `fit` found."""
    taken = [record for each in fit.checks.values() if each.take for record in each.take(pods)]
    return snapshot.apply([*pods, *taken])


def pods_to_place(pod_set: PodSet, snapshot: Snapshot) -> Iterator[Pod]:
    """Those that wait, then those that are yet to be made."""
    yield from pod_set.waiting
    # No real pod has a tilde in its name.
    names = (f"{pod_set.name}~{index}" for index in count())
    unused = (name for name in names if not snapshot.get(Pod, name, pod_set.pod.namespace))
    yield from (
        replace(pod_set.pod, name=name, created=None) for name in islice(unused, pod_set.missing)
    )


def size_of(pod: Pod) -> tuple[int, int, int]:
    requests = pod.shape.requests
    return count_gpus(requests), requests.get("cpu", 0), requests.get("memory", 0)


def _in_order(pod_sets: Sequence[PodSet]) -> list[PodSet]:
    needing = (each for each in pod_sets if each.needed)
    return sorted(needing, key=lambda each: (size_of(each.pod), -each.needed), reverse=True)


def _place_pod_set(snapshot: Snapshot, pod_set: PodSet) -> tuple[Snapshot, int]:
    unplaced = pods_to_place(pod_set, snapshot)
    done = 0
    while done < pod_set.needed and (fit := fit_of(pod_set.pod, snapshot)).passing:
        check_deadline()
        slots = zip(_slots(snapshot, fit, pod_set.pod), unplaced, strict=False)
        pods = [replace(pod, node=name) for name, pod in slots]
        if not pods:
            break
        snapshot = with_bound(snapshot, fit, pods)
        done += len(pods)
    return snapshot, done


def _slots(snapshot: Snapshot, fit: Fit, pod: Pod) -> Iterator[str]:
    """Nodes for as many copies as can be placed without judging the nodes again."""
    interacting = [each for each in fit.checks.values() if each.limit or not each.exact]
    requests = pod.shape.requests
    scarce = free_column(snapshot, max(requests, key=is_accelerator, default="pods"))
    by_free = [nodes for _, nodes in scarce.values(fit.passing)]
    if not interacting:
        for name in chain.from_iterable(reversed(by_free)):
            yield from repeat(name, fit.room_on(name))
        return
    # Each copy changes where the next may go. The roomiest nodes keep most ways open.
    roomiest = chain.from_iterable(by_free)
    keys = {each.topology_key for each in pod.shape.spread}
    keys |= {each.topology_key for each in pod.shape.anti_affinity}
    shares = pod.shape.affinity or pod.shape.volumes or any(each.take for each in interacting)
    if shares or not keys:
        yield max(islice(roomiest, _NODES_COMPARED), key=fit.room_on)
        return
    # Copies in different domains cannot break each other's spread or anti-affinity.
    left = fit.passing
    while left:
        yield (name := scarce.largest(left, 1)[0])
        left -= [name]
        for key in keys:
            domain = snapshot.nodes[name].node.labels.get(key)
            left -= () if domain is None else by_label(snapshot, key).groups[domain]
