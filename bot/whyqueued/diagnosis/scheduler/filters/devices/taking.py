"""The claims as they would stand once some copies of a pod had their nodes."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.scheduler.filters.devices import inventory
from whyqueued.diagnosis.scheduler.filters.devices.allocation import Plan, Search, Stopped
from whyqueued.diagnosis.scheduler.filters.devices.claims import Claimed
from whyqueued.diagnosis.scheduler.filters.devices.supply import profiler_of, supply_of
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
        ids, devices = profiler_of(snapshot, plan).profiles(slices)
        try:
            picks = Search(plan, supply_of(snapshot, slices, ids, devices, busy)).run()
        except Stopped:
            # Which devices it would get is unknown, so none of them may be promised again.
            picks = ((plan.wants[0], tuple(n for n, d in enumerate(ids) if d not in busy)),)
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
    if len(reaches) > 1 or any(each.node or any(d.reach for d in each.devices) for each in used):
        return (NodeTerm(fields=(Requirement("metadata.name", "In", (node,)),)),)
    return next(iter(reaches), None)
