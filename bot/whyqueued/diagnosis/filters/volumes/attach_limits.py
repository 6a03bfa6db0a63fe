"""Match kube-scheduler's NodeVolumeLimits plugin: a node takes only so many disks."""

from collections import Counter
from collections.abc import Iterable, Iterator

from whyqueued.diagnosis.filters.absence import everywhere, unreadable
from whyqueued.diagnosis.filters.check import UNLIMITED, Check
from whyqueued.diagnosis.filters.volumes.claims import claim_name, mounts_of, planned_claim
from whyqueued.diagnosis.filters.volumes.migration import MIGRATED_TO
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.findings import NotModelled, Rejection
from whyqueued.model.nodes import NodeState
from whyqueued.model.pods import Pod
from whyqueued.model.snapshot import Snapshot
from whyqueued.model.storage import (
    CSINode,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    VolumeAttachment,
)

_Disk = tuple[str, str]
"""Its driver, and what tells it from that driver's other disks."""

_INLINE_PLUGINS = {
    "awsElasticBlockStore": "kubernetes.io/aws-ebs",
    "gcePersistentDisk": "kubernetes.io/gce-pd",
    "azureDisk": "kubernetes.io/azure-disk",
}
_INLINE = NotModelled("attach limits for disks that are named in the pod itself")


class AttachLimit(Rejection, frozen=True):
    CAUSE = Cause.VOLUME_UNAVAILABLE

    driver: str
    limit: int
    attached: int
    wanted: int

    @property
    def verdict(self) -> Verdict:
        return Verdict.CHANGE_JOB if self.wanted > self.limit else Verdict.WAIT


def attach_limits(pod: Pod, snapshot: Snapshot) -> Check | None:
    if not pod.shape.volumes:
        return None
    disks = [(_disk_of(each.claim, snapshot), each.own) for each in mounts_of(pod, snapshot)[0]]
    inline = set(_inline_disks(pod))
    shared = {disk for disk, own in disks if disk and not own} | inline
    own = {disk for disk, own in disks if disk and own}
    if not shared and not own:
        return None
    if unknown := unreadable(snapshot, CSINode):
        return Check(rejected=everywhere(snapshot, [unknown]))
    rejected: dict[str, tuple[Rejection, ...]] = {}
    rooms: dict[str, int] = {}
    for limits in snapshot.all(CSINode):
        if limits.limits and (state := snapshot.nodes.get(limits.name)):
            over, rooms[limits.name] = _on_node(state, limits, shared, own, snapshot)
            if over:
                rejected[limits.name] = over
    return Check(
        rejected=rejected,
        room=(lambda node: rooms.get(node, UNLIMITED)) if own else None,
        consulted=(CSINode,),
    )


def _on_node(
    state: NodeState, limits: CSINode, shared: set[_Disk], own: set[_Disk], snapshot: Snapshot
) -> tuple[tuple[Rejection, ...], int]:
    wanted = _counted(shared | own, limits)
    if not wanted:
        return (), UNLIMITED
    mounted = _counted(_mounted(state, snapshot), limits)
    # A disk that is attached but not mounted is counted again if the pod wants it.
    lingering = _counted(_attachments(snapshot).get(limits.name, ()), limits)
    attached = [driver for driver, _ in mounted | lingering]
    per_copy = [driver for driver, _ in _counted(own, limits)]
    over: list[Rejection] = []
    room = UNLIMITED
    for driver, count in Counter(driver for driver, _ in wanted - mounted).items():
        limit, used = limits.limits[driver], attached.count(driver)
        if used + count > limit:
            guessed = any(
                d == driver and name.startswith("inline/") for d, name in mounted | wanted
            )
            over.append(_INLINE if guessed else AttachLimit(driver, limit, used, count))
        elif driver in per_copy:
            room = min(room, 1 + (limit - used - count) // per_copy.count(driver))
    unknown = None if over else unreadable(snapshot, VolumeAttachment)
    return (unknown,) if unknown else tuple(over), room


def _counted(disks: Iterable[_Disk], limits: CSINode) -> set[_Disk]:
    """Those that this node has a limit for, under the driver that attaches them here."""
    counted = set()
    for source, name in disks:
        driver = MIGRATED_TO.get(source, source)
        if driver in limits.limits:
            counted.add((driver, name))
    return counted


def _mounted(state: NodeState, snapshot: Snapshot) -> Iterator[_Disk]:
    for pod in state.pods:
        for volume in pod.shape.volumes:
            if volume.inline_disk:
                yield from _inline_disks(pod)
                continue
            claim = snapshot.get(PersistentVolumeClaim, claim_name(pod, volume), pod.namespace)
            if claim is None and volume.per_pod and pod.created is None:
                claim = planned_claim(pod, volume, snapshot)
            if claim and (disk := _disk_of(claim, snapshot)):
                yield disk


def _disk_of(claim: PersistentVolumeClaim, snapshot: Snapshot) -> _Disk | None:
    if disk := snapshot.get(PersistentVolume, claim.volume):
        return (disk.driver, disk.handle) if disk.driver else None
    offer = snapshot.get(StorageClass, claim.demand.storage_class)
    if offer is None or not offer.provisioner:
        return None
    return offer.provisioner, f"claim/{claim.namespace}/{claim.name}"


def _inline_disks(pod: Pod) -> Iterator[_Disk]:
    """Each is taken to be a disk of its own, which can only count too many."""
    for volume in pod.shape.volumes:
        if plugin := _INLINE_PLUGINS.get(volume.inline_disk):
            yield plugin, f"inline/{pod.namespace}/{pod.name}/{volume.name}"


def _attachments(snapshot: Snapshot) -> dict[str, list[_Disk]]:
    def by_node() -> dict[str, list[_Disk]]:
        found: dict[str, list[_Disk]] = {}
        for each in snapshot.all(VolumeAttachment):
            disk = snapshot.get(PersistentVolume, each.volume)
            if disk and disk.driver and disk.driver not in MIGRATED_TO:
                found.setdefault(each.node, []).append((each.driver, disk.handle))
        return found

    return snapshot.memo("attachments", by_node)
