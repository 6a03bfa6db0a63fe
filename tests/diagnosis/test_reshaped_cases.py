"""The recorded clusters as a managed cloud would hold them, and as one namespace may read them."""

import copy
import json
from dataclasses import replace

import pytest

from tests.diagnosis.test_cases import CASES, expected
from tests.support.answers import explainer_for
from tests.support.builders import GPU, cluster
from whyqueued.access.audience import EVERYTHING
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.kube.kinds import KINDS
from whyqueued.model.records import Unread
from whyqueued.model.snapshot import Snapshot

pytestmark = pytest.mark.slow

QUEUE_CASES = [each for each in CASES if each.name.startswith(("kueue-", "volcano-"))]
GKE_TAINT = {"key": GPU, "value": "present", "effect": "NoSchedule"}


def items_of(case):
    return json.loads((case / "cluster.json").read_text())["items"]


def answer(case, snapshot):
    wanted = expected(case)
    query = Query.parse(wanted["target"], wanted["namespace"])
    return explainer_for(snapshot).explain(query, EVERYTHING)


def pod_specs(value):
    if isinstance(value, dict) and "containers" in value:
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from pod_specs(each)


def as_on_gke(items):
    """GPU nodes are tainted, and only pods, never their templates, have the toleration."""
    items = copy.deepcopy(items)
    for each in items:
        if each["kind"] == "Node":
            each["metadata"]["labels"]["cloud.google.com/gke-nodepool"] = "gpus"
            if GPU in each["status"]["capacity"]:
                spec = each.setdefault("spec", {})
                spec["taints"] = [
                    *(t for t in spec.get("taints", ()) if t["key"] != GPU),
                    GKE_TAINT,
                ]
        for spec in pod_specs(each):
            spec["tolerations"] = [t for t in spec.get("tolerations", ()) if t.get("key") != GPU]
            if each["kind"] == "Pod" and GPU in json.dumps(spec["containers"]):
                spec["tolerations"].append(
                    {"key": GPU, "operator": "Exists", "effect": "NoSchedule"}
                )
    return items


def with_rights_in(namespace, whole):
    """What `read_cluster` gives when every list across the cluster is forbidden."""
    own = (each for each in whole.records() if each.namespace == namespace)
    forbidden = {Unread(each.kind, "forbidden (403)", forbidden=True): None for each in KINDS}
    return replace(Snapshot().apply(own), now=whole.now, unread=tuple(forbidden))


@pytest.mark.parametrize("case", QUEUE_CASES, ids=lambda case: case.name)
def test_a_queue_case_keeps_its_verdict_on_gke(case):
    items = items_of(case)

    before, after = answer(case, cluster(items)), answer(case, cluster(as_on_gke(items)))

    assert (after.verdict, after.cause, after.never) == (before.verdict, before.cause, before.never)


def test_one_namespaces_rights_contradict_no_verdict_and_keep_most_causes():
    contradicted, lost = [], []
    for case in CASES:
        whole = cluster(items_of(case))
        full = answer(case, whole)
        own = answer(case, with_rights_in(expected(case)["namespace"], whole))
        if own.verdict not in (full.verdict, "unknown") or (own.never and not full.never):
            contradicted.append((case.name, full.verdict, own.verdict))
        if own.cause not in (full.cause, *expected(case)["cause"]):
            lost.append((case.name, full.cause, own.cause))

    assert contradicted == []
    assert len(lost) <= 0.2 * len(CASES), lost
