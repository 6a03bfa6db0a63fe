"""The forecast without a simulation: how much longer like jobs waited, once they had this long."""

import numpy as np

from whyqueued.diagnosis.outlook.forecast.columns import HOUR, Columns
from whyqueued.diagnosis.outlook.forecast.survival import Floats, log_wait, percentiles
from whyqueued.model.history import JobRecord

_MOST, _FEWEST = 100, 10
# Shorter waits are the time that any pod takes to start.
_A_WAIT = 60


def that_waited(history: Columns, now: float) -> Columns:
    return history.take(_waited(history, now) > _A_WAIT)


def from_past_waits(history: Columns, job: JobRecord, now: float) -> tuple[Floats, int] | None:
    """Percentiles of the log of the wait left, and how many waits they rest on.

    `history` is from `that_waited`.
    """
    so_far = max(now - job.submitted, 0)
    # A record that names no queue has its pool for a line, and one with neither fits any.
    same_line = np.isin(history.line, history.codes(job.queue or None, (job.pool,), ("",)))
    longer = history.take(same_line & (_waited(history, now) > so_far))
    size = _magnitude(longer.gpus) == _magnitude(np.array(job.gpus))
    limit = _magnitude(longer.limit) == _magnitude(np.array(job.limit or np.inf))
    for alike in (size & limit, size, np.ones(len(longer), dtype=bool)):
        jobs = longer.take(alike)
        # A burst of submissions counts as one wait.
        _, hour, together = np.unique(jobs.submitted // HOUR, False, True, True)
        recent = hour >= len(together) - _MOST
        jobs, weights = jobs.take(recent), 1 / together[hour[recent]]
        final = np.isfinite(jobs.started)
        if final.sum() >= _FEWEST and (weights @ final >= _FEWEST or alike.all()):
            left = _waited(jobs, now) - so_far
            return percentiles(log_wait(left), final, weights), int(final.sum())
    return None


def _waited(jobs: Columns, now: float) -> Floats:
    """One that was cancelled, or still waits, says only that its wait was at least so long."""
    return np.minimum(np.minimum(jobs.started, jobs.ended), now) - jobs.submitted


def _magnitude(values: Floats) -> Floats:
    return np.ceil(np.log2(np.maximum(values, 1)))
