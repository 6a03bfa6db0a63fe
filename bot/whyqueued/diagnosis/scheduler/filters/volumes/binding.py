"""Match kube-scheduler's VolumeBinding and VolumeZone plugins."""

from collections.abc import Sequence

from whyqueued.diagnosis.scheduler.filters.absence import (
    everywhere,
    first_of,
    may_exist,
    merged,
    unreadable,
    unseen,
)
from whyqueued.diagnosis.scheduler.filters.check import UNLIMITED, Check
from whyqueued.diagnosis.scheduler.filters.volumes.bound import outside_affinity, outside_zones
from whyqueued.diagnosis.scheduler.filters.volumes.claims import ClaimUnusable, Mount, mounts_of
from whyqueued.diagnosis.scheduler.filters.volumes.delayed import delayed_binding, unreadable_supply
from whyqueued.diagnosis.scheduler.filters.volumes.immediate import planned_binding, unbound
from whyqueued.diagnosis.scheduler.filters.volumes.migration import without_driver
from whyqueued.diagnosis.scheduler.filters.volumes.supply import Supply
from whyqueued.model.findings import Rejection
from whyqueued.model.pods import Pod
from whyqueued.model.records import Record
from whyqueued.model.snapshot import Snapshot
from whyqueued.model.storage import PersistentVolume, PersistentVolumeClaim, StorageClass


def volume_binding(pod: Pod, snapshot: Snapshot) -> Check | None:
    mounts, faults = mounts_of(pod, snapshot) if pod.shape.volumes else ([], [])
    if not mounts and not faults:
        return None
    checks = [_refusal(snapshot, faults, PersistentVolumeClaim)] if faults else []
    shared: list[Supply] = []
    own: list[Supply] = []
    for mount in mounts:
        claim = mount.claim
        offer = snapshot.get(StorageClass, claim.demand.storage_class)
        if claim.bound:
            checks.append(_bound(pod, mount, snapshot))
        elif offer and offer.waits_for_pod and not claim.volume:
            (own if mount.own else shared).append(Supply(claim, offer, snapshot))
        else:
            checks.append(_immediate(pod, mount, offer, snapshot))
    if shared or own:
        checks.append(delayed_binding(pod, shared, own, snapshot))
        checks.append(_refusal(snapshot, list(unreadable_supply([*shared, *own], snapshot))))
    return _together(checks)


def _bound(pod: Pod, mount: Mount, snapshot: Snapshot) -> Check:
    claim = mount.claim
    disk = snapshot.get(PersistentVolume, claim.volume)
    if disk is None:
        gone = snapshot.knows(PersistentVolume) and not may_exist(
            snapshot, PersistentVolume, claim.volume, pod
        )
        fault = ClaimUnusable(claim.name, "lost") if gone else unseen(PersistentVolume)
        return _refusal(snapshot, [fault], PersistentVolume)
    # VolumeZone overlooks ephemeral volumes. One reason a node is enough for one disk.
    rejected = first_of(
        snapshot,
        outside_affinity(pod, claim.name, disk.affinity, snapshot),
        {} if mount.own else outside_zones(pod, claim.name, disk, snapshot),
        without_driver(claim.name, disk, snapshot),
    )
    return Check(rejected=rejected, exact=not mount.own)


def _immediate(pod: Pod, mount: Mount, offer: StorageClass | None, snapshot: Snapshot) -> Check:
    claim, name = mount.claim, mount.claim.demand.storage_class
    # The class that we cannot see may be one that waits for the pod.
    if offer is None and (name or mount.planned) and not claim.volume:
        said = pod.condition("PodScheduled")
        waited = said is not None and said.message and "unbound immediate" not in said.message
        undumped = not snapshot.knows(StorageClass) and (waited or mount.planned)
        if undumped or unreadable(snapshot, StorageClass, name):
            return _refusal(snapshot, [unseen(StorageClass)], StorageClass)
    if mount.planned:
        return planned_binding(pod, claim, snapshot)
    return _refusal(snapshot, [unbound(claim, snapshot)], StorageClass)


def _refusal(snapshot: Snapshot, faults: Sequence[Rejection], *consulted: type[Record]) -> Check:
    return Check(rejected=everywhere(snapshot, faults), consulted=consulted)


def _together(checks: Sequence[Check]) -> Check:
    limits = [each.limit for each in checks if each.limit]
    rooms = [each.room for each in checks if each.room]
    lasting = merged(*(each.rejected for each in checks if not each.reopens))
    reopens = any(each.reopens for each in checks)

    def room(node: str) -> int:
        return 0 if node in lasting else rooms[0](node) if rooms else UNLIMITED

    return Check(
        rejected=merged(*(each.rejected for each in checks)),
        room=room if rooms or reopens else None,
        reopens=reopens,
        limit=(lambda room: min(limit(room) for limit in limits)) if limits else None,
        exact=all(each.exact for each in checks),
        take=lambda pods: (record for each in checks if each.take for record in each.take(pods)),
        consulted=tuple(dict.fromkeys(cls for each in checks for cls in each.consulted)),
    )
