"""Match kube-scheduler's DynamicResources plugin."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

from msgspec.structs import replace

from whyqueued.diagnosis.scheduler.filters.absence import everywhere, merged, unreadable, unseen
from whyqueued.diagnosis.scheduler.filters.check import UNLIMITED, Check, Rejections, Room
from whyqueued.diagnosis.scheduler.filters.devices import inventory
from whyqueued.diagnosis.scheduler.filters.devices.allocation import Plan, Search, Stopped, Supply
from whyqueued.diagnosis.scheduler.filters.devices.claims import Claimed, claims_of, plan_of
from whyqueued.diagnosis.scheduler.filters.devices.extended import served_by_devices
from whyqueued.diagnosis.scheduler.filters.devices.room import copies
from whyqueued.diagnosis.scheduler.filters.devices.shortage import DevicesInUse, Shortages, stopped
from whyqueued.diagnosis.scheduler.filters.devices.supply import profiler_of, supply_of
from whyqueued.diagnosis.scheduler.filters.devices.taking import allocations
from whyqueued.diagnosis.scheduler.filters.reach import reach_of
from whyqueued.diagnosis.scheduler.filters.rejected import Rejected
from whyqueued.diagnosis.workloads.ownership import top_owner
from whyqueued.model.caches import cached_on_snapshot
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.deadline import check_deadline
from whyqueued.model.devices import (
    DeviceClass,
    DeviceId,
    DeviceTaintRule,
    ResourceClaim,
    ResourceClaimTemplate,
    ResourceSlice,
)
from whyqueued.model.findings import NotModelled, Rejection
from whyqueued.model.pods import Pod
from whyqueued.model.records import Record, Ref, Value
from whyqueued.model.snapshot import Snapshot

_MOST_CONSUMERS = 256
_MOST_NAMED = 3


class _Verdict(Value, frozen=True):
    refusal: Rejection | None = None
    fatal: bool = False
    copies: int = 0
    exact: bool = True


class DevicesElsewhere(Rejection, frozen=True):
    """The claim already has its devices, and this node cannot use them."""

    CAUSE = Cause.DEVICE_CLAIM_UNSATISFIED

    claim: str
    nodes: tuple[str, ...]
    holders: tuple[Ref, ...]

    @property
    def verdict(self) -> Verdict:
        return Verdict.WAIT


def device_claims(pod: Pod, snapshot: Snapshot) -> Check | None:
    served = served_by_devices(pod, snapshot)
    if not pod.shape.device_claims and not served:
        return None
    claims, faults = claims_of(pod, snapshot)
    if not served:
        return _check(pod, snapshot, claims, faults)
    # A node with a device plugin for the resource serves it from that, and needs no claim.
    extra = [claim for claim, _ in served.values()]
    nodes = frozenset.intersection(*(nodes for _, nodes in served.values()))
    inside = _check(pod, snapshot, claims + extra, list(faults))
    return _either(nodes, inside, _check(pod, snapshot, claims, faults))


def _either(nodes: frozenset[str], inside: Check, outside: Check) -> Check:
    def split(within: Rejections, beyond: Rejections) -> Rejections:
        kept = {name: why for name, why in beyond.items() if name not in nodes}
        return kept | {name: why for name, why in within.items() if name in nodes}

    def room(node: str) -> int:
        check = inside if node in nodes else outside
        return check.room(node) if check.room else UNLIMITED

    def take(pods: Sequence[Pod]) -> Iterator[Record]:
        for check in (inside, outside):
            if check.take:
                yield from check.take([p for p in pods if (p.node in nodes) == (check is inside)])

    return replace(
        inside,
        rejected=split(inside.rejected, outside.rejected),
        fatal=split(inside.fatal, outside.fatal),
        room=room,
        take=take,
    )


def _check(pod: Pod, snapshot: Snapshot, claims: list[Claimed], faults: list[Rejection]) -> Check:
    settled = [each for each in claims if inventory.is_allocated(each.claim, snapshot)]
    unmet = [each for each in claims if each not in settled]
    plan = plan_of(pod, unmet, snapshot)
    consulted: list[type[Record]] = [ResourceClaim]
    if any(e.template and e.name not in pod.claim_names for e in pod.shape.device_claims):
        consulted.append(ResourceClaimTemplate)
    if unmet:
        consulted += [DeviceClass, ResourceSlice, DeviceTaintRule]
    if isinstance(plan, Rejection):
        faults.append(plan)
    elif plan.wants and (unknown := _unknown_supply(pod, snapshot)):
        faults.append(unknown)
    if faults or isinstance(plan, Rejection):
        return Check(rejected=everywhere(snapshot, faults), consulted=tuple(consulted))
    verdicts = _allocate(snapshot, plan)
    refused, fatal, exact = _summary(snapshot, plan)
    shared = any(not want.own for want in plan.wants)
    local = all(each.node for each in snapshot.all(ResourceSlice) if _wanted(plan, each, snapshot))

    def limit(room: Room) -> int:
        # Copies that share a claim follow the first to its node.
        most = max(room.values(), default=0) if shared and local else sum(room.values())
        used = [len(each.claim.consumers) for each in claims if not each.own]
        return min([most, *(max(_MOST_CONSUMERS - count, 0) for count in used)])

    return Check(
        rejected=merged(refused, *(_outside(e, snapshot) for e in settled)) if settled else refused,
        fatal=fatal,
        room=(lambda node: verdicts[node].copies) if verdicts else None,
        limit=None if all(each.own for each in claims) else limit,
        exact=local and not shared and not any(each.own for each in settled) and exact,
        take=partial(allocations, plan, unmet, snapshot),
        consulted=tuple(consulted),
    )


def _unknown_supply(pod: Pod, snapshot: Snapshot) -> Rejection | None:
    if not pod.name and not snapshot.knows(ResourceSlice):
        return unseen(ResourceSlice)
    return unreadable(snapshot, ResourceSlice) or unreadable(snapshot, ResourceClaim)


def _wanted(plan: Plan, published: ResourceSlice, snapshot: Snapshot) -> bool:
    if published.node:
        return False
    return any(any(each.selected) for each in profiler_of(snapshot, plan).profiles([published])[1])


def _outside(claimed: Claimed, snapshot: Snapshot) -> Rejections:
    inside = reach_of(snapshot, claimed.claim.reach)
    nodes = tuple(sorted(inside)[:_MOST_NAMED])
    rejection = DevicesElsewhere(claimed.name, nodes, _holders([claimed.claim], snapshot))
    return dict.fromkeys(snapshot.nodes.keys() - inside, (rejection,))


@cached_on_snapshot
def _summary(snapshot: Snapshot, plan: Plan) -> tuple[Rejected, Rejections, bool]:
    """The refusals, those of them that stop the scheduler, and whether every count is exact."""
    verdicts = _allocate(snapshot, plan)
    refused: dict[str, tuple[Rejection, ...]] = {}
    last: tuple[Rejection, ...] = ()
    for node, each in verdicts.items():
        if each.refusal:
            # Neighbours that share one tuple are grouped without being compared.
            refused[node] = last = last if last and last[0] is each.refusal else (each.refusal,)
    fatal = {node: why for node, why in refused.items() if verdicts[node].fatal}
    exact = all(each.exact for each in verdicts.values())
    return Rejected.of(snapshot.index, refused), fatal, exact


@cached_on_snapshot
def _allocate(snapshot: Snapshot, plan: Plan) -> dict[str, _Verdict]:
    if not plan.wants:
        return {}
    slices, owners = inventory.slices_at(snapshot), inventory.taken_devices(snapshot)
    profiler, shortages = profiler_of(snapshot, plan), Shortages(plan, snapshot)
    wants_all = any(want.option.count is None for want in plan.wants)
    alike: dict[Supply, _Verdict] = {}
    verdicts: dict[str, _Verdict] = {}
    # One node without devices is judged for them all.
    bare = snapshot.index.all - inventory.nodes_with_devices(snapshot)
    for node in (*(snapshot.index.all - bare), *islice(bare, 1)):
        check_deadline()
        here = slices.get(node, ())
        ids, devices = profiler.profiles(here)
        if unsettled := _unsettled(here, ids, wants_all):
            verdicts[node] = _Verdict(unsettled, fatal=True)
            continue
        supply = supply_of(snapshot, here, ids, devices, owners)
        if (verdict := alike.get(supply)) is None:
            idle = supply_of(snapshot, here, ids, devices, ())
            verdict = alike[supply] = _judge(plan, supply, idle, shortages)
        if isinstance(verdict.refusal, DevicesInUse):
            held = [ids[n] for n in supply.taken if any(devices[n].selected) or devices[n].consumes]
            holders = _holders({owners[each].ref: owners[each] for each in held}.values(), snapshot)
            verdict = _Verdict(replace(verdict.refusal, holders=holders))
        verdicts[node] = verdict
    return verdicts | dict.fromkeys(bare, verdicts[node]) if bare else verdicts


def _unsettled(
    slices: Sequence[ResourceSlice], ids: Sequence[DeviceId], wants_all: bool
) -> Rejection | None:
    """The scheduler gives up on such a pool with an error, and tries again."""
    if len(slices) > 1 and len(set(ids)) < len(ids):
        return NotModelled("a device pool that lists one device twice")
    if wants_all:
        counts = Counter((each.driver, each.pool) for each in slices)
        if any(counts[each.driver, each.pool] != each.slices_in_pool for each in slices):
            return NotModelled("a claim for all the devices of a pool that is being updated")
    return None


def _judge(plan: Plan, supply: Supply, idle: Supply, shortages: Shortages) -> _Verdict:
    devices = supply.devices
    unmodelled = next((e.unmodelled for e in devices if e.unmodelled and any(e.selected)), "")
    try:
        met = Search(plan, supply).run() is not None
    except Stopped as error:
        return _Verdict(stopped(error), fatal=True)
    if unmodelled and (not met or any(want.option.count is None for want in plan.wants)):
        return _Verdict(NotModelled(f"devices with {unmodelled}"))
    if met:
        count, exact = copies(plan, supply)
        return _Verdict(copies=count, exact=exact)
    try:
        only_busy = supply != idle and Search(plan, idle).run() is not None
    except Stopped as error:
        # It does not fit now, but nothing shows that it never will.
        return _Verdict(stopped(error))
    return _Verdict(shortages.in_use(supply) if only_busy else shortages.lasting(devices))


def _holders(claims: Iterable[ResourceClaim], snapshot: Snapshot) -> tuple[Ref, ...]:
    refs = set()
    for claim in claims:
        users = list(inventory.consumers_of(claim, snapshot)) or [claim.ref]
        refs |= {top_owner(snapshot, u).ref if isinstance(u, Pod) else u for u in users}
    # A simulated pod has a tilde in its name, and means nothing to the reader.
    return tuple(sorted(each for each in refs if "~" not in each.name))
