"""A ticket hears once that the cause has changed, and once that the wait is over."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from tests.alerts.workplace import FULL_NODE, HOUR, started, stuck
from tests.support.builders import NOW, node, running
from tests.tickets.conftest import JIRAS, only
from tests.tickets.servers.base import DROP, LOSE, SECRET, SECRET_VARIABLE, Reply
from tests.tickets.test_clicks import work
from whyqueued.adapters.tickets.zendesk import Zendesk
from whyqueued.model.causes import Cause
from whyqueued.model.history import Stretch
from whyqueued.services import explain
from whyqueued.services.tickets.followed import FOLLOWED

pytestmark = pytest.mark.slow

__all__ = ["work"]

LOOP = "ticket comments"
SCATTERED = (
    *(node(name) for name in ("gpu-01", "gpu-02")),
    *(running(f"zebra-{n}", on=f"gpu-0{n}", gpus=7, namespace="vision") for n in (1, 2)),
)


@pytest.fixture
def comments(work, server):
    """Files a ticket about a full cluster, and reads its comments."""
    work.serve(tickets=server.section())
    work.click(work.ask(), "Ticket")
    work.sweep(loop=LOOP)
    return lambda: [str(each) for each in server.tickets[0].comments]


def start(work):
    work.east.holds(node("gpu-01"), *started())


def rounds(work, times=4, after=60):
    work.sweep(after=after, times=times, loop=LOOP)


def test_a_new_cause_and_the_start_are_each_told_once(work, server, comments):
    rounds(work)
    assert comments() == []

    work.east.holds(*SCATTERED, *stuck())
    rounds(work)
    start(work)
    rounds(work)
    work.east.holds(*FULL_NODE, *stuck())
    rounds(work)

    changed, over = comments()
    assert "from capacity full to fragmented" in changed
    assert "zebra" not in changed
    assert "started" in over
    assert len(server.tickets) == 1
    assert not work.redis.exists(FOLLOWED)


@only("github")
def test_a_cause_that_passes_within_a_round_is_not_told(work, comments):
    for objects in (SCATTERED, FULL_NODE) * 3:
        work.east.holds(*objects, *stuck())
        rounds(work, times=2, after=5)

    assert comments() == []


@only("github")
def test_a_cause_that_keeps_changing_is_told_ten_times_and_the_start_still_is(work, comments):
    for objects in (SCATTERED, FULL_NODE) * 7:
        work.east.holds(*objects, *stuck())
        rounds(work, times=2)
    start(work)
    rounds(work)

    assert len(comments()) == 11
    assert "started" in comments()[-1]


@only("github")
def test_a_deletion_is_told_but_a_cluster_that_is_down_is_not_one(work, comments):
    work.east.holds()
    work.east.down = True
    rounds(work)
    assert comments() == []

    work.east.down = False
    rounds(work)
    (told,) = comments()
    assert "was deleted" in told


@only("jira-cloud")
def test_replicas_at_once_comment_once(work, server, comments):
    replicas = [work.serve(tickets=server.section()) for _ in range(3)]
    start(work)

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda bot: bot.loops.steps[LOOP](), replicas * 3))

    assert len(comments()) == 1


@pytest.mark.parametrize("fault", [DROP, LOSE], ids=["reply lost", "request lost"])
def test_after_a_fault_another_replica_looks_before_it_comments(work, server, comments, fault):
    earlier = 0 if server.settings["system"] == "webhook" else 120
    server.tickets[0].comments += ["Looking into it."] * earlier
    server.fail_next(fault, server.comment_path)
    server.search_is_behind = True
    start(work)
    rounds(work, times=3)

    work.serve(tickets=server.section())
    server.search_is_behind = False
    rounds(work, after=HOUR)

    assert len(comments()) == earlier + 1
    assert not work.redis.exists(FOLLOWED)


@only("zendesk")
def test_a_replica_killed_after_sending_leaves_one_comment(work, server, comments, monkeypatch):
    def send_and_die(*arguments, send=Zendesk.comment):
        send(*arguments)
        raise SystemExit

    start(work)
    with monkeypatch.context() as patched:
        patched.setattr(Zendesk, "comment", send_and_die)
        with pytest.raises(SystemExit):
            rounds(work)
    rounds(work, after=HOUR)

    assert len(comments()) == 1


@only(*JIRAS)
def test_a_comment_waits_for_an_expired_token_to_be_replaced(work, comments, monkeypatch):
    monkeypatch.setenv(SECRET_VARIABLE, "expired")
    start(work)
    rounds(work, after=HOUR)
    monkeypatch.setenv(SECRET_VARIABLE, SECRET)
    rounds(work, after=HOUR)

    assert len(comments()) == 1


def test_a_ticket_that_takes_no_comments_is_left_alone(work, server, comments):
    server.tickets[0].closed = True
    start(work)
    rounds(work, after=HOUR)

    assert sum(call.path.endswith(server.comment_path) for call in server.calls) == 1


@only("github")
def test_a_ticket_filed_late_still_hears_of_the_start(work, server):
    work.serve(tickets=server.section())
    server.outage = Reply(429)
    work.click(work.ask(), "Ticket")
    start(work)
    rounds(work)

    server.outage = None
    work.sweep(after=HOUR, loop="tickets")
    rounds(work)

    assert len(server.tickets[0].comments) == 1


@pytest.mark.parametrize(
    ("server", "change"),
    [
        ("webhook", {"comments_url": None}),
        ("zendesk", {"comments": False}),
        ("github", {"project": "example/other"}),
    ],
    ids=["a webhook that did not ask", "turned off", "another repository"],
    indirect=["server"],
)
def test_nothing_is_sent(work, server, comments, change):
    work.serve(tickets=server.section() | change)
    server.calls.clear()
    start(work)
    rounds(work)

    assert server.calls == []


@only("github")
def test_a_ticket_from_before_comments_existed_is_followed(work, server):
    work.serve(tickets=server.section() | {"comments": False})
    work.click(work.ask(), "Ticket")
    work.serve(tickets=server.section())
    rounds(work)
    start(work)
    rounds(work)

    assert len(server.tickets[0].comments) == 1


@only("github")
def test_the_ticket_and_its_comments_carry_the_stretches(work, server, monkeypatch):
    history = (
        Stretch(Cause.FRAGMENTED, NOW - 3 * HOUR, NOW - HOUR),
        Stretch(Cause.CAPACITY_FULL, NOW - HOUR, NOW),
    )
    real = explain.restrict

    def with_history(value, *more):
        return real(replace(value, history=history) if hasattr(value, "history") else value, *more)

    monkeypatch.setattr(explain, "restrict", with_history)
    work.serve(tickets=server.section())
    work.click(work.ask(), "Ticket")
    start(work)
    rounds(work)

    (ticket,) = server.tickets
    for text in (ticket.body, *ticket.comments):
        first, second = text.partition("## The wait")[2].strip().splitlines()
        assert first.startswith("- 2 h")
        assert first.endswith("fragmented")
        assert second.endswith("capacity full")
