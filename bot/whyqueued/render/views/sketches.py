"""The pictures as text, for terminals and for when Slack refuses an image."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from whyqueued.views.bars import series_of
from whyqueued.views.table import CLUSTER, POOL, Column, Row, Table, View

USED, UNAVAILABLE, FREE, GAP = "█", "×", "░", "·"
_LEVELS = "▁▂▃▄▅▆▇█"
_LONGEST_LINE = 28
_LONGEST_BAR = 16


def bar(used: int, unavailable: int, free: int, longest: int = _LONGEST_BAR) -> str:
    """A character for each GPU while they fit. No part that exists is rounded away."""
    scale = min(longest / max(used + unavailable + free, 1), 1)
    parts = zip((USED, UNAVAILABLE, FREE), (used, unavailable, free), strict=True)
    return "".join(mark * max(round(gpus * scale), 1) for mark, gpus in parts if gpus)


def node_map(table: Table, view: View) -> Table:
    """Nodes that look alike share a row."""

    def look(row: Row) -> tuple[str, str, int, int, int]:
        return row["cluster"], row["pool"], row["used"], row["unavailable"], row["free"]

    names = {look(row): row["node"] for row in reversed(table.rows)}
    rows = [
        {"cluster": key[0], "pool": key[1], "gpus": bar(*key[2:]), "free": key[4]}
        | {"nodes": names[key] + (f" and {nodes - 1:,} more" if nodes > 1 else "")}
        for key, nodes in Counter(map(look, table.rows)).items()
    ]
    shown = (Column("gpus", heading="GPUS"), Column("free", "GPUs", "FREE"))
    return Table(table.name, (CLUSTER, POOL, *shown, Column("nodes", heading="NODES")), rows)


def bar_trend(table: Table, view: View) -> Table:
    sums = [sum(row[each] for each in series_of(table)) for row in table.rows]
    shown = (Column("line", heading="GPU-HOURS"), Column("peak", "GPU-hours", "MOST"))
    return Table(table.name, shown, [{"line": _line(sums, max(sums)), "peak": max(sums)}])


def trend(table: Table, view: View) -> Table:
    """Its points are averages, so the present may be higher than any of them."""
    present: dict[tuple[str, ...], float | None] = {}
    if view.window.end >= view.at:
        present |= {(row["cluster"], row["name"]): row["gpus.used"] for row in view.rows("pools")}
        present |= {(row["user"],): row["gpus_now"] for row in view.rows("users")}
    keys = [each for each in table.columns if each.unit == "text"]
    rows = []
    for names, points in series(table).items():
        peak = max(present.get(names) or 0, *(point["used"] or 0 for point in points))
        top = max(peak, *(point.get("total") or 0 for point in points))
        line = _line([point["used"] for point in points], top)
        row = {key.name: name for key, name in zip(keys, names, strict=True)}
        rows.append(row | {"line": line, "peak": peak})
    shown = (Column("line", heading="GPUS USED"), Column("peak", "GPUs", "HIGHEST"))
    return Table(table.name, (*keys, *shown), rows)


def series(table: Table) -> dict[tuple[str, ...], list[Row]]:
    """The points of each pool, or of each user."""
    keys = [each.name for each in table.columns if each.unit == "text"]
    found = defaultdict(list)
    for row in table.rows:
        found[tuple(row[key] for key in keys)].append(row)
    return found


def _line(values: Sequence[float | None], top: float) -> str:
    step = math.ceil(len(values) / _LONGEST_LINE)
    marks = []
    for start in range(0, len(values), step):
        known = [each for each in values[start : start + step] if each is not None]
        marks.append(
            _LEVELS[round(fmean(known) / (top or 1) * (len(_LEVELS) - 1))] if known else GAP
        )
    return "".join(marks)
