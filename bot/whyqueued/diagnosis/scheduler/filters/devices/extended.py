"""Extended resources, such as `nvidia.com/gpu`, that a device class serves without a plugin."""

from whyqueued.diagnosis.scheduler.filters.devices.claims import Claimed
from whyqueued.diagnosis.scheduler.filters.devices.inventory import slices_at
from whyqueued.model.caches import cached_on_snapshot
from whyqueued.model.devices import DeviceClass, DeviceDemand, DeviceOption, ResourceClaim
from whyqueued.model.pods import Pod
from whyqueued.model.snapshot import Snapshot

IMPLICIT_PREFIX = "deviceclass.resource.kubernetes.io/"


def served_by_devices(pod: Pod, snapshot: Snapshot) -> dict[str, tuple[Claimed, frozenset[str]]]:
    """By resource, the claim that the scheduler would make for it, and the nodes where it does."""
    classes = _classes_by_resource(snapshot)
    served = {}
    for resource in sorted(classes.keys() & pod.shape.requests.keys()) if classes else ():
        if nodes := _nodes_without_plugin(snapshot, resource):
            count = pod.shape.requests[resource]
            option = DeviceOption(name=resource, device_class=classes[resource], count=count)
            claim = ResourceClaim(
                name=resource, namespace=pod.namespace, demand=DeviceDemand(((option,),))
            )
            served[resource] = Claimed(resource, claim, own=True), nodes
    return served


@cached_on_snapshot
def _classes_by_resource(snapshot: Snapshot) -> dict[str, str]:
    """Of classes that name one resource, the newest serves it, and then the first by name."""
    by_name = sorted(snapshot.all(DeviceClass), key=lambda each: each.name, reverse=True)
    classes = sorted(by_name, key=lambda each: each.created or 0.0)
    named = {each.extended_resource: each.name for each in classes if each.extended_resource}
    return named | {IMPLICIT_PREFIX + each.name: each.name for each in classes}


@cached_on_snapshot
def _nodes_without_plugin(snapshot: Snapshot, resource: str) -> frozenset[str]:
    nodes = snapshot.nodes
    publishing = nodes.keys() & slices_at(snapshot).keys()
    return frozenset(n for n in publishing if not nodes[n].node.allocatable.get(resource))
