"""A node's devices as one plan sees them. Nodes that look alike are judged once."""

from collections.abc import Sequence

from whyqueued.diagnosis.scheduler.filters.devices.allocation import Plan, Profile
from whyqueued.diagnosis.scheduler.filters.devices.selection import selects
from whyqueued.model.devices import Device, DeviceId, ResourceSlice
from whyqueued.model.snapshot import Snapshot


class Profiler:
    """Outlives a snapshot: slices change far less often than pods do."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._shared: dict[Profile, Profile] = {}
        self._seen: dict[str, tuple[ResourceSlice, list[DeviceId], list[Profile]]] = {}

    @classmethod
    def of(cls, plan: Plan, snapshot: Snapshot) -> "Profiler":
        return snapshot.node_memo(("profiler", plan), lambda: cls(plan))

    def stock(self, slices: Sequence[ResourceSlice]) -> tuple[list[DeviceId], list[Profile]]:
        """Equal profiles are one object."""
        ids: list[DeviceId] = []
        profiles: list[Profile] = []
        for each in slices:
            seen = self._seen.get(each.name)
            if seen is None or seen[0] is not each:
                seen = self._seen[each.name] = (
                    each,
                    [(each.driver, each.pool, device.name) for device in each.devices],
                    [self._profile(each.driver, device) for device in each.devices],
                )
            ids += seen[1]
            profiles += seen[2]
        return ids, profiles

    def _profile(self, driver: str, device: Device) -> Profile:
        wants = self._plan.wants
        classed = [selects(want.class_selectors, driver, device) for want in wants]
        profile = Profile(
            tuple([outcome is not False for outcome in classed]),
            tuple(
                selects(want.option.selectors, driver, device) if outcome is True else outcome
                for want, outcome in zip(wants, classed, strict=True)
            ),
            tuple(_value(device, each.attribute) for each in self._plan.constraints),
            device.unmodelled,
        )
        return self._shared.setdefault(profile, profile)


def _value(device: Device, qualified: str) -> tuple[str, str] | None:
    domain, _, name = qualified.rpartition("/")
    for each in device.attributes:
        if (each.name, each.domain) == (name, domain) and each.type != "capacity":
            return each.type, each.value
    return None
