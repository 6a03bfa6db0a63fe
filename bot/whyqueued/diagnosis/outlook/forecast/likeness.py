"""Weighs other jobs by how much their run times say about each live job's."""

from typing import NamedTuple

import numpy as np

from whyqueued.diagnosis.outlook.forecast.job_columns import (
    HOUR,
    UNNAMED,
    JobColumns,
    group_numbers,
)
from whyqueued.diagnosis.outlook.forecast.nearest_jobs import neighbors
from whyqueued.diagnosis.outlook.forecast.survival import Flags, Floats, Ints

_MOST_FINISHED, _FEWEST_FINISHED = 80, 6
"""Examples for one job, from each of the three orders."""
_MOST_COMPARISONS = 60_000
"""Of a job with a finished one, in one order. A long line gets fewer examples for each job."""
_A_RECURRING_NAME = 3
_BURST, _LONGEST_PAUSE = 600, 10_000
OVERRUN = 0.1
"""The share of its age by which a job typically outlasts like jobs that it has just passed."""
_JUST_OUTLIVED = 0.12
_LEAST_OF_AGE = 1 - 2 * OVERRUN

# Logs of weights, fitted to the traces of `make backtest`.
_SAME_OWNER, _SAME_LIMIT, _SAME_KIND, _SUBMITTED_TOGETHER = 1.0, 1.4, 0.5, 4.7
_PER_SIZE_RATIO, _PER_LIMIT_RATIO = -0.25, -0.2
_PER_TIME_APART, _PER_TIME_SINCE_END = -0.28, -0.08
_PER_PLACES_APART, _PER_PLACES_APART_SQUARED = -0.2, -0.09
_PER_PAUSE_RATIO, _PER_BURST_RATIO = -0.26, -1.2
# The traces have no names, and their queues are replayed apart, so these are not fitted.
_SAME_LINE, _SAME_STEM, _SAME_NAME = 3.0, 5.0, 4.0


class Examples(NamedTuple):
    """Each has a row for every live job."""

    rows: Ints
    weights: Floats
    """Zero where the example is of no use to that job."""
    how_many: Floats
    """One that the job has just outlived counts for little."""


