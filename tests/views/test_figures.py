"""`pools`, `tasks` and `users` on a cluster small enough to count by hand."""

from dataclasses import replace

import pytest

from tests.claims.builders import allocated, cards, device_slice, sharing
from tests.support.builders import NOW, cluster, manifest, node, running, succeeded
from tests.views.support import (
    A10,
    H100,
    NLP,
    ask,
    column,
    keyed,
    live,
    notes,
    task,
    two_teams,
    usage_with,
    watch,
)
from whyqueued.access.audience import Audience
from whyqueued.config.policy import Order, PoolConfig
from whyqueued.config.root import Config
from whyqueued.errors import UserError
from whyqueued.model.records import Unread
from whyqueued.views.filters import HOUR

SNAPSHOT = live(*two_teams())
SHARES = {
    ("nlp", "pretrain-0"): 0.9,
    ("nlp", "pretrain-1"): 0.7,
    ("nlp", "jupyter-b"): 0.01,
    ("vision", "secret-model"): 0.0,
}


def test_a_pool_is_counted():
    view = ask("pools", SNAPSHOT)
    expected = {
        "nodes": 5,
        "gpus.total": 40,
        "gpus.used": 16,
        "gpus.unavailable": 9,
        "gpus.free": 15,
        "scheduling_rate": 0.4,
        "whole_free_nodes": 1,
        "stranded_gpus": 7,
        "waiting.workloads": 1,
        "waiting.gpus": 16,
        "gpu_utilization": None,
        "quota": None,
    }

    assert keyed(view, "name")["train"].items() >= expected.items()
    assert {row["why"]: row["gpus"] for row in view.rows("unavailable")} == {
        "cordoned": 8,
        "unhealthy": 1,
    }
    assert column(view, "name") == ["train", "small", "cpu"]


def test_a_pool_is_split_by_specification():
    mixed = live(node("a", labels=H100), node("b", gpus=4, labels=H100), running(on="b"))

    view = ask("pools", mixed)

    assert [(row["specification"], row["gpus.free"]) for row in view.rows("specifications")] == [
        ("4 × NVIDIA-H100", 3),
        ("8 × NVIDIA-H100", 8),
    ]


def test_quota_is_what_active_orders_pay_for():
    orders = (
        Order(id="old", quantity=8, expires="2026-01-01"),
        Order(id="soon", quantity=16, expires="2026-01-20"),
        Order(id="later", quantity=8, expires="2026-06-01"),
    )
    config = Config(pools=(PoolConfig(name="train", orders=orders), PoolConfig(name="empty")))

    view = ask("pools", SNAPSHOT, config=config)

    assert keyed(view, "name")["train"]["quota"] == 24
    assert keyed(view, "name")["train"]["order_expires"] == orders[1].expires_at
    assert column(view, "expires_soon", "orders") == [False, True, False]
    assert keyed(view, "name")["empty"]["nodes"] == 0


def test_pods_that_could_not_be_listed_are_not_an_empty_pool():
    blind = replace(live(node("a", labels=H100)), unread=(Unread("Pod", "forbidden"),))

    view = ask("pools map", blind)

    [pool] = view.rows("pools")
    assert (pool["gpus.total"], pool["gpus.used"], pool["gpus.free"]) == (8, None, None)
    assert "Pods could not be read (forbidden)" in notes(view)


def test_the_reason_for_a_gap_names_no_other_team():
    reason = "forbidden (403): may not list pods outside namespace vision"
    partial = replace(SNAPSHOT, unread=(Unread("Pod", reason),))

    said = notes(ask("pools", partial, audience=NLP))

    assert "Pods could not be read" in said
    assert "vision" not in said


def test_gpus_handed_out_through_claims_are_counted_and_are_no_fault():
    holder = running("holder", on="a", gpus=0, resourceClaims=sharing("two"))
    snapshot = live(
        node("a", gpus=0, labels=H100 | {"nvidia.com/gpu.count": "8"}),
        device_slice("a", cards(8)),
        allocated("two", "a", ["gpu-0", "gpu-1"], holder),
        holder,
    )

    [pool] = ask("pools", snapshot).rows("pools")

    assert (pool["gpus.used"], pool["gpus.unavailable"], pool["gpus.free"]) == (2, 0, 6)
    assert column(ask("tasks", snapshot), "gpus") == [2]
    assert not ask("faults", snapshot).rows("faults")


def test_a_dump_without_pods_says_so():
    assert "holds no Pods" in notes(ask("pools", cluster(node("a"))))


