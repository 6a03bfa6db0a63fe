"""What the sweeps record of each wait, and what is told from it."""

import time

import pytest

from tests.alerts.conftest import slack, work
from tests.alerts.workplace import (
    DAY,
    FULL_NODE,
    HOUR,
    MINUTE,
    ON_CALL,
    OUTSIDER,
    TEAM,
    stuck,
)
from tests.history.jobs import past
from tests.support.builders import NOW, node, running, stamp
from tests.support.slack_standin import text_of
from whyqueued.adapters.ledger import Ledger
from whyqueued.adapters.redis import in_memory
from whyqueued.config.history import HistoryConfig
from whyqueued.model.history import JobRecord
from whyqueued.services.ledger.from_file import import_records

pytestmark = pytest.mark.slow

__all__ = ["slack", "work"]

SCATTERED = [[node(name), running(f"on-{name}", on=name, gpus=7)] for name in ("gpu-01", "gpu-02")]


def recorded(work, name="train"):
    records = Ledger(work.redis, HistoryConfig()).submitted_between("east", 0, time.time())
    return [each for each in records if each.name == name]


@pytest.fixture
def waited(work):
    """Two hours for any GPUs, then one with enough of them free but scattered."""
    work.east.holds(*FULL_NODE, *stuck(age=0))
    work.serve({"interval": "20m"})
    work.sweep(after=0)
    work.sweep(after=20 * MINUTE, times=5)
    work.east.holds(*SCATTERED, *stuck(age=0))
    work.sweep(after=20 * MINUTE, times=3)
    owner = stuck(age=0)[0]
    pod = running("train-0", on="gpu-01", owner=owner, gpus=2, age=0)
    pod["status"]["startTime"] = stamp(-3 * HOUR)
    work.east.holds(node("gpu-01"), owner, pod)
    work.sweep(after=20 * MINUTE)
    work.sweep(after=20 * MINUTE, times=2)
    work.sweep(loop="insights")
    return work


def test_a_wait_is_recorded_once_with_stretches_that_add_up(waited):
    (record,) = recorded(waited)
    stretches = record.wait_until(time.time())

    assert (record.submitted, record.started, record.gpus) == (NOW, NOW + 3 * HOUR, 2)
    assert [(e.cause, round(e.seconds / HOUR)) for e in stretches if e.seconds > MINUTE] == [
        ("capacity_full", 2),
        ("fragmented", 1),
    ]
    assert sum(each.seconds for each in stretches) == pytest.approx(3 * HOUR)


def test_the_closing_edit_and_a_later_question_tell_why_it_waited(waited):
    for said in (text_of(waited.post()), text_of(waited.ask())):
        assert "3 h" in said
        assert "with GPUs free but scattered" in said


def test_deleted_work_keeps_its_story_for_its_own_team_only(waited):
    waited.east.holds(node("gpu-01"))
    waited.sweep(after=HOUR, times=2)
    waited.sweep(loop="insights")

    assert recorded(waited)[0].outcome == "deleted"
    assert "with GPUs free but scattered" in text_of(waited.ask())
    assert "scattered" not in text_of(waited.ask(user=OUTSIDER, channel="COTHER"))


def test_waits_shows_each_audience_its_own_work(waited):
    assert "fragmentation" in text_of(waited.ask("waits"))
    assert "fragmentation" not in text_of(waited.ask("waits", OUTSIDER, "COTHER"))


def test_the_weekly_post_is_sent_once_by_any_number_of_replicas(waited):
    weekly = {"weekly": [{"channel": ON_CALL, "day": "friday", "hour": 9}]}

    for _ in range(3):
        waited.serve(weekly)
        waited.sweep(after=10 * HOUR)
        waited.sweep(after=2 * MINUTE, times=2)

    (post,) = waited.read(ON_CALL)
    assert "GPU-hours" in post
    assert len(waited.read(TEAM)) == 1


def _recent(count, **more):
    """One a day, since Redis expires a day's records by its own clock."""
    sent = (time.time() - (1 + index) * DAY for index in range(count))
    return [JobRecord(name="a", gpus=1, submitted=t, started=t, ended=t + 1, **more) for t in sent]


def test_importing_twice_adds_nothing_and_says_what_was_left_out():
    ledger = Ledger(in_memory(), HistoryConfig())
    rows = [*_recent(3), *past(2), JobRecord(name="open", gpus=1, submitted=time.time())]

    first, second = (import_records(ledger, rows, ["east"], time.time()) for _ in "12")

    assert (first.added, first.too_old, first.unfinished) == (3, 2, 1)
    assert (second.added, second.known) == (0, 3)


def test_past_the_limit_the_oldest_days_give_way():
    ledger = Ledger(in_memory(), HistoryConfig(max_jobs=5))
    rows = _recent(8)

    assert import_records(ledger, rows, ["east"], time.time()).over_limit == 3
    kept = ledger.submitted_between("east", 0, time.time())
    assert {each.submitted for each in kept} == {each.submitted for each in rows[:5]}
