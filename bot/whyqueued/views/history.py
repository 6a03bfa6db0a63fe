"""Allocation over time, as sums of GPU-seconds. Time without a sample counts in nothing."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

import msgspec

from whyqueued.diagnosis.nodes.pools import gpus_of
from whyqueued.model.nodes import NodeState
from whyqueued.model.quantities import count_gpus
from whyqueued.views.demand import Waiting
from whyqueued.views.filters import DAY, HOUR, Place, Sort, Window
from whyqueued.views.site import Site

K = TypeVar("K", bound=Hashable)

SPANS = (HOUR, 6 * HOUR, DAY)
"""Each sample is added to one period of each length, so a long range reads few of them."""
_MOST_POINTS = 75


class Totals(msgspec.Struct):
    """Stored: new fields need defaults."""

    sampled: float = 0.0
    """Seconds."""
    total: dict[Place, float] = {}
    used: dict[Place, float] = {}
    unavailable: dict[Place, float] = {}
    waiting: dict[str, float] = {}
    """By pool."""


class Period(Totals):
    work: dict[Place, dict[Sort, float]] = {}

    def add(self, other: "Period", factor: float = 1) -> None:
        self.sampled += other.sampled * factor
        _add(self.total, other.total, factor)
        _add(self.used, other.used, factor)
        _add(self.unavailable, other.unavailable, factor)
        _add(self.waiting, other.waiting, factor)
        for place, sorts in other.work.items():
            _add(self.work.setdefault(place, {}), sorts, factor)


class Point(NamedTuple):
    window: Window
    period: Period


Points = Mapping[str, Sequence[Point]]
"""By cluster."""


class Use(NamedTuple):
    gpu_hours: float
    average: float
    """GPUs, weighted by time, over the time that was sampled."""


def one_second_of(site: Site, waiting: Iterable[Waiting]) -> Period:
    second = Period(sampled=1)
    states: dict[Place, list[NodeState]] = defaultdict(list)
    for name, state in site.nodes.items():
        states[site.places[name]].append(state)
    for place, members in states.items():
        gpus, _ = gpus_of(members)
        second.total[place], second.used[place] = gpus.total, gpus.used
        second.unavailable[place] = gpus.unavailable
    for task in site.tasks:
        for pod in task.pods:
            if (held := count_gpus(pod.held)) and pod.node in site.places:
                _add(second.work.setdefault(site.places[pod.node], {}), {task.sort: held})
    for each in waiting:
        if each.pool:
            _add(second.waiting, {each.pool: each.gpus})
    return second


def periods_in(window: Window) -> Iterator[Window]:
    """Those of every length that it touches."""
    for span in SPANS:
        for index in range(int(window.start // span), math.ceil(window.end / span)):
            yield Window(index * span, (index + 1) * span)


def in_whole_hours(window: Window, now: float) -> Window:
    return Window(window.start // HOUR * HOUR, min(math.ceil(window.end / HOUR) * HOUR, now))


def tiles(window: Window, now: float) -> Iterator[Window]:
    """The stored periods that cover a window of whole hours, none of them twice."""
    longest = next((s for s in SPANS if window.seconds / s <= _MOST_POINTS), SPANS[-1])
    start = window.start
    while start < window.end:
        # Nothing is stored for the future, so the last period may reach into it.
        room = math.inf if window.end >= now else math.ceil((window.end - start) / HOUR) * HOUR
        span = max(s for s in SPANS if s <= min(longest, room) and not start % s)
        yield Window(start, start + span)
        start += span


def sampled_share(points: Sequence[Point], window: Window) -> float:
    return min(sum(point.period.sampled for point in points) / window.seconds, 1.0)


def use_by(site: Site, periods: Iterable[Period], key: Callable[[Place, Sort], K]) -> dict[K, Use]:
    """Of the work that the filters choose, hidden work too."""
    whole = Period()
    for period in periods:
        whole.sampled += period.sampled
        for place, sorts in period.work.items():
            if site.filters.takes_place(place):
                _add(whole.work.setdefault(place, {}), sorts)
    seconds: dict[K, float] = defaultdict(float)
    for place, sorts in whole.work.items():
        for sort, amount in sorts.items():
            if site.takes(sort):
                seconds[key(place, sort)] += amount
    return {name: Use(amount / HOUR, amount / whole.sampled) for name, amount in seconds.items()}


def _add(sums: dict[K, float], more: dict[K, float], factor: float = 1) -> None:
    for key, amount in more.items():
        sums[key] = sums.get(key, 0) + amount * factor
