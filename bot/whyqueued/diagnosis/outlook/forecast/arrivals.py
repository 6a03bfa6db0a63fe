"""Work that will be submitted later and may overtake: what came at this hour on earlier days."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from whyqueued.diagnosis.outlook.forecast.cluster_line import ClusterLine
from whyqueued.diagnosis.outlook.forecast.columns import DAY, Columns
from whyqueued.diagnosis.outlook.forecast.line import NONE, Job
from whyqueued.model.history import JobRecord

_DAYS = 8
_LEAST_UNFINISHED = 600


class Arrivals(NamedTuple):
    jobs: list[Job]
    run_times: list[float]


def later_arrivals(
    line: ClusterLine, history: Sequence[JobRecord], known: Columns, now: float, most: int
) -> list[Arrivals]:
    """One list for each of the last days. `known` holds `history` as of `now`."""
    # Work that was given up before it started took nothing from anybody.
    competed = np.isfinite(known.started) | ~np.isfinite(known.ended)
    recent = known.take((known.submitted >= now - _DAYS * DAY) & competed & (known.gpus > 0))
    shapes = _Shapes(line)
    numbers = np.array([shapes.of(history[row]) for row in recent.row.tolist()], dtype=np.int64)
    recent, numbers = recent.take(numbers != NONE), numbers[numbers != NONE]
    ran = recent.ran(now)
    run_times = np.minimum(
        np.where(recent.finished, ran, 2 * ran + _LEAST_UNFINISHED), recent.limit
    )
    days = []
    for since in (now - day * DAY for day in range(1, _DAYS + 1)):
        first = int(np.searchsorted(recent.submitted, since))
        rows = slice(first, first + most)
        priorities = (history[row].priority for row in recent.row[rows].tolist())
        arrive = (recent.submitted[rows] - since).tolist()
        jobs = list(map(Job, numbers[rows].tolist(), priorities, arrive))
        days.append(Arrivals(jobs, np.maximum(run_times[rows], 1).tolist()))
    return days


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
