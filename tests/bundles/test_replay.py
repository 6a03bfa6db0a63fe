"""Every recorded case gives the same answer from its bundle."""

import pytest
from msgspec.structs import replace

from tests.bundles.support import CASES, only, recorded, replayed
from tests.support.answers import explainer_for
from whyqueued.access.audience import EVERYTHING
from whyqueued.model.kueue import KueueWorkload, LocalQueue
from whyqueued.services.bundles import export

pytestmark = pytest.mark.slow


def numbers(answer):
    return {
        "verdict": (answer.stage, answer.cause, answer.verdict, answer.never),
        "findings": [each.cause for each in answer.findings],
        "room": (answer.schedulable_replicas, answer.remaining_quota, answer.roles, answer.funnel),
        "position": answer.line and answer.line["position"],
        "nodes": [(each.name, each.fits, each.causes) for each in answer.nodes or ()],
        "patches": [each.patch for each in answer.fixes if each.patch],
        "capacity": answer.evidence[3].lines,
        "unread": answer.unread,
    }


@pytest.mark.parametrize("case", CASES, ids=lambda each: each.name)
def test_a_recorded_case_survives_bundle_and_replay(case, tmp_path):
    explainer, query = recorded(case)

    for audience in (EVERYTHING, only(query.namespace)):
        bundle = export(explainer, query, audience)
        (tmp_path / bundle.filename).write_bytes(bundle.data)

        assert bundle.differences == ()
        assert numbers(replayed(tmp_path / bundle.filename)) == numbers(bundle.answer)


def test_a_tie_between_tenants_is_broken_as_in_the_cluster():
    (case,) = (each for each in CASES if each.name == "kueue-strict-fifo-64-blocks-1")
    explainer, query = recorded(case)
    located = explainer.locate(query, EVERYTHING)
    (own,) = (each for each in located.workload.family if isinstance(each, KueueWorkload))
    (queue,) = (q for q in located.snapshot.all(LocalQueue, own.namespace) if q.name == own.queue)
    rivals = [
        replace(own, namespace="rival", name=f"w{digit}", owners=(), uid=digit * 8 + own.uid[8:])
        for digit in "048cf"
    ]
    tied = explainer_for(located.snapshot.apply([replace(queue, namespace="rival"), *rivals]))

    bundle = export(tied, query, only(query.namespace))

    assert bundle.answer.line["position"] > explainer.explain(query, EVERYTHING).line["position"]
    assert bundle.differences == ()
