"""Corrects a forecast by the errors of earlier ones, and keeps their score."""

from collections.abc import Sequence
from functools import cache, cached_property
from math import inf
from typing import NamedTuple

import numpy as np

from whyqueued.diagnosis.outlook.forecast.job_columns import HOUR
from whyqueued.diagnosis.outlook.forecast.survival import LEVELS, Floats, log_wait, percentiles
from whyqueued.model.history import IssuedForecast, JobRecord

_MOST, _FEWEST = 300, 20
_SHOWN = 10
_SHARES = (1, 0.75, 0.5, 0.25, 0)
_AT_ONCE = 30
# A start is known to the second at best, and seen a sweep later at worst.
_LEEWAY = 30


class _Score(NamedTuple):
    forecast: IssuedForecast
    waited: float
    """From the forecast until the start or, if it has not started, until it was last seen."""
    started: bool


class Calibration:
    def __init__(self, history: Sequence[JobRecord], now: float) -> None:
        """`history` holds the records that have a forecast."""
        # The forecasts for one burst of submissions are right or wrong together.
        bursts = {
            (each.queue or each.pool, forecast.at // HOUR): _score(each, forecast, now)
            for each in history
            if (forecast := each.forecast) and forecast.at < now
        }
        self._scores = sorted(bursts.values(), key=lambda each: each.forecast.at)
        self._fitted = cache(self._fit)

    @cached_property
    def record(self) -> tuple[int, int]:
        """How many of the latest starts fell inside their range, and of how many."""
        started = (each for each in self._scores if each.started)
        latest = sorted(started, key=lambda each: each.forecast.at + each.waited)[-_SHOWN:]
        inside = (
            each.forecast.shown[0] - _LEEWAY <= each.waited <= each.forecast.shown[2] + _LEEWAY
            for each in latest
        )
        return sum(inside), len(latest)

    def corrected(self, simulated: Floats, past_waits: Floats) -> Floats | None:
        """`None` until enough forecasts have been scored. All three are logs of waits."""
        if fitted := self._fitted(bool(simulated[1] < log_wait(np.array(_AT_ONCE)))):
            share, shift = fitted
            return np.sort(share * simulated + (1 - share) * past_waits + shift)
        return None

    def _fit(self, at_once: bool) -> tuple[float, Floats] | None:
        """The share of simulation, and the shift of each percentile, that would have done best.

        A job that the simulation starts at once, and that waits, is held by something that the
        simulation does not know of. Such jobs are fitted apart.
        """
        scores = [
            each
            for each in self._scores
            if (simulated := each.forecast.simulated) and (simulated[1] < _AT_ONCE) == at_once
        ][-_MOST:]
        final = np.array([each.started for each in scores])
        if final.sum() < _FEWEST:
            return None
        waited = log_wait(np.array([each.waited for each in scores]))
        simulated_logs = log_wait(np.array([each.forecast.simulated for each in scores]))
        past = log_wait(np.array([s.forecast.past_waits or s.forecast.simulated for s in scores]))
        fits = []
        for share in _SHARES:
            errors = waited[:, None] - (share * simulated_logs + (1 - share) * past)
            shift = np.array([percentiles(errors[:, level], final)[level] for level in range(3)])
            # Small samples earn only part of their shift.
            shift *= 1 - share * _FEWEST / (_FEWEST + final.sum())
            fits.append((_pinball(errors[final] - shift), -share, shift))
        _, negated, shift = min(fits, key=lambda each: each[:2])
        return -negated, shift


def _score(record: JobRecord, forecast: IssuedForecast, now: float) -> _Score:
    started = inf if record.started is None else record.started
    return _Score(forecast, min(started, record.ended or inf, now) - forecast.at, started <= now)


def _pinball(errors: Floats) -> float:
    return float(np.maximum(LEVELS * errors, (LEVELS - 1) * errors).sum())
