"""Replays past jobs on today's cluster, and again with more nodes, more quota or overtaking."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from math import inf, isfinite
from typing import Literal, NamedTuple

from whyqueued.config.policy import Policy
from whyqueued.diagnosis import queues
from whyqueued.diagnosis.nodes.pools import pools_of
from whyqueued.diagnosis.outlook.forecast.capacity import CapacityBuilder, usable_gpus
from whyqueued.diagnosis.outlook.forecast.future import Future, InitialState
from whyqueued.diagnosis.outlook.forecast.line import NONE, Job, Line, NodeRoom, Shape
from whyqueued.diagnosis.outlook.forecast.quota_usage import QuotaUsage
from whyqueued.model.history import JobRecord
from whyqueued.model.snapshot import Snapshot

MOST_JOBS = 5000
_MOST_LINES = 2
_MORE = 0.1
# Shorter waits say nothing about how well the replay matches.
_A_WAIT = 300
_RUNS_ALREADY = 1 << 40


class Change(NamedTuple):
    kind: Literal["nodes", "quota", "nodes_and_quota", "overtaking"]
    pool: str = ""
    queue: str = ""
    nodes: int = 0
    gpus: int = 0


class Replayed(NamedTuple):
    """GPU-hours are those waited by the jobs that count."""

    since: float
    jobs: int
    actual_gpu_hours: float
    replayed_gpu_hours: float
    close_share: float | None
    """Of the jobs that waited in either, the share whose two waits are within a factor of 2."""
    savings: list[tuple[Change, float]]
    """In GPU-hours against the unchanged replay, the largest first."""


def replay(
    snapshot: Snapshot,
    policy: Policy,
    history: Sequence[JobRecord],
    period: tuple[float, float],
    counts: Callable[[JobRecord], bool],
    more_nodes: int | None = None,
) -> Replayed | None:
    """Every job competes, with the run time that it had. `None` if none that counts can be run."""
    past = _Past(snapshot, policy, history, period)
    counted = [
        n for n, each in enumerate(past.records) if each.submitted >= past.since and counts(each)
    ]
    if not counted or not past.builder.places:
        return None

    def gpu_hours(waits: Sequence[float]) -> float:
        return sum(past.records[n].gpus * waits[n] for n in counted) / 3600

    actual, base = (
        [(each.started or 0) - each.submitted for each in past.records],
        past.waits(past.line),
    )
    pairs = [sorted((actual[n], base[n])) for n in counted if max(actual[n], base[n]) > _A_WAIT]
    close = sum(longer + 60 <= 2 * (shorter + 60) for shorter, longer in pairs)
    waited: Counter[tuple[str, str]] = Counter()
    for n in counted:
        waited[past.records[n].queue, past.records[n].pool] += past.records[n].gpus * base[n]  # type: ignore[assignment]
    worst = [where for where, amount in waited.most_common(_MOST_LINES) if amount]
    changes = dict(each for where in worst for each in past.changes(*where, more_nodes))
    savings = [
        (each, gpu_hours(base) - gpu_hours(past.waits(line))) for each, line in changes.items()
    ]
    return Replayed(
        past.since,
        len(counted),
        gpu_hours(actual),
        gpu_hours(base),
        close / len(pairs) if pairs else None,
        sorted(savings, key=lambda each: (-round(each[1]), each[0].nodes, each[0].gpus)),
    )


class _Past:
    def __init__(
        self,
        snapshot: Snapshot,
        policy: Policy,
        history: Sequence[JobRecord],
        period: tuple[float, float],
    ) -> None:
        self._snapshot, self._policy = snapshot, policy
        self.builder = builder = CapacityBuilder(snapshot, policy, queues.quota_trees(snapshot))
        builder.include_all_quotas()
        ran = [e for e in history if e.started is not None and e.gpus and e.submitted <= period[1]]
        ran.sort(key=lambda each: each.submitted)
        self.since = max(period[0], ran[-MOST_JOBS].submitted if len(ran) > MOST_JOBS else -inf)
        ran = [each for each in ran if each.ended is None or each.ended >= self.since]
        kinds = {_kind(each): each for each in ran}
        numbers = {k: builder.shape_of_record(e, builder.nodes_for(e)) for k, e in kinds.items()}
        sizes = {
            name: n
            for n, nodes in usable_gpus(snapshot).values(builder.gpu_nodes)
            for name in nodes
        }
        rooms = [NodeRoom(sizes.get(name, 0)) for name in snapshot.index.names]
        empty = Line(builder.capacity(rooms)._replace(spreads=False), tuple(builder.shapes), ())
        # A job that today's cluster could never run would hold up a strict queue for good.
        runnable = {number for number in set(numbers.values()) if _fits_alone(empty, number)}
        self.records = [each for each in ran if numbers[_kind(each)] in runnable]
        self.line = empty._replace(
            jobs=tuple(self._job(e, numbers[_kind(e)]) for e in self.records)
        )
        self._run_times = [
            max(min(each.ended or inf, snapshot.now) - max(each.started or 0, self.since), 1)
            for each in self.records
        ]

    def waits(self, line: Line) -> list[float]:
        future = Future(InitialState(line), self._run_times)
        waits = (future.start_of(n) - job.arrives for n, job in enumerate(line.jobs))
        return [each if isfinite(each) else 0 for each in waits]

    def changes(
        self, queue: str, pool: str, more_nodes: int | None
    ) -> Iterator[tuple[Change, Line]]:
        """Those worth trying for the work that waits in this queue and pool."""
        builder, line = self.builder, self.line
        example = next(each for each in self.records if (each.queue, each.pool) == (queue, pool))
        shape = line.shapes[line.jobs[self.records.index(example)].shape]
        usable = builder.nodes_for(example)
        usable = type(usable)(usable.index, shape.flavors[0].pods[0].nodes) or usable
        named = pools_of(self._snapshot, self._policy).holding(usable)[0]
        usable &= named.members
        size = usable_gpus(self._snapshot).most(usable)
        like = usable.index.position[usable_gpus(self._snapshot).largest(usable, 1)[0]]
        unused = QuotaUsage(line.capacity.quotas)
        own = shape.flavors[0].quota, shape.quota_when_placed
        limits = [each for each in own if each != NONE and isfinite(unused.available(each))]
        for nodes in {more_nodes} if more_nodes else {1, max(round(len(usable) * _MORE), 2)}:
            gpus, grown = nodes * size, _with_nodes(line, like, nodes)
            yield Change("nodes", named.name, "", nodes, gpus), grown
            if limits:
                yield Change("quota", "", queue, 0, gpus), _with_quota(line, limits, gpus)
                both = Change("nodes_and_quota", named.name, queue, nodes, gpus)
                yield both, _with_quota(grown, limits, gpus)
        if shape.queue != NONE and line.capacity.strict[shape.queue]:
            strict = tuple(s and n != shape.queue for n, s in enumerate(line.capacity.strict))
            relaxed = line._replace(capacity=line.capacity._replace(strict=strict))
            yield Change("overtaking", "", queue), relaxed

    def _job(self, record: JobRecord, shape: int) -> Job:
        ran_before = (record.started or 0) < self.since
        priority = _RUNS_ALREADY if ran_before else record.priority
        return Job(shape, priority, max(record.submitted - self.since, 0))


def _kind(record: JobRecord) -> tuple[str, str, float, int]:
    return record.queue, record.pool, record.gpus, record.replicas


def _fits_alone(empty: Line, shape: int) -> bool:
    alone = Line(empty.capacity, (empty.shapes[shape],), (Job(0),))
    return Future(InitialState(alone), [1]).start_of(0) == 0


def _with_nodes(line: Line, like: int, count: int) -> Line:
    """The new nodes take whatever the node at position `like` takes."""
    nodes = line.capacity.nodes
    new = ((1 << count) - 1) << len(nodes)

    def widened(shape: Shape) -> Shape:
        flavors = (
            each._replace(
                pods=tuple(
                    p._replace(nodes=p.nodes | new * (p.nodes >> like & 1)) for p in each.pods
                )
            )
            for each in shape.flavors
        )
        return shape._replace(flavors=tuple(flavors))

    capacity = line.capacity._replace(nodes=nodes + (nodes[like],) * count)
    return line._replace(capacity=capacity, shapes=tuple(map(widened, line.shapes)))


def _with_quota(line: Line, raised: Sequence[int], gpus: int) -> Line:
    quotas = list(line.capacity.quotas)
    for quota in raised:
        quotas[quota] = quotas[quota]._replace(nominal=quotas[quota].nominal + gpus)
    return line._replace(capacity=line.capacity._replace(quotas=tuple(quotas)))
