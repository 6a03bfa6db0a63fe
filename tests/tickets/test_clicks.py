"""From the Ticket and Preview buttons to the ticket system, and what the clicker is told."""

import io
import re
import time
import zipfile
from datetime import datetime
from html import unescape

import pytest

from tests.alerts.workplace import (
    COLLEAGUE,
    FULL_NODE,
    HOUR,
    ON_CALL,
    OUTSIDER,
    OWNER,
    Workplace,
    started,
    stuck,
)
from tests.support.builders import event, node, running
from tests.support.slack_standin import SlackStandIn, text_of
from tests.tickets.conftest import only
from tests.tickets.servers.base import DROP, Reply
from whyqueued.errors import UserError

pytestmark = pytest.mark.slow


class MovedDatetime(datetime):
    """The webhook's receiver checks timestamps, so it must follow the test's clock."""

    @classmethod
    def now(cls, tz=None):
        return cls.fromtimestamp(time.time(), tz)


@pytest.fixture
def work(monkeypatch):
    monkeypatch.setattr("standardwebhooks.webhooks.datetime", MovedDatetime)
    with SlackStandIn() as slack:
        work = Workplace(slack, monkeypatch)
        work.east.holds(*FULL_NODE, *stuck())
        yield work


def files(work, user=OWNER):
    sent = (each for each in work.slack.files.values() if each.channel == f"D{user}")
    return {each.name.rpartition(".")[2]: each.data for each in sent}


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as bundle:
        return "\n".join(bundle.read(name).decode() for name in bundle.namelist())


def open_preview(work, user=OWNER):
    work.slack.click(work.ask(user=user), "Preview ticket", user)
    assert work.bot.router.drain(60)
    return list(work.slack.views.values())[-1]


def submit(work, view, note, user=OWNER):
    work.slack.submit(view, {"note": note}, user)
    assert work.bot.router.drain(60)
    return work.read(user)[-1]


def test_one_click_files_a_ticket_with_its_bundle_and_answers_with_the_link(work, server):
    work.serve(tickets=server.section())
    work.sweep()

    answer = work.click(work.post(), "Ticket")
    work.sweep(after=HOUR, loop="tickets")

    (ticket,) = server.tickets
    assert ticket.title == "Job ml/train is not starting: capacity full"
    assert "a@example.com" in str(ticket.body)
    assert answer.startswith("The ticket for `ml/train` is <http")
    assert len(ticket.files) + ("zip" in files(work)) == 1
    assert ("please add it" in answer) == (server.settings["system"] == "github")
    assert work.read(OWNER) == []
    assert [line["action"] for line in work.bot.audit_lines()] == ["ticket", "ticket_link"]


@only("jira-cloud")
def test_double_clicks_by_two_people_on_two_replicas_give_one_ticket(work, server):
    turns, replicas = [], []
    for user in (OWNER, COLLEAGUE):
        replicas.append(work.serve(tickets=server.section()))
        reply = work.ask(user=user)
        turns += [(user, work.slack.click(reply, "Ticket", user)) for _ in range(2)]
    assert all(each.router.drain(60) for each in replicas)
    work.sweep(after=HOUR, loop="tickets")

    assert [len(ticket.files) for ticket in server.tickets] == [1]
    for user in (OWNER, COLLEAGUE):
        heard = [text_of(turn.reply()) for who, turn in turns if who == user] + work.read(user)
        assert any("/browse/" in text for text in heard)
        assert not any("bundle" in text for text in heard)


@only("jira-data-center", "zendesk")
def test_when_the_system_is_down_the_request_is_kept_and_the_bundle_sent(work, server):
    work.serve(tickets=server.section())
    server.outage = Reply(503)

    answer = work.click(work.ask(), "Ticket")
    assert "HTTP 503" in answer
    assert "I have kept your request" in answer
    assert files(work).keys() == {"zip", "md"}

    server.outage = None
    work.east.holds()
    work.serve(tickets=server.section())
    work.sweep(after=HOUR, times=2, loop="tickets")
    assert [len(ticket.files) for ticket in server.tickets] == [1]
    (told,) = work.read(OWNER)
    assert told.startswith("The ticket for `ml/train` is <http")


