"""Asking in a thread, by DM and by shortcut, over both transports."""

import pytest

from tests.e2e.conftest import config
from tests.e2e.scene import MARKER, serving, stuck_job
from tests.slack.world import OURS, ask, serve, two_teams
from tests.support.builders import stuck_job as waiting_job
from tests.support.slack_standin import text_of

__all__ = ["config"]

CHANNELS = {"mode": "channels", "channels": {"C1": ["nlp"], "C2": ["*"]}}
QUESTION = "why is my llama-ft job still queued?"


def posted(slack, channel, count=1):
    slack.wait_for(lambda: len(slack.messages(channel)) >= count)
    return slack.messages(channel)[count - 1]


@pytest.mark.live
@pytest.mark.parametrize("transport", ["socket", "http"])
def test_every_way_of_asking_is_answered_once_and_for_its_readers(
    tmp_path, slack, kube, config, transport
):
    stuck_job(kube)
    slack.rate_limits = False
    slack.add_channel("C2", people=["U1"], private=True)
    config["access"] = CHANNELS

    with serving(tmp_path, slack, config, transport) as bot:
        parent = slack.write("C1", "llama-ft has not started", "U2")
        mention = slack.mention(QUESTION, thread=parent["ts"])
        slack.retry(mention)
        in_thread = posted(slack, "C1")
        slack.retry(slack.direct_message(QUESTION))
        in_dm = posted(slack, "DU1")
        by_shortcut = slack.shortcut(parent, "U2").reply()
        slack.wait_for(lambda: 'outcome="repeated",request="explain"} 2.0' in bot.metrics())

    assert in_thread["thread_ts"] == parent["ts"]
    assert by_shortcut["response_type"] == "ephemeral"
    assert [len(slack.messages(each)) for each in ("C1", "DU1")] == [1, 1]
    replies = [text_of(each) for each in (in_thread, in_dm, by_shortcut)]
    assert all("`llama-ft`" in each for each in replies)
    # The asker may see everything, which only the DM may show.
    assert [MARKER in each for each in replies] == [False, True, False]


def test_in_a_channel_that_may_see_nothing_a_mention_posts_nothing(slack):
    slack.add_channel("C9")
    serve(slack, access=CHANNELS)

    slack.mention(QUESTION, channel="C9")

    assert "llama-ft" not in text_of(slack.wait_for(lambda: slack.ephemeral)[0])
    assert slack.messages("C9") == []


def test_a_thread_gets_the_same_reply_for_forbidden_and_missing_work(slack):
    slack.rate_limits = False
    bot = serve(slack, access=CHANNELS)

    for name in (f"{MARKER}-train", f"{MARKER}-other"):
        slack.mention(f"why is {name} stuck?")
        assert bot.router.drain(60)

    forbidden, missing = (text_of(each) for each in [*slack.ephemeral, *slack.messages("C1")])
    assert forbidden.replace("-train", "-other") == missing


def test_other_bots_get_no_answer(slack):
    bot = serve(slack)

    event = slack.write("C1", QUESTION) | {"type": "app_mention", "bot_id": "B7"}
    slack.event(event)

    assert bot.router.drain(60)
    assert (slack.messages("C1"), slack.ephemeral) == ([], [])


@pytest.mark.parametrize(
    "sentence",
    [QUESTION, "check why llama-ft is stuck", "hey, is nlp/llama-ft's pod pending?", "*llama-ft*"],
)
def test_the_job_is_found_in_a_sentence(slack, sentence):
    serve(slack, two_teams(*waiting_job("job", namespace="nlp")))

    assert f"`{OURS[0]['metadata']['name']}`" in ask(slack, sentence).splitlines()[0]
