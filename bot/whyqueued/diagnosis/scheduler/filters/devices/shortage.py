"""Why a node's devices do not meet a claim."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

from whyqueued.diagnosis.scheduler.filters.devices.allocation import Plan, Profile, Stopped, Want
from whyqueued.diagnosis.scheduler.filters.devices.inventory import slices_at
from whyqueued.diagnosis.scheduler.filters.devices.selection import named_in
from whyqueued.diagnosis.scheduler.filters.devices.stock import Profiler
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.devices import Attribute, ResourceSlice
from whyqueued.model.findings import NotModelled, Rejection
from whyqueued.model.records import Ref, Value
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


class SelectorFails(_DeviceRejection, frozen=True):
    distance: ClassVar[int] = 1

    selector: str
    attribute: str


def stopped(error: Stopped) -> Rejection:
    why = error.why
    if isinstance(why, str):
        return NotModelled(why)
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
        return DevicesDoNotCombine(*_names(wants[0]), attributes)

    def in_use(self, devices: Sequence[Profile], taken: frozenset[int]) -> DevicesInUse:
        """Tells of the request that is furthest from being met."""
        found = []
        for index, want in enumerate(self._plan.wants):
            present = {n for n, each in enumerate(devices) if each.selected[index] is True}
            wanted = want.option.count or len(present)
            if present & taken and wanted <= len(present):
                found.append(
                    DevicesInUse(*_names(want), wanted, len(present - taken), len(present))
                )
        return min(found, key=lambda each: each.free - each.wanted)

    def _fault(self, index: int, devices: Sequence[Profile]) -> Rejection | None:
        want = self._plan.wants[index]
        present = sum(each.selected[index] is True for each in devices)
        if not any(each.of_class[index] for each in devices):
            return NoDevices(*_names(want), undumped=self._undumped)
        if not present:
            if index not in self._differ:
                self._differ[index] = self._compare(index)
            return self._differ[index]
        wanted = want.option.count or 1
        return TooFewDevices(*_names(want), wanted, present) if present < wanted else None

    @cached_property
    def _undumped(self) -> bool:
        return not self._snapshot.knows(ResourceSlice)

    def _compare(self, index: int) -> DevicesDiffer:
        want = self._plan.wants[index]
        read = named_in(" ".join(want.option.selectors)).union(_MODEL_ATTRIBUTES)
        profiler = Profiler.of(self._plan, self._snapshot)
        slices = {each.name: each for at in slices_at(self._snapshot).values() for each in at}
        counts: Counter[tuple[Attribute, ...]] = Counter()
        matching = 0
        for each in slices.values():
            for device, profile in zip(each.devices, profiler.stock([each])[1], strict=True):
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
