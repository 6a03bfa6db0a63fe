"""Trends and the node-by-GPU map, as PNG, sized so that their text can be read on a phone."""

import io
import math
import threading
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC
from itertools import accumulate, groupby

from matplotlib import dates, rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from whyqueued.access.filter import Visible
from whyqueued.render.phrases import count, plain
from whyqueued.render.views.grid import clipped
from whyqueued.render.views.sketches import series
from whyqueued.views.bars import series_of
from whyqueued.views.filters import DAY
from whyqueued.views.table import MATCHING, Row, Table, View
from whyqueued.views.users import MOST_SERIES

MOST_PANELS = 8
_MOST_NAMED_NODES, _MOST_RULED_NODES, _MOST_RULED_GPUS = 12, 60, 16
# Okabe and Ito's colours, which colour-blind people can tell apart.
_BLUE, _ORANGE, _GREEN, _RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
_PALETTE = (_BLUE, _ORANGE, _GREEN, _RED, "#CC79A7", "#56B4E9", "#000000", "#999933")
_LAYERS = {
    "used": "#B8C4CE",
    "unavailable": "#4D4D4D",
    "free, on a partly used node": _ORANGE,
    "whole free node": _GREEN,
}
_BARS = {
    "shortage": ("too few GPUs", _BLUE),
    "fragmentation": ("GPUs scattered", _ORANGE),
    "quota": ("quota", _GREEN),
    "order": ("order in line", "#CC79A7"),
    "fault": ("faults", _RED),
    "unknown": ("not recorded", "#B8C4CE"),
    "unavailable": ("unavailable", _RED),
}
_BAR_TITLES = {"waiting_trend": "GPU-hours waited", "fault_trend": "GPU-hours lost to faults"}
_WIDTH, _TITLE, _LEGEND_ROW = 4.4, 0.35, 0.22
# Matplotlib's settings are global, and it is not thread-safe.
_DRAWING = threading.Lock()

_Panels = dict[str, list[Row]]


def chart(visible: Visible[View]) -> bytes | None:
    """`None` when there is nothing to draw."""
    view = visible.value
    table = next((each for each in view.tables if each.name == view.picture), None)
    if table is None or not table.rows:
        return None
    with _DRAWING, rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        if table.name in _BAR_TITLES:
            figure = _bars(table)
        elif view.name == "users":
            figure = _users({user: rows for (user,), rows in series(table).items()})
        else:
            pools: _Panels = defaultdict(list)
            for row in table.rows:
                where = f" in {row['cluster']}" if len(view.clusters) > 1 else ""
                pools[_label(row["pool"] + where)].append(row)
            figure = (
                _map(pools) if table.name == "map" else _panels(pools, _pool_trend, 1.3, 0.5, 6)
            )
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=200, pil_kwargs={"compress_level": 1})
    return image.getvalue()


def _panels(
    panels: _Panels,
    draw: Callable[[Axes, str, list[Row]], None],
    height: float,
    foot: float,
    labels: int = 4,
) -> Figure:
    """One above another. Sizes, in inches, and titles are fixed: automatic layout is slow."""
    shown = list(panels.items())[:MOST_PANELS]
    each = _TITLE + height + foot
    head = 0.15 + _LEGEND_ROW * math.ceil(labels / 2)
    whole = head + each * len(shown)
    figure = Figure((_WIDTH, whole))
    legend: dict[str, Artist] = {}
    for index, (name, rows) in enumerate(shown, 1):
        bottom = whole - head - each * index + foot
        axes = figure.add_axes((0.12, bottom / whole, 0.82, height / whole))
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        axes.spines[["top", "right"]].set_visible(False)
        draw(axes, name, rows)
        marks, names = axes.get_legend_handles_labels()
        legend |= dict(zip(names, marks, strict=True))
    figure.legend(legend.values(), legend, loc="upper center", ncols=2, frameon=False)
    if len(panels) > len(shown):
        figure.text(0.97, 0.002, f"first {len(shown)} of {len(panels)} pools", ha="right")
    return figure


def _bars(table: Table) -> Figure:
    def draw(axes: Axes, title: str, rows: list[Row]) -> None:
        edges, below = _time_axis(axes, rows), [0.0] * len(rows)
        for name in shown:
            (label, colour), heights = _BARS[name], [row[name] for row in rows]
            width = 0.9 * (edges[1] - edges[0])
            axes.bar(edges[::2], heights, width, below, align="edge", color=colour, label=label)
            below = [low + more for low, more in zip(below, heights, strict=True)]
        axes.set_title(title, loc="left", y=1, size=10)

    every = series_of(table)
    shown = [name for name in every if any(row[name] for row in table.rows)] or every[:1]
    return _panels({_BAR_TITLES[table.name]: list(table.rows)}, draw, 2.2, 0.5, len(shown))


