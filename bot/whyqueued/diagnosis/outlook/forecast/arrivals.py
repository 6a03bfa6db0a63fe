"""Work that will be submitted later and may overtake: what came after earlier moments like now."""

from collections.abc import Iterator, Sequence
from math import inf

import numpy as np
from msgspec.structs import replace

from whyqueued.diagnosis.outlook.forecast.cluster_line import ClusterLine
from whyqueued.diagnosis.outlook.forecast.job_columns import DAY, HOUR, JobColumns
from whyqueued.diagnosis.outlook.forecast.line import NONE, Arrival, Job
from whyqueued.diagnosis.outlook.forecast.survival import Floats
from whyqueued.model.history import JobRecord

_AGO = np.arange(12 * HOUR, 14 * DAY, HOUR / 2)
"""The moments to choose from. A more recent one would have too few hours to repeat."""
_BUSY_OVER = (HOUR / 2, 6 * HOUR, DAY)
# Logs of weights, fitted to the traces of `make backtest`.
_SAME_TIME_OF_DAY, _PER_SUBMISSIONS_RATIO = 2.0, -2.0
_LEAST_UNFINISHED = 600


class LaterArrivals:
    def __init__(
        self, line: ClusterLine, history: Sequence[JobRecord], known: JobColumns, now: float
    ) -> None:
        """`known` holds `history` as of `now`."""
        # Work that was given up before it started took nothing from anybody.
        competed = np.isfinite(known.started) | ~np.isfinite(known.ended)
        since = now - _AGO[-1] - max(_BUSY_OVER)
        recent = known.take((known.submitted >= since) & competed & (known.gpus > 0))
        shapes = _Shapes(line)
        numbers = np.array([shapes.of(history[row]) for row in recent.row.tolist()], dtype=np.int64)
        recent, self._shapes = recent.take(numbers != NONE), numbers[numbers != NONE].tolist()
        ran = recent.ran(now)
        ran = np.where(recent.finished, ran, 2 * ran + _LEAST_UNFINISHED)
        self._run_times = np.maximum(np.minimum(ran, recent.limit), 1).tolist()
        self._priorities = [history[row].priority for row in recent.row.tolist()]
        self._submitted, self._now = recent.submitted, now
        # Before the history began, no submissions are known, which is not a quiet time.
        self._moments = now - _AGO[max(now - known.submitted.min(initial=now), DAY) >= _AGO]

    def draw(self, futures: int, most: int, random: np.random.Generator) -> list[Iterator[Arrival]]:
        """For each future, what followed a moment at about this hour that was about as busy."""
        logs = _SAME_TIME_OF_DAY * np.cos((self._now - self._moments) * 2 * np.pi / DAY)
        for span in _BUSY_OVER:
            then, now = (self._busy(each, span) for each in (self._moments, np.array(self._now)))
            logs += _PER_SUBMISSIONS_RATIO * np.abs(then - now)
        shares = np.cumsum(np.exp(logs))
        levels = (random.permutation(futures) + 0.5) / futures * shares[-1]
        chosen = self._moments[np.searchsorted(shares, levels)]
        return [self._after(moment, most) for moment in chosen.tolist()]

    def _busy(self, until: Floats, span: float) -> Floats:
        first, last = np.searchsorted(self._submitted, [until - span, until], "right")
        return np.asarray(np.log1p(last - first))

    def _after(self, moment: float, most: int) -> Iterator[Arrival]:
        for row in range(self._submitted.searchsorted(moment), len(self._submitted))[:most]:
            job = Job(self._shapes[row], self._priorities[row], self._submitted.item(row) - moment)
            yield job, self._run_times[row]


class _Shapes:
    """The shape of each kind of past job, or `NONE` if it could delay nothing that waits."""

    def __init__(self, line: ClusterLine) -> None:
        self._builder = builder = line.builder
        self._known: dict[tuple[str, str, float, int, int], int] = {}
        shapes = list(builder.shapes)
        waiting = [each for each in line.members if each.job.shape != NONE]
        flavors = [f for shape in {e.job.shape for e in waiting} for f in shapes[shape].flavors]
        self._roots = {self._root(each.quota) for each in flavors} - {NONE}
        self._nodes = 0
        for flavor in flavors:
            for pods in flavor.pods:
                self._nodes |= pods.nodes
        self._lowest: dict[str, float] = {}
        self._largest_pod: dict[str, float] = {}
        for each in waiting:
            queue = each.record.queue
            self._lowest[queue] = min(self._lowest.get(queue, inf), each.job.priority)
        for record in (each.record for each in line.members):
            size = record.gpus / record.replicas
            self._largest_pod[record.queue] = max(self._largest_pod.get(record.queue, 0), size)

    def of(self, record: JobRecord) -> int:
        kind = record.queue, record.pool, record.gpus, record.replicas, record.priority
        if kind not in self._known:
            self._known[kind] = self._shape(record)
        return self._known[kind]

    def _shape(self, record: JobRecord) -> int:
        builder, tree = self._builder, self._builder.trees.get(record.queue)
        # It names a queue that this cluster does not have, or none where all work has one.
        if tree is None and (record.queue or "" not in self._largest_pod):
            if len(self._lowest) != 1 or (record.queue and builder.trees):
                return NONE
            record = replace(record, queue=next(iter(self._lowest)))
            tree = builder.trees.get(record.queue)
        stays_behind = record.priority <= self._lowest.get(record.queue, -inf)
        if tree and tree.nodes[record.queue].strict and stays_behind and len(self._lowest) == 1:
            return NONE
        # A file that has no `replicas` makes every job one pod, however large.
        largest = self._largest_pod.get(record.queue, inf) if record.replicas == 1 else inf
        number = builder.shape_of_record(record, builder.nodes_for(record), largest)
        flavors = list(builder.shapes)[number].flavors
        rivals = any(
            self._root(each.quota) in self._roots or any(p.nodes & self._nodes for p in each.pods)
            for each in flavors
        )
        return number if rivals else NONE

    def _root(self, quota: int) -> int:
        while quota != NONE and self._builder.quotas[quota].parent != NONE:
            quota = self._builder.quotas[quota].parent
        return quota
