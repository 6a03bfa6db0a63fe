"""Claims that must have their disk before the scheduler will look at the pod."""

import re

from whyqueued.diagnosis.scheduler.filters.absence import everywhere, merged, unreadable
from whyqueued.diagnosis.scheduler.filters.check import Check
from whyqueued.diagnosis.scheduler.filters.reach import needed_labels
from whyqueued.diagnosis.scheduler.filters.volumes.bound import whereabouts
from whyqueued.diagnosis.scheduler.filters.volumes.delayed import DiskCannotBeMadeHere
from whyqueued.diagnosis.scheduler.filters.volumes.supply import Supply, claimed
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.findings import NotModelled, Quote, Rejection
from whyqueued.model.pods import Pod
from whyqueued.model.snapshot import Snapshot
from whyqueued.model.storage import CSINode, PersistentVolume, PersistentVolumeClaim, StorageClass

_WHICH_DISK = NotModelled("where the disk of a claim that does not exist yet will be")
_MODE_REFUSED = re.compile(
    r"access ?(mode|type)|multi.?(node|writer)|ReadWriteMany|volume capabilit", re.IGNORECASE
)


class ClaimUnbound(Rejection, frozen=True):
    CAUSE = Cause.VOLUME_UNBOUND

    claim: str
    storage_class: str
    size: int
    class_exists: bool
    provisioner: str = ""
    classes: tuple[str, ...] = ()
    """Those that do exist, when its own does not."""
    volume: str = ""
    """The one it names and has not got."""
    said: Quote | None = None
    refused_modes: tuple[str, ...] = ()
    """Its access modes, if they are what its class refuses."""

    @property
    def verdict(self) -> Verdict:
        if not self.class_exists or self.volume or self.refused_modes:
            return Verdict.CHANGE_JOB
        return Verdict.NEEDS_ADMIN


def unbound(claim: PersistentVolumeClaim, snapshot: Snapshot) -> ClaimUnbound:
    offer = snapshot.get(StorageClass, claim.demand.storage_class)
    warnings = [each for each in snapshot.events_about(claim) if each.warning]
    refused = warnings and _MODE_REFUSED.search(warnings[-1].message)
    return ClaimUnbound(
        claim.name,
        claim.demand.storage_class,
        claim.demand.size,
        class_exists=offer is not None,
        provisioner=offer.provisioner if offer else "",
        classes=() if offer else tuple(sorted(each.name for each in snapshot.all(StorageClass))),
        volume=claim.volume,
        refused_modes=tuple(claim.demand.access_modes) if refused else (),
        said=Quote(claim.ref, warnings[-1].message, warnings[-1].reason) if warnings else None,
    )


def planned_binding(pod: Pod, claim: PersistentVolumeClaim, snapshot: Snapshot) -> Check:
    """A claim that is yet to be made gets a disk with no regard to where the pod could run."""
    name = claim.demand.storage_class
    supply = Supply(claim, snapshot.get(StorageClass, name) or StorageClass(name=name), snapshot)
    if supply.disks:
        zonal = any(disk.affinity is not None for disk in supply.disks)
        return Check(
            rejected=everywhere(snapshot, [_WHICH_DISK] * zonal),
            limit=None
            if supply.allowed
            else lambda room: min(sum(room.values()), len(supply.disks)),
            exact=False,
            take=lambda pods: map(claimed, supply.disks[: len(pods)]),
        )
    if not supply.offer.provisioner:
        fault = unreadable(snapshot, PersistentVolume) or unbound(claim, snapshot)
        return Check(rejected=everywhere(snapshot, [fault]))
    where = whereabouts(pod, needed_labels(supply.offer.topologies), supply.allowed, snapshot)
    barred = (DiskCannotBeMadeHere(claim.name, name, where),)
    return Check(
        rejected=merged(
            dict.fromkeys(snapshot.nodes.keys() - supply.allowed, barred),
            dict.fromkeys(supply.allowed if _has_choice(supply, snapshot) else (), (_WHICH_DISK,)),
        )
    )


def _has_choice(supply: Supply, snapshot: Snapshot) -> bool:
    """Whether the driver ties a disk to one of several places."""
    offer = supply.offer
    keys = {
        k for node in snapshot.all(CSINode) for k in node.topology_keys.get(offer.provisioner, ())
    }
    keys |= {each.key for term in offer.topologies or () for each in term.labels}
    for disk in snapshot.all(PersistentVolume):
        if disk.storage_class == offer.name:
            keys |= {each.key for term in disk.affinity or () for each in term.labels}
    labels = [snapshot.nodes[name].node.labels for name in supply.allowed]
    return any(len({each.get(key) for each in labels}) > 1 for key in keys)
