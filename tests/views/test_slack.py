"""The dashboard through the real app, against a Slack that enforces the documented limits."""

import csv
import io
import json
import re
import time
from dataclasses import replace

import pytest

from tests.support.builders import NOW, node, pending
from tests.support.slack_bot import serve_in_process
from tests.support.slack_standin import SlackStandIn, text_of
from tests.views.support import in_pool, live, task, two_teams, usage_with, watch
from whyqueued.adapters.redis import in_memory
from whyqueued.config.access import AccessConfig
from whyqueued.config.root import Config
from whyqueued.demo.bot import DemoBot
from whyqueued.views.filters import HOUR
from whyqueued.views.readings import Filesystem

pytestmark = pytest.mark.slow

QUESTIONS = ("pools", "pools map", "pools trend", "tasks", "users", "users trend", "disk", "faults")
TEAM_ONLY = Config(access=AccessConfig(mode="channels", channels={"C1": ("nlp",)}))
OPEN = Config(access=AccessConfig(mode="open"))


@pytest.fixture
def slack():
    with SlackStandIn() as workspace:
        workspace.add_user("U1", "user-a@example.com")
        workspace.add_user("U2", "newcomer@example.com")
        workspace.add_channel("C1")
        yield workspace


@pytest.fixture(scope="module")
def demo():
    return DemoBot(time.time())


def serve(slack, objects=None, config=TEAM_ONLY):
    snapshot, redis = live(*objects or two_teams()), in_memory()
    pods = [(pod.namespace, pod.name) for state in snapshot.nodes.values() for pod in state.pods]
    disks = [Filesystem((name,), "/", 1e12, 1e11) for name in snapshot.nodes]
    usage = usage_with(
        redis, gpu=dict.fromkeys(pods, 0.03), filesystems=disks, written=dict.fromkeys(pods, 1e9)
    )
    watch(usage, snapshot, NOW - 2 * HOUR, NOW, every=HOUR)
    bot = serve_in_process(slack, [snapshot], config, redis)
    bot.usage = usage
    return bot


def open_home(slack, user="U1"):
    slack.event({"type": "app_home_opened", "user": user, "tab": "home"})
    return slack.wait_for(lambda: slack.homes.get(user))


def pictures(slack):
    return [
        each for each in list(slack.files.values()) if each.name.endswith(".png") and each.channel
    ]


@pytest.mark.parametrize("words", [*QUESTIONS, "waits"])
def test_no_reply_or_export_names_another_team(slack, words):
    serve(slack)

    reply = slack.command(words).reply()
    for export in ("Export CSV", "Export JSON"):
        assert "by direct message" in text_of(slack.click(reply, export).reply())

    sent = [file for file in slack.files.values() if not file.name.endswith(".png")]
    assert reply["response_type"] == "ephemeral"
    assert {file.channel for file in sent} == {"DU1"}
    for text in (json.dumps(reply), *(file.data.decode() for file in sent)):
        assert "secret" not in text
        assert "vision" not in text


def test_a_pool_is_told_in_words(slack):
    serve(slack)

    text = text_of(slack.command("pools train").reply())

    assert "16 of 40 GPUs in use (40%), and those are 3% busy." in text
    assert "*15 free*: 1 whole node, and 7 GPUs stranded on partly used nodes." in text
    assert "Unavailable: 8 cordoned, 1 unhealthy." in text
    assert "Waiting: 1 workload for 16 GPUs." in text


def test_a_button_keeps_the_filters_and_me_is_whoever_clicks(slack):
    bot = serve(slack)
    reply = slack.command("pools train me").reply()

    mine = text_of(slack.click(reply, "Who is using it").reply())
    theirs = text_of(slack.click(reply, "Who is using it", user="U2").reply())

    assert "pretrain" in mine
    assert "jupyter-b" not in mine
    assert "etl" not in mine
    assert "No running work" in theirs
    assert [line["action"] for line in bot.audit_lines()] == ["pools", "tasks", "tasks"]


@pytest.mark.parametrize("words", ["pools map", "pools trend", "users user-a", "faults trend"])
def test_a_picture_follows_as_a_png_by_direct_message(slack, words):
    serve(slack)

    reply = slack.command(words).reply()

    [picture] = slack.wait_for(lambda: pictures(slack))
    assert (picture.data[:4], picture.channel) == (b"\x89PNG", "DU1")
    assert "picture follows" in text_of(reply)


