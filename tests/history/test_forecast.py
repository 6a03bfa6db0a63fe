import pytest
from msgspec.structs import replace

from tests.bundles.support import only
from tests.history.jobs import HOUR, full_node, past
from tests.queues.kueue_objects import queue, site, waiting
from tests.support.answers import ask, check, explainer_for, text_of
from tests.support.builders import NOW, job, stuck_job
from tests.tenancy.markers import RIVAL, leaks, unzipped
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.model.history import IssuedForecast, JobRecord
from whyqueued.services.bundles import export

TRAIN = stuck_job("train", gpus=8, age=600)


def hours_left(answer, level="p50"):
    return (getattr(answer.start, level) - NOW) / HOUR


def test_it_starts_when_the_holder_has_run_as_long_as_like_jobs_did():
    answer = ask("train", full_node(ran=HOUR), TRAIN, history=past(runs=3 * HOUR))

    assert answer.start.basis == "forecast"
    assert hours_left(answer) == pytest.approx(2, abs=0.01)
    assert answer.start.p10 <= answer.start.p50 <= answer.start.p90


def test_the_range_is_given_as_two_times_only_if_they_differ():
    varied = [replace(e, ended=e.started + 4000 + 211 * n) for n, e in enumerate(past())]

    narrow, wide = (text_of(ask("train", full_node(), TRAIN, history=e)) for e in (past(), varied))

    assert "8 in 10 within a minute" in narrow
    assert "8 in 10 between" in wide


def test_run_times_that_the_holder_has_outlived_do_not_count():
    history = past(60, runs=600) + past(30, runs=5 * HOUR, every=7 * HOUR)

    assert hours_left(ask("train", full_node(ran=HOUR), TRAIN, history=history), "p10") > 3.9


def test_a_declared_limit_ends_the_holder():
    answer = ask("train", full_node(limit=2 * HOUR), TRAIN, history=past(runs=9 * HOUR))

    assert hours_left(answer, "p90") == pytest.approx(1, abs=0.05)


def test_work_ahead_has_its_turn_first_and_a_draft_comes_last():
    line = [full_node(), stuck_job("holder-next", gpus=8, age=900), TRAIN]
    history = past(runs=2 * HOUR)

    assert hours_left(ask("train", *line, history=history)) == pytest.approx(3, abs=0.01)
    assert hours_left(check(job("new", gpus=8), *line, history=history)) == pytest.approx(5, 0.01)


def test_a_sweep_is_told_when_its_last_job_starts():
    sweep = [stuck_job(f"sweep-{index}", gpus=8, age=900 - index) for index in range(3)]

    answer = ask("sweep-0", full_node(), sweep, history=past(runs=2 * HOUR))

    assert hours_left(answer, "last_p50") - hours_left(answer) == pytest.approx(4, abs=0.01)


def test_the_same_cluster_and_history_give_the_same_range():
    history = [replace(e, ended=e.started + 4000 + 211 * n) for n, e in enumerate(past())]

    first, second = (ask("train", full_node(), TRAIN, history=list(history)).start for _ in "12")

    assert first == second
    assert first.p10 < first.p50 < first.p90


def test_nothing_later_than_the_snapshot_is_used():
    history = past(runs=3 * HOUR)
    later = [replace(each, submitted=NOW + 1, started=NOW + 1, ended=NOW + 2) for each in history]

    with_later = ask("train", full_node(), TRAIN, history=history + later).start

    assert with_later == ask("train", full_node(), TRAIN, history=history).start


def test_too_little_history_is_said_plainly():
    answer = ask("train", full_node(), TRAIN, history=past(2))

    assert answer.start.p50 is None
    assert "too little history" in answer.when.lower()


def test_work_that_cannot_start_gets_no_forecast():
    assert ask("train", full_node(), stuck_job("train", gpus=9), history=past()).start.p50 is None


def _with_forecasts(simulated, waits):
    issued = (simulated,) * 3
    return [
        replace(each, forecast=IssuedForecast(each.submitted, issued, issued))
        for each in past(runs=3 * HOUR, waits=waits)
    ]


def test_earlier_forecasts_are_scored_and_correct_this_one():
    right, early = (
        ask("train", full_node(), TRAIN, history=_with_forecasts(HOUR, waits))
        for waits in (HOUR, 4 * HOUR)
    )

    assert (right.start.inside, right.start.scored) == (10, 10)
    assert (early.start.inside, early.start.scored) == (0, 10)
    assert hours_left(early) > 1.5 * hours_left(right)


def test_past_waits_count_only_if_they_were_longer_than_this_one_is():
    def waits(count, seconds):
        began = (NOW - (50 + 2 * index) * HOUR - seconds for index in range(count))
        return [JobRecord(name="", gpus=8, submitted=t, started=t + seconds) for t in began]

    answer = ask("train", full_node(), TRAIN, history=waits(60, 120) + waits(15, HOUR))

    assert answer.start.p10 - NOW == pytest.approx(HOUR - 600, rel=0.02)


def test_other_tenants_run_times_shape_it_and_are_never_shown():
    history = past(runs=3 * HOUR, namespace=RIVAL, owner=RIVAL, name=RIVAL)
    explainer = explainer_for(full_node(namespace=RIVAL), TRAIN, history=history)

    bundle = export(explainer, Query("train"), only("ml"))

    assert hours_left(bundle.answer) == pytest.approx(2, abs=0.01)
    assert leaks(text_of(bundle.answer), unzipped(bundle.data)) == []
    assert bundle.differences == ()


def test_work_that_its_queue_holds_for_no_visible_reason_gets_the_waits_of_like_jobs():
    answer = ask("train", site(), queue(), waiting(gpus=8, age=600), history=past(waits=2 * HOUR))

    assert answer.verdict == "unknown"
    assert answer.start.p50 - NOW == pytest.approx(2 * HOUR - 600, rel=0.02)


def test_waits_of_its_own_size_count_for_more_than_those_of_others():
    history = past(30, waits=2 * HOUR) + past(60, waits=9 * HOUR, every=HOUR, gpus=1)

    answer = ask("train", site(), queue(), waiting(gpus=8, age=600), history=history)

    assert answer.start.p50 - NOW == pytest.approx(2 * HOUR - 600, rel=0.02)
