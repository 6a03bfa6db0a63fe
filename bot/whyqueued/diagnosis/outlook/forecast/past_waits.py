"""The forecast without a simulation: how much longer like jobs waited, once they had this long."""

from functools import cache

import numpy as np

from whyqueued.diagnosis.outlook.forecast.job_columns import DAY, HOUR, UNNAMED, JobColumns
from whyqueued.diagnosis.outlook.forecast.survival import Floats, log_wait, percentiles
from whyqueued.model.history import JobRecord

_MOST, _FEWEST = 1500, 10
# Shorter waits are the time that any pod takes to start.
_A_WAIT = 60
# A job with no limit is compared as one with this limit.
_NO_LIMIT = 30 * DAY
# Logs of weights, fitted to the real waits of `make backtest`.
_SAME_OWNER, _SAME_TIME_OF_DAY = 1.5, 0.7
_PER_SIZE_RATIO, _PER_LIMIT_RATIO, _PER_TIME_APART = -1.5, -1.5, -0.6


class PastWaits:
    def __init__(self, history: JobColumns, now: float) -> None:
        self._history, self._now = history, now
        self._in_line = cache(self._that_waited)

    def of_jobs_like(self, job: JobRecord) -> tuple[Floats, int] | None:
        """Percentiles of the log of the wait left, and how many waits they rest on."""
        jobs, waited, worth = self._in_line(job.queue, job.pool)
        so_far = max(self._now - job.submitted, 0)
        longer = np.flatnonzero(waited > so_far)[-_MOST:]
        final = np.isfinite(jobs.started[longer])
        if final.sum() < _FEWEST:
            return None
        apart = job.submitted - jobs.submitted[longer]
        owners = jobs.codes(job.owner)
        logs = _SAME_OWNER * (jobs.owner[longer] == (owners[0] if owners else -1))
        logs += _SAME_TIME_OF_DAY * np.cos(apart * 2 * np.pi / DAY)
        logs += _PER_TIME_APART * np.log1p(np.abs(apart) / HOUR)
        logs += _PER_SIZE_RATIO * _log_ratio(jobs.gpus[longer], job.gpus)
        limits = np.minimum(jobs.limit[longer], _NO_LIMIT)
        logs += _PER_LIMIT_RATIO * _log_ratio(limits, min(job.limit or _NO_LIMIT, _NO_LIMIT))
        left = log_wait(waited[longer] - so_far)
        return percentiles(left, final, worth[longer] * np.exp(logs)), int(final.sum())

    def _that_waited(self, queue: str, pool: str) -> tuple[JobColumns, Floats, Floats]:
        """The jobs of one line that had to wait, their waits, and how much each counts for."""
        history = self._history
        # One that was cancelled, or still waits, says only that its wait was at least so long.
        waited = np.minimum(np.minimum(history.started, history.ended), self._now)
        waited -= history.submitted
        # A record that names no queue has its pool for a line, and one with neither fits any.
        same_line = np.isin(history.line, history.codes(queue or None, (pool,), UNNAMED))
        chosen = same_line & (waited > _A_WAIT)
        jobs = history.take(chosen)
        # A burst of submissions counts as one wait.
        _, hour, together = np.unique(jobs.submitted // HOUR, False, True, True)
        return jobs, waited[chosen], 1 / together[hour]


def _log_ratio(values: Floats, own: float) -> Floats:
    return np.asarray(np.abs(np.log(np.maximum(values, 1) / max(own, 1))))
