"""One ticket for each wait, and none lost."""

import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest
from redis import Redis

from tests.tickets.conftest import BUNDLE, JIRAS, draft, only
from tests.tickets.servers.base import DROP, LOSE, Reply
from whyqueued.adapters.redis import in_memory
from whyqueued.adapters.tickets.systems import connect
from whyqueued.services.tickets.filing import Request
from whyqueued.services.tickets.outbox import TicketOutbox

pytestmark = pytest.mark.slow

START = 1_800_000_000


class Replica:
    def __init__(self, server, redis=None):
        self.now = START
        self.redis = redis or in_memory()
        self.system = connect(server.config())
        self.outbox = TicketOutbox(self.redis, self.system, lambda: self.now)
        self.told = []
        self.slack_is_up = True

    def click(self, user="user-a", waiting_since=START - 600):
        new = draft(key=f"whyqueued-{secrets.token_hex(8)}", created=self.now)
        self.outbox.accept("train", waiting_since, Request(draft=new, subject="t", filed_by=user))
        request = self.outbox.attempt("train")
        if request.ticket or request.refused:
            self.outbox.told("train", user)
        return request

    def after(self, seconds):
        self.now += seconds
        self.outbox.retry_due(self._tell)

    def _tell(self, user, request):
        if self.slack_is_up:
            self.told.append((user, "refused" if request.refused else "filed"))
        return self.slack_is_up


def test_a_second_click_gets_the_first_ticket(server):
    bot = Replica(server)
    first = bot.click()
    bot.after(3 * 86400)

    second = bot.click("user-b")

    assert second.ticket == first.ticket
    assert len(server.tickets) == 1
    assert bot.told == []


@only("github")
def test_a_later_wait_gets_its_own_ticket(server):
    bot = Replica(server)
    bot.click()
    bot.after(86400)

    bot.click(waiting_since=bot.now - 60)

    assert len(server.tickets) == 2


@pytest.mark.live
@only("jira-cloud")
def test_many_people_on_two_replicas_give_one_ticket_and_all_hear_of_it(server, redis_server):
    replicas = [Replica(server, Redis.from_url(redis_server.url)) for _ in range(2)]
    users = [f"user-{n}" for n in range(16)]

    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda n: replicas[n % 2].click(users[n]), range(16)))
    replicas[0].after(60)

    assert [len(ticket.files) for ticket in server.tickets] == [1]
    answered = [user for user, request in zip(users, answers, strict=True) if request.ticket]
    assert sorted(answered + [user for user, _ in replicas[0].told]) == sorted(users)


def test_a_dropped_reply_is_not_filed_again_while_search_lags(server):
    bot = Replica(server)
    server.fail_next(DROP)
    server.search_is_behind = True

    assert bot.click().ticket is None
    bot.click()
    bot.after(120)
    server.search_is_behind = False
    bot.after(900)

    assert len(server.tickets) == 1
    assert len(server.tickets[0].files) == bot.system.takes_zip
    assert bot.click().ticket is not None


def test_a_request_that_never_arrived_is_filed_once_search_proves_it(server):
    bot = Replica(server)
    server.fail_next(LOSE)

    bot.click()
    bot.after(400)

    assert len(server.tickets) == 1
    assert bot.told == [("user-a", "filed")]


@only("github", *JIRAS)
def test_a_replica_that_dies_mid_send_leaves_enough_for_another(server, monkeypatch):
    dying = Replica(server)
    create = dying.system.create

    def create_and_die(*arguments):
        create(*arguments)
        raise SystemExit

    monkeypatch.setattr(dying.system, "create", create_and_die)
    with pytest.raises(SystemExit):
        dying.click()
    survivor = Replica(server, dying.redis)

    survivor.after(400)

    assert len(server.tickets) == 1
    assert survivor.told == [("user-a", "filed")]


def test_a_request_is_kept_through_a_long_outage(server):
    bot = Replica(server)
    server.outage = Reply(503, "maintenance")

    assert "HTTP 503" in bot.click().problem
    bot.click("user-b")
    for _ in range(20):
        bot.after(3600)
    assert bot.told == []
    server.outage = None
    bot.after(900)

    assert len(server.tickets) == 1
    assert sorted(bot.told) == [("user-a", "filed"), ("user-b", "filed")]


@only("zendesk")
def test_an_expired_upload_is_sent_again(server):
    bot = Replica(server)
    server.fail_next(Reply(503, "maintenance"))
    bot.click()
    server.uploads.clear()

    bot.after(3700)

    assert server.tickets[0].files == [("train.zip", BUNDLE)]


def test_nothing_is_sent_until_retry_after_has_passed(server):
    bot = Replica(server)
    server.fail_next(Reply(429, "", {"Retry-After": "600"}))
    bot.click()
    calls = len(server.calls)

    bot.click("user-b")
    bot.after(599)
    assert len(server.calls) == calls
    bot.after(2)

    assert len(server.tickets) == 1


@only(*JIRAS)
@pytest.mark.parametrize("fault", [DROP, LOSE], ids=["dropped", "lost"])
def test_the_link_comes_at_once_and_the_bundle_is_attached_once(server, fault):
    bot = Replica(server)
    server.fail_next(fault, "/attachments")

    request = bot.click()
    bot.after(60)

    assert (request.ticket.id, request.attached) == ("GPU-1", False)
    assert [ticket.files for ticket in server.tickets] == [[("train.zip", BUNDLE)]]


@only("jira-cloud")
def test_a_late_refusal_is_reported_and_a_new_click_tries_afresh(server):
    bot = Replica(server)
    server.fail_next(Reply(429, ""))
    server.required_field = "components"
    bot.click()

    bot.after(61)
    assert bot.told == [("user-a", "refused")]
    server.required_field = None

    assert bot.click().ticket.id == "GPU-1"


@only("github")
def test_the_link_is_kept_until_slack_takes_it_and_then_the_bundle_is_dropped(server):
    bot = Replica(server)
    server.fail_next(Reply(429, ""))
    bot.click()
    bot.slack_is_up = False
    bot.after(61)

    bot.slack_is_up = True
    bot.after(61)
    bot.after(61)

    assert bot.told == [("user-a", "filed")]
    (remembered,) = bot.redis.keys("*request*")
    assert BUNDLE not in bot.redis.get(remembered)
    assert bot.redis.ttl(remembered) > 0
