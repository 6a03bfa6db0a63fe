"""The `waits` view: where waiting time goes, beside the period before."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from whyqueued.model.causes import Cause
from whyqueued.model.history import Category, JobRecord, Stretch
from whyqueued.views.bars import Span, bars
from whyqueued.views.filters import HOUR, Window
from whyqueued.views.table import Column, Row, Table, ratio

NO_NAME = "(none)"
# Any pod takes about so long to start.
_NO_WAIT = 60

_FIGURES = (
    Column("jobs", "count", "JOBS"),
    Column("started", "count"),
    Column("p50", "seconds", "MEDIAN"),
    Column("p90", "seconds", "90TH"),
    Column("gpu_hours", "GPU-hours", "GPU-H"),
    Column("jobs_before", "count"),
    Column("p50_before", "seconds"),
    Column("p90_before", "seconds"),
    Column("gpu_hours_before", "GPU-hours", "BEFORE"),
)
_SPLIT = (
    Column("category", heading="WHY"),
    Column("gpu_hours", "GPU-hours", "GPU-H"),
    Column("share", "fraction", "SHARE"),
    Column("gpu_hours_before", "GPU-hours", "BEFORE"),
)
_DEMAND = [each for each in Category if each is not Category.NEVER]


class _Wait(NamedTuple):
    job: JobRecord
    stretches: Sequence[Stretch]
    seconds: float | None
    """From submission to start, if it has started."""

    @property
    def could_never_start(self) -> bool:
        return self.seconds is None and any(
            s.category is Category.NEVER for s in self.stretches[-1:]
        )

    @property
    def main_cause(self) -> str:
        seconds: Counter[Cause] = Counter()
        for each in self.stretches:
            seconds[each.cause] += round(each.seconds)
        cause, longest = next(iter(seconds.most_common(1)), (Cause.NONE, 0))
        return Cause.NONE if cause is Cause.UNKNOWN and longest < _NO_WAIT else cause

    def gpu_hours(self) -> Iterator[tuple[Stretch, float]]:
        return ((each, self.job.gpus * each.seconds / HOUR) for each in self.stretches)


def tables(
    jobs: Sequence[JobRecord], earlier: Sequence[JobRecord] | None, window: Window, now: float
) -> list[Table]:
    """`jobs` were submitted in `window`, and `earlier` in the period before, if that is known."""
    every, every_before = (_waits(each or (), now) for each in (jobs, earlier))
    waits, before = ([w for w in each if not w.could_never_start] for each in (every, every_before))
    known = earlier is not None

    def grouped(name: str, heading: str, key: Callable[[_Wait], str]) -> Table:
        present, past = _by(waits, key), _by(before, key)
        rows: list[Row] = [
            {name: each} | _compared(present[each], past[each] if known else None)
            for each in present.keys() | past.keys()
        ]
        rows.sort(key=lambda row: (-row["gpu_hours"], -row["jobs"], row[name]))
        return Table(f"by_{name}", (Column(name, heading=heading), *_FIGURES), rows)

    sizes = grouped("size", "GPUS", lambda each: _size(each.job.gpus))
    hopeless = {"could_never_start": len(every) - len(waits)}
    return [
        Table(
            "total",
            (
                *(each._replace(heading=None) for each in _FIGURES),
                Column("could_never_start", "count"),
            ),
            [_compared(waits, before if known else None) | hopeless],
        ),
        Table("split", _SPLIT, _split(every, every_before if known else None)),
        grouped("cause", "CAUSE", lambda each: each.main_cause),
        grouped("namespace", "TEAM", lambda each: each.job.namespace or NO_NAME),
        grouped("queue", "QUEUE", lambda each: each.job.queue or NO_NAME),
        sizes._replace(rows=sorted(sizes.rows, key=lambda row: int(row["size"].split("-")[-1]))),
        _trend(waits, window),
    ]


def _waits(jobs: Sequence[JobRecord], now: float) -> list[_Wait]:
    return [
        _Wait(job, job.wait_until(now), None if at is None or at > now else at - job.submitted)
        for job in jobs
        for at in (job.started,)
    ]


def _by(waits: Sequence[_Wait], key: Callable[[_Wait], str]) -> dict[str, list[_Wait]]:
    groups = defaultdict(list)
    for each in waits:
        groups[str(key(each))].append(each)
    return groups


def _compared(waits: Sequence[_Wait], before: Sequence[_Wait] | None) -> Row:
    past = _figures(before or ())
    del past["started"]
    return _figures(waits) | {f"{k}_before": None if before is None else v for k, v in past.items()}


def _figures(waits: Sequence[_Wait]) -> Row:
    """Work that has not started counts in GPU-hours, and has no wait to take percentiles of."""
    seconds = sorted(each.seconds for each in waits if each.seconds is not None)
    return {
        "jobs": len(waits),
        "started": len(seconds),
        "p50": _percentile(seconds, 0.5),
        "p90": _percentile(seconds, 0.9),
        "gpu_hours": sum(hours for each in waits for _, hours in each.gpu_hours()),
    }


def _percentile(ordered: Sequence[float], level: float) -> float | None:
    if not ordered:
        return None
    place = level * (len(ordered) - 1)
    low, high = ordered[math.floor(place)], ordered[math.ceil(place)]
    return low + (high - low) * (place % 1)


def _size(gpus: float) -> str:
    """1, 2, 3-4, 5-8 and so on."""
    top = 1 << max(math.ceil(gpus) - 1, 0).bit_length()
    return "0" if not gpus else str(top) if top <= 2 else f"{top // 2 + 1}-{top}"


def _split(waits: Sequence[_Wait], before: Sequence[_Wait] | None) -> list[Row]:
    present, past = _by_category(waits), _by_category(before or ())
    demand = sum(present[each] for each in _DEMAND)
    return [
        {
            "category": each.value,
            "gpu_hours": present[each],
            "share": None if each is Category.NEVER else ratio(present[each], demand),
            "gpu_hours_before": None if before is None else past[each],
        }
        for each in Category
        if present[each] or past[each]
    ]


def _by_category(waits: Sequence[_Wait]) -> dict[Category, float]:
    found = dict.fromkeys(Category, 0.0)
    for wait in waits:
        for stretch, hours in wait.gpu_hours():
            found[Category.NEVER if wait.could_never_start else stretch.category] += hours
    return found


def _trend(waits: Sequence[_Wait], window: Window) -> Table:
    spans = (
        Span(stretch.category, stretch.start, stretch.end, wait.job.gpus)
        for wait in waits
        for stretch in wait.stretches
        if stretch.category is not Category.NEVER
    )
    table = bars("waiting_trend", [each.value for each in _DEMAND], spans, window)
    return table if waits else table._replace(rows=[])
