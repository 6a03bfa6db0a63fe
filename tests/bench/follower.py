"""Follows a cluster and times answers. It uses only what the baseline has too."""

import json
import sys

from msgspec.structs import replace

from tests.bench.measure import cost_of, megabytes
from whyqueued.access.audience import EVERYTHING, Audience
from whyqueued.config.clusters import ClusterConfig
from whyqueued.config.root import Config
from whyqueued.kube.client import connect
from whyqueued.kube.heap import tune_memory
from whyqueued.kube.live import LiveCluster
from whyqueued.model.controllers import Controller
from whyqueued.model.pods import Pod
from whyqueued.services.explain import Explainer, Query

_ROWS_SHOWN = 20
_LISTING_SECONDS = 8


class Churning:
    """Between any two questions a running pod and a Job change in every namespace."""

    def __init__(self, name, snapshot):
        self.name, self._snapshot = name, snapshot
        self._changing = [
            next(each for each in snapshot.all(cls, namespace) if each.name.startswith("serve"))
            for cls in (Pod, Controller)
            for namespace in snapshot.namespaces(cls)
            if any(name.startswith("serve") for name in snapshot.keys(Pod, namespace))
        ]

    def change(self):
        self._changing = [replace(each, created=each.created + 1) for each in self._changing]
        self._snapshot = self._snapshot.apply(self._changing)

    def snapshot(self):
        return self._snapshot


def measure(kubeconfig, names):
    tune_memory()
    live, empty = LiveCluster(connect(ClusterConfig(kubeconfig=kubeconfig))), megabytes()
    live.start()
    load = cost_of(live.wait_ready, 600)
    held, given, listed = megabytes() - empty, [], set()
    live.stop()
    source = Churning(live.name, live.snapshot())
    explainer = Explainer([source], Config())

    def after_a_change(action, *arguments):
        source.change()
        return cost_of(action, *arguments)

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
    answers = [after_a_change(answer, *name) for name in names]
    listings = [after_a_change(listing)]
    while len(listings) < 3 and listings[0].wall < _LISTING_SECONDS:
        listings.append(after_a_change(listing))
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