@only("jira-cloud")
def test_a_ticket_whose_reply_was_lost_is_found_and_not_filed_again(work, server):
    work.serve(tickets=server.section())
    server.fail_next(DROP)

    assert "not confirmed yet" in work.click(work.ask(), "Ticket")
    work.sweep(after=HOUR, loop="tickets")

    assert len(server.tickets) == 1
    assert "/browse/" in work.read(OWNER)[0]


@only("jira-cloud")
def test_an_attachment_that_fails_is_added_later(work, server):
    work.serve(tickets=server.section())
    server.fail_next(Reply(503), "/attachments")

    assert "not attached yet" in work.click(work.ask(), "Ticket")
    work.sweep(after=HOUR, loop="tickets")

    assert [len(ticket.files) for ticket in server.tickets] == [1]


@only("jira-cloud")
def test_a_link_that_slack_would_not_take_is_sent_later(work, server):
    work.serve(tickets=server.section())
    reply = work.ask()
    work.slack.fail("response_url", "expired_url", times=2)
    work.slack.fail("conversations.open", "service_unavailable", times=6)

    work.slack.click(reply, "Ticket", OWNER)
    assert work.bot.router.drain(60)
    work.sweep(after=HOUR, loop="tickets")

    assert "/browse/" in work.read(OWNER)[0]


@only("jira-cloud")
def test_a_refusal_is_quoted_and_the_next_click_tries_again(work, server):
    work.serve(tickets=server.section())
    server.fail_next(Reply(400, {"errors": {"components": "<!here> is required"}}))

    answer = work.click(work.ask(), "Ticket")

    assert "could not file" in answer
    assert "&lt;!here&gt; is required" in answer
    assert "zip" in files(work)
    assert "/browse/" in work.click(work.ask(), "Ticket")


@only("github")
def test_while_redis_is_down_nothing_is_filed_or_promised(work, server):
    work.serve(tickets=server.section())
    work.redis.connection_pool.connection_kwargs["server"].connected = False

    assert "could not confirm a ticket" in work.click(work.ask(), "Ticket")
    assert "zip" in files(work)
    assert server.tickets == []


def test_with_no_system_the_click_sends_the_bundle_and_text_to_paste(work):
    work.serve()

    assert "No ticket system is set up" in work.click(work.ask(), "Ticket")
    assert files(work)["md"].startswith(b"Job ml/train is not starting")
    assert "capacity_full" in unzipped(files(work)["zip"])


def test_where_uploads_are_forbidden_the_text_still_arrives(work):
    work.serve()
    work.slack.fail("files.getUploadURLExternal", "file_uploads_disabled")

    assert "Slack refused the bundle" in work.click(work.ask(), "Ticket")
    assert "Job ml/train is not starting" in work.read(OWNER)[0]


@only("github")
def test_preview_files_nothing_and_shows_every_line_that_then_leaves(work, server):
    work.serve(tickets=server.section())

    view = open_preview(work)
    assert server.tickets == []
    submit(work, view, "")

    # Slack shows times in the reader's zone, and the minute may turn before the click.
    times = re.compile(r"<!date[^>]*>|(\d{4}-\d\d-\d\d )?\d\d:\d\d UTC|\d")
    shown, filed = (times.sub("", t) for t in (unescape(text_of(view)), server.tickets[0].body))
    _marker, *lines = filed.splitlines()
    assert len(lines) > 14
    assert [line for line in lines if line not in shown] == []


@only("github")
def test_a_note_goes_into_the_ticket_as_text(work, server):
    work.serve(tickets=server.section())
    first, second = open_preview(work), open_preview(work, COLLEAGUE)

    answer = submit(work, first, "Due Friday\x1b\n```\n@everyone")

    assert "\n````\nDue Friday\n```\n@everyone\n````\n" in server.tickets[0].body
    assert "|#1>" in answer
    assert "Your note was not sent" in submit(work, second, "Mine too", COLLEAGUE)
    assert len(server.tickets) == 1


