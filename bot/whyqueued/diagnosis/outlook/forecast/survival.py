"""Kaplan-Meier estimates, in which a value that is not final still says "at least this much"."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

LEVELS = np.array([0.1, 0.5, 0.9])
# Waits are compared as ratios, and this keeps a few seconds from counting as a large one.
_SLACK = 60


def log_wait(seconds: Floats) -> Floats:
    return np.asarray(np.log(np.maximum(seconds, 0) + _SLACK))


def seconds_of(logs: Floats) -> tuple[float, float, float]:
    low, likely, high = np.maximum(np.exp(logs) - _SLACK, 0).round(1).tolist()
    return low, likely, high


def cumulative(final: Flags, weights: Floats) -> Floats:
    """The share that has ended by each of some sorted values, for each row of weights."""
    at_risk = np.cumsum(weights[..., ::-1], axis=-1)[..., ::-1]
    left: Floats = np.cumprod(1 - np.minimum(weights * final / at_risk, 1), axis=-1)
    return 1 - left


def percentiles(values: Floats, final: Flags, weights: Floats | None = None) -> Floats:
    """The 10th, 50th and 90th. One that lies beyond all values is given as the largest."""
    order = np.lexsort((~final, values))
    ended = cumulative(final[order], np.ones(len(values)) if weights is None else weights[order])
    return np.asarray(values[order].take(np.searchsorted(ended, LEVELS - 1e-9), mode="clip"))
