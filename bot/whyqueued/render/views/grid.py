"""A table as aligned lines of plain text."""

from collections.abc import Callable, Sequence
from typing import Any

from rich.cells import cell_len

from whyqueued.render.phrases import UNKNOWN, code, duration, moment, percent, plain
from whyqueued.views.table import Column, Row, Unit


def quantity(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or value == round(value) else f"{value:,.1f}"


def _bytes(value: float) -> str:
    shift, unit = (40, "Ti") if value >= 1 << 40 else (30, "Gi") if value >= 1 << 30 else (20, "Mi")
    return f"{quantity(value / (1 << shift))}{unit}"


_WORDS: dict[Unit, Callable[[Any], str]] = {
    "text": plain,
    "flag": lambda value: "yes" if value else "no",
    "fraction": percent,
    "bytes": _bytes,
    "seconds": duration,
    "time": lambda value: moment(value, "%Y-%m-%d %H:%M"),
}
_MOST_NAMES = 3
_LEFT = ("text", "flag", "time")


def lines(columns: Sequence[Column], rows: Sequence[Row], widest: int | None = None) -> list[str]:
    """The headings come first. A column with nothing in it is left out."""
    laid_out = []
    for column in columns:
        room = widest and widest * (3 if column.wide else 1)
        cells = [clipped(_cell(row[column.name], column.unit), room) for row in rows]
        if any(cells):
            cells.insert(0, column.heading or "")
            width = max(map(cell_len, cells))
            gaps = ((cell, " " * (width - cell_len(cell))) for cell in cells)
            laid_out.append([c + gap if column.unit in _LEFT else gap + c for c, gap in gaps])
    return ["  ".join(cells).rstrip() for cells in zip(*laid_out, strict=True)]


def stacked(columns: Sequence[Column], rows: Sequence[Row], widest: int) -> list[str]:
    """For narrow screens: each row as a line of its names, then a line of headings and values."""
    names = [each for each in columns if each.unit == "text" and not each.wide][:_MOST_NAMES]
    rest = [each for each in columns if each not in names]

    def shown(row: Row, column: Column) -> str:
        value = row[column.name]
        if column.unit == "text":
            return code(clipped(plain(value), widest * (3 if column.wide else 1)))
        return moment(value) if column.unit == "time" else _cell(value, column.unit)

    def record(row: Row) -> str:
        named = " ".join(shown(row, each) for each in names if row[each.name])
        known = (each for each in rest if row[each.name] not in (None, ""))
        figures = " · ".join(f"{_in_a_sentence(each)} {shown(row, each)}" for each in known)
        return "\n".join(filter(None, (named, figures and f"      {figures}")))

    return list(map(record, rows))


def _in_a_sentence(column: Column) -> str:
    heading = (column.heading or "").lower()
    return heading.replace("gpu", "GPU").replace("cpu", "CPU").replace("xid", "XID")


def _cell(value: object, unit: Unit) -> str:
    return UNKNOWN if value is None else _WORDS.get(unit, quantity)(value)


def clipped(text: str, widest: int | None) -> str:
    """Generated names differ at their ends, so the middle goes."""
    if widest is None or len(text) <= widest:
        return text
    tail = widest // 3
    return f"{text[: widest - tail - 1]}…{text[-tail:]}"
