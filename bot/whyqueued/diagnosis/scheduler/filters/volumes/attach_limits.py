"""Match kube-scheduler's NodeVolumeLimits plugin: a node takes only so many disks."""

from collections import Counter
from collections.abc import Iterable, Iterator

from whyqueued.diagnosis.scheduler.filters.absence import everywhere, unreadable
from whyqueued.diagnosis.scheduler.filters.check import UNLIMITED, Check
from whyqueued.diagnosis.scheduler.filters.volumes.claims import (
    claim_name,
    mounts_of,
    planned_claim,
)
from whyqueued.diagnosis.scheduler.filters.volumes.migration import MIGRATED_TO
from whyqueued.model.caches import cached_on_snapshot
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.findings import NotModelled, Rejection
from whyqueued.model.node_tables import node_column
from whyqueued.model.nodes import NodeState
from whyqueued.model.pods import Pod, Volume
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
    attachments = snapshot.digest(VolumeAttachment, "", _attachments_by_node)
    unknown = unreadable(snapshot, VolumeAttachment)

    def judge(node: str) -> tuple[tuple[Rejection, ...], int]:
        limits = snapshot.get(CSINode, node)
        if limits is None or not (wanted := _counted(shared | own, limits)):
            return (), UNLIMITED
        mounted = _counted(_mounted(_mounts(snapshot.nodes[node]), snapshot), limits)
        # A disk that is attached but not mounted is counted again if the pod wants it.
        attached = mounted | _counted(_attached(attachments.get(node, ()), snapshot), limits)
        over, room = _against_limits(limits, wanted - mounted, attached, _counted(own, limits))
        return (unknown,) if unknown and not over else over, room

    # Looking up every disk is slow, and most nodes are far from any limit.
    near_a_limit = _near_a_limit(snapshot, None if unknown else len(shared | own))
    return Check(
        rejected={node: over for node in near_a_limit if (over := judge(node)[0])},
        room=(lambda node: judge(node)[1]) if own else None,
        consulted=(CSINode,),
    )


def _against_limits(
    limits: CSINode, new: set[_Disk], attached: set[_Disk], own: set[_Disk]
) -> tuple[tuple[Rejection, ...], int]:
    over: list[Rejection] = []
    room = UNLIMITED
    for driver, count in Counter(driver for driver, _ in new).items():
        limit, used = limits.limits[driver], sum(each == driver for each, _ in attached)
        if used + count > limit:
            guessed = any(d == driver and name.startswith("inline/") for d, name in attached | new)
            over.append(_INLINE if guessed else AttachLimit(driver, limit, used, count))
        elif per_copy := sum(each == driver for each, _ in own):
            room = min(room, 1 + (limit - used - count) // per_copy)
    return tuple(over), room


def _counted(disks: Iterable[_Disk], limits: CSINode) -> set[_Disk]:
    """Those that this node has a limit for, under the driver that attaches them here."""
    counted = set()
    for source, name in disks:
        driver = MIGRATED_TO.get(source, source)
        if driver in limits.limits:
            counted.add((driver, name))
    return counted


def _mounted(mounts: Iterable[tuple[Pod, Volume]], snapshot: Snapshot) -> Iterator[_Disk]:
    for pod, volume in mounts:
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


def _attached(attachments: Iterable[VolumeAttachment], snapshot: Snapshot) -> Iterator[_Disk]:
    for each in attachments:
        disk = snapshot.get(PersistentVolume, each.volume)
        if disk and disk.driver and disk.driver not in MIGRATED_TO:
            yield each.driver, disk.handle


def _mounts(state: NodeState) -> list[tuple[Pod, Volume]]:
    return [(pod, volume) for pod in state.pods for volume in pod.shape.volumes]


@node_column
def _mount_counts(state: NodeState) -> int:
    return len(_mounts(state))


@cached_on_snapshot
def _near_a_limit(snapshot: Snapshot, wanted: int | None) -> list[str]:
    """Nodes that `wanted` more disks might take over a limit; with `None`, all that have one."""
    limits = snapshot.digest(CSINode, "", _lowest_limits)
    if wanted is None or not limits:
        return [node for node in limits if node in snapshot.nodes]
    attachments = snapshot.digest(VolumeAttachment, "", _attachments_by_node)
    least_spare = min(limits.values()) - max(map(len, attachments.values()), default=0)
    return [
        node
        for node in _mount_counts(snapshot).at_least(least_spare - wanted + 1)
        if node in limits
        and len(_mounts(snapshot.nodes[node])) + len(attachments.get(node, ())) + wanted
        > limits[node]
    ]


def _attachments_by_node(
    attachments: Iterable[VolumeAttachment],
) -> dict[str, list[VolumeAttachment]]:
    by_node: dict[str, list[VolumeAttachment]] = {}
    for each in attachments:
        by_node.setdefault(each.node, []).append(each)
    return by_node


def _lowest_limits(nodes: Iterable[CSINode]) -> dict[str, int]:
    return {each.name: min(each.limits.values()) for each in nodes if each.limits}
