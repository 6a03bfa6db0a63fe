"""Draws how much longer each job will run, from like jobs that ran at least as long."""

import numpy as np

from whyqueued.diagnosis.outlook.forecast.columns import HOUR, Columns, group_numbers
from whyqueued.diagnosis.outlook.forecast.survival import Floats, Ints, cumulative

_MOST_EXAMPLES, _FEWEST_EXAMPLES = 600, 40
_MOST_COMPARISONS = 400_000
"""Of a job with an example. A long line gets fewer examples for each job."""
_ENOUGH_OF_ITS_OWN = 20
_SHARE_THEIR_FATE = 0.9
_LEAST_UNSEEN = 600
# A job that reaches its limit takes up to so long to let go of its GPUs.
_TO_STOP = 60


def draw_time_left(
    finished: Columns, live: Columns, now: float, futures: int, random: np.random.Generator
) -> Floats:
    """A row for each future, with a column for each of the `live` jobs."""
    # Running jobs are examples too: without them, long jobs would seem rarer than they are.
    examples = finished.followed_by(live.take(np.isfinite(live.started)))
    examples = examples.take(np.argsort(examples.started, kind="stable"))
    draws, age = _Draws(examples, now, random), live.ran(now)
    batch, stage = live.batches(), np.log2(age + 1) // 2
    chance = _chances(batch, futures, random)
    alike = group_numbers(batch, stage, live.limit, live.line)
    most = max(min(_MOST_COMPARISONS // (alike.max() + 1), _MOST_EXAMPLES), _FEWEST_EXAMPLES)
    total = np.empty((futures, len(live)))
    sets = group_numbers(live.line, stage, np.isfinite(live.limit))
    for jobs in np.split(np.argsort(sets, kind="stable"), np.cumsum(np.bincount(sets))[:-1]):
        total[:, jobs] = draws.totals(live.take(jobs), alike[jobs], chance[:, jobs], most)
    return np.maximum(np.minimum(total, live.limit + _TO_STOP) - age, 1)


def _chances(batch: Ints, futures: int, random: np.random.Generator) -> Floats:
    """Evenly spread over the futures. Jobs submitted together mostly get the same one."""
    even = np.tile((np.arange(futures)[:, None] + 0.5) / futures, (1, batch.max() + 1))
    shared = random.permuted(even, axis=0)[:, batch]
    own = 1 - random.random(shared.shape)
    alone = np.bincount(batch)[batch] == 1
    return np.where(alone | (random.random(shared.shape) < _SHARE_THEIR_FATE), shared, own)


class _Draws:
    def __init__(self, examples: Columns, now: float, random: np.random.Generator) -> None:
        self._examples, self._now, self._random = examples, now, random
        self._ran, batch = examples.ran(now), examples.batches()
        # A sweep of a hundred jobs says less than a hundred separate jobs do.
        self._worth = np.bincount(batch)[batch] ** -0.4

    def totals(self, jobs: Columns, alike: Ints, chance: Floats, most: int) -> Floats:
        """Whole run times, for jobs of one line that are of about one age."""
        rows, unit, ran = self._comparable(jobs)
        age = jobs.ran(self._now) / unit
        rows = self._most_telling(rows[ran[rows] >= age.min()], jobs, most)
        rows = rows[np.argsort(ran[rows], kind="stable")]
        _, first, kind = np.unique(alike, return_index=True, return_inverse=True)
        examples, times = self._examples.take(rows), ran[rows]
        weights = self._worth[rows] * _likeness(jobs.take(first), examples)
        ended = np.pad(cumulative(examples.finished, weights), ((0, 0), (1, 0)))
        outlived = ended[kind, np.searchsorted(times, age, "right")]
        level = outlived + chance * (1 - outlived)
        # Adding twice its row to each curve lets one search serve them all.
        curves = (ended[:, 1:] + 2 * np.arange(len(first))[:, None]).ravel()
        found = np.searchsorted(curves, level + 2 * kind) - kind * len(times)
        drawn = np.append(times, 0)[np.minimum(found, len(times))]
        # Past all experience, a job is as likely as not to double its age.
        oldest = np.maximum(np.maximum(age, times.max(initial=0)), _LEAST_UNSEEN / unit)
        unseen = oldest / (1 - self._random.random(chance.shape))
        totals: Floats = np.where((found < len(times)) & (drawn >= age), drawn, unseen)
        return totals * unit

    def _comparable(self, jobs: Columns) -> tuple[Ints, Floats, Floats]:
        """Examples, each job's unit of time, and every example's run time in its own unit.

        Jobs with a limit are compared by the share of it that they use.
        """
        examples, limited = self._examples, bool(np.isfinite(jobs.limit[0]))
        same_kind, same_line = np.isfinite(examples.limit) == limited, examples.line == jobs.line[0]
        ones = np.ones(len(jobs))
        for chosen in (same_kind & same_line, same_kind):
            if (chosen & examples.finished).sum() >= _ENOUGH_OF_ITS_OWN:
                unit, ran = (
                    (jobs.limit, self._ran / examples.limit) if limited else (ones, self._ran)
                )
                return np.flatnonzero(chosen), unit, ran
        return np.arange(len(examples)), ones, self._ran

    def _most_telling(self, rows: Ints, jobs: Columns, most: int) -> Ints:
        """The newest, and older ones that were named like these jobs."""
        older = rows[:-most]
        namesakes = older[np.isin(self._examples.stem[older], jobs.stem)]
        return np.concatenate([namesakes[-(most // 3) :], rows[-most:]])


def _likeness(jobs: Columns, examples: Columns) -> Floats:
    """A row of weights for each job."""
    owner, stem = jobs.owner[:, None] == examples.owner, jobs.stem[:, None] == examples.stem
    size, limit = jobs.gpus[:, None] == examples.gpus, jobs.limit[:, None] == examples.limit
    apart = np.abs(jobs.submitted[:, None] - examples.submitted) / (HOUR / 4)
    recent_twin = (owner & size) * 100 / (1 + apart)
    weights: Floats = (1 + 9.0 * owner) * (1 + 4.0 * size) * (1 + 9.0 * limit) * (1 + recent_twin)
    weights *= (1 + 99.0 * stem) * (1 + 9.0 * (jobs.name[:, None] == examples.name))
    return weights
