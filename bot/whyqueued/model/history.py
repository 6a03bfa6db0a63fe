"""The ledger's record of a workload. Redis and bundles store these: new fields need defaults."""

import msgspec

from whyqueued.model.causes import Cause
from whyqueued.model.records import Value


class Stretch(Value, frozen=True):
    """Part of a wait during which the cause stayed the same."""

    cause: Cause
    start: float = msgspec.field(name="from")
    end: float = msgspec.field(name="to")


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
    forecast: IssuedForecast | None = None
