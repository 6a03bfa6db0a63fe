"""Job records as arrays, with a number in place of each name."""

from collections.abc import Hashable, Iterable, Sequence
from copy import copy

import numpy as np

from whyqueued.diagnosis.outlook.forecast.survival import Flags, Floats, Ints
from whyqueued.diagnosis.workloads.like_jobs import name_stem
from whyqueued.model.history import JobRecord

HOUR, DAY = 3600, 86400
UNNAMED = ("",)
"""The line of a record with no queue or pool, and the owner of one with no namespace either."""


class JobColumns:
    """A time that has not come, and a limit that was not declared, are infinite."""

    def __init__(self, records: Sequence[JobRecord], like: "JobColumns | None" = None) -> None:
        """Names get the numbers that they have in `like`, so that the two can be compared."""
        self._codes: dict[Hashable, int] = dict(like._codes) if like else {}
        self.row = np.arange(len(records))
        self.submitted = _floats(each.submitted for each in records)
        self.started = _floats(each.started for each in records)
        self.ended = _floats(each.ended for each in records)
        self.limit = _floats(each.limit or None for each in records)
        self.gpus = _floats(each.gpus for each in records)
        self.owner = self._coded(each.owner or (each.namespace,) for each in records)
        self.owned = np.array([bool(each.owner) for each in records], dtype=bool)
        """It names its owner. The jobs of a namespace that name none count as one owner's."""
        self.name = self._coded(each.name for each in records)
        self.stem = self._coded(name_stem(each.name) for each in records)
        self.line = self._coded(each.queue or (each.pool,) for each in records)
        """The queue that it waited in or, without one, its pool."""

    def __len__(self) -> int:
        return len(self.row)

    def codes(self, *names: Hashable) -> list[int]:
        return [self._codes[each] for each in names if each in self._codes]

    def take(self, rows: Ints | Flags) -> "JobColumns":
        taken = copy(self)
        vars(taken).update((name, column[rows]) for name, column in self._arrays())
        return taken

    def followed_by(self, other: "JobColumns") -> "JobColumns":
        both = copy(other)
        vars(both).update((n, np.concatenate([a, vars(other)[n]])) for n, a in self._arrays())
        return both

    def as_of(self, now: float) -> "JobColumns":
        """What was known then, in order of submission."""
        order = np.argsort(self.submitted, kind="stable")
        known = self.take(order[self.submitted[order] <= now])
        known.started = np.where(known.started <= now, known.started, np.inf)
        known.ended = np.where(known.ended <= now, known.ended, np.inf)
        return known

    @property
    def finished(self) -> Flags:
        """It ran, and has ended."""
        return np.isfinite(self.started) & np.isfinite(self.ended)

    def ran(self, now: float) -> Floats:
        until = np.minimum(self.ended, now)
        return until - np.minimum(self.started, until)

    def _coded(self, values: Iterable[Hashable]) -> Ints:
        codes = self._codes
        return np.array([codes.setdefault(each, len(codes)) for each in values], dtype=np.int64)

    def _arrays(self) -> list[tuple[str, Floats]]:
        return [(name, each) for name, each in vars(self).items() if isinstance(each, np.ndarray)]


def group_numbers(*columns: Floats | Ints | Flags) -> Ints:
    """The same number, from 0, for rows that are equal in every column."""
    order = np.lexsort(columns[::-1])
    begins = np.zeros(len(order), dtype=bool)
    for column in columns:
        begins[1:] |= column[order][1:] != column[order][:-1]
    numbers = np.empty(len(order), dtype=np.int64)
    numbers[order] = np.cumsum(begins)
    return numbers


def _floats(values: Iterable[float | None]) -> Floats:
    return np.array([np.inf if each is None else each for each in values], dtype=np.float64)
