"""Turns the futures, or past waits, into one workload's forecast."""

from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from whyqueued.config.policy import Policy
from whyqueued.diagnosis import queues
from whyqueued.diagnosis.outlook.forecast import relevant
from whyqueued.diagnosis.outlook.forecast.calibration import Calibration
from whyqueued.diagnosis.outlook.forecast.cluster_line import ClusterLine
from whyqueued.diagnosis.outlook.forecast.futures import Futures
from whyqueued.diagnosis.outlook.forecast.job_columns import DAY, JobColumns
from whyqueued.diagnosis.outlook.forecast.past_waits import PastWaits
from whyqueued.diagnosis.outlook.forecast.survival import LEVELS, Floats, log_wait, seconds_of
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.caches import ByIdentity, cached_on_snapshot
from whyqueued.model.history import HISTORY_FOR_FORECASTS, IssuedForecast, JobRecord
from whyqueued.model.report import Start
from whyqueued.model.snapshot import Snapshot

_FEWEST_RUN_TIMES = 5
_HORIZON = 180 * DAY
"""A start later than this is given as unknown."""


class Forecast(NamedTuple):
    start: Start
    issued: IssuedForecast | None = None


class _Past:
    """The history as it was known at one moment."""

    def __init__(self, history: Sequence[JobRecord], now: float) -> None:
        fits = len(history) <= HISTORY_FOR_FORECASTS
        self.records, self._now = history if fits else relevant(history, now), now
        self.known = _columns(ByIdentity(self.records)).as_of(now)
        self.run_times = int(self.known.finished.sum())
        self.past_waits = cache(PastWaits(self.known, now).of_jobs_like)

    @cached_property
    def calibration(self) -> Calibration:
        return Calibration([each for each in self.records if each.forecast], self._now)


def forecast_of(case: Case, job: JobRecord, history: Sequence[JobRecord]) -> Forecast:
    """For work that waits and can start. `job` is what the ledger would record of it."""
    now = case.snapshot.now
    past = _past(ByIdentity(history), now)
    futures = _futures_for(case, past) if past.run_times >= _FEWEST_RUN_TIMES else None
    waits = futures.waits(case.workload.ref) if futures else None
    simulated = None if waits is None else _percentiles(waits)
    if simulated is not None and seconds_of(simulated)[1] >= _HORIZON:
        simulated = None
    like, samples = past.past_waits(_class_of(job, now)) or (None, 0)
    shown = like
    if simulated is not None:
        corrected = past.calibration.corrected(simulated, simulated if like is None else like)
        # It waits, so what starts it at once in every future has missed what holds it.
        trusted = simulated if seconds_of(simulated)[2] else like
        shown = trusted if corrected is None else corrected
    if shown is None:
        return Forecast(Start(too_little_history=futures is None))
    low, likely, high = (now + each if each < _HORIZON else None for each in seconds_of(shown))
    last = None
    if futures and waits is not None and likely is not None:
        last = _last_like(futures.waits_for_last_like(case.workload.ref), waits, likely)
    inside, scored = past.calibration.record
    so_far = [now - job.submitted + each for each in seconds_of(shown)] if shown is like else None
    start = Start(
        basis="forecast",
        p10=low,
        p50=likely,
        p90=high,
        last_p50=last,
        scored=scored,
        inside=inside,
        shortest_wait=so_far[0] if so_far else None,
        longest_wait=so_far[2] if so_far else None,
        samples=samples if so_far else past.run_times,
    )
    triples = (None if each is None else seconds_of(each) for each in (simulated, like))
    return Forecast(start, IssuedForecast(now, seconds_of(shown), *triples))


def likely_wait(case: Case, history: Sequence[JobRecord]) -> float | None:
    """From the futures alone, for comparing a changed cluster with the present one."""
    past = _past(ByIdentity(history), case.snapshot.now)
    waits = _futures_for(case, past).waits(case.workload.ref)
    likely = None if waits is None else seconds_of(_percentiles(waits))[1]
    return likely if likely is not None and likely < _HORIZON else None


def _futures_for(case: Case, past: _Past) -> Futures:
    snapshot = case.snapshot
    if not (case.draft or case.simulated):
        return _shared_futures(snapshot, snapshot.now, ByIdentity(case.policy), past)
    trees = queues.quota_trees(queues.submit(case) if case.draft else snapshot)
    line = ClusterLine(snapshot, case.policy, trees, case)
    return Futures(line, past.records, past.known, snapshot.now)


@cached_on_snapshot
def _shared_futures(
    snapshot: Snapshot, now: float, policy: ByIdentity[Policy], past: _Past
) -> Futures:
    line = ClusterLine(snapshot, policy.value, queues.quota_trees(snapshot), None)
    return Futures(line, past.records, past.known, now)


@lru_cache(maxsize=4)
def _past(history: ByIdentity[Sequence[JobRecord]], now: float) -> _Past:
    return _Past(history.value, now)


@lru_cache(maxsize=4)
def _columns(history: ByIdentity[Sequence[JobRecord]]) -> JobColumns:
    return JobColumns(history.value)


def _class_of(job: JobRecord, now: float) -> JobRecord:
    """Only what past waits are chosen by, so that a sweep's jobs share one look-up."""
    waited = round(float(f"{max(now - job.submitted, 0):.2g}"))
    return JobRecord(
        name="",
        gpus=job.gpus,
        submitted=now - waited,
        queue=job.queue,
        pool=job.pool,
        owner=job.owner,
        limit=job.limit,
    )


def _percentiles(waits: Floats) -> Floats:
    """Weibull's positions keep the range of a few futures from being too narrow."""
    ordered = np.sort(log_wait(np.minimum(waits, 2 * _HORIZON)))
    return np.array(np.interp(LEVELS * (len(ordered) + 1) - 1, np.arange(len(ordered)), ordered))


def _last_like(last: Floats | None, own: Floats, likely: float) -> float | None:
    """As much after its own start as the futures put it, so that calibration moves both."""
    if last is None:
        return None
    later, sooner = (seconds_of(_percentiles(each))[1] for each in (last, own))
    return likely + later - sooner if sooner < later < _HORIZON else None