class Likeness:
    def __init__(self, jobs: JobColumns, now: float) -> None:
        """`jobs` has the finished and the live ones together, in order of submission."""
        self._jobs = jobs
        since_end = np.log((now - np.minimum(jobs.ended, now) + 600) / (3 * HOUR))
        self._recency = _PER_TIME_SINCE_END * since_end * jobs.finished
        self._line, self._owner = (_as_recorded(each, jobs) for each in (jobs.line, jobs.owner))
        self._line_is_known = _finished_with(self._line, jobs) > 0
        # A stem that only one job has would keep it from jobs that are like it in all else.
        self._stem = np.where(np.bincount(jobs.stem)[jobs.stem] > 1, jobs.stem, -1)
        called = np.where(_finished_with(jobs.name, jobs) >= _A_RECURRING_NAME, jobs.name, -1)
        self.kind = group_numbers(self._owner, jobs.gpus, jobs.limit, self._stem, called)
        keys = self.kind, group_numbers(self._stem, self._line), self._line
        self._orders = [np.argsort(each, kind="stable") for each in keys]
        self._pause, self._burst = _rhythm(jobs.submitted, self.kind, self._orders[0])

    def examples(self, live: Ints, age: Floats) -> Examples:
        """For each of `live`, finished jobs that ran about its `age` or more, and earlier `live`.

        `live` is in order of falling age.
        """
        turn = np.full(len(age), -1)
        turn[live] = np.arange(len(live))
        finished = self._jobs.finished
        most = min(max(_MOST_COMPARISONS // len(live), _FEWEST_FINISHED), _MOST_FINISHED)
        ran = np.where(finished, age, -1)
        blocks, count = [], np.zeros(len(live))
        for source, order in enumerate(self._orders):
            rows, places, stands_for = neighbors(order, live, _LEAST_OF_AGE * age[live], ran, most)
            own = live[:, None]
            worth = np.where(finished[rows], _worth(age[rows], age[own]), turn[rows] < turn[own])
            worth *= stands_for > 0
            if source:
                # The order by stem gives the namesakes, and the order by time gives the rest.
                worth *= self._namesakes(own, rows) == (source == 1)
            count += worth.sum(axis=1)
            weights, usable = worth * stands_for, worth > 0
            logs = self._logs(np.broadcast_to(own, rows.shape)[usable], rows[usable])
            apart = np.log(places[usable])
            logs += (_PER_PLACES_APART + _PER_PLACES_APART_SQUARED * apart) * apart
            weights[usable] *= np.exp(logs)
            blocks.append((rows, weights))
        all_rows, all_weights = zip(*blocks, strict=True)
        return Examples(np.hstack(all_rows), np.hstack(all_weights), count)

    def _namesakes(self, job: Ints, example: Ints) -> Flags:
        return np.asarray((self._stem[job] == self._stem[example]) & (self._stem[job] >= 0))

    def _logs(self, job: Ints, example: Ints) -> Floats:
        def same(column: Ints | Floats) -> Flags:
            return np.asarray(column[job] == column[example])

        def apart(column: Floats) -> Floats:
            return np.asarray(np.abs(column[job] - column[example]))

        jobs, seconds = self._jobs, apart(self._jobs.submitted)
        logs = _SAME_OWNER * (same(self._owner) & jobs.owned[example])
        logs += _SAME_LINE * (same(self._line) & self._line_is_known[job])
        logs += self._namesakes(job, example) * (_SAME_STEM + _SAME_NAME * same(jobs.name))
        logs += _PER_SIZE_RATIO * apart(np.log(np.maximum(jobs.gpus, 1)))
        logs += _PER_LIMIT_RATIO * apart(np.log(np.where(np.isfinite(jobs.limit), jobs.limit, 1)))
        logs += self._recency[example]
        # Jobs of one kind stay alike over time: for them it is the places apart that count.
        of_its_kind = _SAME_KIND + _SUBMITTED_TOGETHER / (1 + seconds / 150)
        of_another = _PER_TIME_APART * np.log((seconds + 10) / (3 * HOUR))
        logs += same(jobs.limit) * (
            _SAME_LIMIT + np.where(same(self.kind), of_its_kind, of_another)
        )
        # What a script submits is unlike what a person does. Once it runs, its age says more.
        logs += _PER_PAUSE_RATIO * apart(self._pause)
        logs += _PER_BURST_RATIO * apart(self._burst) * ~np.isfinite(jobs.started[job])
        return np.asarray(logs)


def _worth(ran: Floats, age: Floats) -> Floats:
    """1 for a longer run. A slightly shorter one suggests that the job is about to end."""
    worth = (ran > age).astype(np.float64)
    close = (ran <= age) & (ran > _LEAST_OF_AGE * age)
    reached = ran[close] / np.broadcast_to(age, ran.shape)[close]
    worth[close] = _JUST_OUTLIVED * reached ** (1 / OVERRUN)
    return worth


def _finished_with(column: Ints, jobs: JobColumns) -> Ints:
    """For each job, how many finished jobs have its value."""
    return np.bincount(column[jobs.finished], minlength=column.max() + 1)[column]


def _as_recorded(column: Ints, jobs: JobColumns) -> Ints:
    """A history file may name no queue or owner. Its rows then stand for those it does not know."""
    unnamed = jobs.codes(UNNAMED)
    if not (unnamed and (column[jobs.finished] == unnamed[0]).any()):
        return column
    return np.where(_finished_with(column, jobs) > 0, column, unnamed[0])


def _rhythm(submitted: Floats, kind: Ints, by_kind: Ints) -> tuple[Floats, Floats]:
    """Logs of the pause to the nearest submission of its kind, and of how many came around it."""
    pauses = np.minimum(np.diff(submitted[by_kind]), _LONGEST_PAUSE)
    pauses[np.diff(kind[by_kind]) != 0] = _LONGEST_PAUSE
    clock = np.append(0, np.cumsum(pauses))
    around = np.searchsorted(clock, clock + _BURST, "right") - np.searchsorted(
        clock, clock - _BURST
    )
    pauses = np.pad(pauses, 1, constant_values=_LONGEST_PAUSE)
    logs = np.empty((2, len(kind)))
    logs[:, by_kind] = np.log([np.minimum(pauses[:-1], pauses[1:]) + 5, around])
    return logs[0], logs[1]
