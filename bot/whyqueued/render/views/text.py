"""A view in words: a heading, a summary, captioned tables and notes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from whyqueued.access.filter import Visible
from whyqueued.render.templates import wording
from whyqueued.render.views import sketches
from whyqueued.render.views.nesting import pools_with_details
from whyqueued.views.spelling import spelled
from whyqueued.views.table import CLUSTER, Table, View

_SKETCHES = {
    "map": sketches.node_map,
    "trend": sketches.trend,
    "fault_trend": sketches.bar_trend,
    "waiting_trend": sketches.bar_trend,
}


class Captioned(NamedTuple):
    caption: str
    table: Table
    legend: str


class ViewText:
    def __init__(self, view: Visible[View], templates: str | None = None) -> None:
        self._view, self._wording = view.value, wording(templates)
        self._several = len(self._view.clusters) > 1

    @property
    def title(self) -> str:
        return self._line("views", f"{self._view.name}_title") + self.filters

    @property
    def filters(self) -> str:
        words = spelled(self._view.filters)
        return words and " " + self._line("views", "filters", words=words)

    @property
    def summary(self) -> str:
        return self._line("views", f"{self._view.name}_summary", rows=self._view.tables[0].rows)

    @property
    def findings(self) -> list[str]:
        """Lines that follow the summary. The first is their heading."""
        return self._lines("views", f"{self._view.name}_findings")

    @property
    def notes(self) -> list[str]:
        worded = (self._line("notes", note.name, **note.values) for note in self._view.notes)
        return list(dict.fromkeys([*worded, self._line("notes", "as_of")]))

    def tables(self) -> Iterator[Captioned]:
        """Those with rows, with the columns that people read."""
        for table in self._view.tables:
            sketch = _SKETCHES.get(table.name)
            if not table.rows or self._repeats_pools(table):
                continue
            drawn = sketch(table, self._view) if sketch else table
            shown = [c for c in drawn.columns if c.heading and (self._several or c != CLUSTER)]
            if any(each != CLUSTER for each in shown):
                caption, legend = (self._line(each, table.name) for each in ("captions", "legends"))
                yield Captioned(caption, drawn._replace(columns=shown), legend)

    def pools(self) -> list[dict[str, Any]]:
        return pools_with_details(self._view)

    def card(self, pool: dict[str, Any]) -> list[str]:
        """What the tables say of one of `pools`, as lines of prose."""
        return self._lines("pool", "card", pool=pool, bar=sketches.bar)

    def _repeats_pools(self, table: Table) -> bool:
        if table.name != "specifications":
            return False
        return len({(row["cluster"], row["pool"]) for row in table.rows}) == len(table.rows)

    def _line(self, file: str, block: str, **values: Any) -> str:
        return " ".join(self._lines(file, block, **values))

    def _lines(self, file: str, block: str, **values: Any) -> list[str]:
        context = {"view": self._view, "several": self._several} | values
        return self._wording.block(f"dashboard/{file}.j2", block, **context)
