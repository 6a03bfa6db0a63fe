"""Filters written out again, as one would type them."""

from datetime import UTC, datetime

from whyqueued.views.filters import DAY, HOUR, Filters

_NAMED = ("region", "cluster", "pool", "specification", "resource", "type", "user", "project")


def given(filters: Filters) -> dict[str, list[str]]:
    values = {name: list(map(str, getattr(filters, name))) for name in _NAMED}
    values["size"] = [_size(*each) for each in filters.size]
    values["time"] = [_length(filters.last)] if filters.last else []
    for name, at in (("since", filters.start), ("until", filters.end)):
        values[name] = [] if at is None else [f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M}"]
    values["over"] = [] if filters.over is None else [f"{filters.over * 100:g}%"]
    values["evicted"] = ["yes"] if filters.evicted else []
    return {name: each for name, each in values.items() if each}


def spelled(filters: Filters) -> str:
    pairs = (f"{name}={','.join(values)}" for name, values in given(filters).items())
    return " ".join(pairs).replace("evicted=yes", "evicted")


def _size(low: int, high: int | None) -> str:
    return f"{low}+" if high is None else str(low) if low == high else f"{low}-{high}"


def _length(seconds: float) -> str:
    if seconds > DAY and not seconds % DAY:
        return f"{seconds / DAY:g}d"
    return f"{seconds / 60:g}m" if seconds % HOUR else f"{seconds / HOUR:g}h"
