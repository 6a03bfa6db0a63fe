"""Lets totals count GPUs that are handed out through claims like any others."""

from msgspec.structs import replace

from whyqueued.diagnosis.nodes.health import installed_gpus
from whyqueued.diagnosis.scheduler.filters.devices.inventory import claimed_gpus, published_gpus
from whyqueued.model.nodes import NodeState
from whyqueued.model.quantities import count_gpus, is_accelerator
from whyqueued.model.records import Record
from whyqueued.model.snapshot import Snapshot

_RESOURCE = "resource.k8s.io/gpu"


def with_claims_counted(snapshot: Snapshot) -> Snapshot:
    """For counting only: the scheduler knows no such resource."""
    changed = [
        record
        for name, (published, _) in published_gpus(snapshot).items()
        if (state := snapshot.nodes.get(name)) and not count_gpus(state.node.allocatable)
        for record in _counted(snapshot, state, published)
    ]
    return snapshot.apply(changed) if changed else snapshot


def _counted(snapshot: Snapshot, state: NodeState, published: int) -> list[Record]:
    node, claimed = state.node, claimed_gpus(snapshot)
    capacity = {name: n for name, n in node.capacity.items() if not is_accelerator(name)}
    capacity[_RESOURCE] = max(installed_gpus(node), published)
    pods = (
        replace(pod, resized=pod.held | {_RESOURCE: claimed[pod.ref]})
        for pod in state.pods
        if pod.ref in claimed and not count_gpus(pod.held)
    )
    offered = node.allocatable | {_RESOURCE: published}
    return [replace(node, capacity=capacity, allocatable=offered), *pods]
