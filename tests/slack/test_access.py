import io
import json
import zipfile

import msgspec
import pytest

from tests.slack.world import MARKER, ask, serve
from tests.support.slack_standin import text_of
from whyqueued.config.access import AccessConfig
from whyqueued.errors import UserError
from whyqueued.services.people import Member, address_of, identity

CHANNELS = {"mode": "channels", "channels": {"C1": ["nlp"], "C2": [MARKER], "C3": ["*"]}}


@pytest.fixture(autouse=True)
def _channels(slack):
    slack.add_channel("C1", people=["U1"])
    slack.add_channel("C2", people=["U2"])
    slack.add_channel("C3", people=[], private=True)
    slack.add_channel("C9")


def share(slack, reply, **who):
    slack.click(reply, "Share to channel", **who)
    return slack.wait_for(lambda: slack.messages(reply["channel"]))[-1]


def test_until_a_mode_is_chosen_nothing_is_shown(slack):
    serve(slack, access={})

    assert "`access.mode`" in ask(slack, "llama-ft")


def test_an_unmapped_channel_is_shown_nothing(slack):
    serve(slack, access=CHANNELS)

    assert "add `C9` to `access.channels`" in ask(slack, "list", channel="C9")


def test_help_is_given_even_where_nothing_may_be_shown(slack):
    serve(slack, access=CHANNELS)

    assert "/whyqueued list" in ask(slack, "help", channel="C9")


def test_every_other_command_is_refused_and_audited_in_an_unmapped_channel(slack):
    bot = serve(slack, access=CHANNELS)
    typed = [name for name in bot.router.subcommands if name not in ("help", "bundle", "check")]
    typed += ["llama-ft", "bundle llama-ft", "check 1x8"]

    assert all("`access.channels`" in ask(slack, text, channel="C9") for text in typed)
    assert [each["action"] for each in bot.audit_lines()].count("refused") == len(typed)


def test_forbidden_and_missing_look_the_same(slack):
    serve(slack, access=CHANNELS)

    for forbidden in (f"{MARKER}-train", f"{MARKER}/{MARKER}-train", f"list -n {MARKER}"):
        missing = forbidden.replace(MARKER, "okapi")
        assert ask(slack, forbidden).replace(MARKER, "okapi") == ask(slack, missing)


def test_another_team_appears_nowhere_even_after_an_administrator_asked(slack):
    serve(slack, access=CHANNELS)
    assert f"{MARKER}-holder" in ask(slack, "llama-ft", channel="C3")

    typed = ("llama-ft", "", "list", "zebr-train", "check 1x8", "queue", "pools", "tasks", "users")
    replies = [slack.command(text).reply() for text in typed]
    slack.click(replies[0], "Download bundle").reply()
    share(slack, replies[0])

    bundle, summary = (each for each in slack.files.values() if each.channel)
    with zipfile.ZipFile(io.BytesIO(bundle.data)) as files:
        unzipped = [files.read(name) for name in files.namelist()]
    assert "another team" in text_of(replies[0])
    assert MARKER not in repr([replies, slack.messages("C1"), unzipped, summary.data])


def test_a_forged_button_grants_nothing(slack):
    serve(slack, access=CHANNELS)
    reply = slack.command("llama-ft").reply()
    forged = json.dumps(["v1", "east", MARKER, "Job", f"{MARKER}-train", "batch"])

    for label in ("Refresh", "Share to channel", "Download bundle", "ticket"):
        assert "GPU" not in text_of(slack.click(reply, label, value=forged).reply())
    assert (slack.files, slack.messages("C1"), slack.dms("U1")) == ({}, [], [])


def test_in_a_dm_someone_sees_what_their_channels_see(slack):
    slack.add_user("U3")
    serve(slack, access=CHANNELS)

    assert "Waiting" in ask(slack, "llama-ft", user="U1", channel="DU1")
    assert "Waiting" not in ask(slack, "llama-ft", user="U2", channel="DU2")
    assert "in no channel" in ask(slack, "llama-ft", user="U3", channel="DU3")


def test_an_owner_label_grants_nothing(slack):
    serve(slack, access=CHANNELS)

    assert MARKER not in ask(slack, "", user="U2", channel="C1")


OUTSIDERS = {
    "a guest": {"guest": True},
    "a single-channel guest": {"is_ultra_restricted": True},
    "a Slack Connect user": {"team": "T2"},
    "a stranger": {"is_stranger": True},
}


@pytest.mark.parametrize("flags", OUTSIDERS.values(), ids=OUTSIDERS)
def test_outsiders_are_refused_unless_listed(slack, flags):
    for user in ("U8", "U9"):
        slack.add_user(user, **flags)
    serve(slack, access={"mode": "open", "guests": ["U9"]})
    post = share(slack, slack.command("llama-ft").reply())

    assert "only full members" in ask(slack, "llama-ft", user="U8")
    assert "only full members" in text_of(slack.click(post, "Show details", user="U8").reply())
    assert "Still unable" in text_of(slack.click(post, "Show details", user="U9").reply())


