"""Each pool over time, and its time-weighted averages."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import dropwhile

from whyqueued.views.filters import Window
from whyqueued.views.history import Period, Points, use_by
from whyqueued.views.site import Site
from whyqueued.views.table import CLUSTER, MATCHING, POOL, Column, Row, Table

_COLUMNS = (
    CLUSTER,
    POOL,
    Column("start", "time"),
    Column("end", "time"),
    Column("sampled", "seconds", "SAMPLED"),
    Column("total", "GPUs", "GPUS"),
    Column("used", "GPUs", "USED"),
    Column("unavailable", "GPUs", "UNAVAIL"),
    Column("waiting", "GPUs", "WAITING"),
)


def tables(sites: Sequence[Site], history: Points, window: Window) -> list[Table]:
    columns = (*_COLUMNS, MATCHING) if sites[0].filters.on_work else _COLUMNS
    amounts = [column.name for column in columns if column.unit == "GPUs"]
    trend: list[Row] = []
    averages: list[Row] = []
    for site in sites:
        points = history.get(site.cluster, ())
        means = [_means(site, point.period) for point in points]
        for pool in site.by_pool:
            rows = [
                _row(site, pool, when, period.sampled)
                | {name: mean[pool][name] if period.sampled else None for name in amounts}
                for (when, period), mean in zip(points, means, strict=True)
            ]
            if any(row["total"] for row in rows):
                trend += dropwhile(lambda row: not row["total"], rows)
                averages.append(_average(site, pool, window, rows, amounts))
    return [Table("averages", columns, averages), Table("trend", columns, trend)]


def _means(site: Site, period: Period) -> dict[str, dict[str, float]]:
    means: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for place in filter(site.filters.takes_place, period.total):
        means[place.pool]["total"] += period.total[place] / period.sampled
        means[place.pool]["used"] += period.used[place] / period.sampled
        means[place.pool]["unavailable"] += period.unavailable[place] / period.sampled
    for pool, waiting in period.waiting.items():
        means[pool]["waiting"] = waiting / period.sampled
    if site.filters.on_work:
        for pool, use in use_by(site, [period], lambda place, _: place.pool).items():
            means[pool][MATCHING.name] = use.average
    return means


def _average(site: Site, pool: str, window: Window, rows: Sequence[Row], amounts: list[str]) -> Row:
    known = [row for row in rows if row["sampled"]]
    sampled = sum(row["sampled"] for row in known)
    means = {name: sum(row[name] * row["sampled"] for row in known) / sampled for name in amounts}
    return _row(site, pool, window, sampled) | means


def _row(site: Site, pool: str, window: Window, sampled: float) -> Row:
    when = {"start": window.start, "end": window.end, "sampled": sampled}
    return {"cluster": site.cluster, "pool": pool, **when}
