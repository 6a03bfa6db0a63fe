"""How many access reviews person mode asks for. tests/e2e has it against real RBAC."""

import pytest

from tests.slack.world import MARKER, ask, two_teams
from tests.support.builders import running
from tests.support.slack_bot import serve_in_process
from tests.support.slack_standin import text_of
from whyqueued.config.access import AccessConfig
from whyqueued.config.root import Config
from whyqueued.services import rbac

OTHERS = [running("web", on="gpu-1", gpus=0, namespace=f"team-{n}") for n in range(30)]


@pytest.fixture
def reviews(slack, monkeypatch):
    asked = []

    def may_list_pods(client, user, groups, namespace):
        asked.append(namespace)
        return namespace in ("nlp", "team-7")

    monkeypatch.setattr(rbac, "may_list_pods", may_list_pods)
    east = two_teams(*OTHERS)
    east.client = None
    config = Config(access=AccessConfig(mode="person", recheck_after="1h"))
    serve_in_process(slack, [east], config, reviewers=[east])
    return asked


def test_a_question_about_one_workload_reviews_only_its_namespace(slack, reviews):
    reply = slack.command("llama-ft").reply()
    assert reviews == [None, "nlp"]

    slack.click(reply, "Refresh").reply()

    assert reviews == [None, "nlp", "nlp"]
    assert "Waiting should work" in text_of(reply)
    assert MARKER not in str(reply)


def test_a_name_in_many_namespaces_finds_the_allowed_one(slack, reviews):
    assert "team-7/web" in ask(slack, "web")


@pytest.mark.parametrize("typed", [f"{MARKER}-train", f"{MARKER}/{MARKER}-train"])
def test_forbidden_work_is_answered_like_missing_work(slack, reviews, typed):
    forbidden, missing = ask(slack, typed), ask(slack, typed.replace(MARKER, "okapi"))

    assert forbidden.replace(MARKER, "okapi") == missing
    assert "found no workload" in forbidden
