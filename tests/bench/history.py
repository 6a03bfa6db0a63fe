"""What a forecast adds to an answer, and what the ledger takes in Redis."""

import dataclasses
import random
import time
import uuid

from tests.bench.measure import Row, cost_of, median, seconds
from tests.queues.kueue_objects import admitted, flavor, namespace, queue, waiting
from tests.support.answers import explainer_for
from tests.support.builders import NAMESPACE, NOW, cluster, node
from tests.support.redis_server import RedisServer
from whyqueued.access.audience import EVERYTHING
from whyqueued.adapters.ledger import Ledger
from whyqueued.config.history import HistoryConfig
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.model.causes import Cause
from whyqueued.model.history import Category, IssuedForecast, JobRecord, Stretch

IN_LINE, IN_HISTORY, STORED = 1000, 20_000, 100_000
_NODES = 32
_DAY = 86400


def past_jobs(count, now):
    """Over 30 days. One in three waited, for two causes, and was given a forecast."""
    chance = random.Random(0)
    for index in range(count):
        submitted = now - _DAY * (2 + 28 * (1 - index / count))
        waited = chance.uniform(60, 7200) * (index % 3 == 0)
        causes = ((Cause.QUEUE_QUOTA_FULL, submitted), (Cause.FRAGMENTED, submitted + waited / 2))
        triple = (waited / 2, waited, waited * 2)
        yield JobRecord(
            name=f"sweep-{index % 40}-{index}",
            uid=str(uuid.UUID(int=chance.getrandbits(128))),
            gpus=chance.choice([1, 1, 2, 4, 8]),
            submitted=submitted,
            started=submitted + waited,
            ended=submitted + waited + min(chance.lognormvariate(7.5, 1.2), _DAY),
            cluster="east",
            namespace=NAMESPACE,
            kind="Job",
            queue="cq",
            pool="h100-train",
            owner=f"user-{index % 40}",
            outcome="succeeded",
            stretches=tuple(Stretch(c, at, at, Category.QUOTA) for c, at in causes if waited),
            forecast=IssuedForecast(submitted, triple, triple, triple) if waited else None,
        )


def run(folder, _):
    yield from _forecast()
    with RedisServer(folder) as server:
        empty = server.client.info("memory")["used_memory"]
        Ledger(server.client, HistoryConfig()).add_all(list(past_jobs(STORED, time.time())))
        each = (server.client.info("memory")["used_memory"] - empty) / STORED
    yield Row(f"the ledger in Redis, for each of {STORED:,} jobs", f"{each:.0f} bytes")


def _forecast():
    chance, names = random.Random(0), [f"n{index}" for index in range(_NODES)]
    running = [admitted(f"running-{name}-{n}", 4, on=name) for name in names for n in range(2)]
    line = [
        waiting(f"sweep-{n % 40}-{n}", gpus=chance.choice([1, 1, 2, 4, 8]), age=IN_LINE - n)
        for n in range(IN_LINE)
    ]
    queues = [namespace(), flavor(), queue(gpus=8 * _NODES)]
    snapshot = cluster([node(name) for name in names], queues, running, line)
    history = tuple(past_jobs(IN_HISTORY, NOW))
    last = Query(line[-1][0]["metadata"]["name"], namespace=NAMESPACE)

    def cost(ask, jobs, turn):
        """On a new snapshot, so that no futures are kept from the last question."""
        moved = dataclasses.replace(snapshot.apply([]), now=NOW + turn)
        explainer = explainer_for(moved, history=jobs, deadline="1m")
        return cost_of(lambda: given.append(ask(explainer)))

    questions = {
        "an answer about the last": lambda each: each.explain(last, EVERYTHING),
        "a sweep of all": lambda each: each.waiting(EVERYTHING).reports[-1].value,
    }
    for turn, (measure, ask) in enumerate(questions.items()):
        given = []
        costs = [[cost(ask, jobs, 10 * turn + n) for jobs in ((), history)] for n in range(6)]
        assert given[-1].start.p50
        without, added = (median(column) for column in zip(*costs[1:], strict=True))
        more = added.wall - without.wall
        yield Row(
            f"what forecasting adds to {measure} of {IN_LINE:,} in line",
            f"{seconds(more)}, to {without}",
            ratio="aim: under 300 ms" if not turn else "—",
            met=more < 0.3 if not turn else None,
        )
