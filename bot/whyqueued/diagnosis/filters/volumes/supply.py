"""The disks that a claim could get on each node: ones that exist, and ones that can be made."""

from functools import cached_property

from whyqueued.diagnosis.filters.reach import reach_of
from whyqueued.model.selectors import NodeTerm
from whyqueued.model.snapshot import Snapshot
from whyqueued.model.storage import (
    CSIDriver,
    CSIStorageCapacity,
    Demand,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    digest,
)


class Supply:
    def __init__(self, claim: PersistentVolumeClaim, offer: StorageClass, snapshot: Snapshot):
        self.claim = claim
        self.offer = offer
        self._snapshot = snapshot

    @cached_property
    def unclaimed(self) -> list[PersistentVolume]:
        """Disks of the class that nobody has, suitable or not."""
        return [disk for disk in self._of_class() if disk.available and not disk.promised_to]

    @cached_property
    def disks(self) -> list[PersistentVolume]:
        """Those that suit the claim, in the order in which the scheduler prefers them."""
        claim, demand = self.claim, self.claim.demand
        # A claim that has been given a node is already being provisioned there.
        if claim.selected_node:
            return []
        mine = (digest(claim.uid), digest(claim.namespace, claim.name))
        promised = [d for d in self._of_class() if d.promised_to in mine and _holds(d, demand)]
        suitable = [
            disk
            for disk in self.unclaimed
            if _holds(disk, demand)
            and all(mode in disk.access_modes for mode in demand.access_modes)
            and (demand.selector is None or demand.selector.matches(disk.labels))
        ]
        return promised[:1] or sorted(suitable, key=lambda disk: (disk.size, disk.name))

    @cached_property
    def disks_at(self) -> dict[str, list[str]]:
        at: dict[str, list[str]] = {}
        for disk in self.disks:
            for node in reach_of(self._snapshot, disk.affinity):
                at.setdefault(node, []).append(disk.name)
        return at

    @cached_property
    def allowed(self) -> frozenset[str]:
        """The nodes for which the class makes disks."""
        terms = self.offer.topologies if self.offer.provisioner else ()
        return reach_of(self._snapshot, terms)

    @cached_property
    def largest_at(self) -> dict[str, int] | None:
        """The largest disk that can be made for each node; `None` if the driver does not say."""
        driver = self._snapshot.get(CSIDriver, self.offer.provisioner)
        if driver is None or not driver.reports_capacity or not self.claim.demand.size:
            return None
        largest: dict[str, int] = {}
        for each in self._snapshot.all(CSIStorageCapacity):
            if each.storage_class == self.offer.name and each.topology is not None:
                wanted = each.topology.requirements
                for node in reach_of(self._snapshot, (NodeTerm(wanted),) if wanted else None):
                    largest[node] = max(largest.get(node, 0), each.largest)
        return largest

    def can_make(self, node: str) -> bool:
        if node not in self.allowed:
            return False
        return self.largest_at is None or self.largest_at.get(node, 0) >= self.claim.demand.size

    def _of_class(self) -> list[PersistentVolume]:
        name, disks = self.offer.name, self._snapshot.all(PersistentVolume)
        return self._snapshot.memo(
            ("disks", name), lambda: [each for each in disks if each.storage_class == name]
        )


def _holds(disk: PersistentVolume, demand: Demand) -> bool:
    return (
        disk.size >= demand.size
        and (disk.block, disk.attributes_class) == (demand.block, demand.attributes_class)
        and disk.deleted is None
    )
