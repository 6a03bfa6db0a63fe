"""Plays out one future of a line: admit, place, finish, advance the clock."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from heapq import heapify, heappop, heappush
from itertools import chain, count
from math import inf
from operator import attrgetter

from whyqueued.diagnosis.outlook.forecast.line import (
    NONE,
    Arrival,
    Binding,
    Charge,
    Job,
    Line,
    Shape,
)
from whyqueued.diagnosis.outlook.forecast.node_usage import GroupedPods, NodeUsage
from whyqueued.diagnosis.outlook.forecast.quota_usage import QuotaUsage

_Waiting = list[tuple[int, int, int]]
"""A heap of negated priority, turn and job. Its first entry speaks for all."""


class InitialState:
    """What all the futures of one line start from."""

    def __init__(self, line: Line) -> None:
        self.line = line
        pods = [[flavor.pods for flavor in shape.flavors] for shape in line.shapes]
        node_sets = {each.nodes: None for shape in pods for flavor in shape for each in flavor}
        self.quotas = QuotaUsage(line.capacity.quotas)
        self.nodes = NodeUsage(line.capacity, node_sets)
        self.pods = [[tuple(map(self.nodes.grouped, each)) for each in shape] for shape in pods]
        self.charges = [[_charges(each, f.quota) for f in each.flavors] for each in line.shapes]
        """Both by shape, then by flavor."""
        self.running = [n for n, job in enumerate(line.jobs) if job.shape == NONE]
        self.waiting = [n for n, job in enumerate(line.jobs) if job.shape != NONE]
        for job in line.jobs:
            for quota, gpus in job.charges:
                self.quotas.charge(quota, gpus)
        self.queues_under: dict[int, set[int]] = defaultdict(set)
        """By root quota, the queues that may admit more when it is released."""
        self.quotas_of: dict[int, set[int]] = defaultdict(set)
        """By queue, the quotas of its flavors."""
        for shape in line.shapes:
            self.quotas_of[shape.queue].update(each.quota for each in shape.flavors)
            for quota in (*(each.quota for each in shape.flavors), *shape.other_quotas):
                if quota != NONE:
                    self.queues_under[self.quotas.root[quota]].add(shape.queue)


def _charges(shape: Shape, quota: int) -> list[Charge]:
    return [(each, shape.gpus) for each in (quota, *shape.other_quotas) if each != NONE]


def _appended(later: Iterable[Arrival], jobs: list[Job], run_times: list[float]) -> Iterator[int]:
    """The position of each, which it gets only when the future comes to it."""
    for job, run_time in later:
        jobs.append(job)
        run_times.append(run_time)
        yield len(jobs) - 1


class Future:
    """It is played only as far as a question needs, and carries on from there for the next."""

    def __init__(
        self, base: InitialState, run_times: Sequence[float], later: Iterable[Arrival] = ()
    ) -> None:
        """`later` jobs arrive after the line's and compete with them.

        `run_times` are those of the line's jobs. For a running job, it is the time left.
        """
        self._base, self._shapes, self._run_times = base, base.line.shapes, list(run_times)
        self._jobs = list(base.line.jobs)
        self._arrivals = chain(base.waiting, _appended(later, self._jobs, self._run_times))
        self._arriving = next(self._arrivals, NONE)
        self._quotas, self._nodes = base.quotas.copy(), base.nodes.copy()
        self._now, self._turns = 0.0, count()
        self._starts: dict[int, float] = {}
        self._ends = [(run_times[n], n) for n in base.running]
        heapify(self._ends)
        self._queued: dict[int, dict[int, _Waiting]] = defaultdict(dict)
        """By queue, then by shape; a strict queue has one heap for all shapes."""
        self._pending: dict[tuple[tuple[GroupedPods, ...], int], _Waiting] = {}
        """Admitted jobs, by the pods that they ask for and the quota that those need."""
        self._charges: dict[int, list[Charge]] = {}
        self._bound: dict[int, list[Binding]] = {}

    def has_started(self, job: int) -> bool:
        return job in self._starts

    def start_of(self, job: int) -> float:
        """Seconds from the start until a waiting job has all its pods placed; `inf` if never."""
        jobs, ends, arrivals = self._jobs, self._ends, self._arrivals
        while job not in self._starts:
            arrives = inf if self._arriving == NONE else jobs[self._arriving].arrives
            self._now = now = ends[0][0] if ends and ends[0][0] < arrives else arrives
            if now == inf:
                return inf
            queues: set[int] = set()
            while ends and ends[0][0] <= now:
                self._finish(heappop(ends)[1], queues)
            while self._arriving != NONE and jobs[self._arriving].arrives <= now:
                queues.add(self._submit(self._arriving))
                self._arriving = next(arrivals, NONE)
            while queues and self._admit_next(queues):
                pass
            if self._pending:
                self._place()
        return self._starts[job]

    def arrivals_until(self, start: float) -> int:
        """How many later jobs came before a start that `start_of` gave."""
        first = len(self._base.line.jobs)
        return bisect_right(self._jobs, start, first, key=attrgetter("arrives")) - first

    def _submit(self, job: int) -> int:
        shape, priority = self._jobs[job][:2]
        queue = self._shapes[shape].queue
        strict = queue != NONE and self._base.line.capacity.strict[queue]
        heappush(
            self._queued[queue].setdefault(NONE if strict else shape, []), (-priority, job, job)
        )
        return queue

    def _finish(self, job: int, queues: set[int]) -> None:
        for quota, gpus in (*self._jobs[job].charges, *self._charges.pop(job, ())):
            self._quotas.charge(quota, -gpus)
            queues |= self._base.queues_under[self._quotas.root[quota]]
        for binding in (*self._jobs[job].bindings, *self._bound.pop(job, ())):
            self._nodes.release(binding)

    def _admit_next(self, queues: set[int]) -> bool:
        """Each queue offers its first job that fits. One that need not borrow goes first."""
        best = None
        for queue in tuple(queues):
            if (offer := self._offer(queue)) is None:
                queues.remove(queue)
            elif best is None or offer < best:
                best = offer
        if best is None:
            return False
        _, (order, _, job), queue, heap, flavor = best
        heappop(waiting := self._queued[queue][heap])
        if not waiting:
            del self._queued[queue][heap]
        number = self._jobs[job].shape
        asks = self._base.pods[number][flavor], self._shapes[number].quota_when_placed
        charges = self._base.charges[number][flavor]
        for quota, gpus in charges:
            self._quotas.charge(quota, gpus)
        self._charges[job], self._bound[job] = charges, []
        heappush(self._pending.setdefault(asks, []), (order, next(self._turns), job))
        return True

    def _offer(self, queue: int) -> tuple[bool, tuple[int, int, int], int, int, int] | None:
        best: tuple[tuple[int, int, int], int, int, Shape] | None = None
        available, most = dict[int, float](), -inf
        for quota in self._base.quotas_of[queue]:
            left = available[quota] = inf if quota == NONE else self._quotas.available(quota)
            most = left if left > most else most
        for heap, waiting in self._queued[queue].items():
            shape = self._shapes[self._jobs[waiting[0][2]].shape if heap == NONE else heap]
            if shape.gpus > most or (best and best[0] < waiting[0]):
                continue
            if (flavor := self._flavor_for(shape, available)) != NONE:
                best = waiting[0], heap, flavor, shape
        if best is None:
            return None
        first, heap, flavor, shape = best
        quota = shape.flavors[flavor].quota
        return quota != NONE and self._quotas.borrows(quota, shape.gpus), first, queue, heap, flavor

    def _flavor_for(self, shape: Shape, available: dict[int, float]) -> int:
        for quota in shape.other_quotas:
            if self._quotas.available(quota) < shape.gpus:
                return NONE
        for flavor, (quota, _) in enumerate(shape.flavors):
            if available[quota] >= shape.gpus:
                return flavor
        return NONE

    def _place(self) -> None:
        may_take, share_of = self._nodes.may_take, self._quotas.share
        firsts = [
            (share_of(asks[1]), w[0], asks)
            for asks, w in self._pending.items()
            if not asks[0] or any(map(may_take, asks[0]))
        ]
        heapify(firsts)
        while firsts:
            share, first, asks = heappop(firsts)
            if share < share_of(asks[1]):
                heappush(firsts, (share_of(asks[1]), first, asks))
                continue
            job = first[2]
            if not self._bind(job, *asks):
                continue
            self._starts[job] = self._now
            heappush(self._ends, (self._now + self._run_times[job], job))
            heappop(waiting := self._pending[asks])
            if waiting:
                heappush(firsts, (share, waiting[0], asks))
            else:
                del self._pending[asks]

    def _bind(self, job: int, pod_sets: Iterable[GroupedPods], quota: int) -> bool:
        shape = self._shapes[self._jobs[job].shape]
        if quota != NONE and self._quotas.available(quota) < shape.gpus:
            return False
        bound, wanted = self._bound[job], 0
        for pods in pod_sets:
            wanted += pods.replicas
            while len(bound) < wanted:
                if not self._nodes.bind(pods, bound):
                    if shape.gang:
                        self._unbind(bound)
                        bound.clear()
                    return False
        if quota != NONE:
            self._quotas.charge(quota, shape.gpus)
            self._charges[job] = [*self._charges[job], (quota, shape.gpus)]
        return True

    def _unbind(self, bound: Collection[Binding]) -> None:
        for binding in bound:
            self._nodes.release(binding)
