"""Job records as the rows of the history file, which `adapters.history_file` reads back."""

from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec

from whyqueued.model.history import JobRecord, stretches_to_text
from whyqueued.views.table import Column, Row, Table

HISTORY_TABLE = "jobs"
_TIMES = ("submitted", "started", "ended")
_AS_THEY_ARE = ("cluster", "namespace", "kind", "queue", "pool", "owner", "replicas", "priority")
_COLUMNS = (
    "name",
    "gpus",
    *_TIMES,
    *_AS_THEY_ARE,
    "limit",
    "outcome",
    "type",
    "causes",
    "forecast",
)


def history_table(jobs: Sequence[JobRecord], now: float) -> Table:
    return Table(HISTORY_TABLE, [Column(name) for name in _COLUMNS], [_row(e, now) for e in jobs])


def _row(job: JobRecord, now: float) -> Row:
    row = msgspec.structs.asdict(job)
    return (
        row
        | {name: _iso(row[name]) for name in _TIMES}
        | {
            "gpus": _whole(job.gpus),
            "limit": job.limit and _whole(job.limit),
            "causes": stretches_to_text(job.wait_until(now)) if job.stretches else "",
            "forecast": job.forecast and msgspec.json.encode(job.forecast).decode(),
        }
    )


def _iso(moment: float | None) -> str | None:
    return (
        None
        if moment is None
        else f"{datetime.fromtimestamp(round(moment), UTC):%Y-%m-%dT%H:%M:%SZ}"
    )


def _whole(number: float) -> float:
    return int(number) if number == int(number) else number