def test_when_slack_cannot_say_who_asks_nothing_is_shown(slack):
    serve(slack)
    slack.fail("users.info", "missing_scope")

    assert "could not check access with Slack (`missing_scope`)" in ask(slack, "llama-ft")


def test_a_share_is_worded_again_for_the_channel(slack):
    serve(slack, access=CHANNELS | {"mode": "open"})
    reply = slack.command("llama-ft").reply()

    post = share(slack, reply)

    assert MARKER in text_of(reply)
    assert MARKER not in str(post)
    assert "llama-ft" in text_of(post)
    assert "Shared by <@U1>" in text_of(post)


@pytest.mark.parametrize(
    ("channel", "flags", "said"),
    [
        ("C2", {}, "may not see that work"),
        ("C1", {"external": True}, "another organisation"),
        ("C1", {"private": True, "member": False}, "invite me"),
    ],
)
def test_a_share_is_refused(slack, channel, flags, said):
    slack.add_channel(channel, **flags)
    serve(slack, access=CHANNELS | {"mode": "open"})
    reply = slack.command("llama-ft", channel=channel).reply()

    assert said in text_of(slack.click(reply, "Share to channel").reply())
    assert slack.messages(channel) == []


def test_the_audit_log_says_who_did_what(slack):
    slack.add_user("U8", guest=True)
    bot = serve(slack)

    reply = slack.command("llama-ft").reply()
    share(slack, reply, user="U2")
    for label in ("Download bundle", "ticket"):
        slack.click(reply, label, user="U2").reply()
    ask(slack, "list", user="U8")

    job = "east/nlp/Job/llama-ft"
    assert [(each["user"], each["action"], each["subject"]) for each in bot.audit_lines()] == [
        ("U1", "explain", job),
        ("U2", "share", job),
        ("U2", "bundle", job),
        ("U2", "ticket", job),
        ("U8", "refused", None),
    ]


def access(**settings):
    return msgspec.convert(settings, AccessConfig)


def test_the_same_local_part_in_another_domain_is_not_the_same_user():
    config = access(username="oidc:{local}", email_domain="Example.com")

    assert identity(config, Member("U1", "user-a@example.com", True)).username == "oidc:user-a"
    with pytest.raises(UserError, match="cannot tell who you are"):
        identity(config, Member("U2", "user-a@example.org", True))


def test_a_guest_has_only_the_groups_listed_for_them():
    config = access(groups=["staff"], people={"U9": {"groups": ["visitors"]}})

    who = identity(config, Member("U9", "user-c@example.org", False))

    assert who.groups == ("system:authenticated", "visitors")


@pytest.mark.parametrize(
    ("owner", "address"),
    [
        ("User-A", "user-a@example.com"),
        ("user-a-at-example.com", "user-a@example.com"),
        ("user-a_example.com", "user-a@example.com"),
        ("user-c@example.org", "user-c@example.org"),
        ("sweeps", "U2"),
    ],
)
def test_an_owner_label_leads_to_a_person(owner, address):
    config = access(email_domain="example.com", people={"U2": {"owners": ["Sweeps"]}})

    assert address_of(config, owner) == address


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"channels": {"#nlp": ["nlp"]}}, "give a channel ID"),
        ({"channels": {"C1": ["team-*"]}}, "is not NAMESPACE"),
        ({"mode": "channels"}, "at least one entry"),
        ({"guests": ["@visitor"]}, "not a Slack user ID"),
        ({"username": "everyone"}, "or all are one user"),
        ({"username": "{email"}, "may hold only"),
        ({"username": "{local}"}, "set `email_domain`"),
    ],
)
def test_unsafe_settings_are_refused(settings, said):
    with pytest.raises(msgspec.ValidationError, match=said):
        access(**settings)


def test_someone_who_has_left_the_channel_gets_nothing_from_an_old_button(slack):
    serve(slack, access=CHANNELS)
    reply = slack.command("llama-ft").reply()
    assert "llama-ft" in text_of(slack.click(reply, "Refresh").reply())

    slack.add_channel("C1", people=["U2"])

    refusal = text_of(slack.click(reply, "Refresh").reply())
    assert "cannot see you in this channel" in refusal
    assert "llama-ft" not in refusal


@pytest.mark.parametrize("conversation", ["C77", "G77"])
def test_a_group_dm_shows_what_the_askers_own_channels_may_see(slack, conversation):
    slack.add_channel(conversation, member=False, private=True)
    slack.channels[conversation]["name"] = "mpdm-user-a--user-b--user-c-1"
    serve(slack, access=CHANNELS)

    reply = slack.command("list", channel=conversation).reply()

    assert reply["response_type"] == "ephemeral"
    assert "llama-ft" in text_of(reply)
    assert MARKER not in text_of(reply)
