"""Each ticket system against a server that enforces its limits."""

import base64
import time
from email.utils import formatdate

import pytest

from tests.tickets.conftest import BUNDLE, JIRAS, SERVERS, draft, only
from tests.tickets.servers.base import (
    DROP,
    HANG,
    SECRET,
    SECRET_VARIABLE,
    Filed,
    Reply,
)
from whyqueued.adapters.tickets.base import Refused, Unavailable
from whyqueued.adapters.tickets.systems import SYSTEMS, connect
from whyqueued.config.tickets import TicketsConfig
from whyqueued.errors import UserError


def file(server, request=None, **settings):
    system, request = connect(server.config(**settings)), request or draft()
    receipt = system.upload(request)
    ticket = system.create(request, receipt)
    return ticket, system.attach(request, ticket, receipt)


def test_every_system_has_a_strict_server():
    assert SERVERS.keys() == SYSTEMS.keys()


def test_files_with_a_link_and_the_bundle_where_one_is_taken(server):
    ticket, attached = file(server, labels=("gpu queue",))

    (filed,) = server.tickets
    assert filed.title == "team-a/train is still queued"
    assert "Waiting" in str(filed.body)
    assert ticket.url.startswith(server.url)
    assert ticket.url.endswith("1")
    assert attached == (server.settings["system"] != "github")
    assert filed.files == ([("train.zip", BUNDLE)] if attached else [])


@only("github", "zendesk", *JIRAS)
@pytest.mark.parametrize(
    "line",
    ["- `node` is " + "full " * 99, "- 😀 <&> {[|]}" + "节点已满" * 40, "x" * 70_000],
    ids=len,
)
def test_long_text_is_cut_to_the_limit_and_says_so(server, line):
    body = "## Status\n\n" + "\n".join([line] * (200_000 // len(line)))

    file(server, draft(title="😀 two\nlines " * 100, body=body))

    assert "Status" in str(server.tickets[0].body)
    assert "Cut to fit" in str(server.tickets[0].body)
    assert server.tickets[0].title.endswith("…")


@only("github", "zendesk", *JIRAS)
def test_finds_its_own_ticket_and_no_other(server):
    file(server, draft(key="whyqueued-10"))
    system = connect(server.config())
    assert system.find(draft()) is None

    ticket, _ = file(server)

    assert system.find(draft()) == ticket


@only("github")
def test_github_looks_past_the_first_page(server):
    ticket, _ = file(server)
    server.tickets += [Filed("other", None, {})] * 250

    assert connect(server.config()).find(draft()) == ticket


@pytest.mark.parametrize(
    ("fault", "unsure", "pause"),
    [
        (DROP, True, 0),
        (Reply(502, "<html>Bad gateway</html>"), True, 0),
        (Reply(429, "slow down", {"Retry-After": "17"}), False, 17),
        (Reply(429, "slow down", {"Retry-After": "soon"}), False, 60),
        (Reply(403, {"message": "You have exceeded a secondary rate limit"}), False, 60),
    ],
    ids=["dropped", "502", "429", "429 unreadable", "403 rate limit"],
)
def test_temporary_failures_say_whether_the_ticket_may_exist(server, fault, unsure, pause):
    server.fail_next(fault)

    with pytest.raises(Unavailable) as failure:
        file(server)

    assert (failure.value.unsure, failure.value.retry_after) == (unsure, pause)


@only("github")
def test_a_pause_may_be_given_as_a_time(server):
    until = time.time() + 1000
    server.fail_next(Reply(429, "", {"Retry-After": formatdate(until, usegmt=True)}))
    used_up = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(until))}
    server.fail_next(Reply(403, "", used_up))

    for _ in range(2):
        with pytest.raises(Unavailable) as failure:
            file(server)
        assert failure.value.retry_after == pytest.approx(1000, abs=100)


@only("github")
def test_a_timeout_is_unsure_and_a_closed_port_is_not(server):
    server.fail_next(HANG)
    with pytest.raises(Unavailable, match="did not answer") as timeout:
        file(server, timeout="0.2s")
    server.__exit__()
    with pytest.raises(Unavailable, match="cannot be reached") as closed:
        file(server)

    assert (timeout.value.unsure, closed.value.unsure) == (True, False)


def test_a_redirect_is_not_taken_for_success(server):
    server.fail_next(Reply(302, "", {"Location": f"{server.url}/login"}))

    with pytest.raises(Refused, match=r"check tickets\.url"):
        file(server)


