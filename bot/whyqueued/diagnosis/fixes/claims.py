"""Changes to a pod's claims for storage and devices. They are other objects, so have no patch."""

from collections.abc import Callable

from msgspec.structs import replace

from whyqueued.diagnosis.scheduler.filters.devices.shortage import (
    DevicesDiffer,
    DevicesDoNotCombine,
    DevicesInUse,
    SelectorFails,
    TooFewDevices,
)
from whyqueued.diagnosis.scheduler.filters.volumes.delayed import (
    DiskCannotBeMadeHere,
    NoSpaceForDisk,
    NoSpareDisk,
)
from whyqueued.diagnosis.scheduler.filters.volumes.immediate import ClaimUnbound
from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.diagnosis.workloads.template_edits import edit_pod_sets
from whyqueued.model.devices import DeviceDemand, DeviceOption, ResourceClaim, ResourceClaimTemplate
from whyqueued.model.findings import Fact, Rejection
from whyqueued.model.nodes import Node
from whyqueued.model.pods import PodShape
from whyqueued.model.snapshot import Snapshot
from whyqueued.model.storage import PersistentVolumeClaim, StorageClass


class OtherStorageClass(Fact, frozen=True):
    claim: str
    """A claim that has no disk yet, or the pod's volume that makes one."""
    before: str
    after: str


class DropDeviceSelectors(Fact, frozen=True):
    claim: str
    """A ResourceClaim, or the template of one."""
    device_class: str


class DropDeviceConstraints(Fact, frozen=True):
    claim: str
    attributes: tuple[str, ...]


class FewerDevices(Fact, frozen=True):
    claim: str
    device_class: str
    before: int
    after: int


def past_claim(why: Rejection, node: Node, snapshot: Snapshot) -> Remedy | None:
    match why:
        case DiskCannotBeMadeHere() | NoSpareDisk() | NoSpaceForDisk():
            return _other_class(why.claim, why.storage_class, node, snapshot)
        case ClaimUnbound() if not why.provisioner and not why.volume:
            return _other_class(why.claim, why.storage_class, node, snapshot)
        case DevicesDiffer() | SelectorFails():
            fact = DropDeviceSelectors(why.claim, why.device_class)
            return _in_options(fact, lambda option: replace(option, selectors=()))
        case DevicesDoNotCombine() if why.attributes:
            unbound = DropDeviceConstraints(why.claim, why.attributes)
            return _in_demand(unbound, why.claim, lambda demand: replace(demand, constraints=()))
        case TooFewDevices() | DevicesInUse():
            most = why.free if isinstance(why, DevicesInUse) else why.present
            fewer = FewerDevices(why.claim, why.device_class, why.wanted, most)
            return _in_options(fewer, _at_most(most)) if 0 < most < why.wanted else None
    return None


def _other_class(claim: str, before: str, node: Node, snapshot: Snapshot) -> Remedy | None:
    """One that makes a disk wherever the pod lands, the default if it will do."""
    suitable = [
        each
        for each in snapshot.all(StorageClass)
        if each.provisioner and each.waits_for_pod and each.name != before
        if not each.topologies or any(t.matches(node.name, node.labels) for t in each.topologies)
    ]
    if not suitable:
        return None
    after = min(suitable, key=lambda each: (not each.is_default, each.name)).name

    def change(shape: PodShape) -> PodShape:
        volumes = (
            replace(each, storage_class=after) if each.per_pod and each.name == claim else each
            for each in shape.volumes
        )
        return replace(shape, volumes=tuple(volumes))

    def apply(case: Case) -> Case:
        found = case.snapshot.get(PersistentVolumeClaim, claim, case.workload.namespace)
        if found is None:
            return edit_pod_sets(case, change)
        demand = replace(found.demand, storage_class=after)
        return case.with_objects([replace(found, demand=demand, selected_node="")])

    fact = OtherStorageClass(claim, before, after)
    return Remedy(fact=fact, who="you", apply=apply, resubmit=True, burden=4, kind="edit")


def _at_most(most: int) -> Callable[[DeviceOption], DeviceOption]:
    return lambda option: replace(option, count=option.count and min(option.count, most))


def _in_options(
    fact: DropDeviceSelectors | FewerDevices, change: Callable[[DeviceOption], DeviceOption]
) -> Remedy:
    def in_demand(demand: DeviceDemand) -> DeviceDemand:
        requests = tuple(
            tuple(change(o) if o.device_class == fact.device_class else o for o in options)
            for options in demand.requests
        )
        return replace(demand, requests=requests)

    return _in_demand(fact, fact.claim, in_demand)


def _in_demand(fact: Fact, claim: str, change: Callable[[DeviceDemand], DeviceDemand]) -> Remedy:
    def apply(case: Case) -> Case:
        snapshot, namespace = case.snapshot, case.workload.namespace
        template = snapshot.get(ResourceClaimTemplate, claim, namespace)
        found = template or snapshot.get(ResourceClaim, claim, namespace)
        return case.with_objects([replace(found, demand=change(found.demand))] if found else [])

    return Remedy(fact=fact, who="you", apply=apply, resubmit=True, burden=4, kind="edit")