def test_idle_work_comes_first_then_the_oldest():
    usage = usage_with(gpu=SHARES, cpu={("nlp", "pretrain-0"): 0.25})

    view = ask("tasks", SNAPSHOT, usage=usage)

    assert column(view, "name") == ["jupyter-b", "secret-model", "pretrain", "secret-eval", "etl"]
    assert column(view, "idle") == [True, True, False, None, None]
    pretrain = keyed(view, "name")["pretrain"]
    assert (pretrain["gpus"], pretrain["pods"], pretrain["age"]) == (8, 2, 30 * HOUR)
    assert (pretrain["gpu_utilization"], pretrain["cpu_utilization"]) == pytest.approx((0.8, 0.25))


def test_finished_pods_and_daemons_are_not_tasks():
    daemon = running(on="a", gpus=0, owner=manifest("apps/v1", "DaemonSet", "logs"))

    view = ask("tasks", live(node("a"), daemon, succeeded(on="a"), running("real", on="a")))

    assert column(view, "name") == ["real"]


GPUS_CHOSEN = {
    "": 17,
    "region=eu": 1,
    "cluster=main": 17,
    "pool=train": 16,
    "spec=a10": 1,
    "spec=8xh100": 16,
    "resource=gpu": 17,
    "resource=cpu": 0,
    "type=development": 1,
    "size=7+": 15,
    "user=USER-A": 8,
    "user=user-a,user-b": 9,
    "project=vision": 8,
    "project=vision pool=train": 7,
}


@pytest.fixture(scope="module")
def two_hours():
    usage = usage_with(gpu=SHARES)
    watch(usage, SNAPSHOT, NOW - 2 * HOUR, NOW)
    return usage


@pytest.mark.parametrize(("filters", "gpus"), GPUS_CHOSEN.items(), ids=GPUS_CHOSEN)
def test_a_filter_chooses_the_same_gpus_in_every_view(two_hours, filters, gpus):
    pools, tasks, users = (
        ask(f"{name} {filters}", SNAPSHOT, usage=two_hours)
        for name in ("pools map 2h", "tasks", "users 2h")
    )

    held, mean = ("matching_gpus",) * 2 if pools.filters.on_work else ("gpus.used", "used")
    assert pools.sum(held) == tasks.sum("gpus") == users.sum("gpus_now") == gpus
    assert sum(column(pools, mean, "map")) == sum(column(pools, mean, "averages")) == gpus
    assert users.sum("gpu_hours") == 2 * gpus


def test_a_team_sees_the_same_totals_but_only_its_own_use(two_hours):
    pools, tasks, users = (
        ask(name, SNAPSHOT, usage=two_hours, audience=NLP) for name in ("pools", "tasks", "users")
    )

    assert pools.sum("gpus.used") == users.sum("gpus_now") == 17
    assert (tasks.sum("gpus"), sum(column(tasks, "gpus", "other_tasks"))) == (9, 8)
    own = (4 * 0.9 + 4 * 0.7 + 0.01) / 9
    assert keyed(pools, "name")["train"]["gpu_utilization"] == pytest.approx(own)


@pytest.mark.parametrize("view", ["pools trend", "tasks", "users", "disk", "faults"])
@pytest.mark.parametrize("probe", ["user={}-user", "project={}"])
def test_a_filter_cannot_tell_whether_hidden_work_exists(two_hours, view, probe):
    real, invented = ("secret" if "user" in probe else "vision"), "invented"

    answers = [
        ask(f"{view} {probe.format(name)}", SNAPSHOT, usage=two_hours, audience=NLP).tables
        for name in (real, invented)
    ]

    assert answers[0] == answers[1]


def test_nobody_is_idle_in_public(two_hours):
    channel = Audience(grants=frozenset({"*"}), public=True)

    view = ask("tasks", SNAPSHOT, usage=two_hours, audience=channel)

    assert set(column(view, "idle")) == set(column(view, "gpu_utilization")) == {None}


def test_clusters_are_added_up_and_can_be_chosen():
    other = live(node("x", labels=A10), task("far", "nlp", "user-a", 3, "x"), name="far")

    assert keyed(ask("users", SNAPSHOT, other), "user")["user-a"]["gpus_now"] == 11
    assert column(ask("tasks cluster=far", SNAPSHOT, other), "name") == ["far"]
    assert column(ask("pools small", SNAPSHOT, other), "cluster") == ["far", "main"]


def test_part_of_a_name_finds_a_pool_and_a_wrong_name_lists_them():
    assert column(ask("pools tra", SNAPSHOT), "name") == ["train"]
    with pytest.raises(UserError, match=r"no pool named `tarin`. I know `cpu`, `small`, `train`"):
        ask("pools tarin", SNAPSHOT)
