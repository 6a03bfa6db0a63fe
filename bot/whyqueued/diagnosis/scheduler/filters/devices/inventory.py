"""The devices that each node can use, and who has them."""

from collections.abc import Iterator

from whyqueued.diagnosis.scheduler.filters.reach import reach_of
from whyqueued.model.devices import DeviceId, ResourceClaim, ResourceSlice
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import is_accelerator
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot


def slices_at(snapshot: Snapshot) -> dict[str, list[ResourceSlice]]:
    """By node, without the slices that a newer generation of their pool has replaced."""

    def gather() -> dict[str, list[ResourceSlice]]:
        slices = sorted(snapshot.all(ResourceSlice), key=lambda each: (each.generation, each.name))
        newest = {(each.driver, each.pool): each.generation for each in slices}
        at: dict[str, list[ResourceSlice]] = {}
        for each in slices:
            if each.generation == newest[each.driver, each.pool]:
                for node in (each.node,) if each.node else reach_of(snapshot, each.reach):
                    at.setdefault(node, []).append(each)
        return at

    return snapshot.memo("slices", gather)


def taken_devices(snapshot: Snapshot) -> dict[DeviceId, ResourceClaim]:
    return snapshot.memo(
        "taken devices",
        lambda: {
            device: claim
            for claim in snapshot.all(ResourceClaim)
            if claim.devices and is_allocated(claim, snapshot)
            for device in claim.devices
        },
    )


def is_allocated(claim: ResourceClaim, snapshot: Snapshot) -> bool:
    """A claim gives its devices back once the last pod that it is reserved for has ended."""
    if not claim.allocated or not claim.consumers:
        return claim.allocated
    return any(True for _ in consumers_of(claim, snapshot))


def consumers_of(claim: ResourceClaim, snapshot: Snapshot) -> Iterator[Pod | Ref]:
    """Those that have not ended; a `Ref` for one that we cannot see."""
    for ref in claim.consumers:
        pod = snapshot.get(Pod, ref.name, claim.namespace) if ref.kind == Pod.KIND else None
        if pod is not None and not pod.finished:
            yield pod
        elif pod is None and (ref.kind != Pod.KIND or not _sees_pod(snapshot, ref)):
            yield ref


def claimed_gpus(snapshot: Snapshot) -> dict[Ref, int]:
    """By pod, the GPUs held through claims. A shared claim counts for its first pod."""

    def count() -> dict[Ref, int]:
        held: dict[Ref, int] = {}
        for (driver, _, _), claim in taken_devices(snapshot).items():
            first = next(consumers_of(claim, snapshot), None) if _is_gpu(driver) else None
            if isinstance(first, Pod):
                held[first.ref] = held.get(first.ref, 0) + 1
        return held

    return snapshot.memo("claimed gpus", count)


def published_gpus(snapshot: Snapshot) -> dict[str, tuple[int, int]]:
    """By node, how many GPUs it offers through claims, and how many of them are taken."""

    def count() -> dict[str, tuple[int, int]]:
        taken = taken_devices(snapshot)
        counts = {}
        for node, slices in slices_at(snapshot).items():
            gpus = [
                (each.driver, each.pool, device.name)
                for each in slices
                if each.node and _is_gpu(each.driver)
                for device in each.devices
            ]
            if gpus:
                counts[node] = len(gpus), sum(each in taken for each in gpus)
        return counts

    return snapshot.memo("published gpus", count)


def _is_gpu(driver: str) -> bool:
    return is_accelerator(f"/{driver}")


def _sees_pod(snapshot: Snapshot, ref: Ref) -> bool:
    return not any(each.kind == Pod.KIND and each.ref in (None, ref) for each in snapshot.unread)
