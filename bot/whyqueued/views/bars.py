"""GPU-hours by the hour, day or week in which they fell."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from whyqueued.views.filters import DAY, HOUR, Window
from whyqueued.views.table import Column, Row, Table

_MOST_BARS = 35
_STEPS = (HOUR, 6 * HOUR, DAY, 7 * DAY)


class Span(NamedTuple):
    series: str
    start: float
    end: float
    gpus: float


def bars(name: str, series: Sequence[str], spans: Iterable[Span], window: Window) -> Table:
    step = next((each for each in _STEPS if window.seconds <= each * _MOST_BARS), None)
    step = step or math.ceil(window.seconds / _MOST_BARS / DAY) * DAY
    first = window.start - window.start % min(step, DAY)
    rows: list[Row] = [
        {"start": start, "end": start + step} | dict.fromkeys(series, 0.0)
        for start in (first + n * step for n in range(math.ceil((window.end - first) / step)))
    ]
    for span in spans:
        low, high = int((span.start - first) // step), math.ceil((span.end - first) / step)
        for row in rows[max(low, 0) : max(high, 0)]:
            seconds = min(span.end, row["end"]) - max(span.start, row["start"])
            row[span.series] += span.gpus * seconds / HOUR
    amounts = (Column(each, "GPU-hours") for each in series)
    return Table(name, (Column("start", "time"), Column("end", "time"), *amounts), rows)


def series_of(table: Table) -> list[str]:
    return [each.name for each in table.columns if each.unit == "GPU-hours"]
