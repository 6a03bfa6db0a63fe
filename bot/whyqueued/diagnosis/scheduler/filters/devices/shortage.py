"""Why a node's devices do not meet a claim."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

from whyqueued.diagnosis.scheduler.filters.devices.allocation import (
    Plan,
    Profile,
    Stopped,
    Supply,
    Want,
)
from whyqueued.diagnosis.scheduler.filters.devices.inventory import current_slices
from whyqueued.diagnosis.scheduler.filters.devices.selection import named_in
from whyqueued.diagnosis.scheduler.filters.devices.supply import profiler_of
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.devices import Attribute, DeviceTaintRule, ResourceSlice
from whyqueued.model.findings import NotModelled, Rejection
from whyqueued.model.records import Ref, Value
from whyqueued.model.selectors import Taint
from whyqueued.model.snapshot import Snapshot

_MODEL_ATTRIBUTES = ("productName", "model")
_MOST_OFFERS = 4


class Offer(Value, frozen=True):
    """What some devices publish under the names that a selector reads."""

    model: str
    attributes: tuple[Attribute, ...]
    count: int


class _DeviceRejection(Rejection, frozen=True):
    CAUSE = Cause.DEVICE_CLAIM_UNSATISFIED

    claim: str
    device_class: str


class NoDevices(_DeviceRejection, frozen=True):
    distance: ClassVar[int] = 30

    undumped: bool = False

    @property
    def verdict(self) -> Verdict:
        return Verdict.NEEDS_ADMIN


class DevicesDiffer(_DeviceRejection, frozen=True):
    distance: ClassVar[int] = 10

    selectors: tuple[str, ...]
    offers: tuple[Offer, ...]
    matching: int
    """How many devices in the whole cluster do pass."""


class TooFewDevices(_DeviceRejection, frozen=True):
    distance: ClassVar[int] = 12

    wanted: int
    present: int


class DevicesInUse(_DeviceRejection, frozen=True):
    wanted: int
    free: int
    present: int
    holders: tuple[Ref, ...] = ()

    @property
    def verdict(self) -> Verdict:
        return Verdict.WAIT


class DevicesDoNotCombine(_DeviceRejection, frozen=True):
    """Each request could be met alone."""

    distance: ClassVar[int] = 11

    attributes: tuple[str, ...]
    overlapping: bool = False
    """The devices are partitions, of which not all can exist at once."""


class SelectorFails(_DeviceRejection, frozen=True):
    distance: ClassVar[int] = 1

    selector: str
    attribute: str


class SelectorTooCostly(Rejection, frozen=True):
    CAUSE = Cause.UNKNOWN

    claim: str
    selector: str


class DevicesTainted(_DeviceRejection, frozen=True):
    """Enough devices match, but a taint that the claim does not tolerate keeps it from some."""

    distance: ClassVar[int] = 3

    wanted: int
    usable: int
    taint: Taint
    rules: tuple[str, ...]
    """The DeviceTaintRules that set it; none if the driver does."""

    @property
    def verdict(self) -> Verdict:
        return Verdict.NEEDS_ADMIN


def stopped(error: Stopped) -> Rejection:
    why = error.why
    if isinstance(why, str):
        return NotModelled(why)
    if why.costly:
        return SelectorTooCostly(error.want.claim_name, why.selector[:200])
    if not why.missing:
        return NotModelled(f"the device selector {why.selector[:200]}")
    return SelectorFails(*_names(error.want), why.selector, why.missing)


class Shortages:
    def __init__(self, plan: Plan, snapshot: Snapshot) -> None:
        self._plan, self._snapshot = plan, snapshot
        self._differ: dict[int, DevicesDiffer] = {}

    def lasting(self, devices: Sequence[Profile]) -> Rejection:
        """For a node that could not meet the claims even with all its devices free."""
        wants = self._plan.wants
        for request in sorted({want.request for want in wants}):
            faults = [self._fault(n, devices) for n, w in enumerate(wants) if w.request == request]
            if all(faults):
                return min(filter(None, faults), key=lambda each: isinstance(each, NoDevices))
        attributes = tuple(each.attribute for each in self._plan.constraints)
        overlapping = any(each.consumes and any(each.selected) for each in devices)
        return DevicesDoNotCombine(*_names(wants[0]), attributes, overlapping)

    def in_use(self, supply: Supply) -> DevicesInUse:
        """Tells of the request that is furthest from being met."""
        found, free = [], set(supply.free())
        for index, want in enumerate(self._plan.wants):
            present = {n for n, each in enumerate(supply.devices) if each.usable(index)}
            wanted = want.option.count or len(present)
            if 0 < wanted <= len(present):
                fact = DevicesInUse(*_names(want), wanted, len(present & free), len(present))
                found.append(fact)
        return min(found, key=lambda each: (each.free == each.present, each.free - each.wanted))

    def _fault(self, index: int, devices: Sequence[Profile]) -> Rejection | None:
        want = self._plan.wants[index]
        matching = [each for each in devices if each.selected[index] is True]
        if not any(each.of_class[index] for each in devices):
            return NoDevices(*_names(want), undumped=self._undumped)
        if not matching:
            if index not in self._differ:
                self._differ[index] = self._compare(index)
            return self._differ[index]
        wanted = want.option.count or len(matching)
        if len(matching) < wanted:
            return TooFewDevices(*_names(want), wanted, len(matching))
        taints = [taint for each in matching if (taint := each.untolerated[index])]
        if (usable := len(matching) - len(taints)) >= wanted:
            return None
        rules = (r.name for r in self._snapshot.all(DeviceTaintRule) if r.taint == taints[0])
        return DevicesTainted(*_names(want), wanted, usable, taints[0], tuple(sorted(rules)))

    @cached_property
    def _undumped(self) -> bool:
        return not self._snapshot.knows(ResourceSlice)

    def _compare(self, index: int) -> DevicesDiffer:
        want = self._plan.wants[index]
        read = named_in(" ".join(want.option.selectors)).union(_MODEL_ATTRIBUTES)
        profiler = profiler_of(self._snapshot, self._plan)
        counts: Counter[tuple[Attribute, ...]] = Counter()
        matching = 0
        for each in current_slices(self._snapshot):
            for device, profile in zip(each.devices, profiler.profiles([each])[1], strict=True):
                if profile.selected[index] is True:
                    matching += 1
                elif profile.of_class[index]:
                    counts[tuple([a for a in device.attributes if a.name in read])] += 1
        asked = named_in(" ".join(want.option.selectors))
        offers = tuple(
            Offer(
                next((a.value for a in attributes if a.name in _MODEL_ATTRIBUTES), ""),
                tuple(a for a in attributes if a.name in asked),
                count,
            )
            for attributes, count in counts.most_common(_MOST_OFFERS)
        )
        return DevicesDiffer(*_names(want), want.option.selectors, offers, matching)


def _names(want: Want) -> tuple[str, str]:
    return want.claim_name, want.option.device_class
