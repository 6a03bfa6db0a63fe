"""The claims as they would stand once some copies of a pod had their nodes."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.scheduler.filters.devices import inventory
from whyqueued.diagnosis.scheduler.filters.devices.allocation import Plan, Search
from whyqueued.diagnosis.scheduler.filters.devices.claims import Claimed
from whyqueued.diagnosis.scheduler.filters.devices.stock import Profiler
from whyqueued.diagnosis.scheduler.filters.reach import Terms
from whyqueued.model.devices import DeviceId, ResourceClaim, ResourceSlice
from whyqueued.model.pods import Pod
from whyqueued.model.selectors import NodeTerm, Requirement
from whyqueued.model.snapshot import Snapshot


def allocations(
    plan: Plan, claims: Sequence[Claimed], snapshot: Snapshot, pods: Sequence[Pod]
) -> Iterator[ResourceClaim]:
    busy = set(inventory.taken_devices(snapshot))
    for pod in pods:
        slices = inventory.slices_at(snapshot).get(pod.node, [])
        ids, devices = Profiler.of(plan, snapshot).stock(slices)
        picks = Search(plan, devices, frozenset(n for n, d in enumerate(ids) if d in busy)).run()
        for position, each in enumerate(claims):
            mine = [(w, ids[n]) for w, used in picks or () if w.claim == position for n in used]
            kept = tuple(device for want, device in mine if not want.option.admin)
            busy.update(kept)
            yield replace(
                each.claim,
                # The claim that was judged stands for the next copy's too, so it stays unmet.
                name=f"{pod.name}~{position}" if each.own else each.claim.name,
                allocated=True,
                devices=kept,
                reach=_reach([device for _, device in mine], slices, pod.node),
                consumers=(pod.ref,),
            )


def _reach(devices: Sequence[DeviceId], slices: Sequence[ResourceSlice], node: str) -> Terms:
    pools = {device[:2] for device in devices}
    used = [each for each in slices if (each.driver, each.pool) in pools]
    reaches = {each.reach for each in used} - {None}
    if len(reaches) > 1 or any(each.node for each in used):
        return (NodeTerm(fields=(Requirement("metadata.name", "In", (node,)),)),)
    return next(iter(reaches), None)
