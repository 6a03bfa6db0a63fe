"""Finds the jobs whose run times say most about each live job's, and weighs them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from whyqueued.diagnosis.outlook.forecast.columns import HOUR, UNNAMED, Columns, group_numbers
from whyqueued.diagnosis.outlook.forecast.survival import Flags, Floats, Ints

_MOST_FINISHED, _FEWEST_FINISHED = 80, 6
"""Examples for one job, from each of the three orders."""
_LIVE_PER_FINISHED = 3 / 8
_MOST_COMPARISONS = 60_000
"""Of a job with a finished one, in one order. A long line gets fewer examples for each job."""
_A_RECURRING_NAME = 3
_BURST, _LONGEST_PAUSE = 600, 10_000

# Logs of weights, fitted to the traces of `make backtest`.
_SAME_OWNER, _SAME_LIMIT, _SAME_KIND, _SUBMITTED_TOGETHER = 1.0, 1.4, 0.5, 5.2
_PER_SIZE_RATIO, _PER_TIME_APART, _PER_PLACES_APART = -0.25, -0.28, -0.42
_PER_PAUSE_RATIO, _PER_BURST_RATIO = -0.26, -1.2
# The traces have no names, and their queues are replayed apart, so these are not fitted.
_SAME_LINE, _SAME_STEM, _SAME_NAME = 3.0, 5.0, 4.0


class Examples(NamedTuple):
    """Each has a row for every live job."""

    rows: Ints
    weights: Floats
    """Zero where the example is of no use to that job."""


class Likeness:
    def __init__(self, jobs: Columns) -> None:
        """`jobs` has the finished and the live ones together, in order of submission."""
        self._jobs = jobs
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
        """For each of `live`, finished jobs that ran longer than its `age`, and earlier `live`.

        `live` is in order of falling age.
        """
        turn = np.full(len(age), -1)
        turn[live] = np.arange(len(live))
        finished = self._jobs.finished
        most = min(max(_MOST_COMPARISONS // len(live), _FEWEST_FINISHED), _MOST_FINISHED)
        stages = np.flatnonzero(np.diff(np.log2(age[live] + 1e-9) // 1)) + 1
        blocks = []
        for source, order in enumerate(self._orders):
            windows = list(_windows(order, np.split(live, stages), finished, age, turn, most))
            rows, places = (np.vstack(each) for each in zip(*windows, strict=True))
            own = live[:, None]
            usable = np.where(finished[rows], age[rows] > age[own], turn[rows] < turn[own])
            usable &= np.isfinite(places)
            if source:
                # The order by stem gives the namesakes, and the order by time gives the rest.
                usable &= self._namesakes(own, rows) == (source == 1)
            weights = np.zeros(rows.shape)
            logs = self._logs(np.broadcast_to(own, rows.shape)[usable], rows[usable])
            weights[usable] = np.exp(logs + _PER_PLACES_APART * np.log(places[usable]))
            blocks.append((rows, weights))
        return Examples(*(np.hstack(each) for each in zip(*blocks, strict=True)))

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
        # Jobs of one kind stay alike over time: for them it is the places apart that count.
        of_its_kind = _SAME_KIND + _SUBMITTED_TOGETHER / (1 + seconds / 60)
        of_another = _PER_TIME_APART * np.log((seconds + 10) / (3 * HOUR))
        logs += same(jobs.limit) * (
            _SAME_LIMIT + np.where(same(self.kind), of_its_kind, of_another)
        )
        # What a script submits is unlike what a person does. Once it runs, its age says more.
        logs += _PER_PAUSE_RATIO * apart(self._pause)
        logs += _PER_BURST_RATIO * apart(self._burst) * ~np.isfinite(jobs.started[job])
        return np.asarray(logs)


def _finished_with(column: Ints, jobs: Columns) -> Ints:
    """For each job, how many finished jobs have its value."""
    return np.bincount(column[jobs.finished], minlength=column.max() + 1)[column]


def _as_recorded(column: Ints, jobs: Columns) -> Ints:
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


def _windows(
    order: Ints, stages: list[Ints], finished: Flags, age: Floats, turn: Ints, most: int
) -> Iterator[tuple[Ints, Floats]]:
    """For the jobs of each stage of age, their neighbours in `order`, and how many places off."""
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    ran, turn_of = np.where(finished, age, -1)[order], turn[order]
    live = np.flatnonzero(turn_of >= 0)
    most_live = int(most * _LIVE_PER_FINISHED)
    for jobs in stages:
        longer, earlier = np.flatnonzero(ran > age[jobs[-1]]), live[turn_of[live] <= turn[jobs[-1]]]
        # A waiting job learns only from those before it.
        after = most_live // 2 if age[jobs[-1]] else 0
        both = (
            _nearest(longer, place[jobs], most, most // 2),
            _nearest(earlier, place[jobs], most_live, after),
        )
        yield order[np.hstack([each[0] for each in both])], np.hstack([each[1] for each in both])


def _nearest(among: Ints, places: Ints, count: int, after: int) -> tuple[Ints, Floats]:
    """`count` of `among` around each place. If there are too few, the rest are infinitely far."""
    at = np.searchsorted(among, places)[:, None]
    chosen = np.maximum(np.minimum(at + after, len(among)) - count, 0) + np.arange(count)
    apart = np.where(chosen < len(among), np.abs(chosen - at + 0.5) + 0.5, np.inf)
    return np.append(among, 0).take(chosen, mode="clip"), apart
