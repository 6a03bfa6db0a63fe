"""The ledger's record of a workload. Redis and bundles store these: new fields need defaults."""

import re
from collections.abc import Iterable
from enum import StrEnum, auto

import msgspec
from msgspec.structs import replace

from whyqueued.model.causes import Cause
from whyqueued.model.records import Value

HISTORY_FOR_FORECASTS = 20_000
"""A forecast looks at so many of the newest records."""


class Category(StrEnum):
    """What would have spared a stretch of waiting. The values are public."""

    SHORTAGE = auto()
    """More GPUs: there were too few free."""
    FRAGMENTATION = auto()
    QUOTA = auto()
    ORDER = auto()
    """With the two before it: GPUs were idle meanwhile."""
    FAULT = auto()
    NEVER = auto()
    """The job could not start as written, so it was no demand."""
    UNKNOWN = auto()


class Stretch(Value, frozen=True):
    """Part of a wait during which the cause stayed the same."""

    cause: Cause
    start: float = msgspec.field(name="from")
    end: float = msgspec.field(name="to")
    category: Category = Category.UNKNOWN

    @property
    def seconds(self) -> float:
        return self.end - self.start


def stretches_to_text(stretches: Iterable[Stretch]) -> str:
    """For a cell of the history file: `queue_quota_full/quota=7200 capacity_full/shortage=60`."""
    return " ".join(f"{e.cause}/{e.category}={round(e.end) - round(e.start)}" for e in stretches)


def stretches_from_text(text: str, submitted: float) -> tuple[Stretch, ...]:
    found: list[Stretch] = []
    for word in text.split():
        if not (parts := re.fullmatch(r"(\w+)/(\w+)=(\d{1,12})", word.lower(), re.ASCII)):
            raise ValueError(f"{word[:60]!r} is not like `queue_quota_full/quota=7200`")
        start = found[-1].end if found else submitted
        found.append(Stretch(Cause(parts[1]), start, start + int(parts[3]), Category(parts[2])))
    return tuple(found)


class IssuedForecast(Value, frozen=True):
    """A forecast that was made for a waiting workload, kept to be scored when it starts.

    Each triple is the 10th, 50th and 90th percentile of the wait left, in seconds from `at`.
    """

    at: float
    shown: tuple[float, float, float]
    simulated: tuple[float, float, float] | None = None
    """From the simulated futures alone, before calibration."""
    past_waits: tuple[float, float, float] | None = None
    """From the waits of like workloads alone."""


class JobRecord(Value, frozen=True, kw_only=True):
    """One workload, from submission to its end. Times are in seconds since 1970."""

    name: str
    gpus: float
    """Of all its pods together."""
    submitted: float
    started: float | None = None
    ended: float | None = None
    cluster: str = ""
    namespace: str = ""
    kind: str = ""
    queue: str = ""
    pool: str = ""
    owner: str = ""
    replicas: int = 1
    priority: int = 0
    limit: float | None = None
    """The declared limit on its run time, in seconds."""
    outcome: str = ""
    uid: str = ""
    stretches: tuple[Stretch, ...] = ()
    """Each lasts until the next begins; `wait_until` gives them with their ends."""
    forecast: IssuedForecast | None = None
    type: str = ""

    def wait_until(self, now: float) -> tuple[Stretch, ...]:
        """Its whole wait, without gaps. What nobody saw has the cause `unknown`."""
        end = min(each for each in (self.started, self.ended, now) if each is not None)
        unseen = Stretch(Cause.UNKNOWN, self.submitted, self.submitted)
        known = [unseen, *(each for each in self.stretches if each.start < end)]
        begins = [max(each.start, self.submitted) for each in known]
        spans = zip(known, begins, [*begins[1:], end], strict=True)
        return tuple(replace(each, start=a, end=b) for each, a, b in spans if b > a)


class ObservedWait(Value, frozen=True):
    """All that format 1 of bundles and of Redis kept of a wait."""

    pool: str
    gpus: int
    seconds: float

    def as_record(self, started: float, cluster: str) -> JobRecord:
        return JobRecord(
            name="",
            gpus=self.gpus,
            submitted=started - self.seconds,
            started=started,
            cluster=cluster,
            pool=self.pool,
        )
