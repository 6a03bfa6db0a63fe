"""Claims that get their disk only once the pod has a node (`WaitForFirstConsumer`)."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

from msgspec.structs import replace

from whyqueued.diagnosis.scheduler.filters.absence import unreadable
from whyqueued.diagnosis.scheduler.filters.check import UNLIMITED, Check, Room
from whyqueued.diagnosis.scheduler.filters.reach import needed_labels, reach_of
from whyqueued.diagnosis.scheduler.filters.volumes.bound import Whereabouts, whereabouts
from whyqueued.diagnosis.scheduler.filters.volumes.supply import Supply, claimed
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.findings import Rejection
from whyqueued.model.pods import Pod
from whyqueued.model.records import Record
from whyqueued.model.selectors import Requirement
from whyqueued.model.snapshot import Snapshot
from whyqueued.model.storage import CSIDriver, CSIStorageCapacity, PersistentVolume


class DiskCannotBeMadeHere(Rejection, frozen=True):
    CAUSE = Cause.VOLUME_TOPOLOGY_CONFLICT

    claim: str
    storage_class: str
    where: Whereabouts

    @property
    def needs(self) -> tuple[Requirement, ...]:
        return self.where.needs


class DiskBeingMadeElsewhere(Rejection, frozen=True):
    CAUSE = Cause.VOLUME_TOPOLOGY_CONFLICT

    claim: str
    node: str

    @property
    def verdict(self) -> Verdict:
        return Verdict.NEEDS_ADMIN


class NoSpareDisk(Rejection, frozen=True):
    claim: str
    storage_class: str
    size: int
    elsewhere: tuple[str, ...]
    """Some of the nodes that do have a suitable one."""
    largest: int | None
    """Of the class's unclaimed disks, if there are any."""

    @property
    def cause(self) -> Cause:
        return Cause.VOLUME_TOPOLOGY_CONFLICT if self.elsewhere else Cause.VOLUME_UNBOUND

    @property
    def verdict(self) -> Verdict:
        too_large = self.largest is not None and self.largest < self.size
        return Verdict.CHANGE_JOB if too_large else Verdict.NEEDS_ADMIN


class NoSpaceForDisk(Rejection, frozen=True):
    claim: str
    storage_class: str
    size: int
    largest: int
    """The most that any node without enough space has."""
    elsewhere: bool

    @property
    def cause(self) -> Cause:
        return Cause.VOLUME_TOPOLOGY_CONFLICT if self.elsewhere else Cause.VOLUME_UNBOUND


def delayed_binding(
    pod: Pod, shared: Sequence[Supply], own: Sequence[Supply], snapshot: Snapshot
) -> Check:
    """`own` are the claims of which each copy of the pod has its own."""
    # The scheduler serves the smallest claim first.
    supplies = sorted((*shared, *own), key=lambda each: each.claim.demand.size)
    explain = cache(lambda supply, allowed: _shortage(pod, supply, allowed, snapshot))
    rejected = {}
    for node in snapshot.nodes:
        if unmet := [explain(s, node in s.allowed) for s in _unmet(supplies, node)]:
            rejected[node] = tuple(unmet)

    def room(node: str) -> int:
        finite = [each for each in own if not each.can_make(node)]
        if not finite:
            return UNLIMITED
        return min(len(each.disks_at.get(node, ())) // _alike(each, finite) for each in finite)

    def limit(rooms: Room) -> int:
        bounds = [sum(rooms.values())]
        bounds += [len(each.disks) for each in own if not each.allowed]
        bounds += [_around_one_disk(each, rooms, snapshot) for each in shared if not each.allowed]
        return min(bounds)

    countable = not shared and all(_countable(each, len(own), snapshot) for each in own)
    return Check(
        rejected=rejected,
        room=room if own else None,
        limit=None if countable else limit,
        # Once it exists, the disk being made for one node may serve others too.
        reopens=any(each.claim.selected_node for each in shared),
        exact=countable,
        take=partial(_bindings, supplies, shared),
        consulted=(
            *(PersistentVolume for each in supplies if not each.offer.provisioner),
            *(CSIStorageCapacity for each in supplies if each.largest_at is not None),
        ),
    )


def unreadable_supply(supplies: Sequence[Supply], snapshot: Snapshot) -> Iterator[Rejection]:
    """Without these a node that seems to fit may not."""
    for each in supplies:
        if each.offer.provisioner and (unknown := unreadable(snapshot, CSIDriver)):
            yield unknown


def _unmet(supplies: Sequence[Supply], node: str) -> list[Supply]:
    taken: set[str] = set()
    return [each for each in supplies if not (each.take_at(node, taken) or each.can_make(node))]


def _bindings(
    supplies: Sequence[Supply], shared: Sequence[Supply], pods: Sequence[Pod]
) -> Iterator[Record]:
    taken: set[str] = set()
    for pod in pods:
        for each in supplies:
            disk = each.take_at(pod.node, taken)
            if each in shared:
                disk = disk or each.made_for(pod.node)
                yield replace(each.claim, volume=disk.name, bound=True)
            if disk is not None:
                yield claimed(disk)


def _shortage(pod: Pod, supply: Supply, allowed: bool, snapshot: Snapshot) -> Rejection:
    claim, offer, size = supply.claim, supply.offer, supply.claim.demand.size
    if claim.selected_node:
        return DiskBeingMadeElsewhere(claim.name, claim.selected_node)
    if unknown := unreadable(snapshot, PersistentVolume):
        return unknown
    if not offer.provisioner:
        largest = max((disk.size for disk in supply.unclaimed), default=None)
        return NoSpareDisk(
            claim.name, offer.name, size, tuple(sorted(supply.disks_at)[:3]), largest
        )
    if not allowed:
        where = whereabouts(pod, needed_labels(offer.topologies), supply.allowed, snapshot)
        return DiskCannotBeMadeHere(claim.name, offer.name, where)
    spaces = (supply.largest_at or {}).values()
    most = max((each for each in spaces if each < size), default=0)
    return unreadable(snapshot, CSIStorageCapacity) or NoSpaceForDisk(
        claim.name, offer.name, size, most, any(each >= size for each in spaces)
    )


def _alike(supply: Supply, supplies: Sequence[Supply]) -> int:
    return sum(each.claim.demand == supply.claim.demand for each in supplies)


def _around_one_disk(supply: Supply, rooms: Room, snapshot: Snapshot) -> int:
    """Copies that share a claim all stand within reach of whichever disk it gets."""
    reaches = {reach_of(snapshot, disk.affinity) for disk in supply.disks}
    return max((sum(rooms.get(node, 0) for node in each) for each in reaches), default=0)


def _countable(supply: Supply, claims: int, snapshot: Snapshot) -> bool:
    """Whether the order in which copies take their disks cannot matter."""
    if supply.largest_at is not None or supply.claim.selected_node:
        return False
    local = all(len(reach_of(snapshot, disk.affinity)) <= 1 for disk in supply.disks)
    return not supply.disks or (local and claims == 1)
