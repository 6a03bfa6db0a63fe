"""Notify me, Snooze and Acknowledge."""

import pytest

from tests.alerts.workplace import (
    COLLEAGUE,
    FULL_NODE,
    HOUR,
    OUTSIDER,
    OWNER,
    started,
    stuck,
)
from tests.support.builders import node, running
from tests.support.slack_standin import text_of
from whyqueued.access.audience import Audience
from whyqueued.services.audiences import Audiences

pytestmark = pytest.mark.slow

NOTIFY = "Notify me when it starts"


@pytest.fixture(autouse=True)
def _one_stuck_job(work):
    work.serve()
    work.east.holds(*FULL_NODE, *stuck())


def start(work):
    work.east.holds(node("gpu-01"), *started())
    work.sweep(times=2)


def test_notify_on_a_command_reply_needs_no_rule_and_outlives_the_replica(work):
    work.serve({"rules": []})
    reply = work.ask()
    for _ in range(2):
        assert "I will send you a direct message when `ml/train`" in work.click(reply, NOTIFY)

    work.serve({"rules": []})
    start(work)
    work.sweep(after=HOUR)

    (notice,) = work.read(OWNER)
    assert notice.startswith("*`ml/train` has started*, after waiting 1 h")
    assert work.read() == []
    assert NOTIFY not in text_of(work.ask())


def test_notify_after_the_start_says_so_and_promises_nothing(work):
    reply = work.ask()
    work.east.holds(node("gpu-01"), *started())

    assert work.click(reply, NOTIFY) == work.ask()["text"]
    work.sweep(times=2)
    assert work.read(OWNER) == []


@pytest.mark.parametrize(
    "fault",
    [
        lambda slack: slack.drop("chat.postMessage"),
        lambda slack: slack.fail("chat.postMessage", "internal_error"),
        lambda slack: slack.throttle("chat.postMessage", 100),
        lambda slack: slack.fail("conversations.open", "service_unavailable", 3),
        lambda slack: slack.fail("chat.postMessage", "messages_tab_disabled"),
    ],
    ids=["dropped", "failed", "throttled", "no DM channel", "refused"],
)
def test_the_notice_arrives_once_through_a_fault(work, fault):
    work.serve({"rules": []})
    work.click(work.ask(), NOTIFY)
    fault(work.slack)

    start(work)
    work.sweep(after=HOUR, times=3)

    assert len(work.read(OWNER)) == 1


def test_the_notice_waits_while_access_cannot_be_reviewed(work, monkeypatch):
    work.click(work.ask(), NOTIFY)
    with monkeypatch.context() as outage:
        outage.setattr(Audiences, "unreviewed", ["east"])
        outage.setattr(Audiences, "of_user", lambda *_: Audience(grants=frozenset({"west/ml"})))
        start(work)
    assert work.read(OWNER) == []

    work.sweep()

    assert "has started" in work.read(OWNER)[0]


def test_on_a_shared_post_notify_follows_the_clickers_own_jobs(work):
    work.east.holds(*FULL_NODE, *stuck(), *stuck("eval", owner="user-b"))
    work.sweep()

    answer = work.click(work.post(), "Notify me when they start", COLLEAGUE)

    assert "`ml/eval`" in answer
    assert "train" not in answer


def test_whoever_lost_access_meanwhile_is_not_told(work):
    work.click(work.ask(), NOTIFY)
    work.slack.add_user(OWNER, guest=True)
    work.serve()

    start(work)

    assert work.read(OWNER) == []


def test_a_snooze_shows_on_the_post_and_ends_in_one_reminder(work):
    work.sweep()

    assert "|16:00 UTC>" in work.click(work.post(), "Snooze", COLLEAGUE)
    work.sweep()
    assert f"<@{COLLEAGUE}> snoozed this" in work.read()[0]

    work.sweep(after=4 * HOUR, times=2)
    assert "snoozed" not in work.read()[0]
    (reminder,) = work.read(COLLEAGUE)
    assert "`ml/train` is still waiting" in reminder


def test_an_acknowledgement_shows_on_the_post_and_in_the_audit_log(work):
    work.sweep()

    work.click(work.post(), "Acknowledge", COLLEAGUE)
    work.sweep()

    assert f"<@{COLLEAGUE}> is on it." in work.read()[0]
    line = work.bot.audit_lines()[-1]
    assert (line["action"], line["user"]) == ("acknowledge", COLLEAGUE)
    assert line["subject"] == "east/ml/Job/train"


@pytest.mark.parametrize("label", [NOTIFY, "Snooze", "Acknowledge"])
def test_a_click_from_where_the_work_may_not_be_seen_changes_nothing(work, label):
    work.sweep()
    stored = sorted(work.redis.keys("*:alerts:[sa]*"))

    answer = work.click(work.post() | {"channel": "COTHER"}, label, OUTSIDER)

    assert "GPU" not in answer
    assert sorted(work.redis.keys("*:alerts:[sa]*")) == stored


def test_a_button_of_a_forgotten_post_says_so(work):
    work.sweep()
    work.redis.flushall()

    assert "no longer following" in work.click(work.post(), "Snooze")


@pytest.mark.parametrize("label", [NOTIFY, "Snooze", "Acknowledge"])
def test_nothing_is_promised_while_redis_is_down(work, label):
    work.sweep()
    work.redis.connection_pool.connection_kwargs["server"].connected = False

    assert "could not save" in work.click(work.post(), label)


def test_a_sweep_gets_one_post_and_one_notice_each_for_its_first_and_last_start(work):
    names = [f"lr-sweep-{index}" for index in range(4)]
    work.east.holds(*FULL_NODE, *(each for name in names for each in stuck(name)))
    work.serve()
    work.sweep(times=2)
    assert "`ml/lr-sweep-*`" in text_of(work.post())
    work.click(work.post(), "Notify me when they start")

    for count in range(1, 5):
        jobs = [*map(started, names[:count]), *map(stuck, names[count:])]
        work.east.holds(FULL_NODE[0], running(on="gpu-01", gpus=8 - 2 * count), jobs)
        work.sweep(after=60, times=3)

    assert len(work.read(OWNER)) == 2
    assert len(work.read()) == 1
