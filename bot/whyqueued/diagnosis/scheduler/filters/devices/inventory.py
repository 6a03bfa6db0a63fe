"""The devices that each node can use, and who has them."""

from collections.abc import Iterator

from msgspec.structs import replace

from whyqueued.diagnosis.scheduler.filters.reach import reach_of
from whyqueued.model.caches import ByIdentity, cached_on_nodes, cached_on_snapshot
from whyqueued.model.devices import Device, DeviceId, ResourceClaim, ResourceSlice
from whyqueued.model.node_sets import NodeSet
from whyqueued.model.pods import Pod
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot


@cached_on_snapshot
def current_slices(snapshot: Snapshot) -> list[ResourceSlice]:
    """Without those that a newer generation of their pool has replaced."""
    slices = sorted(snapshot.all(ResourceSlice), key=lambda each: (each.generation, each.name))
    newest = {(each.driver, each.pool): each.generation for each in slices}
    return [each for each in slices if each.generation == newest[each.driver, each.pool]]


@cached_on_snapshot
def slices_at(snapshot: Snapshot) -> dict[str, list[ResourceSlice]]:
    at: dict[str, list[ResourceSlice]] = {}
    for each in current_slices(snapshot):
        if each.node:
            at.setdefault(each.node, []).append(each)
        elif any(device.reach for device in each.devices):
            for node, part in _split_by_node(snapshot, ByIdentity(each)).items():
                at.setdefault(node, []).append(part)
        elif each.devices:
            for node in reach_of(snapshot, each.reach):
                at.setdefault(node, []).append(each)
    return at


@cached_on_snapshot
def nodes_with_devices(snapshot: Snapshot) -> NodeSet:
    return snapshot.index.set_of(slices_at(snapshot))


@cached_on_nodes
def _split_by_node(
    snapshot: Snapshot, published: ByIdentity[ResourceSlice]
) -> dict[str, ResourceSlice]:
    """For a slice whose devices each name their own nodes."""
    devices: dict[str, list[Device]] = {}
    for device in published.value.devices:
        for node in reach_of(snapshot, device.reach):
            devices.setdefault(node, []).append(device)
    whole = published.value
    return {
        node: replace(whole, name=f"{whole.name}/{node}", devices=tuple(each))
        for node, each in devices.items()
    }


@cached_on_snapshot
def partitioned_pools(snapshot: Snapshot) -> dict[tuple[str, str], list[ResourceSlice]]:
    """By driver and pool, the slices of each pool that has shared counters."""
    slices = current_slices(snapshot)
    pools: dict[tuple[str, str], list[ResourceSlice]] = {
        (each.driver, each.pool): [] for each in slices if each.counters
    }
    for each in slices:
        pools.get((each.driver, each.pool), []).append(each)
    return pools


@cached_on_snapshot
def taken_devices(snapshot: Snapshot) -> dict[DeviceId, ResourceClaim]:
    return {
        device: claim
        for claim in snapshot.all(ResourceClaim)
        if claim.devices and is_allocated(claim, snapshot)
        for device in claim.devices
    }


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


def _sees_pod(snapshot: Snapshot, ref: Ref) -> bool:
    return not any(each.kind == Pod.KIND and each.ref in (None, ref) for each in snapshot.unread)
