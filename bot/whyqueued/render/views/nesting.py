"""Rows as nested objects."""

from collections import defaultdict
from typing import Any

from whyqueued.views.table import Row, Table, View


def nested(table: Table, row: Row) -> dict[str, Any]:
    """The column `gpus.free` becomes `free` inside `gpus`."""
    found: dict[str, Any] = {}
    for column in table.columns:
        outer, _, name = column.name.rpartition(".")
        (found.setdefault(outer, {}) if outer else found)[name] = row[column.name]
    return found


def pools_with_details(view: View) -> list[dict[str, Any]]:
    """Each pool, with its rows of the view's other tables under their names."""
    main, *others = view.tables
    details = defaultdict(list)
    for table in others:
        for row in table.rows:
            detail = nested(table, row)
            details[table.name, detail.pop("cluster"), detail.pop("pool")].append(detail)
    return [
        nested(main, row) | {t.name: details[t.name, row["cluster"], row["name"]] for t in others}
        for row in main.rows
    ]