def test_when_slack_refuses_a_picture_the_text_shows_the_map(slack):
    serve(slack)
    slack.fail("files.getUploadURLExternal", "file_uploads_disabled")

    turn = slack.command("pools train map")

    assert "████░░░░     4  h2" in text_of(turn.reply())
    assert "did not take the picture" in text_of(turn.reply(1))


@pytest.mark.parametrize("words", [*QUESTIONS, "waits"])
def test_no_line_of_a_table_wraps_on_a_phone(demo, words):
    tables = re.findall("```(.*?)```", text_of(demo.ask(words)), re.DOTALL)

    assert [line for each in tables for line in each.splitlines() if len(line) > 42] == []


def test_a_refused_export_says_so(slack):
    serve(slack)
    slack.fail("files.getUploadURLExternal", "file_uploads_disabled")

    assert "`file_uploads_disabled`" in text_of(slack.command("tasks csv").reply())


def test_a_button_from_another_version_is_refused(slack):
    serve(slack)
    reply = slack.command("pools").reply()

    refused = slack.click(reply, "Trend", value='{"type":"v1","view":"gone"}').reply()

    assert "no longer works" in text_of(refused)


def test_home_shows_my_waiting_work_then_my_pools(slack):
    serve(slack, [*two_teams(), pending("not-mine", namespace="nlp", labels={"owner": "user-b"})])

    text = text_of(open_home(slack))

    order = ["My waiting work", "`nlp/big`", "My pools", "*`train`*", "My running work", "pretrain"]
    assert sorted(order, key=text.index) == order
    assert not any(word in text for word in ("not-mine", "`small`", "jupyter-b", "secret"))


def test_home_shows_every_pool_to_someone_with_no_work(slack):
    serve(slack)

    text = text_of(open_home(slack, "U2"))

    assert all(words in text for words in ("Nothing of yours is waiting", "`small`", "`train`"))


def test_a_view_opens_inside_home_and_leads_back(slack):
    serve(slack)

    slack.click(open_home(slack), "Node map")
    slack.wait_for(lambda: "Nodes, most free first" in text_of(slack.homes["U1"]))
    slack.click(slack.homes["U1"], "Back")

    slack.wait_for(lambda: "My waiting work" in text_of(slack.homes["U1"]))


def crowd():
    """Sixty pools, with names that are long and would ping or break out of a code block."""
    hostile = "<!channel> ``` $\\bad{ &" + "<" * 40
    for index in range(60):
        name = f"node-{index}-{'n' * 50}"
        labels = in_pool(f"{index}{hostile}", hostile)
        yield node(name, labels=labels, healthy_gpus=7, taint="example.com/unhealthy")
        yield task(f"{'t' * 200}-{index}", "nlp", f"{hostile}{index}", 1, name)
        yield task(f"{'m' * 200}-{index}", "nlp", "user-a", 1, name)
        yield pending(f"{'w' * 200}-{index}", namespace="nlp", labels={"owner": "user-a"}, gpus=8)


def test_a_crowded_cluster_stays_within_the_limits_and_exports_in_full(slack):
    serve(slack, list(crowd()), OPEN)

    for surface in (*(slack.command(words).reply() for words in QUESTIONS), open_home(slack)):
        assert "shown. Add a filter" in text_of(surface)
        assert "Cut to fit" not in text_of(surface)
        assert "<!channel>" not in text_of(surface)
    slack.command("tasks csv").reply()
    [file] = [each for each in slack.files.values() if each.name == "tasks.csv"]
    assert len(list(csv.DictReader(io.StringIO(file.data.decode())))) == 120


def test_the_background_steps_record_history_and_feed_diagnoses(slack):
    snapshot = replace(live(*two_teams()), now=NOW - 60)
    bot = serve_in_process(slack, [snapshot], OPEN)

    bot.loops.steps["history"]()
    bot.loops.steps["insights"]()

    assert "cover under 1%" in text_of(slack.command("users").reply())
    assert bot.explainer.insights == bot.usage.read_insights


def test_every_view_of_the_demo_shows_something(demo):
    shown = {
        "pools": "19 GPUs stranded",
        "pools trend": "Samples cover 9",
        "tasks": "1 of them, with 4 GPUs, is idle",
        "users": "GPU-hours from",
        "users user-b": "Where the GPU-hours went",
        "disk over=80% evicted": "a100-2",
        "faults": "Earlier faults",
        "waits": "What would have helped",
        "llama-ft": "Likely start",
        "a100-run-20": "It waited",
    }

    for words, expected in shown.items():
        assert expected in text_of(demo.ask(words))
