"""The disks that a claim could get on each node: ones that exist, and ones that can be made."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec.structs import replace

from whyqueued.diagnosis.scheduler.filters.reach import reach_of
from whyqueued.model.selectors import NodeTerm, Selector
from whyqueued.model.snapshot import Snapshot
from whyqueued.model.storage import (
    CSIDriver,
    CSINode,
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
    def disks_at(self) -> dict[str, list[PersistentVolume]]:
        at: dict[str, list[PersistentVolume]] = {}
        for disk in self.disks:
            for node in reach_of(self._snapshot, disk.affinity):
                at.setdefault(node, []).append(disk)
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
        for where, size in self._capacities:
            wanted = where.requirements
            for node in reach_of(self._snapshot, (NodeTerm(wanted),) if wanted else None):
                largest[node] = max(largest.get(node, 0), size)
        return largest

    def take_at(self, node: str, taken: set[str]) -> PersistentVolume | None:
        """The best existing disk that is not in `taken`, to which it is added."""
        disk = next((each for each in self.disks_at.get(node, ()) if each.name not in taken), None)
        if disk is not None:
            taken.add(disk.name)
        return disk

    def can_make(self, node: str) -> bool:
        if node not in self.allowed or self.claim.selected_node not in ("", node):
            return False
        return self.largest_at is None or self.largest_at.get(node, 0) >= self.claim.demand.size

    def made_for(self, node: str) -> PersistentVolume:
        """A new disk, taken to share every place by which the driver tells nodes apart."""
        offer, labels = self.offer, self._snapshot.nodes[node].node.labels
        drivers = self._snapshot.get(CSINode, node)
        keys = {*(drivers.topology_keys.get(offer.provisioner, ()) if drivers else ())}
        keys |= {each.key for term in offer.topologies or () for each in term.labels}
        keys |= {each.key for where, _ in self._capacities for each in where.requirements}
        place = Selector.of({key: labels[key] for key in keys & labels.keys()}).requirements
        name = f"{self.claim.namespace}~{self.claim.name}"
        return PersistentVolume(
            name=name,
            affinity=(NodeTerm(place),) if place else None,
            driver=offer.provisioner,
            handle=name,
        )

    @property
    def _capacities(self) -> Iterator[tuple[Selector, int]]:
        for each in self._snapshot.all(CSIStorageCapacity):
            if each.storage_class == self.offer.name and each.topology is not None:
                yield each.topology, each.largest

    def _of_class(self) -> list[PersistentVolume]:
        return self._snapshot.digest(PersistentVolume, "", _by_class).get(self.offer.name, [])


def _by_class(disks: Iterable[PersistentVolume]) -> dict[str, list[PersistentVolume]]:
    by_class: dict[str, list[PersistentVolume]] = {}
    for disk in disks:
        by_class.setdefault(disk.storage_class, []).append(disk)
    return by_class


def claimed(disk: PersistentVolume) -> PersistentVolume:
    return replace(disk, available=False, promised_to="")


def _holds(disk: PersistentVolume, demand: Demand) -> bool:
    return (
        disk.size >= demand.size
        and (disk.block, disk.attributes_class) == (demand.block, demand.attributes_class)
        and disk.deleted is None
    )
