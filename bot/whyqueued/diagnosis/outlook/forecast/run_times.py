"""Draws how much longer each job will run, from like jobs that got as far, or nearly.

A job takes the run time of one example. The examples are finished jobs, and older live ones with
what they drew in the same future. So long jobs that have not ended yet count, as in a Kaplan-Meier
estimate, and jobs that were submitted together tend to end together.
"""

import numpy as np

from whyqueued.diagnosis.outlook.forecast.job_columns import JobColumns
from whyqueued.diagnosis.outlook.forecast.likeness import OVERRUN, Examples, Likeness
from whyqueued.diagnosis.outlook.forecast.survival import Floats, Ints

_ENOUGH_OF_ITS_OWN = 20
_SHARED_LUCK = 0.7
"""How much of being long or short a job has from its kind, beside 1 of its own."""
_UNSEEN_EXAMPLES = 0.5
_LEAST_UNSEEN = 600
# A job that reaches its limit takes up to so long to let go of its GPUs.
_TO_STOP = 60


def draw_time_left(
    finished: JobColumns, live: JobColumns, now: float, futures: int, random: np.random.Generator
) -> Floats:
    """A row for each future, with a column for each of the `live` jobs."""
    limited = np.isfinite(finished.limit)
    # Jobs with a limit are compared by the share of it that they use.
    by_share = np.isfinite(live.limit) & (limited.sum() >= _ENOUGH_OF_ITS_OWN)
    by_time = ~limited | ((~limited).sum() < _ENOUGH_OF_ITS_OWN)
    total = np.empty((futures, len(live)))
    for chosen, examples, shares in ((by_share, limited, True), (~by_share, by_time, False)):
        if chosen.any():
            jobs = finished.take(examples).followed_by(live.take(chosen))
            total[:, chosen] = _run_times(jobs, shares, now, futures, random).T
    return np.maximum(np.minimum(total, live.limit + _TO_STOP) - live.ran(now), 1)


def _run_times(
    jobs: JobColumns, shares: bool, now: float, futures: int, random: np.random.Generator
) -> Floats:
    """A row for each of `jobs` that has not finished, with a column for each future."""
    by_submission = np.argsort(jobs.submitted, kind="stable")
    jobs = jobs.take(by_submission)
    if not shares:
        jobs.limit = np.full(len(jobs), np.inf)
    unit = jobs.limit if shares else np.ones(len(jobs))
    age = jobs.ran(now) / unit
    live = np.flatnonzero(~jobs.finished)
    live = live[np.argsort(-age[live], kind="stable")]
    likeness = Likeness(jobs, now)
    examples = likeness.examples(live, age)
    taken = _choose(
        examples, np.where(jobs.finished, age, np.inf), likeness.kind[live], futures, random
    )
    # Past all experience, a job is as likely as not to double its age.
    chance = 1 - random.random(taken.shape)
    unseen = np.maximum(age, _LEAST_UNSEEN / unit)[live, None] / chance
    overrun = age[live, None] * (1 - OVERRUN * np.log(chance))
    drawn = np.where(taken < 0, unseen, np.where(age[taken] > age[live, None], age[taken], overrun))
    turn = np.full(len(jobs) + 1, -1)
    turn[live] = np.arange(len(live))
    source = np.where(turn[taken] < 0, turn[live, None], turn[taken])
    # Each pass halves the chains of jobs that took from one another.
    for _ in range(len(live).bit_length()):
        source = np.take_along_axis(source, source, axis=0)
    totals: Floats = np.take_along_axis(drawn, source, axis=0) * unit[live, None]
    return totals[np.argsort(by_submission[live])]


def _choose(
    examples: Examples, ran: Floats, kind: Ints, futures: int, random: np.random.Generator
) -> Ints:
    """Each job's example in each future, or -1 for none. `ran` is infinite for a live one."""
    ascending = np.argsort(ran[examples.rows], axis=1)
    rows = np.take_along_axis(examples.rows, ascending, axis=1)
    weights = np.take_along_axis(examples.weights, ascending, axis=1)
    count = examples.how_many[:, None]
    weights /= np.where(count, weights.sum(axis=1, keepdims=True), 1)
    of_finished = (weights * np.isfinite(ran[rows])).sum(axis=1, keepdims=True)
    unseen = _UNSEEN_EXAMPLES / (count + _UNSEEN_EXAMPLES)
    which = _spread_evenly(random.random((len(rows), futures)), random)
    level = (which - unseen) / np.where(count, 1 - unseen, 1)
    level = np.where(level < of_finished, of_finished * _luck(kind, futures, random), level)
    # Adding twice its row to each running sum lets one search serve them all.
    row = np.arange(len(rows))[:, None]
    found = np.searchsorted((np.cumsum(weights, axis=1) + 2 * row).ravel(), level + 2 * row)
    return np.where(which < unseen, -1, rows.take(found, mode="clip"))


def _luck(kind: Ints, futures: int, random: np.random.Generator) -> Floats:
    """From 0 for the shortest finished example to 1 for the longest."""
    kinds, numbers = np.unique(kind, return_inverse=True)
    shared, own = (random.normal(size=(each, futures)) for each in (len(kinds), len(kind)))
    return _spread_evenly(own + _SHARED_LUCK * shared[numbers], random)


def _spread_evenly(draws: Floats, random: np.random.Generator) -> Floats:
    """For each row, one chance from each equal part of the range, ranked as its draws are."""
    ranks = np.argsort(np.argsort(draws, axis=1), axis=1)
    return np.asarray((ranks + random.uniform(0.001, 0.999, ranks.shape)) / draws.shape[1])
