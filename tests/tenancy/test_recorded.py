"""Each recorded case, with everything but the workload itself given to another tenant."""

import json

import msgspec
import pytest

from tests.bundles.support import CASES, only, recorded
from tests.support.answers import explainer_for
from tests.support.builders import cluster
from tests.tenancy.markers import MARK, leaks, planted, unzipped
from whyqueued.access.audience import EVERYTHING
from whyqueued.model.insights import Insights
from whyqueued.model.pods import Pod
from whyqueued.services.bundles import export

pytestmark = pytest.mark.slow

WORK = ("Pod", "Job", "ReplicaSet", "Deployment", "StatefulSet", "Workload", "PodGroup", "Event")


def among_strangers(case):
    explainer, query = recorded(case)
    family = {each.uid for each in explainer.locate(query, EVERYTHING).workload.family}

    def is_foreign(written):
        subject = written.get("involvedObject", written["metadata"])
        if subject.get("namespace", "") in ("", "kube-system", "kueue-system", "volcano-system"):
            return False
        unrelated = written["kind"] in WORK and subject.get("uid") not in family
        return subject["namespace"] != query.namespace or unrelated

    objects = json.loads((case / "cluster.json").read_text())["items"]
    snapshot = cluster(*planted(objects, is_foreign))
    explainer = explainer_for(snapshot)
    idle = Insights({(pod.namespace, pod.name): 0.0 for pod in snapshot.all(Pod)}, None)
    explainer.insights = lambda _: idle
    return explainer, query


@pytest.mark.parametrize("case", CASES, ids=lambda each: each.name)
def test_no_marker_reaches_an_answer_a_list_or_a_bundle(case):
    explainer, query = among_strangers(case)
    audience = only(query.namespace)

    bundle = export(explainer, query, audience)
    listing = explainer.waiting(audience, brief=False, nodes=True)

    assert (
        leaks(unzipped(bundle.data), msgspec.json.encode([listing.answers, listing.unread])) == []
    )
    assert bundle.differences == ()


def test_the_markers_are_there_for_those_who_may_see_them():
    (case,) = (each for each in CASES if each.name == "wild-jobset-leader-hidden")
    explainer, query = among_strangers(case)

    assert f"{MARK}-tokenizer-sweep" in export(explainer, query, EVERYTHING).summary
