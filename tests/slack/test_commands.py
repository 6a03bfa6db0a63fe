import io
import re
import zipfile
from dataclasses import replace
from unittest.mock import Mock

import pytest

from tests.diagnosis.test_cases import CASES, expected
from tests.slack.world import (
    NODE,
    OURS,
    THEIRS,
    Cluster,
    ask,
    labels,
    serve,
    two_teams,
)
from tests.support.builders import event, node, pending, running, stuck_job
from tests.support.slack_standin import text_of
from whyqueued.kube.dump import read_dump

pytestmark = pytest.mark.slow

WAITS = "Waiting should work"


@pytest.mark.parametrize(
    "typed",
    [
        "llama-ft",
        "explain llama-ft",
        "nlp/llama-ft",
        "job/llama-ft -n nlp",
        "Job llama-ft —namespace=NLP",
        "llama-ft-0",
        "“LLaMA-FT”",
        "`llama—ft`",
        "<http://llama-ft|llama-ft> -A",
        "llama-ft --context east",
        "(llama-ft):",
        "Why is llama-ft still pending? -n nlp",
        "kubectl get pod llama-ft-0",
        "why isn’t my job starting?",
        "",
    ],
)
def test_every_way_of_naming_a_job_gives_its_answer(slack, typed):
    serve(slack)

    first_line = ask(slack, typed).splitlines()[0]

    assert WAITS in first_line
    assert "llama-ft" in first_line


def test_the_reply_is_private_with_the_buttons_first_and_then_seven_parts(slack):
    serve(slack)

    reply = slack.command("llama-ft").reply()

    assert reply["response_type"] == "ephemeral"
    evidence = text_of(reply).partition("Still unable to resolve")[2]
    assert re.findall(r"^\*(\d)\. ", evidence, re.MULTILINE) == list("1234567")
    assert labels(reply["blocks"][1])[-3:] == ["Notify me when it starts", "Ticket", "Refresh"]
    assert {"Share to channel", "Download bundle"} <= {*labels(reply)}


@pytest.mark.parametrize("typed", ["pending", "job pending", "pending -n nlp"])
def test_a_job_may_be_named_like_a_word_of_a_question(slack, typed):
    serve(slack, two_teams(*stuck_job("pending", namespace="nlp")))

    assert "`pending`" in ask(slack, typed).splitlines()[0]


def test_several_matches_give_a_picker(slack):
    serve(slack, two_teams(*stuck_job("llama-ft", gpus=16, namespace="speech")))

    picker = slack.command("llama-ft").reply()
    (row,) = (block for block in picker["blocks"] if "speech/llama-ft" in str(block.get("text")))
    chosen = slack.click(picker | {"blocks": [row]}, "Explain").reply()

    assert labels(picker) == ["Explain", "Explain"]
    assert "16 GPUs" in text_of(chosen)


def test_a_typo_gives_a_suggestion_that_can_be_clicked(slack):
    serve(slack)

    suggestions = slack.command("lama-ft").reply()

    assert "nlp/llama-ft" in text_of(suggestions)
    assert WAITS in text_of(slack.click(suggestions, "Explain").reply())


def test_an_unknown_run_id_points_to_polyaxon(slack):
    serve(slack)

    said = ask(slack, "8aac02e3a62a4f0aaa257c59da5eab80")

    assert all(word in said for word in ("Polyaxon", "queue", "approval", "agent"))


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("lst", "Did you mean `/whyqueued list`?"),
        ("pool h100", "Did you mean `/whyqueued pools`?"),
        ("list npl", "is waiting in namespace `npl`"),
        ("list --help", "your own waiting work"),
        ("-h", "your own waiting work"),
        ("llama-ft -n", "needs a namespace"),
        ("llama-ft --wide", "do not know the option `--wide`"),
        ("queue a b", "Give one queue's name"),
        ("list page=x", "such as `page=2`"),
        ("list 7d", "`waits` covers the past"),
    ],
)
def test_a_malformed_command_says_what_is_wrong(slack, typed, said):
    serve(slack)

    assert said in ask(slack, typed)


def test_with_no_argument_several_own_jobs_are_listed(slack):
    serve(slack, two_teams(*stuck_job("eval", namespace="nlp", labels={"owner": "user-a"})))

    said = ask(slack, "")

    assert "You have 2 workloads waiting" in said
    assert "zebra-train" not in said


def test_with_no_argument_a_configured_owner_name_counts(slack):
    slack.add_user("U3")
    serve(slack, access={"mode": "open", "people": {"U3": {"owners": ["User-B"]}}})

    assert "zebra-train" in ask(slack, "", user="U3").splitlines()[0]


def test_with_no_own_work_the_channels_namespaces_are_listed(slack):
    slack.add_user("U3", "user-c@example.com")
    serve(slack, access={"mode": "open", "channels": {"C1": ["nlp"]}})

    said = ask(slack, "", user="U3")

    assert "nlp/llama-ft" in said
    assert "zebra-train" not in said


