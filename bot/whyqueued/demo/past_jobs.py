"""A made-up fortnight of jobs for the sample cluster's ledger."""

from collections.abc import Iterator
from heapq import heappop, heappush
from random import Random

from msgspec.structs import replace

from whyqueued.config.policy import Policy
from whyqueued.demo.cluster import A100, H100, JOBS, QUEUES
from whyqueued.demo.manifests import HOUR, Pool
from whyqueued.diagnosis.outlook.job_records import job_record, run_case
from whyqueued.model.causes import Cause
from whyqueued.model.controllers import Controller
from whyqueued.model.history import Category, JobRecord, Stretch
from whyqueued.model.snapshot import Snapshot

_LENGTH = 14 * 24 * HOUR
_HOURS_BETWEEN = {H100: 1.25, A100: 2.6}
_SIZES = (1, 2, 4, 4, 8, 8, 16)
_QUOTA = Cause.QUEUE_QUOTA_FULL, Category.SHORTAGE
_IN_LINE = Cause.QUEUE_HEAD_OF_LINE, Category.ORDER
_SCATTERED = Cause.FRAGMENTED, Category.FRAGMENTATION
_WAITED_FOR = {
    "llama-ft": [(0.0, _QUOTA), (2.0, _SCATTERED)],
    "pretrain-13b": [(0.0, _QUOTA)],
    "eval-small": [(0.0, _IN_LINE)],
    "segment-train": [(0.0, (Cause.ORDER_EXPIRED, Category.FAULT))],
}
"""For the jobs that wait now: so many hours in, each cause began."""


def past_jobs(snapshot: Snapshot, policy: Policy) -> Iterator[JobRecord]:
    for pool in _HOURS_BETWEEN:
        yield from _finished(pool, snapshot)
    for top in snapshot.all(Controller):
        record = job_record(run_case(snapshot, top, policy))
        begins = ((record.submitted + h * HOUR, why) for h, why in _WAITED_FOR.get(top.name, ()))
        yield replace(record, stretches=tuple(Stretch(c, at, at, why) for at, (c, why) in begins))


def _finished(pool: Pool, snapshot: Snapshot) -> Iterator[JobRecord]:
    """Random arrivals, admitted in order within the pool's quota."""
    chance, free = Random(pool.name), QUEUES[pool][0]
    people = sorted({(each.namespace, each.owner) for each in JOBS})
    running: list[tuple[float, int]] = []
    present = [each for each in JOBS if each.pool == pool and each.on]
    submitted = started = snapshot.now - _LENGTH
    for number in range(1, _LENGTH // HOUR):
        submitted += round(chance.expovariate(1 / _HOURS_BETWEEN[pool]) * HOUR)
        gpus, (namespace, owner) = chance.choice(_SIZES), chance.choice(people)
        first_in_line = started = max(started, submitted)
        while free < gpus or (running and running[0][0] <= started):
            ended, freed = heappop(running)
            started, free = max(started, ended), free + freed
        ended = started + round(chance.lognormvariate(1.5, 1.0) * HOUR)
        later = sum(j.replicas * j.gpus for j in present if snapshot.now - j.hours * HOUR < ended)
        if free - gpus < later:
            # It would still hold GPUs that one of today's jobs is known to have had.
            started = first_in_line
            continue
        heappush(running, (ended, gpus))
        free -= gpus
        why = _SCATTERED if gpus == pool.gpus and number % 3 == 0 else _QUOTA
        stretches = ((submitted, _IN_LINE), (first_in_line, why))
        if ended < snapshot.now:
            yield JobRecord(
                name=f"{pool.short_name}-run-{number}",
                gpus=gpus,
                submitted=submitted,
                started=started,
                ended=ended,
                cluster=snapshot.cluster,
                namespace=namespace,
                kind="Job",
                queue=pool.name,
                pool=pool.name,
                owner=owner,
                replicas=max(gpus // pool.gpus, 1),
                outcome="succeeded",
                stretches=tuple(Stretch(c, at, at, kind) for at, (c, kind) in stretches),
            )
