"""The `users` view: who holds the GPUs, now and over time."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial

from whyqueued.model.records import Value
from whyqueued.views import tasks
from whyqueued.views.filters import Place, Sort, Window
from whyqueued.views.history import Point, Points, Use, sampled_share, use_by
from whyqueued.views.site import Site
from whyqueued.views.table import CLUSTER, POOL, Column, Figures, Row, Table

# Neither can be a label's value.
OTHER_TEAMS, NO_OWNER = "(other teams)", "(no owner)"
MOST_SERIES = 8

_USE = (Column("gpu_hours", "GPU-hours", "GPU-HOURS"), Column("average_gpus", "GPUs", "AVERAGE"))
_USER = Column("user", heading="USER")
_USERS = (
    Column("rank", "count", "#"),
    _USER,
    *_USE,
    Column("gpus_now", "GPUs", "GPUS NOW"),
    Column("tasks_now", "count", "TASKS NOW"),
)
_DETAIL = (
    _USER,
    CLUSTER,
    POOL,
    Column("project", heading="PROJECT"),
    Column("type", heading="TYPE"),
    *_USE,
)
_TREND = (_USER, Column("start", "time"), Column("end", "time"), Column("used", "GPUs"))


class Ranking(Value, frozen=True):
    """The slow part of the view, which is cached for one audience."""

    at: float
    window: Window
    sampled: dict[str, float]
    """The share of the window, by cluster."""
    use: dict[str, Use]


def ranking_of(sites: Sequence[Site], history: Points, window: Window, at: float) -> Ranking:
    sampled = {cluster: sampled_share(points, window) for cluster, points in history.items()}
    summed: dict[str, Use] = {}
    for site in sites:
        for user, use in _by_user(site, history.get(site.cluster, ())).items():
            hours, average = summed.get(user, (0, 0))
            summed[user] = Use(hours + use.gpu_hours, average + use.average)
    return Ranking(at, window, sampled, summed)


def figures(sites: Sequence[Site], ranking: Ranking | None, history: Points | None) -> Figures:
    """Without `history` there is only the ranking."""
    ranked = _ranked(sites, ranking)
    tables = [Table("users", _USERS, ranked)]
    if history:
        chosen = [row["user"] for row in ranked if row["rank"]]
        chosen = chosen if sites[0].filters.user else chosen[:MOST_SERIES]
        tables.append(Table("trend", _TREND, _trend(sites, history, chosen)))
    if any(site.filters.user for site in sites):
        tables += [Table("detail", _DETAIL, _detail(sites, history or {})), tasks.running(sites)]
    return Figures(tables)


def _name(site: Site, work: Sort) -> str:
    return (work.user or NO_OWNER).lower() if site.sees(work.project) else OTHER_TEAMS


def _by_user(site: Site, points: Sequence[Point]) -> dict[str, Use]:
    return use_by(site, (point.period for point in points), lambda _, work: _name(site, work))


def _ranked(sites: Sequence[Site], ranking: Ranking | None) -> list[Row]:
    gpus: Counter[str] = Counter()
    running: Counter[str] = Counter()
    for site in sites:
        for task in site.tasks:
            if task.holder.gpus:
                gpus[_name(site, task.sort)] += task.holder.gpus
                running[_name(site, task.sort)] += 1
    use = ranking.use if ranking else {}
    absent = (0.0, 0.0) if ranking and any(ranking.sampled.values()) else (None, None)
    users = sorted(
        {*use, *gpus},
        key=lambda user: (user == OTHER_TEAMS, -use.get(user, (0,))[0], -gpus[user], user),
    )
    return [
        {
            "rank": None if user == OTHER_TEAMS else rank,
            "user": user,
            "gpu_hours": use.get(user, absent)[0],
            "average_gpus": use.get(user, absent)[1],
            "gpus_now": gpus[user],
            "tasks_now": running[user],
        }
        for rank, user in enumerate(users, 1)
    ]


def _detail(sites: Sequence[Site], history: Points) -> list[Row]:
    rows: list[Row] = []
    for site in sites:
        periods = (point.period for point in history.get(site.cluster, ()))
        found = use_by(site, periods, partial(_detail_key, site))
        rows += (
            {"user": user, "cluster": site.cluster, "pool": pool, "project": project}
            | {"type": type, "gpu_hours": use.gpu_hours, "average_gpus": use.average}
            for (user, pool, project, type), use in found.items()
        )
    return sorted(rows, key=lambda row: (row["user"], -row["gpu_hours"]))


def _detail_key(site: Site, place: Place, work: Sort) -> tuple[str, str, str, str | None]:
    return _name(site, work), place.pool, work.project, work.type


def _trend(sites: Sequence[Site], history: Points, users: Sequence[str]) -> list[Row]:
    """A user's point is a gap if any cluster they used in the window was not sampled then."""
    series: dict[str, list[list[float | None]]] = defaultdict(list)
    for site in sites:
        points = [(p.period.sampled, _by_user(site, [p])) for p in history.get(site.cluster, ())]
        for user in users:
            if any(user in use for _, use in points):
                series[user].append(
                    [use.get(user, (0, 0.0))[1] if sampled else None for sampled, use in points]
                )
    windows = [point.window for point in next(iter(history.values()))]
    return [
        {"user": user, "start": window.start, "end": window.end}
        | {"used": None if None in parts else sum(parts)}
        for user in users
        if user in series
        for window, *parts in zip(windows, *series[user], strict=True)
    ]
