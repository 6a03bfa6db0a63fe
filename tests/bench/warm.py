"""Warm answers: from a followed cluster, with nothing remembered from an earlier answer."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from typing import NamedTuple

from tests.bench.api_standin import api_standin
from tests.bench.measure import Cost, Row, cost_of, median, megabytes, p95
from tests.bench.synthetic import waiting
from whyqueued.access.audience import EVERYTHING, Audience
from whyqueued.config.clusters import ClusterConfig
from whyqueued.config.root import Config
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.kube.client import connect
from whyqueued.kube.heap import tune_memory
from whyqueued.kube.live import LiveCluster
from whyqueued.services.explain import Explainer

ANSWERS = 100


class Figures(NamedTuple):
    load: Cost
    megabytes: float
    answers: list[Cost]
    listing: Cost


class _Forgetful(LiveCluster):
    """Keeps only what depends on Node objects alone, as if every pod had just changed."""

    def snapshot(self):
        return replace(super().snapshot(), _memo={}, _inherited={})


def figures_of(kubeconfig, names):
    """Measured in a new process, so that its memory is the cluster's alone."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_measure, kubeconfig, names).result()


def _measure(kubeconfig, names):
    tune_memory()
    live = _Forgetful(connect(ClusterConfig(kubeconfig=kubeconfig)))
    explainer, empty = Explainer([live], Config()), megabytes()
    live.start()
    load = cost_of(live.wait_ready, 600)
    held = megabytes() - empty

    def answer(namespace, name):
        # One team's view costs more than everyone's: the other teams must be hidden.
        team = Audience(grants=frozenset({namespace}))
        return explainer.explain(Query(name, namespace=namespace), team)

    # The first answer also compiles the templates.
    assert answer(*names[-1]).stage == "scheduling"
    answers = [cost_of(answer, *name) for name in names[:ANSWERS]]
    return Figures(load, held, answers, cost_of(explainer.waiting, EVERYTHING))


def run(folder, _):
    figures = {}
    for nodes in (500, 5000):
        with api_standin(folder, nodes) as api:
            figures[nodes] = it = figures_of(api.kubeconfig, waiting(nodes))
        slow = p95(it.answers)
        target = ("p95 under 300 ms", slow.wall < 0.3) if nodes == 5000 else ()
        result = f"median {median(it.answers)}, p95 {slow}"
        yield Row(f"warm answer with fixes, {nodes:,} nodes", result, *target)
        yield Row(f"first read, {nodes:,} nodes", f"{it.load}, {it.megabytes:.0f} MB")
        yield Row(f"listing all {len(waiting(nodes)):,} waiting workloads", str(it.listing))

    small, large = figures.values()
    growth = {
        "answer": median(large.answers).wall / median(small.answers).wall,
        "first read": large.load.wall / small.load.wall,
        "memory": large.megabytes / small.megabytes,
    }
    result = ", ".join(f"{what} {ratio:.1f}×" for what, ratio in growth.items())
    yield Row("ten times the cluster", result, "at most 12×", max(growth.values()) <= 12)
