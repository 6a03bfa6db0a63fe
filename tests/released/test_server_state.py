"""An upgraded server carries on from the Redis and the posts that the release left."""

import json

import pytest

from tests.released.stored import FOLDER, ON_CALL, OPERATOR, OWNER, TEAM, stored
from tests.support.slack_limits import text_of, walk
from whyqueued.config.load import load_config

pytestmark = pytest.mark.slow

CHANNELS = (TEAM, "CTEAMB", ON_CALL)
SAVED = stored("slack")
LATE_JOB_POST = "1798280851.000005"


def post(server, ts):
    return next(each for each in server.slack.messages(TEAM) if each["ts"] == ts)


def new_messages(server, channel):
    return server.slack.messages(channel)[len(SAVED["messages"][channel]) :]


def test_the_configuration_loads():
    assert [each.name for each in load_config(FOLDER / "config.yaml").pools] == ["h100", "a100"]


def test_nothing_is_posted_twice(server):
    server.run(rounds=6)

    assert [text_of(m) for channel in CHANNELS for m in new_messages(server, channel)] == []


def test_the_unfiled_ticket_is_filed_once_with_its_note(server):
    server.run(rounds=4, after=5)

    (ticket,) = server.tickets.tickets
    assert "team-a/train" in ticket.title
    assert "Needed by Friday." in ticket.body
    assert ticket.files[0][1].startswith(b"PK")
    assert sum("/cases/1" in json.dumps(each) for each in new_messages(server, "DUA")) == 1


def test_the_filed_ticket_gives_its_link(server):
    (reply,) = server.ask("want-l4")

    (answer,) = server.click(reply, "ticket")

    assert "http://127.0.0.1:36989/cases/1" in json.dumps(answer)
    assert server.tickets.tickets == []


def test_the_snooze_and_the_acknowledgement_are_kept(server):
    server.run()

    assert "snoozed" in text_of(post(server, SAVED["snoozed_post_ts"])).lower()
    assert OPERATOR in json.dumps(post(server, LATE_JOB_POST))


def test_a_deleted_job_edits_its_post_and_tells_its_subscriber_once(server):
    server.run()
    items = stored("cluster")["items"]
    server.holds([each for each in items if not each["metadata"]["name"].startswith("late-job")])

    server.run(rounds=8, after=15)

    assert "deleted" in text_of(post(server, LATE_JOB_POST))
    told = [each for each in new_messages(server, "DUA") if "late-job" in text_of(each)]
    assert len(told) == 1
    assert new_messages(server, TEAM) == []


def test_the_history_gives_the_same_ranking(server):
    (reply,) = server.ask("users", OPERATOR, ON_CALL)

    text = text_of(reply)
    assert text.index("zqowner") < text.index("alice") < text.index("zqcowner")
    assert "0.2" in text


@pytest.mark.parametrize("saved", SAVED["messages"][TEAM], ids=["digest", "post"])
def test_every_button_on_an_old_post_still_works(server, saved):
    outcomes = []
    server.bot.router.observe = lambda name, outcome, seconds: outcomes.append((name, outcome))
    labels = {part["text"]["text"] for part in walk(saved) if part.get("type") == "button"}

    for label in sorted(labels):
        server.click(saved, label, OWNER)

    assert [outcome for _, outcome in outcomes] == ["answered"] * len(labels), outcomes