def test_wrong_credentials_name_the_setting_and_not_the_secret(server, monkeypatch):
    monkeypatch.setenv(SECRET_VARIABLE, "wrong-secret")

    with pytest.raises(Unavailable, match=r"tickets\.secret") as failure:
        file(server)

    assert "wrong-secret" not in str(failure.value)
    assert not failure.value.unsure


@only("github")
def test_a_netrc_file_does_not_replace_the_token(server, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login user-a password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))

    file(server)

    assert len(server.tickets) == 1


@only("zendesk", *JIRAS)
def test_a_bundle_over_the_upload_limit_does_not_stop_the_ticket(server):
    server.upload_limit = 10

    _, attached = file(server)

    assert not attached
    assert server.tickets[0].files == []


@only(*JIRAS)
def test_jira_names_a_required_field_and_takes_it_from_the_settings(server):
    server.required_field = "customfield_10010"

    with pytest.raises(Refused, match="GPU requires customfield_10010"):
        connect(server.config()).check()
    with pytest.raises(Refused, match="customfield_10010 is required"):
        file(server)

    settings = {"fields": {"customfield_10010": {"value": "GPU"}}}
    connect(server.config(**settings)).check()
    file(server, **settings)
    assert server.tickets[0].sent["customfield_10010"] == {"value": "GPU"}


@only(*JIRAS)
def test_jira_lists_the_issue_types_when_given_another(server):
    with pytest.raises(Refused, match="one of: Task"):
        connect(server.config(issue_type="Incident")).check()


@only("zendesk")
def test_zendesk_logs_in_again_when_its_token_expires(server):
    system = connect(server.config())
    system.create(draft(), None)
    server.tokens.clear()

    system.create(draft(key="whyqueued-2"), None)

    assert len(server.tickets) == 2


@only("github")
def test_github_warns_of_a_public_repository(server):
    server.private = False

    with pytest.raises(Refused, match="is public"):
        connect(server.config()).check()


@only("webhook")
def test_a_webhook_secret_may_be_in_the_standard_form(server, monkeypatch):
    monkeypatch.setenv(SECRET_VARIABLE, f"whsec_{SECRET}")
    server.key = base64.b64decode(SECRET)

    file(server)

    assert server.tickets[0].sent["schema_version"] == 1


@only("webhook")
def test_a_webhook_need_not_answer_with_a_link(server):
    server.fail_next(Reply(202, "accepted"))

    ticket, attached = file(server)

    assert (ticket.id, ticket.url, attached) == ("whyqueued-1", None, True)


def test_checking_files_nothing(server):
    connect(server.config()).check()

    assert server.tickets == []


@only("jira-data-center")
def test_settings_are_read_as_people_type_them(server):
    ticket, _ = file(server, system="Jira Data Center", project="gpu", url=server.url + "/")

    assert ticket.url == f"{server.url}/browse/GPU-1"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"system": "jira"}, "choose from github, jira-cloud"),
        ({"system": "jira-cloud", "url": "http://127.0.0.1", "project": "A"}, "tickets.account"),
        ({"system": "zendesk"}, "tickets.url"),
        ({"system": "github", "project": "support"}, "OWNER/REPOSITORY"),
    ],
)
def test_incomplete_settings_are_named(settings, message):
    with pytest.raises(UserError, match=message):
        connect(TicketsConfig(**settings))


@only("jira-cloud")
def test_a_scoped_token_calls_the_gateway_and_links_to_the_site(server):
    server.gateway, server.scopes_lack_myself = "/ex/jira/1234", True
    scoped = {"api_url": server.url + server.gateway}

    with pytest.raises(Refused, match=r"set tickets\.api_url"):
        connect(server.config()).check()
    with pytest.raises(UserError, match=r"Move this address to tickets\.api_url"):
        connect(server.config(url=scoped["api_url"]))
    with pytest.raises(Refused, match="issue type is required"):
        file(server, issue_type="Incident", **scoped)
    ticket, attached = file(server, **scoped)

    assert (ticket.url, attached) == (f"{server.url}/browse/GPU-1", True)


@only(*JIRAS)
@pytest.mark.parametrize("reports_login", [True, False])
def test_an_expired_token_is_never_taken_for_a_refusal_or_an_empty_search(
    server, monkeypatch, reports_login
):
    ticket, _ = file(server)
    system, server.reports_login = connect(server.config()), reports_login
    monkeypatch.setenv(SECRET_VARIABLE, "expired")

    for step in (
        lambda: system.create(draft(key="whyqueued-2"), None),
        lambda: system.find(draft()),
        lambda: system.attach(draft(), ticket, None),
    ):
        with pytest.raises(Unavailable, match="rejects the credentials"):
            step()
