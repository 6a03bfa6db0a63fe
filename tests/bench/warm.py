"""Answers and listings from a followed cluster, each after a change in every namespace."""

import json

from tests.bench.measure import Cost, Row, compared, median, p95
from tests.bench.synthetic import waiting

ANSWERS = 60


def run(_, run):
    names = waiting(run.nodes)
    # Seven shares no factor with the ten kinds of waiting Job, so the sample has them all.
    asked = [names[7 * i % len(names)] for i in range(ANSWERS)]
    arguments = ("-m", "tests.bench.follower", run.api.kubeconfig, json.dumps(asked))
    old, new = (json.loads(each.run(*arguments)) for each in run.versions)
    assert old["listed"] == new["listed"] == len(names)

    def costs(key):
        return [[Cost(*each) for each in figures[key]] for figures in (old, new)]

    yield compared(f"listing {len(names):,} waiting workloads", *map(median, costs("listings")), 15)
    yield compared("warm answer with fixes, median", *map(median, costs("answers")))
    yield compared("warm answer with fixes, p95", *map(p95, costs("answers")), 3)
    counts = (f"{each['with_fixes']}, and {each['partial']}" for each in (new, old))
    yield Row(f"of those {ANSWERS}: with a fix, and cut short by the deadline", *counts)
    yield compared("first read", *map(median, costs("load")))
    yield Row("memory that it adds", f"{new['megabytes']:.0f} MB", f"{old['megabytes']:.0f} MB")