def _map(pools: _Panels) -> Figure:
    named = any(len(nodes) <= _MOST_NAMED_NODES for nodes in pools.values())
    return _panels(pools, _pool_map, *((1.4, 0.75) if named else (1.0, 0.15)))


def _pool_map(axes: Axes, name: str, nodes: list[Row]) -> None:
    """A column for each node, a cell for each GPU."""
    stacks = [
        list(accumulate([0, n["used"], n["unavailable"], n["stranded"], n["free"] - n["stranded"]]))
        for n in nodes
    ]
    levels, edges = list(zip(*stacks, strict=True)), range(len(nodes) + 1)
    for (label, colour), low, high in zip(_LAYERS.items(), levels, levels[1:], strict=False):
        axes.fill_between(edges, [*low, 0], [*high, 0], step="post", fc=colour, label=label)
    tallest = max(node["total"] for node in nodes)
    if tallest <= _MOST_RULED_GPUS:
        axes.hlines(range(1, tallest), 0, len(nodes), "white", linewidth=1)
    if len(nodes) <= _MOST_RULED_NODES:
        axes.vlines(edges, 0, tallest, "white", linewidth=min(5, _MOST_RULED_NODES / len(nodes)))
    if len(nodes) <= _MOST_NAMED_NODES:
        names = [_label(node["node"], 12) for node in nodes]
        middles = [edge + 0.5 for edge in edges[:-1]]
        axes.set_xticks(middles, names, rotation=40, ha="right", rotation_mode="anchor", size=9)
    else:
        axes.set_xticks([])
    axes.set(xlim=(0, max(len(nodes), _MOST_NAMED_NODES // 2)), ylim=(0, tallest))
    axes.spines["bottom"].set_visible(False)
    free, stranded = (sum(node[key] for node in nodes) for key in ("free", "stranded"))
    title = f"{_label(name, 20)}: {count(free, 'GPU')} free, {stranded:,} stranded"
    axes.set_title(title, loc="left", y=1, size=10)


def _pool_trend(axes: Axes, name: str, points: list[Row]) -> None:
    edges, used = _time_axis(axes, points), _values(points, "used")
    lost = [low + more for low, more in zip(used, _values(points, "unavailable"), strict=True)]
    axes.fill_between(edges, lost, fc=_LAYERS["unavailable"], lw=0, label="unavailable")
    axes.fill_between(edges, used, fc="#8FBFDF", lw=0, label="used")
    lines = {"total": ("total", "black"), "waiting": ("waiting", _RED)}
    if MATCHING.name in points[0]:
        lines[MATCHING.name] = ("matching the filters", _BLUE)
    for key, (label, colour) in lines.items():
        axes.plot(edges, _values(points, key), color=colour, lw=1.6, label=label)
    axes.set_ylim(0, axes.get_ylim()[1] * 1.05)
    axes.set_title(f"GPUs in {name}", loc="left", y=1, size=10)


def _users(users: _Panels) -> Figure:
    def draw(axes: Axes, title: str, every: list[Row]) -> None:
        edges = _time_axis(axes, every)
        for (user, points), colour in zip(shown, _PALETTE, strict=False):
            # Matplotlib leaves a label that starts with an underscore out of the legend.
            held, label = _values(points, "used"), _label(user, 14).lstrip("_")
            axes.plot(edges, held, color=colour, lw=1.8, label=label)
        axes.set_ylim(0)
        axes.set_title(title, loc="left", y=1, size=10)

    shown = list(users.items())[:MOST_SERIES]
    part = f" (first {len(shown)} of {len(users)} users)" if len(users) > len(shown) else ""
    return _panels({f"GPUs held{part}": shown[0][1]}, draw, 2.2, 0.5, len(shown) + 1)


def _time_axis(axes: Axes, points: Sequence[Row]) -> list[float]:
    """Marks the gaps, and returns both edges of each period in days, as matplotlib counts."""
    edges = [point[side] / DAY for point in points for side in ("start", "end")]
    for unknown, run in groupby(points, lambda point: point.get("used", 0) is None):
        if unknown and (gap := list(run)):
            start, end = gap[0]["start"] / DAY, gap[-1]["end"] / DAY
            axes.axvspan(start, end, fc="none", ec="#BBBBBB", hatch="//", lw=0, label="no samples")
    pattern = "%H:%M UTC\n%d %b" if edges[-1] - edges[0] < 3 else "%d %b"
    locator = dates.AutoDateLocator(UTC, minticks=2, maxticks=5)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.DateFormatter(pattern, UTC))  # type: ignore[no-untyped-call]
    axes.set_xlim(edges[0], edges[-1])
    return edges


def _values(points: Sequence[Row], key: str) -> list[float]:
    """One for each edge: `Axes.stairs` draws the same steps, but is slow to find their limits."""
    return [math.nan if point[key] is None else point[key] for point in points for _ in range(2)]


def _label(text: str, widest: int = 40) -> str:
    return clipped(plain(text), widest)
