import json
import time

import pytest

from tests.support.slack_limits import message_faults, text_of
from whyqueued.access.audience import EVERYTHING
from whyqueued.cli.main import main
from whyqueued.demo.bot import DemoBot, sample_config, sample_snapshot
from whyqueued.demo.screen import paragraphs
from whyqueued.services.explain import Explainer, FixedSource
from whyqueued.slack.blocks import section

pytestmark = pytest.mark.slow


def test_the_demo_prints_a_reply_and_saves_a_bundle_that_replays(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    printed = capsys.readouterr().out

    (bundle,) = tmp_path.glob("*.zip")
    assert main(["explain", "--from", str(bundle), "-o", "json"]) == 0

    assert json.loads(capsys.readouterr().out)["cause"] == "fragmented"
    assert "Still unable to resolve" in printed
    assert str(bundle) in printed
    assert "\x1b" not in printed


def test_the_sample_cluster_shows_what_it_is_meant_to():
    now = time.time()
    explainer = Explainer([FixedSource(sample_snapshot(now))], sample_config(now))

    answers = explainer.waiting(EVERYTHING).answers

    assert {each.workload.name: each.cause.value for each in answers} == {
        "llama-ft": "fragmented",
        "pretrain-13b": "queue_quota_full",
        "eval-small": "queue_head_of_line",
        "segment-train": "order_expired",
    }


@pytest.fixture(scope="module")
def bot():
    return DemoBot(time.time())


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("", "You have 2 workloads waiting"),
        ("queue a100-shared", "pretrain-13b"),
        ("check 1x4 h100", "h100-train"),
        ("pools", "l4-vision"),
        ("pools trend 7d", "h100-train"),
        ("faults", "l4-3"),
    ],
)
def test_other_commands_work_on_the_sample(bot, typed, said):
    reply = bot.ask(typed)

    assert said in text_of(reply)
    assert list(message_faults(reply)) == []


def test_the_terminal_shows_slacks_markup_as_slack_would():
    reply = {"blocks": [section("*Bold `a*b`* and `*` <x> & 2*3*4")]}

    assert [each.plain for each in paragraphs(reply)] == ["Bold `a*b` and `*` <x> & 2*3*4"]
