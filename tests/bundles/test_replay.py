"""Every recorded case gives the same answer from its bundle."""

import pytest

from tests.bundles.support import CASES, only, recorded, replayed
from whyqueued.access.audience import EVERYTHING
from whyqueued.services.bundles import export


def numbers(answer):
    return {
        "verdict": (answer.stage, answer.cause, answer.verdict, answer.never),
        "findings": [each.cause for each in answer.findings],
        "room": (answer.schedulable_replicas, answer.remaining_quota, answer.roles, answer.funnel),
        "position": answer.line and answer.line["position"],
        "nodes": [(each.name, each.fits, each.causes) for each in answer.nodes or ()],
        "fixes": [(each.who, each.simulated, each.patch) for each in answer.fixes],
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
