"""A node's devices as one plan sees them. Nodes that look alike are judged once."""

from collections.abc import Container, Iterator, Sequence

from whyqueued.diagnosis.scheduler.filters.devices.allocation import (
    CounterKey,
    Plan,
    Profile,
    Supply,
)
from whyqueued.diagnosis.scheduler.filters.devices.inventory import partitioned_pools
from whyqueued.diagnosis.scheduler.filters.devices.selection import Matcher
from whyqueued.model.caches import cached_on_nodes, cached_on_snapshot
from whyqueued.model.devices import (
    Device,
    DeviceClass,
    DeviceId,
    DeviceTaintRule,
    ResourceSlice,
    SharedCounter,
)
from whyqueued.model.records import Value
from whyqueued.model.selectors import Taint
from whyqueued.model.snapshot import Snapshot


class TaintRule(Value, frozen=True):
    """A DeviceTaintRule that keeps claims away, with its device class resolved."""

    taint: Taint
    names: DeviceId
    """An empty part matches any."""
    selectors: tuple[str, ...]


@cached_on_snapshot
def taint_rules(snapshot: Snapshot) -> tuple[TaintRule, ...]:
    rules = []
    for each in sorted(snapshot.all(DeviceTaintRule), key=lambda each: each.name):
        of_class = snapshot.get(DeviceClass, each.device_class)
        if each.taint.blocks and (of_class or not each.device_class):
            selectors = each.selectors + (of_class.selectors if of_class else ())
            rules.append(TaintRule(each.taint, (each.driver, each.pool, each.device), selectors))
    return tuple(rules)


def taints_on(
    published: ResourceSlice, device: Device, rules: Sequence[TaintRule], matcher: Matcher
) -> Iterator[Taint]:
    yield from device.taints
    own = (published.driver, published.pool, device.name)
    for rule in rules:
        named = all(wanted in ("", name) for wanted, name in zip(rule.names, own, strict=True))
        if named and matcher.selects(rule.selectors, published.driver, device) is True:
            yield rule.taint


class Profiler:
    """Outlives a snapshot: slices change far less often than pods do."""

    def __init__(self, plan: Plan, rules: Sequence[TaintRule]) -> None:
        self._plan, self._rules = plan, rules
        self._matcher = Matcher()
        self._shared: dict[Profile, Profile] = {}
        self._seen: dict[str, tuple[ResourceSlice, list[DeviceId], list[Profile]]] = {}

    def profiles(self, slices: Sequence[ResourceSlice]) -> tuple[list[DeviceId], list[Profile]]:
        ids: list[DeviceId] = []
        profiles: list[Profile] = []
        for each in slices:
            seen = self._seen.get(each.name)
            if seen is None or seen[0] is not each:
                seen = self._seen[each.name] = (
                    each,
                    [(each.driver, each.pool, device.name) for device in each.devices],
                    [self._profile(each, device) for device in each.devices],
                )
            ids += seen[1]
            profiles += seen[2]
        return ids, profiles

    def _profile(self, published: ResourceSlice, device: Device) -> Profile:
        wants, driver, selects = self._plan.wants, published.driver, self._matcher.selects
        classed = [selects(want.class_selectors, driver, device) for want in wants]
        taints = list(taints_on(published, device, self._rules, self._matcher))
        profile = Profile(
            tuple([outcome is not False for outcome in classed]),
            tuple(
                selects(want.option.selectors, driver, device) if outcome is True else outcome
                for want, outcome in zip(wants, classed, strict=True)
            ),
            tuple(
                next((each for each in taints if not each.tolerated_by(w.option.tolerations)), None)
                for w in wants
            ),
            tuple(_value(device, each.attribute) for each in self._plan.constraints),
            tuple([(_key(published, each), each.amount) for each in device.consumes]),
            device.unmodelled,
        )
        return self._shared.setdefault(profile, profile)


def profiler_of(snapshot: Snapshot, plan: Plan) -> Profiler:
    return _profiler(snapshot, plan, taint_rules(snapshot))


@cached_on_nodes
def _profiler(snapshot: Snapshot, plan: Plan, rules: tuple[TaintRule, ...]) -> Profiler:
    return Profiler(plan, rules)


def supply_of(
    snapshot: Snapshot,
    slices: Sequence[ResourceSlice],
    ids: Sequence[DeviceId],
    devices: Sequence[Profile],
    taken: Container[DeviceId],
) -> Supply:
    """A pool's counters are drawn on by all its devices, those of other nodes too."""
    left: dict[CounterKey, int] = {}
    if pools := partitioned_pools(snapshot):
        for driver, pool in dict.fromkeys((each.driver, each.pool) for each in slices):
            whole = pools.get((driver, pool), ())
            # A slice that holds only counters need not name the node of the pool's devices.
            owner = next((each for each in whole if each.devices), None)
            left |= {_key(owner or each, c): c.amount for each in whole for c in each.counters}
            for each in whole:
                used = (d for d in each.devices if (driver, pool, d.name) in taken)
                for counter in (counter for device in used for counter in device.consumes):
                    if (key := _key(each, counter)) in left:
                        left[key] -= counter.amount
    busy = frozenset([n for n, each in enumerate(ids) if each in taken])
    return Supply(tuple(devices), busy, tuple(left.items()))


def _key(published: ResourceSlice, counter: SharedCounter) -> CounterKey:
    pool = "" if published.pool == published.node else published.pool
    return published.driver, pool, counter.set, counter.name


def _value(device: Device, qualified: str) -> tuple[str, str] | None:
    domain, _, name = qualified.rpartition("/")
    for each in device.attributes:
        if (each.name, each.domain) == (name, domain) and each.type != "capacity":
            return each.type, each.value
    return None
