import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.slack_bot import serve_in_process
from tests.support.slack_standin import text_of
from whyqueued.config.access import AccessConfig
from whyqueued.config.root import Config
from whyqueued.config.slack import SlackConfig
from whyqueued.errors import UserError
from whyqueued.slack import blocks
from whyqueued.slack.surfaces import home, message, modal

HOME_OPENED = {"type": "app_home_opened", "user": "U1", "tab": "home"}
WITH_BUTTON = message("hi", blocks.actions(blocks.button("Go", "go", "7")))


def serve(slack, handler, **settings):
    config = Config(access=AccessConfig(mode="open"), slack=SlackConfig(**settings))
    deps = serve_in_process(slack, [], config, features=())
    deps.router.subcommand("explain", handler, usage="", about="")
    return deps


def echo(request):
    return message(" ".join(request.words))


def held_until(released):
    return lambda request: released.wait(60) and echo(request)


def test_fifty_commands_are_acknowledged_while_every_worker_is_busy(slack):
    released = threading.Event()
    serve(slack, held_until(released))

    with ThreadPoolExecutor(50) as people:
        turns = list(people.map(lambda n: slack.command(f"job-{n}"), range(50)))
    assert not any(turn.replies for turn in turns)
    released.set()

    assert [text_of(turn.reply()) for turn in turns] == [f"job-{n}" for n in range(50)]


def test_beyond_the_backlog_the_answer_is_a_polite_refusal(slack):
    released = threading.Event()
    serve(slack, held_until(released), workers=1, backlog=1)

    first, second, third = (slack.command(name) for name in "abc")

    assert "ask again in a few seconds" in text_of(third.reply())
    released.set()
    assert [text_of(first.reply()), text_of(second.reply())] == ["a", "b"]


def test_one_persons_flood_does_not_refuse_another(slack):
    serve(slack, echo, requests_per_minute=1)

    slack.command("a")

    assert "try again in" in text_of(slack.command("b").reply())
    assert text_of(slack.command("c", user="U2").reply()) == "c"


@pytest.mark.parametrize(
    ("error", "said"),
    [(UserError("no <such> job"), "no &lt;such&gt; job"), (KeyError("secret"), "on my side")],
)
def test_errors_are_answered(slack, error, said):
    def fail(request):
        raise error

    serve(slack, fail)
    reply = slack.command("a").reply()

    assert said in text_of(reply)
    assert "secret" not in str(reply)
    assert reply["response_type"] == "ephemeral"


def test_a_reply_that_slack_refuses_comes_by_dm(slack):
    serve(slack, echo)
    slack.fail("response_url", "expired_url")

    slack.command("a")

    assert text_of(slack.wait_for(lambda: slack.dms("U1"))[0]) == "a"


def test_a_private_answer_never_overwrites_a_public_message(slack):
    deps = serve(slack, echo)
    deps.router.button("go", lambda request: message(f"private {request.value}", replace=True))
    deps.slack.post("C1", WITH_BUTTON)

    reply = slack.click(slack.messages("C1")[0], "Go").reply()

    assert (text_of(reply), reply["response_type"]) == ("private 7", "ephemeral")
    assert text_of(slack.messages("C1")[0]) == "Go"


def test_a_click_is_authorised_again(slack):
    deps = serve(slack, lambda _: WITH_BUTTON)
    deps.router.button("go", lambda _: message("done"))
    reply = slack.command("").reply()
    assert text_of(slack.click(reply, "Go").reply()) == "done"

    slack.add_user("U1", guest=True)

    assert "only full members" in text_of(slack.click(reply, "Go").reply())


def test_a_button_from_another_version_says_so(slack):
    serve(slack, lambda _: WITH_BUTTON)

    assert "no longer works" in text_of(slack.click(slack.command("").reply(), "Go").reply())


def test_a_modal_opens_while_the_workers_are_busy_and_its_input_comes_back(slack):
    released = threading.Event()
    deps = serve(slack, held_until(released), workers=1)
    form = modal("Note", blocks.text_input("Note", "note"), submit="Send", action="send", value="v")
    deps.router.button("go", lambda r: deps.slack.update_view(r.view_id, form), modal="Note")
    deps.router.submission("send", lambda r: message(f"{r.value} {r.inputs['note']}"))
    deps.slack.post("C1", WITH_BUTTON)
    slack.command("a")

    slack.click(slack.messages("C1")[0], "Go")
    (id,) = slack.wait_for(lambda: list(slack.views))
    released.set()
    slack.wait_for(lambda: "submit" in slack.views[id])
    slack.submit(slack.views[id], {"note": "hello"})

    assert text_of(slack.wait_for(lambda: slack.dms("U1"))[0]) == "v hello"


def test_a_retried_event_is_handled_once_and_the_messages_tab_not_at_all(slack):
    deps = serve(slack, echo)
    view = home(blocks.section("home"))
    deps.router.event("app_home_opened", lambda r: deps.slack.publish_home(r.user, view))

    slack.event(HOME_OPENED, event_id="Ev1")
    slack.event(HOME_OPENED, event_id="Ev1")
    slack.event(HOME_OPENED | {"tab": "messages"})

    assert deps.router.drain(60)
    assert len(slack.calls("views.publish")) == 1


def test_a_click_on_home_can_open_in_place(slack):
    deps = serve(slack, echo)
    deps.router.button("go", lambda _: message("opened", replace=True))
    deps.slack.publish_home("U1", home(*WITH_BUTTON.blocks))

    slack.click(slack.homes["U1"], "Go")

    assert deps.router.drain(60)
    assert (text_of(slack.homes["U1"]), slack.dms("U1")) == ("opened", [])


def test_oauth_variables_in_the_environment_change_nothing(slack, monkeypatch):
    monkeypatch.setenv("SLACK_CLIENT_ID", "1.2")
    monkeypatch.setenv("SLACK_CLIENT_SECRET", "unused")
    serve(slack, echo)

    assert text_of(slack.command("a").reply()) == "a"