@only("webhook")
def test_a_ticket_names_no_other_team_even_if_its_requester_may_see_them(work, server):
    work.serve(tickets=server.section())
    theirs = {"namespace": "vision", "labels": {"owner": "marker-owner"}}
    job, pod = stuck(container={"env": [{"name": "KEY", "value": "marker-secret"}]})
    warning = event(pod, "FailedScheduling", "cannot preempt vision/marker-holder")
    holder = running("marker-holder", on="gpu-01", gpus=8, **theirs)
    work.east.holds(node("gpu-01"), holder, job, pod, warning)
    work.sweep()
    reply = work.ask(user=COLLEAGUE, channel=ON_CALL)
    assert "marker-holder" in text_of(reply)

    work.click(reply, "Ticket", COLLEAGUE)

    (ticket,) = server.tickets
    assert "marker" not in ticket.title + ticket.body + unzipped(ticket.files[0][-1])


@only("github")
@pytest.mark.parametrize("label", ["Ticket", "Preview ticket"])
def test_a_click_from_where_the_work_may_not_be_seen_files_and_shows_nothing(work, server, label):
    work.serve(tickets=server.section())

    turn = work.slack.click(work.ask() | {"channel": "COTHER"}, label, OUTSIDER)
    assert work.bot.router.drain(60)

    (refusal,) = [*turn.replies, *work.slack.views.values()]
    assert "GPU" not in text_of(refusal)
    assert server.calls == []
    assert work.slack.files == {}


@only("github")
def test_work_that_has_started_meanwhile_gets_no_ticket(work, server):
    work.serve(tickets=server.section())
    reply = work.ask()
    work.east.holds(node("gpu-01"), *started())

    assert "I filed no ticket" in work.click(reply, "Ticket")
    assert server.tickets == []


@pytest.mark.parametrize("label", ["Ticket", "Download bundle"])
def test_a_bundle_has_the_first_warnings_after_the_cluster_forgot_them(work, label):
    work.serve({"rules": []})
    job, pod = stuck(age=60)
    neighbour = running("marker-holder", on="gpu-01", gpus=8, namespace="vision")
    first = event(pod, "FailedScheduling", "the first warning")
    second = event(pod, "FailedScheduling", "cannot preempt vision/marker-holder")
    for warning in (first, second):
        work.east.holds(node("gpu-01"), neighbour, job, pod, warning)
        work.sweep()
    work.east.holds(*FULL_NODE, job, pod)
    work.sweep(after=2 * HOUR)

    work.click(work.ask(), label)

    bundle = unzipped(files(work)["zip"])
    assert "the first warning" in bundle
    assert "marker" not in bundle
    work.east.holds()
    work.sweep(after=HOUR, times=3)
    assert work.redis.keys("*warnings") == []


@only("github")
def test_an_operator_may_reword_the_ticket(work, server, tmp_path):
    (tmp_path / "tickets").mkdir()
    title = "{% macro title(answer) %}[GPU] {{ answer.workload.name }}{% endmacro %}"
    (tmp_path / "tickets" / "ticket.j2").write_text(title)
    work.serve(tickets=server.section(), templates=str(tmp_path))

    work.click(work.ask(), "Ticket")

    assert server.tickets[0].title == "[GPU] train"
    assert "Filed from Slack by" in server.tickets[0].body


def test_a_misspelt_system_is_refused_at_start(work):
    with pytest.raises(UserError, match="choose from github"):
        work.serve(tickets={"system": "gira"})


@only("webhook")
def test_support_learns_whose_work_to_stop_and_the_requester_does_not(work, server):
    theirs = running("zebra-holder", on="gpu-01", gpus=8, namespace="vision")
    work.east.holds(node("gpu-01"), theirs, *stuck())
    work.serve(tickets=server.section())

    work.click(work.ask(), "Ticket")

    (ticket,) = server.tickets
    (words,) = re.findall("`/whyqueued ([^`]+)`", ticket.body)
    assert "zebra" not in ticket.body
    assert "zebra" not in text_of(work.ask(words))
    assert "vision/zebra-holder" in text_of(work.ask(words, COLLEAGUE, ON_CALL))
