"""Sweeps, filters, pages and the on-call's view."""

import re

import pytest

from tests.slack.world import Cluster, ask, labels, serve
from tests.support.builders import job, node, running, stuck_job
from tests.support.slack_standin import text_of

pytestmark = pytest.mark.slow

H100, L4 = ({"nvidia.com/gpu.product": model} for model in ("H100", "L4"))
OWN = {"labels": {"owner": "user-a"}}
STARTED = [job(f"lr-sweep-{index:02}", nodeSelector=H100, **OWN) for index in range(8)]
SWEEP = [
    node("gpu-1", labels=H100),
    STARTED,
    [running(on="gpu-1", owner=each, nodeSelector=H100) for each in STARTED],
    [stuck_job(f"lr-sweep-{index:02}", nodeSelector=H100, **OWN) for index in range(8, 40)],
]
HOPELESS = stuck_job("huge", gpus=16, age=60, nodeSelector=H100)
CORDONED = [
    node("gpu-2", labels=L4, cordoned=True),
    [stuck_job(name, gpus=2, nodeSelector=L4) for name in ("render", "encode", "detect")],
]


def rows(said):
    return re.findall(r"^\*?`ml/([^`]+)`", said, re.MULTILINE)


def test_like_jobs_are_one_row_below_the_job_that_needs_someone(slack):
    serve(slack, Cluster(SWEEP, HOPELESS))

    said = ask(slack, "list")

    assert rows(said) == ["huge", "lr-sweep-*"]
    assert "8 running, 32 waiting" in said


def test_home_groups_them_too(slack):
    serve(slack, Cluster(SWEEP))

    slack.event({"type": "app_home_opened", "user": "U1", "tab": "home"})

    assert "8 running, 32 waiting" in text_of(slack.wait_for(lambda: slack.homes.get("U1")))


@pytest.mark.parametrize(
    ("words", "listed"),
    [
        ("pool=l4", {"render", "encode", "detect"}),
        ("me", {"lr-sweep-*"}),
        ("size=16+", {"huge"}),
        ("hu*", {"huge"}),
    ],
)
def test_a_list_takes_the_dashboards_filters(slack, words, listed):
    serve(slack, Cluster(SWEEP, HOPELESS, CORDONED))

    assert set(rows(ask(slack, f"list {words}"))) == listed


def test_paging_reaches_every_job_once(slack):
    serve(slack, Cluster(SWEEP))
    page = slack.command("list lr-sweep-*").reply()
    seen = rows(text_of(page))

    while "Next" in labels(page):
        page = slack.click(page, "Next").reply()
        seen += rows(text_of(page))

    assert sorted(seen) == [f"lr-sweep-{index:02}" for index in range(8, 40)]


def test_triage_leads_with_the_action_that_starts_the_most(slack):
    serve(slack, Cluster(HOPELESS, node("gpu-1", labels=H100), CORDONED))

    said = ask(slack, "triage")

    assert "starts 3 jobs" in said
    assert "kubectl uncordon gpu-2" in said
    assert "`nodes_unavailable`" in said
    assert "`larger_than_any_node`" in said
