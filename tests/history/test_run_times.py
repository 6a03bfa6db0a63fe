import numpy as np
import pytest
from msgspec.structs import replace

from tests.history.jobs import HOUR, past
from tests.support.builders import NAMESPACE, NOW
from whyqueued.diagnosis.outlook.forecast.job_columns import JobColumns
from whyqueued.diagnosis.outlook.forecast.run_times import draw_time_left
from whyqueued.model.history import JobRecord


def live(name, sent=600, ran=None, **more):
    started = None if ran is None else NOW - ran
    fields = {"gpus": 8, "namespace": NAMESPACE} | more
    return JobRecord(name=name, submitted=NOW - sent, started=started, **fields)


def hours_drawn(history, jobs):
    finished = JobColumns(history).as_of(NOW)
    random = np.random.default_rng(0)
    return draw_time_left(finished, JobColumns(jobs, like=finished), NOW, 200, random) / HOUR


def short_and_long():
    return [replace(e, ended=e.started + (1, 9)[n % 2] * HOUR) for n, e in enumerate(past(60))]


def test_the_finished_part_of_a_sweep_says_how_long_the_rest_runs():
    done = [
        replace(live(f"holder-{100 + n}", 2 * HOUR - n, 2 * HOUR - n), ended=NOW - HOUR + n)
        for n in range(5)
    ]

    hours = hours_drawn(past(runs=9 * HOUR) + done, [live("holder-105", 2 * HOUR - 5)])

    assert np.quantile(hours, [0.1, 0.9]) == pytest.approx(1)


def test_jobs_submitted_together_end_together_and_others_do_not():
    jobs = [live("holder-70", 601), live("holder-71", 600), live("holder-72", 9 * HOUR, gpus=1)]

    first, sibling, other = hours_drawn(short_and_long(), jobs).T

    assert 0.3 < (first == 9).mean() < 0.7
    assert (first == sibling).mean() > 0.9
    assert (first == other).mean() < 0.7


def test_jobs_that_still_run_show_that_long_run_times_are_not_rare():
    running = [live(f"holder-{50 + n}", (5 + n) * HOUR, (5 + n) * HOUR) for n in range(20)]

    hours = hours_drawn(past(20, runs=HOUR), [*running, live("holder-99")])[:, -1]

    assert (hours > 5).mean() > 0.3


@pytest.mark.parametrize(
    "lacking", [{}, {"queue": ""}, {"queue": "renamed"}, {"namespace": ""}, {"limit": None}]
)
@pytest.mark.parametrize("names", [("tune", "score", "export"), ("job-1", "job-2", "job-3")])
def test_each_name_gets_its_own_run_time_whatever_the_history_leaves_out(names, lacking):
    known = {"queue": "gpus", "limit": 10 * HOUR}
    history = [
        replace(each, name=name, **known | lacking)
        for hours, name in enumerate(names, 1)
        for each in past(20, runs=hours * HOUR)
    ]

    hours = hours_drawn(history, [live(name, **known) for name in names])

    assert (np.isclose(hours, [1, 2, 3]).mean(axis=0) > 0.9).all()


def test_every_job_outlives_its_age_and_keeps_to_its_limit():
    chance = np.random.default_rng(1)
    ages = chance.uniform(0, 20 * HOUR, 300)
    jobs = [
        live(f"holder-{n}", age, age if n % 3 else None, limit=21 * HOUR if n % 2 else None)
        for n, age in enumerate(ages.tolist())
    ]

    hours = hours_drawn(short_and_long(), jobs)

    ran = np.array([0 if each.started is None else NOW - each.started for each in jobs]) / HOUR
    assert np.isfinite(hours).all()
    assert (hours + ran >= 1).mean() > 0.98
    assert (hours + ran)[:, 1::2].max() <= 21 + 1 / 59


def test_a_job_that_has_just_outlived_its_like_ends_soon_and_one_far_past_them_may_not():
    just_past, far_past = (
        hours_drawn(past(runs=2 * HOUR), [live("holder-99", age * HOUR, age * HOUR)])
        for age in (2.02, 3)
    )

    assert np.median(just_past) < 0.3
    assert np.median(far_past) == pytest.approx(3, rel=0.3)


def test_one_large_sweep_of_crashes_does_not_hide_the_jobs_before_it():
    crashes = [
        replace(
            live(f"holder-{1000 + n}", 9 * HOUR - n, 9 * HOUR - n), ended=NOW - 9 * HOUR + n + 9
        )
        for n in range(120)
    ]

    hours = hours_drawn(past(300, runs=2 * HOUR) + crashes, [live("holder-2000")])

    assert (hours == 2).mean() > 0.1