@pytest.mark.parametrize(
    ("typed", "rows"),
    [("list", 2), ("list all", 2), ("LIST nlp", 1), ("list -n nlp", 1), ("list -n other", 0)],
)
def test_list(slack, typed, rows):
    serve(slack)

    assert labels(slack.command(typed).reply()).count("Explain") == rows


def test_a_named_cluster_narrows_lists_and_checks(slack):
    serve(slack, two_teams(), Cluster(NODE, name="West"))

    assert "Nothing" in ask(slack, "list --cluster west")
    assert "would start" in ask(slack, "check 1x8 --cluster west")
    assert "have to wait" in ask(slack, "check 1x8 --cluster east")
    assert "no cluster named `north`" in ask(slack, "queue --cluster north")


def test_check_applies_pool_policy_to_the_asker(slack):
    selector = {"kubernetes.io/hostname": "gpu-1"}
    serve(slack, Cluster(NODE), pools=[{"name": "a", "selector": selector, "users": ["User-A"]}])

    assert "would start" in ask(slack, "check 1x8", user="U1").splitlines()[0]
    assert "administrator" in ask(slack, "check 1x8", user="U2").splitlines()[0]


def test_a_list_has_like_jobs_as_one_and_can_be_downloaded_whole(slack):
    many = [pending(f"sweep-{number}", namespace="nlp") for number in range(40)]
    serve(slack, two_teams(*many))

    reply = slack.command("list -n nlp").reply()
    slack.click(reply, "Download the list").reply()

    assert "41 workloads are waiting" in text_of(reply)
    assert "`nlp/sweep-*`: 40 waiting" in text_of(reply)
    (file,) = slack.files.values()
    assert len(set(re.findall(r"nlp/(sweep-\d+)", file.data.decode()))) == 40
    assert b"zebra-train" not in file.data


def test_help_names_every_subcommand(slack):
    bot = serve(slack)

    said = ask(slack, "help")

    assert {"list", "check", "queue", "pools", "bundle"} <= bot.router.subcommands.keys()
    assert all(f"/whyqueued {each.usage}" in said for each in bot.router.subcommands.values())


@pytest.mark.parametrize(("shape", "said"), [("1x4", "would start"), ("1x16", "never")])
def test_check(slack, shape, said):
    serve(slack, Cluster(NODE))

    assert said in ask(slack, f"check {shape}").splitlines()[0].lower()


def test_an_answer_is_cached_until_refresh(slack):
    east = two_teams()
    serve(slack, east, redis={"cache_for": "10m"})
    reply = slack.command("llama-ft").reply()
    east.hold(
        NODE, *THEIRS, OURS[0], running("llama-ft-0", on="gpu-1", namespace="nlp", owner=OURS[0])
    )

    assert WAITS in ask(slack, "nlp/llama-ft-0")
    slack.click(reply, "Refresh").reply()

    assert "is running" in text_of(reply)
    assert "is running" in ask(slack, "llama-ft")


def test_a_long_list_is_made_once_for_all_who_may_see_the_same(slack, monkeypatch):
    slack.add_channel("C2")
    access = {"mode": "channels", "channels": {"C1": ["nlp"], "C2": ["*"]}}
    many = two_teams(*(pending(f"sweep-{number}", namespace="nlp") for number in range(40)))
    bot = serve(slack, many, access=access, redis={"cache_for": "10m"})
    waiting = Mock(wraps=bot.explainer.waiting)
    monkeypatch.setattr(bot.explainer, "waiting", waiting)

    assert "42 workloads" in ask(slack, "list", channel="C2")
    turns = [slack.command("list", user) for user in ("U1", "U2") * 4]

    assert all("41 workloads" in text_of(turn.reply()) for turn in turns)
    assert "As of" in text_of(turns[0].reply())
    assert waiting.call_count == 2


def test_a_short_list_is_always_fresh(slack):
    east = Cluster(NODE, THEIRS[0], *OURS)
    serve(slack, east, redis={"cache_for": "10m"})
    assert "llama-ft" in ask(slack, "list")

    east.hold(NODE, *THEIRS)

    assert "zebra-train" in ask(slack, "list")


def test_a_button_for_deleted_work_says_it_is_gone(slack):
    east = two_teams()
    serve(slack, east)
    reply = slack.command("llama-ft").reply()
    east.hold(NODE)

    assert WAITS not in text_of(slack.click(reply, "Refresh").reply())
    assert WAITS in text_of(reply)


