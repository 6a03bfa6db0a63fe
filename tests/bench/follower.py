"""Follows a cluster and times answers. It uses only what the baseline has too."""

import json
import sys
from dataclasses import replace

from tests.bench.measure import cost_of, megabytes
from whyqueued.access.audience import EVERYTHING, Audience
from whyqueued.config.clusters import ClusterConfig
from whyqueued.config.root import Config
from whyqueued.kube.client import connect
from whyqueued.kube.heap import tune_memory
from whyqueued.kube.live import LiveCluster
from whyqueued.services.explain import Explainer, Query

_ROWS_SHOWN = 20
_LISTING_SECONDS = 8


class _Busy(LiveCluster):
    """As under churn, where some object changes between any two questions."""

    def snapshot(self):
        return replace(super().snapshot(), _memo={})


def measure(kubeconfig, names):
    tune_memory()
    live = _Busy(connect(ClusterConfig(kubeconfig=kubeconfig)))
    explainer, empty = Explainer([live], Config()), megabytes()
    live.start()
    load = cost_of(live.wait_ready, 600)
    held, given, listed = megabytes() - empty, [], set()

    def answer(namespace, name):
        # One team's view costs more than everyone's: the other teams must be hidden.
        team = Audience(grants=frozenset({namespace}))
        given.append(explainer.explain(Query(name, namespace=namespace), team))

    def listing():
        found = explainer.waiting(EVERYTHING)
        # The baseline words every answer, and this version those that a reply shows.
        reports = getattr(found, "reports", None)
        if reports is not None:
            assert all(map(found.word, reports[:_ROWS_SHOWN]))
        listed.add(len(found.answers if reports is None else reports))

    answer(*names[-1])  # The first also compiles the templates.
    given.clear()
    answers = [cost_of(answer, *name) for name in names]
    listings = [cost_of(listing)]
    while len(listings) < 3 and listings[0].wall < _LISTING_SECONDS:
        listings.append(cost_of(listing))
    return {
        "load": [load],
        "megabytes": held,
        "answers": answers,
        "with_fixes": sum(bool(each.fixes) for each in given),
        "partial": sum(getattr(each, "partial", False) for each in given),
        "listings": listings,
        "listed": min(listed),
    }


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], json.loads(sys.argv[2]))))
