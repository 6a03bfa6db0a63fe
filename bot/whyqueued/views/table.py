"""What every view comes to: tables of plain values, and notes on what they leave out."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from whyqueued.views.filters import Filters, Window

Unit = Literal[
    "text", "flag", "count", "GPUs", "GPU-hours", "CPUs", "fraction", "bytes", "seconds", "time"
]
Row = dict[str, Any]
"""By column name. `None` is unknown, or does not apply."""


class Column(NamedTuple):
    name: str
    unit: Unit = "text"
    heading: str | None = None
    """Without one it is only exported."""
    wide: bool = False
    """It holds a list, so it gets more room than a name."""


CLUSTER = Column("cluster", heading="CLUSTER")
POOL = Column("pool", heading="POOL")
MATCHING = Column("matching_gpus", "GPUs", "MATCHING")
"""What the work that the filters choose holds of a pool."""


class Table(NamedTuple):
    name: str
    columns: Sequence[Column]
    rows: Sequence[Row]


class Note(NamedTuple):
    """Worded by the block of this name in `templates/dashboard/notes.j2`."""

    name: str
    values: Mapping[str, Any] = {}


class Figures(NamedTuple):
    tables: Sequence[Table]
    notes: Sequence[Note] = ()


class View(NamedTuple):
    """Holds only what one audience may see. Its first table is the main one."""

    name: str
    tables: Sequence[Table]
    notes: Sequence[Note]
    filters: Filters
    window: Window
    at: float
    clusters: Sequence[str]
    picture: str | None = None
    """The name of the table to draw."""

    def rows(self, table: str) -> Sequence[Row]:
        return next((each.rows for each in self.tables if each.name == table), ())

    def sum(self, column: str) -> float:
        """Of the known values in the main table."""
        return sum(row[column] or 0 for row in self.tables[0].rows)


def ratio(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole else None
