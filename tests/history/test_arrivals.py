"""Later jobs that overtake. Each asker needs the whole quota, half of which is held for an hour."""

import pytest

from tests.history.jobs import HOUR, past
from tests.queues.kueue_objects import admitted, queue, site, waiting
from tests.support.answers import ask, explainer_for
from tests.support.builders import NAMESPACE, NOW, cluster
from whyqueued.access.audience import EVERYTHING
from whyqueued.diagnosis.outlook.forecast import futures
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.model.history import JobRecord

DAY = 24 * HOUR
HOLDERS = past(120, runs=2 * HOUR, gpus=4, queue="elsewhere")


def small_jobs(since, hours):
    """Two an hour, for an hour each, so that one always runs."""
    times = [since + n * HOUR / 2 for n in range(int(2 * hours))]
    fields = {"gpus": 1, "namespace": NAMESPACE, "queue": "cq"}
    return [
        JobRecord(name="probe", submitted=t, started=t, ended=t + HOUR, **fields) for t in times
    ]


def line(strategy="BestEffortFIFO"):
    holder = admitted("holder-999", 4, age=HOUR)
    return [site(1), queue(queueingStrategy=strategy), holder, waiting(gpus=8, age=600)]


def hours_left(history, **more):
    return (ask("train", *line(**more), history=HOLDERS + history).start.p50 - NOW) / HOUR


def test_jobs_that_come_at_this_hour_every_day_overtake_only_where_the_queue_lets_them():
    daily = [job for day in range(1, 14) for job in small_jobs(NOW - day * DAY - 3 * HOUR, 9)]
    today = small_jobs(NOW - 3 * HOUR, 2)

    alone = hours_left([])

    assert hours_left(daily + today) > alone + 3
    assert hours_left(daily + today, strategy="StrictFIFO") == pytest.approx(alone)


def test_a_busy_day_goes_on_like_other_busy_days_and_a_quiet_one_like_quiet_ones():
    some_days = [job for day in (3, 7, 11) for job in small_jobs(NOW - day * DAY - 6 * HOUR, 12)]
    today = small_jobs(NOW - 6 * HOUR, 5.5)

    assert hours_left(some_days) == pytest.approx(hours_left([]))
    assert hours_left(some_days + today) > hours_left([]) + 3


def test_fewer_futures_for_an_overtaken_job_do_not_depend_on_who_asked_before(monkeypatch):
    monkeypatch.setattr(futures, "_ARRIVALS_IN_ALL_FUTURES", 200)
    history = HOLDERS + [
        job for day in range(14) for job in small_jobs(NOW - day * DAY - 3 * HOUR, 2 + day)
    ]

    def start_after(*names):
        snapshot = cluster(*line(), waiting("last", gpus=8, age=60))
        explainer = explainer_for(snapshot, history=history)
        return [explainer.explain(Query(n, namespace=NAMESPACE), EVERYTHING) for n in names][
            -1
        ].start

    alone = start_after("train")

    assert alone.p10 < alone.p90
    assert start_after("last", "train") == alone
