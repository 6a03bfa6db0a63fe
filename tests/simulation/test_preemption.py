import pytest

from tests.support.answers import check
from tests.support.builders import job, node, running

FULL = [node("busy"), running("low", on="busy", gpus=8, priority=0)]


@pytest.mark.parametrize("idle", [{"cordoned": True}, {"taint": "team=vision"}])
def test_a_draft_evicts_on_a_full_node_though_an_idle_one_is_nearer_to_fitting(idle):
    answer = check(job("urgent", gpus=4, priority=100), FULL, node("idle", **idle))

    assert (answer.outcome, [each.name for each in answer.victims]) == ("preempts", ["low"])


@pytest.mark.parametrize("spec", [{"priority": 0}, {"priority": 100, "preemptionPolicy": "Never"}])
def test_a_draft_that_may_not_evict_waits(spec):
    answer = check(job("patient", gpus=4, **spec), FULL)

    assert (answer.outcome, answer.victims) == ("waits", ())
