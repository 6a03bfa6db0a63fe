"""One message, whatever Slack does with the attempt to send it."""

import pytest

from tests.alerts.workplace import (
    FULL_NODE,
    HOUR,
    MINUTE,
    ON_CALL,
    OWNER,
    TEAM,
    started,
    stuck,
)
from tests.support.builders import node
from whyqueued.slack.alerts.messages import Composer

pytestmark = pytest.mark.slow

POST, EDIT, HISTORY = "chat.postMessage", "chat.update", "conversations.history"


@pytest.fixture(autouse=True)
def _one_stuck_job(work):
    work.serve()
    work.east.holds(*FULL_NODE, *stuck())


def start(work):
    work.east.holds(node("gpu-01"), *started())
    work.sweep(times=2)


@pytest.mark.parametrize("where", [TEAM, OWNER])
def test_after_a_dropped_reply_another_replica_finds_the_post_and_edits_it(work, slack, where):
    alerts = {"rules": [{"channel": TEAM} if where == TEAM else {"owner": True}]}
    work.serve(alerts)
    slack.drop(POST)
    work.sweep()

    work.serve(alerts)
    work.sweep(after=HOUR)
    start(work)

    (text,) = work.read(where)
    assert "has started" in text


def test_a_post_that_failed_unconfirmed_is_sent_again_only_after_the_timeout(work, slack):
    slack.fail(POST, "internal_error")

    work.sweep(after=2, times=3)
    assert len(slack.calls(POST)) == 1
    work.sweep(after=MINUTE, times=2)

    assert len(work.read()) == 1


def test_while_the_history_is_down_nothing_is_sent_again(work, slack):
    slack.drop(POST)
    slack.fail(HISTORY, "service_unavailable", times=6)

    work.sweep(after=HOUR, times=4)
    start(work)

    assert "has started" in work.post()["text"]


def test_without_the_history_scope_an_unconfirmed_post_is_not_repeated(work, slack):
    slack.scopes.remove("channels:history")
    slack.drop(POST)

    work.sweep(after=HOUR, times=3)

    assert len(work.read()) == 1


def test_retry_after_is_honoured_by_every_replica(work, slack):
    slack.throttle(POST, retry_after=200)
    work.sweep()

    work.serve()
    work.sweep(after=MINUTE, times=2)
    assert len(slack.calls(POST)) == 1
    work.sweep(after=2 * MINUTE)

    assert len(work.read()) == 1


def test_posts_to_one_channel_are_spaced_so_that_none_is_throttled(work, slack):
    work.sweep()
    others = [*stuck("huge", gpus=9), *stuck("lost", nodeSelector={"zone": "x"})]
    work.east.holds(*FULL_NODE, *stuck(), *others)

    work.sweep()

    assert len(work.read()) == len(slack.calls(POST)) == 3


@pytest.mark.parametrize(
    "fault",
    [
        lambda slack: slack.throttle(EDIT, 100),
        lambda slack: slack.fail(EDIT, "fatal_error", 3),
        lambda slack: slack.fail(EDIT, "invalid_auth"),
    ],
    ids=["throttled", "failing", "refused"],
)
def test_an_edit_that_failed_is_made_later(work, slack, fault):
    work.sweep()
    fault(slack)

    start(work)
    assert "has started" not in work.post()["text"]
    work.sweep(after=HOUR)

    assert "has started" in work.post()["text"]


def test_a_post_that_someone_deleted_stays_deleted_and_swallows_no_other_job(work, slack):
    work.sweep()
    slack.fail(EDIT, "message_not_found")

    work.click(work.post(), "Acknowledge")
    work.sweep(times=3)
    assert len(slack.calls(POST)) == len(slack.calls(EDIT)) == 1

    work.east.holds(*FULL_NODE, *stuck(), *stuck("eval"))
    work.sweep()
    assert "ml/eval" in work.read()[-1]


def test_many_owners_are_looked_up_within_slacks_limit_and_not_again(work, slack):
    work.serve({"rules": [{"owner": True}]})
    strangers = [each for n in range(70) for each in stuck(f"job-{n}", owner=f"nobody-{n}")]
    work.east.holds(*FULL_NODE, *strangers, *stuck())

    for _ in range(3):
        work.serve({"rules": [{"owner": True}]})
        work.sweep(after=2 * MINUTE)

    assert len(work.read(OWNER)) == 1
    assert len(slack.calls("users.lookupByEmail")) == 71 + 1  # One was throttled.


def test_a_channel_that_refuses_holds_up_no_other_and_is_tried_again(work, slack, caplog):
    slack.add_channel(TEAM, member=False)
    work.serve({"on_call": {"channel": ON_CALL}})
    work.east.holds(node("gpu-01", cordoned=True), *stuck())

    work.sweep(times=3)
    assert len(work.read(ON_CALL)) == 1
    assert caplog.text.count(f"auto-post to {TEAM} is delayed: not_in_channel") == 1

    slack.add_channel(TEAM)
    work.sweep(after=5 * MINUTE)
    assert len(work.read()) == 1


def test_a_post_that_cannot_be_worded_does_not_hold_up_the_others(work, monkeypatch):
    work.serve({"rules": [{"channel": TEAM, "owner": True}]})
    compose = Composer.__call__

    def failing_for_channels(self, post):
        assert post.to.kind == "user"
        return compose(self, post)

    monkeypatch.setattr(Composer, "__call__", failing_for_channels)
    work.sweep()

    assert (len(work.read(TEAM)), len(work.read(OWNER))) == (0, 1)
