"""Worked examples of sums and averages over time."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.builders import NOW, node, pending, running
from tests.views.support import (
    H100,
    NLP,
    ask,
    column,
    in_pool,
    keyed,
    live,
    notes,
    task,
    two_teams,
    usage_with,
    watch,
)
from whyqueued.adapters.redis import connect, in_memory
from whyqueued.config.redis import RedisConfig
from whyqueued.config.root import Config
from whyqueued.model.records import Unread
from whyqueued.render.views import sketches
from whyqueued.services.usage.sampler import sample
from whyqueued.views.filters import DAY, HOUR, Window
from whyqueued.views.history import in_whole_hours, tiles


def holding(**gpus):
    tasks = (task(f"job-{user}", "nlp", user, n, "h1") for user, n in gpus.items())
    return live(node("h1", gpus=16, labels=H100), *tasks)


@pytest.fixture
def worked():
    """`a` holds 8 GPUs for 1 hour and 2 for 3, and `b` 4 for those 3. Between, 2 go unsampled."""
    usage = usage_with()
    watch(usage, holding(a=8), NOW - 6 * HOUR, NOW - 5 * HOUR)
    watch(usage, holding(a=2, b=4), NOW - 3 * HOUR, NOW)
    return lambda words: ask(words, holding(a=2, b=4), usage=usage)


@pytest.mark.parametrize("span", ["6h", "24h", "7d", "30d", "today"])
def test_gpu_hours_and_time_weighted_averages(worked, span):
    rows = worked(f"users {span}").rows("users")

    assert [(row["user"], row["gpu_hours"], row["average_gpus"]) for row in rows] == [
        ("a", 8 * 1 + 2 * 3, 14 / 4),
        ("b", 4 * 3, 12 / 4),
    ]


def test_a_gap_is_no_value_and_is_mentioned(worked):
    view = worked("pools trend 6h")

    assert column(view, "used", "trend") == [8, None, None, 6, 6, 6]
    assert column(view, "used", "averages") == [(8 * 1 + 6 * 3) / 4]
    assert "cover 67% of the time range" in notes(view)


def test_several_users_are_compared_over_time(worked):
    view = worked("users a b 6h")

    assert column(view, "used", "trend") == [8, None, None, 2, 2, 2, 0, None, None, 4, 4, 4]
    assert column(view, "gpu_hours", "detail") == column(view, "gpu_hours")


def test_a_past_range_takes_only_its_own_hours(worked):
    view = worked("users since=2026-01-15T06:00 until=2026-01-15T10:00")

    assert column(view, "gpu_hours") == [8 + 2, 4]


def test_a_range_with_no_samples_has_no_gpu_hours(worked):
    view = worked("users yesterday")

    assert column(view, "gpu_hours") == [None, None]
    assert "no samples for this time range" in notes(view)


def test_samples_at_uneven_times_cover_all_the_time_between():
    usage, moments = usage_with(), (-130, -61, -60, 7, 95)
    for offset in moments:
        sample(usage, replace(holding(a=1), now=NOW + offset), Config())

    view = ask("users 1h", replace(holding(a=1), now=NOW + 95), usage=usage)

    assert column(view, "gpu_hours") == [pytest.approx((60 + 130 + 95) / HOUR)]


@pytest.mark.parametrize(
    "blind", [{"stale_since": NOW - DAY}, {"unread": (Unread("Pod", "forbidden"),)}], ids=str
)
def test_a_cluster_that_is_not_known_is_not_sampled(blind):
    usage = usage_with()
    watch(usage, replace(holding(a=8), **blind), NOW - HOUR, NOW)

    assert column(ask("users", holding(a=8), usage=usage), "gpu_hours") == [None]


def test_the_ranking_is_cached_for_half_an_hour_for_each_audience():
    redis, snapshot = in_memory(), live(*two_teams())
    usage, later = usage_with(redis), replace(snapshot, now=NOW + 1200)
    watch(usage, snapshot, NOW - HOUR, NOW)
    first = ask("users", snapshot, usage=usage)
    watch(usage, snapshot, NOW, later.now)

    again, narrower = (
        ask("users", later, usage=usage),
        ask("users", later, usage=usage, audience=NLP),
    )

    assert again.rows("users") == first.rows("users")
    assert "added up 20 m ago" in notes(again)
    assert column(narrower, "user") == ["user-a", "user-b", "(other teams)"]
    assert all(1700 < redis.ttl(key) <= 1800 for key in redis.keys("*ranking*"))


def test_waiting_work_keeps_its_pool_from_one_sample_to_the_next():
    """It could run in either pool, and is counted for the one that it is nearest to fitting."""
    usage, flexible = usage_with(), pending("flexible", gpus=8)

    def with_room_in(pool):
        nodes = [node(name, labels=in_pool(name, "H100")) for name in ("x", "y")]
        return live(*nodes, flexible, running(on="y" if pool == "x" else "x", gpus=8))

    def waiting():
        return column(ask("pools", with_room_in("y"), usage=usage), "waiting.gpus")

    sample(usage, with_room_in("x"), Config())
    assert waiting() == [8, 0]
    sample(usage, with_room_in("y"), Config())
    assert waiting() == [0, 8]


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 400 * DAY), st.integers(0, 9 * DAY), st.integers(0, DAY))
def test_tiles_cover_a_window_once(length, ended_ago, offset):
    now = NOW + offset
    window = in_whole_hours(Window(now - ended_ago - length, now - ended_ago), now)

    found = list(tiles(window, now))

    assert [each.start for each in found] == [window.start, *(each.end for each in found[:-1])]
    assert min(found[-1].end, now) == window.end
    assert all(each.start % each.seconds == 0 for each in found)


@pytest.mark.live
def test_replicas_count_each_second_once_and_every_key_expires(redis_server):
    def replica(lag):
        usage = usage_with(connect(RedisConfig(url=redis_server.url)), retention=2 * DAY)
        watch(usage, holding(a=8), NOW - 2 * HOUR, NOW - lag, every=300)
        return usage

    with ThreadPoolExecutor(4) as threads:
        usage, *_ = threads.map(replica, (0, 0, 0, 600))

    assert keyed(ask("users", holding(a=8), usage=usage), "user")["a"]["gpu_hours"] == 16
    redis = redis_server.client
    assert all(0 < redis.ttl(key) <= 3 * DAY for key in redis.keys("*"))


@pytest.mark.live
@pytest.mark.parametrize("words", ["pools trend", "users", "users a", "disk", "faults"])
def test_without_redis_the_present_is_still_shown(redis_server, words):
    usage = usage_with(connect(RedisConfig(url=redis_server.url)))
    redis_server.stop()

    view = ask(words, live(*two_teams(), task("x", "nlp", "a", 1, "h3")), usage=usage)

    assert view.tables[0].rows
    assert "Redis failed" in notes(view)


def test_a_stored_value_that_cannot_be_read_is_a_gap():
    redis = in_memory()
    usage = usage_with(redis)
    watch(usage, holding(a=8), NOW - 3 * HOUR, NOW)
    redis.set(sorted(redis.keys("*:3600:*"))[1], b"damaged")

    assert column(ask("pools 3h", holding(a=8), usage=usage), "used", "trend") == [8, None, 8]


def test_a_trend_begins_when_the_pool_first_had_gpus():
    usage = usage_with()
    watch(usage, holding(a=8), NOW - 2 * HOUR, NOW)

    trend = ask("pools 24h", holding(a=8), usage=usage).rows("trend")

    assert trend[0]["start"] == NOW - 2 * HOUR


def test_the_highest_use_is_never_below_the_present_one():
    usage = usage_with()
    watch(usage, holding(a=2), NOW - 2 * HOUR, NOW)

    view = ask("pools 2h", holding(a=8), usage=usage)

    assert [row["peak"] for row in sketches.trend(view.tables[-1], view).rows] == [8]
