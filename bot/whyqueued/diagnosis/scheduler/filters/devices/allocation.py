"""The search for devices that meet a pod's claims on one node, in the scheduler's own order."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from whyqueued.diagnosis.scheduler.filters.devices.selection import Outcome, Undecided
from whyqueued.model.devices import DeviceOption, SameAttribute
from whyqueued.model.records import Value

MOST_DEVICES_PER_CLAIM = 32
_MAX_STEPS = 20_000


class Want(Value, frozen=True):
    """One option of one request of one claim."""

    claim: int
    claim_name: str
    request: int
    """Counted across all the claims."""
    option: DeviceOption
    class_selectors: tuple[str, ...]
    constraints: tuple[int, ...]
    """Positions in `Plan.constraints`."""
    own: bool
    """Each copy of the pod has a claim of its own."""


class Plan(Value, frozen=True):
    wants: tuple[Want, ...]
    constraints: tuple[SameAttribute, ...]


class Profile(Value, frozen=True):
    """All that a plan can tell of a device."""

    of_class: tuple[bool, ...]
    selected: tuple[Outcome, ...]
    """These two are by want."""
    values: tuple[tuple[str, str] | None, ...]
    """By constraint."""
    unmodelled: str = ""


Picks = tuple[tuple[Want, tuple[int, ...]], ...]


class Stopped(Exception):
    """The search met a selector that gives no answer, or something else that is beyond us."""

    def __init__(self, want: Want, why: Undecided | str) -> None:
        self.want, self.why = want, why


class Search:
    def __init__(self, plan: Plan, devices: Sequence[Profile], taken: frozenset[int]) -> None:
        self._plan, self._devices, self._taken = plan, devices, taken
        self._steps = 0
        self._requests = sorted({want.request for want in plan.wants})

    def run(self) -> Picks | None:
        """The devices for each request, or `None` if the claims cannot be met."""
        for index, want in enumerate(self._plan.wants):
            if want.option.count is None:
                self._selected(index, range(len(self._devices)))
        return self._meet(0, ())

    def _meet(self, position: int, picks: Picks) -> Picks | None:
        if position == len(self._requests):
            return picks
        for index, want in enumerate(self._plan.wants):
            if want.request == self._requests[position]:
                for devices in self._choices(index, picks):
                    found = self._meet(position + 1, (*picks, (want, devices)))
                    if found is not None:
                        return found
        return None

    def _choices(self, index: int, picks: Picks) -> Iterator[tuple[int, ...]]:
        want = self._plan.wants[index]
        same_claim = {d for other, devices in picks if other.claim == want.claim for d in devices}
        busy = same_claim if want.option.admin else self._taken.union(*(d for _, d in picks))
        space = MOST_DEVICES_PER_CLAIM - len(same_claim)
        everything = range(len(self._devices))
        if want.option.count is None:
            devices = self._selected(index, everything)
            if devices and index and self._plan.wants[index - 1].request == want.request:
                # Kubernetes 1.34 takes one device, and the rest as for the first choice.
                raise Stopped(want, "a claim for all devices as a second choice")
            if devices and not self._agree(want, tuple(devices), picks):
                # The scheduler fails with an error, unless it meets a busy device first.
                raise Stopped(want, "a claim for all devices, when they break its constraint")
            if 0 < len(devices) <= space and busy.isdisjoint(devices):
                yield tuple(devices)
        elif want.option.count <= space:
            yield from self._counted(index, want.option.count, busy, picks)

    def _counted(
        self, index: int, count: int, busy: set[int] | frozenset[int], picks: Picks
    ) -> Iterator[tuple[int, ...]]:
        """Choices grow with each device visited, so a selector fails only once it is reached."""
        want = self._plan.wants[index]
        groups: dict[object, list[int]] = {}
        tried = set()
        for device, profile in enumerate(self._devices):
            if device in busy or not self._selected(index, [device]):
                continue
            if not self._agree(want, (device,), picks):
                continue
            earlier = groups.setdefault(tuple(profile.values[c] for c in want.constraints), [])
            for others in combinations(earlier, count - 1):
                self._steps += 1
                if self._steps > _MAX_STEPS:
                    raise Stopped(want, "a device claim with this many ways of being met")
                # Devices with one profile are interchangeable.
                kinds = tuple(sorted(id(self._devices[each]) for each in (*others, device)))
                if kinds not in tried:
                    tried.add(kinds)
                    yield (*others, device)
            earlier.append(device)

    def _selected(self, index: int, devices: Sequence[int]) -> list[int]:
        selected = []
        for device in devices:
            profile = self._devices[device]
            outcome = profile.selected[index]
            if isinstance(outcome, Undecided):
                raise Stopped(self._plan.wants[index], outcome)
            if outcome and not profile.unmodelled:
                selected.append(device)
        return selected

    def _agree(self, want: Want, devices: tuple[int, ...], picks: Picks) -> bool:
        for constraint in want.constraints:
            bound = [
                d for other, chosen in picks if constraint in other.constraints for d in chosen
            ]
            values = {self._devices[each].values[constraint] for each in (*bound, *devices)}
            if len(values) > 1 or None in values:
                return False
        return True
