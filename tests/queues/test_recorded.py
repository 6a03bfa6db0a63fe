"""The recordings of real controllers, with everything that the controllers said removed."""

import json
from pathlib import Path

import pytest

from tests.support.answers import explainer_for
from whyqueued.access.audience import EVERYTHING
from whyqueued.diagnosis.report.lookup import Query

FOLDER = Path(__file__).parents[1] / "cases"
CASES = sorted([*FOLDER.glob("kueue-*"), *FOLDER.glob("volcano-*")])


def unspoken(fields):
    if fields.get("type") == "QuotaReserved" and fields.get("status") == "False":
        fields["reason"] = ""
    return {
        key: value for key, value in fields.items() if key not in ("message", "resourceRequests")
    }


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_objects_alone_give_the_answer(case):
    wanted = json.loads((case / "expect.json").read_text())
    items = json.loads((case / "cluster.json").read_text(), object_hook=unspoken)["items"]
    silent = explainer_for([each for each in items if each["kind"] != "Event"])

    answer = silent.explain(Query.parse(wanted["target"], wanted["namespace"]), EVERYTHING)

    assert (answer.stage, answer.cause) == (wanted["stage"], wanted["cause"][0])
    assert {each.cause for each in answer.findings} >= set(wanted.get("also", ()))
    text = " ".join(f"{each.headline} {each.detail}" for each in answer.findings)
    assert [name for name in wanted.get("mentions", ()) if name not in text] == []


@pytest.mark.parametrize(
    ("name", "left_out", "cause"),
    [
        ("kueue-strict-fifo-64-blocks-1", "ClusterQueue", "queue_head_of_line"),
        ("kueue-sweep-no-reason-written", "ClusterQueue", "queue_quota_full"),
        ("kueue-quota-full-v1beta1", "Workload", "queue_quota_full"),
        ("kueue-admission-check-pending", "Workload", "unknown"),
        ("kueue-flavor-missing", "ResourceFlavor", "queue_inactive"),
        ("volcano-queue-full", "PodGroup", "queue_quota_full"),
        ("volcano-queue-full", "Queue", "queue_quota_full"),
        ("volcano-queue-closed", "PodGroup", "queue_inactive"),
    ],
)
def test_a_dump_without_one_kind_gives_the_likeliest_cause(name, left_out, cause):
    wanted = json.loads((FOLDER / name / "expect.json").read_text())
    items = json.loads((FOLDER / name / "cluster.json").read_text())["items"]
    partial = explainer_for([each for each in items if each["kind"] != left_out])

    answer = partial.explain(Query.parse(wanted["target"], wanted["namespace"]), EVERYTHING)

    assert answer.cause == cause
    assert left_out in [each.kind for each in answer.unread]
