"""The search for devices that meet a pod's claims on one node, in the scheduler's own order."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from whyqueued.diagnosis.scheduler.filters.devices.selection import Outcome, Undecided
from whyqueued.model.deadline import check_deadline
from whyqueued.model.devices import DeviceOption, SameAttribute
from whyqueued.model.records import Value
from whyqueued.model.selectors import Taint

MOST_DEVICES_PER_CLAIM = 32
_MAX_STEPS = 5_000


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


CounterKey = tuple[str, str, str, str]
"""Driver, pool, counter set and counter. The pool is empty if it is named after its node."""


class Profile(Value, frozen=True, cache_hash=True):
    """All that a plan can tell of a device. Devices with equal profiles are interchangeable."""

    of_class: tuple[bool, ...]
    selected: tuple[Outcome, ...]
    untolerated: tuple[Taint | None, ...]
    """These three are by want."""
    values: tuple[tuple[str, str] | None, ...]
    """By constraint."""
    consumes: tuple[tuple[CounterKey, int], ...] = ()
    unmodelled: str = ""

    def usable(self, want: int) -> bool:
        return self.selected[want] is True and not self.untolerated[want]


class Supply(Value, frozen=True):
    """One node's devices. Nodes with equal supplies get one verdict."""

    devices: tuple[Profile, ...]
    taken: frozenset[int] = frozenset()
    counters: tuple[tuple[CounterKey, int], ...] = ()
    """What is left of each shared counter."""

    def without(self, used: Iterable[int]) -> "Supply":
        fresh = set(used) - self.taken
        left = dict(self.counters)
        for key, amount in (each for n in fresh for each in self.devices[n].consumes):
            if key in left:
                left[key] -= amount
        return Supply(self.devices, self.taken | fresh, tuple(left.items()))

    def free(self) -> list[int]:
        """Leaves out partitions that overlap a device in use."""
        left = dict(self.counters)
        return [
            n
            for n, each in enumerate(self.devices)
            if n not in self.taken and all(left.get(k, need) >= need for k, need in each.consumes)
        ]


Picks = tuple[tuple[Want, tuple[int, ...]], ...]


class Stopped(Exception):
    """The search met a selector that gives no answer, or something else that is beyond us."""

    def __init__(self, want: Want, why: Undecided | str) -> None:
        self.want, self.why = want, why


class Search:
    def __init__(self, plan: Plan, supply: Supply) -> None:
        self._plan, self._devices, self._taken = plan, supply.devices, supply.taken
        self._left = dict(supply.counters)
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
        if want.option.count is None:
            devices = tuple(self._selected(index, range(len(self._devices))))
            if devices and index and self._plan.wants[index - 1].request == want.request:
                # Kubernetes 1.34 takes one device, and the rest as for the first choice.
                raise Stopped(want, "a claim for all devices as a second choice")
            if devices and not self._agree(want, devices, picks):
                # The scheduler fails with an error, unless it meets a busy device first.
                raise Stopped(want, "a claim for all devices, when they break its constraint")
            free = busy.isdisjoint(devices) and self._within_counters(devices, picks)
            usable = all(self._devices[n].usable(index) for n in devices)
            if 0 < len(devices) <= space and free and usable:
                yield devices
        elif want.option.count <= space:
            candidates = [
                n
                for n, each in enumerate(self._devices)
                if n not in busy and each.selected[index] is not False
            ]
            yield from self._counted(index, want.option.count, candidates, (), picks)

    def _counted(
        self, index: int, count: int, candidates: list[int], chosen: tuple[int, ...], picks: Picks
    ) -> Iterator[tuple[int, ...]]:
        """Depth first, so that a selector fails only on a device that the scheduler reaches."""
        if len(chosen) == count:
            yield chosen
            return
        want = self._plan.wants[index]
        tried: set[Profile] = set()
        for position, device in enumerate(candidates):
            if len(chosen) + len(candidates) - position < count:
                self._selected(index, candidates[position:])
                return
            profile = self._devices[device]
            if profile in tried or not self._selected(index, [device]):
                continue
            tried.add(profile)
            self._step(want)
            more = (*chosen, device)
            suits = profile.usable(index) and self._agree(want, more, picks)
            if suits and self._within_counters(more, picks):
                yield from self._counted(index, count, candidates[position + 1 :], more, picks)

    def _step(self, want: Want) -> None:
        check_deadline()
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise Stopped(want, "a device claim with this many ways of being met")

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

    def _within_counters(self, devices: tuple[int, ...], picks: Picks) -> bool:
        if not self._left:
            return True
        drawn: dict[CounterKey, int] = {}
        for device in chain(devices, *(chosen for _, chosen in picks)):
            for key, amount in self._devices[device].consumes:
                drawn[key] = drawn.get(key, 0) + amount
        return all(self._left.get(key, amount) >= amount for key, amount in drawn.items())

    def _agree(self, want: Want, devices: tuple[int, ...], picks: Picks) -> bool:
        for constraint in want.constraints:
            bound = [
                d for other, chosen in picks if constraint in other.constraints for d in chosen
            ]
            values = {self._devices[each].values[constraint] for each in (*bound, *devices)}
            if len(values) > 1 or None in values:
                return False
        return True