@pytest.mark.parametrize("how", ["button", "command"])
def test_the_bundle_and_its_summary_come_by_dm(slack, how):
    serve(slack)

    if how == "button":
        slack.click(slack.command("llama-ft").reply(), "Download bundle").reply()
    else:
        slack.command("bundle llama-ft").reply()

    bundle, summary = slack.files.values()
    assert (bundle.channel, summary.channel) == ("DU1", "DU1")
    assert zipfile.ZipFile(io.BytesIO(bundle.data)).testzip() is None
    assert summary.name.endswith(".md")
    assert b"llama-ft" in summary.data


def test_where_uploads_are_forbidden_the_summary_comes_as_text(slack):
    serve(slack)
    slack.fail("files.getUploadURLExternal", "file_uploads_disabled")

    slack.click(slack.command("llama-ft").reply(), "Download bundle").reply()

    said = text_of(slack.dms("U1")[0])
    assert "file_uploads_disabled" in said
    assert "llama-ft" in said


def test_hostile_and_endless_cluster_text_stays_text_within_the_limits(slack):
    hostile = "<!channel> <@U2> <https://example.com|click> @here ``` & " * 300
    waiting = stuck_job("x" * 60, replicas=3, gpus=4, namespace="nlp", labels={"owner": hostile})
    warnings = [event(waiting[1], f"Reason{n}", f"{n} {hostile}") for n in range(30)]
    nodes = [node(f"{'n' * 240}-{n}", taint=f"{'k' * 60}{n}=<!here>") for n in range(200)]
    serve(slack, Cluster(*nodes, *waiting, *warnings))

    reply = slack.command("x" * 60).reply()

    said = reply["text"] + text_of(reply)
    assert "&lt;!channel&gt;" in said
    assert not re.search(r"<(?!!date\^\d+\^)", said)
    assert re.findall(r"^\*(\d)\. ", said, re.MULTILINE) == list("1234567")
    assert "the bundle has all of it" in said
    assert "Download bundle" in labels(reply)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_recorded_case_is_answered_whole(slack, case):
    wanted = expected(case)
    recording = replace(read_dump(str(case / "cluster.json")), cluster="east")
    serve(slack, recording, access={"mode": "channels", "channels": {"C1": [wanted["namespace"]]}})

    reply = slack.command(f"{wanted['target']} -n {wanted['namespace']}").reply()

    said, (first, buttons, *_) = text_of(reply), reply["blocks"]
    assert len(text_of(first)) <= 600
    assert buttons["type"] == "actions"
    assert any(f"`{cause}`" in said for cause in wanted["cause"])
    assert "cut to fit" not in said.lower()


def test_an_operators_template_changes_one_part_of_the_reply(slack, tmp_path):
    (tmp_path / "slack").mkdir()
    (tmp_path / "slack" / "replies.j2").write_text(
        "{% macro escalation() %}Paste this in #gpu-support.{% endmacro %}"
    )
    serve(slack, templates=str(tmp_path))

    said = ask(slack, "llama-ft")

    assert "Paste this in #gpu-support." in said
    assert WAITS in said


def test_an_operator_rewords_a_notice_and_a_broken_one_keeps_ours(slack, tmp_path):
    (tmp_path / "slack").mkdir()
    (tmp_path / "slack" / "notices.j2").write_text(
        "{% macro guest() %}Ask in #gpu-support.{% endmacro %}"
        "{% macro one_queue() %}{{ nothing }}{% endmacro %}"
    )
    slack.add_user("U8", guest=True)
    serve(slack, templates=str(tmp_path))

    assert ask(slack, "list", user="U8") == "Ask in #gpu-support."
    assert "Give one queue's name" in ask(slack, "queue a b")


@pytest.mark.parametrize("path", ["answer/support.md.j2", "bundle/README.md.j2", "answer/lines.j2"])
def test_a_mistake_in_any_template_is_named(slack, tmp_path, path):
    (tmp_path / path).parent.mkdir()
    (tmp_path / path).write_text("\n{% if %}")
    serve(slack, templates=str(tmp_path))

    assert f"{path} has a mistake on line 2" in ask(slack, "bundle llama-ft")


def test_the_first_screen_is_short_and_show_the_change_gives_the_lines(slack):
    serve(slack, Cluster(NODE, *stuck_job("llama-ft", gpus=16)))
    reply = slack.command("llama-ft").reply()
    first_buttons = [each["type"] for each in reply["blocks"]].index("actions")

    change = text_of(slack.click(reply, "Show the change").reply())

    assert len(text_of({"blocks": reply["blocks"][:first_buttons]})) <= 600
    assert all(each in change for each in ("16", "8", "whyqueued fix job/llama-ft -n ml"))


def test_configured_links_lead_to_the_job(slack):
    links = [{"label": "Logs", "url": "https://logs.example.com/?q={namespace}/{name}"}]
    serve(slack, links=links)

    assert "<https://logs.example.com/?q=nlp/llama-ft|Logs>" in ask(slack, "llama-ft")
