"""A view as JSON or CSV, with its filters, units, time window and query time."""

import csv
import io
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from whyqueued.access.filter import Visible
from whyqueued.model.answer import SCHEMA_VERSION
from whyqueued.render.phrases import moment, plain
from whyqueued.render.views.nesting import nested, pools_with_details
from whyqueued.views.history_table import HISTORY_TABLE
from whyqueued.views.spelling import given, spelled
from whyqueued.views.table import Column, Table, View

# Where the list separator is a semicolon, a spreadsheet starts a new cell at each one.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])")
_QUERY = ("filters", "window_start", "window_end", "queried_at")
_WITHOUT_UNIT = ("text", "flag", "count")


def document(visible: Visible[View], notes: Sequence[str]) -> object:
    """`pools` is an array, so each pool carries the query."""
    view = visible.value._replace(tables=[_exported(table) for table in visible.value.tables])
    query = {
        "view": view.name,
        "filters": given(view.filters),
        "window": {"start": _time(view.window.start), "end": _time(view.window.end)},
        "queried_at": _time(view.at),
        "units": {table.name: _units(table) for table in view.tables},
        "notes": notes,
    }
    head = {"schema_version": SCHEMA_VERSION, "query": query}
    if view.name == "pools":
        return [pool | head for pool in pools_with_details(view)]
    tables = {table.name: [nested(table, row) for row in table.rows] for table in view.tables}
    return head | tables | ({"total": tables["total"][0]} if "total" in tables else {})


def spreadsheet(visible: Visible[View], name: str, notes: Sequence[str]) -> str:
    """An unknown value is an empty cell. The first row holds the notes, which say why."""
    view = visible.value
    table = next(each for each in view.tables if each.name == name)
    times = map(_time, (view.window.start, view.window.end, view.at))
    query = dict(zip(_QUERY, [_inert(spelled(view.filters)), *times], strict=True))
    # The history file has its own columns and no others.
    query = {} if name == HISTORY_TABLE else query | {"notes": _inert(" ".join(notes))}
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*map(_heading, table.columns), *query])
    inert = cache(_inert)
    for row in _exported(table).rows:
        cells = [inert(cell) if isinstance(cell, str) else cell for cell in row.values()]
        writer.writerow([*cells, *query.values()])
        if query:
            query["notes"] = ""
    return text.getvalue()


def _exported(table: Table) -> Table:
    names = [column.name for column in table.columns]
    columns = [
        _values(column, [row[column.name] for row in table.rows]) for column in table.columns
    ]
    return table._replace(
        rows=[dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    )


def _values(column: Column, values: list[Any]) -> list[object]:
    if column.unit == "time":
        return [None if value is None else _time(value) for value in values]
    return [round(value, 6) if isinstance(value, float) else value for value in values]


def _time(epoch: float) -> str:
    return str(moment(epoch, "%Y-%m-%dT%H:%M:%SZ"))


def _units(table: Table) -> dict[str, str]:
    return {column.name: _unit(column) for column in table.columns if _unit(column)}


def _unit(column: Column) -> str:
    return "" if column.unit in _WITHOUT_UNIT else "UTC" if column.unit == "time" else column.unit


def _heading(column: Column) -> str:
    return f"{column.name} ({_unit(column)})" if _unit(column) else column.name


def _inert(text: str) -> str:
    return _FORMULA.sub(lambda start: start[1] + "'", plain(text))
