import re
from pathlib import Path

import pytest
import yaml

import whyqueued.slack
from tests.slack.world import serve
from tests.support.slack_standin import MANIFESTS
from tests.support.slack_workspace import METHODS
from whyqueued.server.transports import EVENTS_PATH
from whyqueued.slack.scopes import OPTIONAL_SCOPES, SCOPES

# What these need depends on the kind of conversation.
BY_CONVERSATION = {
    "conversations.info": {"channels:read", "groups:read"},
    "users.conversations": {"channels:read", "groups:read"},
    "conversations.history": {"channels:history", "groups:history", "im:history"},
}


def manifest(name):
    return yaml.safe_load((MANIFESTS / f"{name}.yaml").read_text())


def test_the_scopes_are_exactly_those_of_the_methods_that_the_code_calls():
    source = "".join(p.read_text() for p in Path(whyqueued.slack.__file__).parent.rglob("*.py"))
    families = "auth|chat|conversations|files|pins|reactions|team|usergroups|users|views"
    called = set(re.findall(rf'"((?:{families})\.(?!csv|png|md)\w+)"', source))

    needed = {"commands"}.union(*(BY_CONVERSATION.get(m) or {METHODS[m][0]} for m in called))

    assert needed - {None} == SCOPES.keys()


@pytest.mark.parametrize("name", ["socket-mode", "http"])
def test_a_manifest_asks_for_what_the_app_uses(slack, name):
    app, router = manifest(name), serve(slack).router

    (command,) = app["features"]["slash_commands"]
    hinted = set(re.findall(r"\| ([a-z]+)", command["usage_hint"]))
    assert app["oauth_config"]["scopes"]["bot"] == sorted(SCOPES | OPTIONAL_SCOPES)
    assert app["settings"]["event_subscriptions"]["bot_events"] == sorted(
        [*router.events, "app_mention", "message.im"]
    )
    assert [each["callback_id"] for each in app["features"]["shortcuts"]] == [*router.shortcuts]
    assert app["settings"]["socket_mode_enabled"] == (name == "socket-mode")
    assert hinted
    assert hinted <= router.subcommands.keys()


def test_the_manifests_differ_only_in_their_transport():
    http = manifest("http")
    settings = http["settings"]

    urls = {
        http["features"]["slash_commands"][0].pop("url"),
        settings["interactivity"].pop("request_url"),
        settings["event_subscriptions"].pop("request_url"),
    }
    settings["socket_mode_enabled"] = True

    assert urls == {f"https://whyqueued.example.com{EVENTS_PATH}"}
    assert http == manifest("socket-mode")
