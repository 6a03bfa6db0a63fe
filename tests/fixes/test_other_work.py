"""Work that could end or move."""

import itertools
import random

import msgspec
import pytest

from tests.fixes.helpers import Advised
from tests.fixes.test_manifest import quota
from tests.support.builders import GPU, job, manifest, node, running, stuck_job
from whyqueued.access.audience import Audience


def ended(advised):
    facts = (each.steps[0].fact for each in advised.report.fixes)
    return [[h.ref.name for h in each.holders] for each in facts if hasattr(each, "holders")]


def test_one_job_that_frees_two_nodes_beats_two_jobs():
    wide = job("wide", 2, gpus=8)

    advised = Advised(
        *map(node, "abcd"),
        running(on="a", gpus=8),
        running(on="b", gpus=8),
        wide,
        running(on="c", gpus=8, owner=wide),
        running(on="d", gpus=8, owner=wide),
        *stuck_job("train", 2, gpus=8),
    )

    assert ended(advised) == [["wide"]]


def test_one_holder_can_free_both_quota_and_room():
    gpus = f"requests.{GPU}"

    advised = Advised(
        node("a"),
        node("small", 4),
        quota({gpus: "16"}, {gpus: "12"}),
        running("on-small", on="small", gpus=4),
        running("on-a", on="a", gpus=8),
        job("train", gpus=8),
    )

    assert ended(advised) == [["on-a"]]


def test_system_pods_are_never_asked_to_end():
    advised = Advised(
        node("a"), running(on="a", gpus=8, namespace="kube-system"), *stuck_job("train")
    )

    assert advised.kinds == ["AddNodes"]


def test_own_work_is_the_owners_to_stop():
    mine = {"owner": "ada"}

    advised = Advised(
        node("a"), running("old", on="a", gpus=8, labels=mine), *stuck_job("train", labels=mine)
    )

    assert advised.fixes[0].who == "you"
    assert advised.summaries[0] == "Stop your own `ml/old` (8 GPUs)."


@pytest.fixture
def with_idle_work():
    return Advised(
        node("a"),
        node("b"),
        node("c"),
        running("busy", on="a", gpus=8, age=86_400),
        running("idle-1", on="b", gpus=4, age=86_400),
        running("idle-2", on="b", gpus=4, age=86_400),
        running("unmeasured", on="c", gpus=8, age=86_400),
        *stuck_job("train", gpus=8),
        utilization={"busy": 0.9, "idle-1": 0.0, "idle-2": 0.03},
    )


def test_idle_work_comes_before_the_smallest_set(with_idle_work):
    assert ended(with_idle_work) == [["idle-1", "idle-2"], ["busy"]]
    assert with_idle_work.summaries[0].endswith("their GPU utilisation is at most 3%.")


def test_a_public_post_says_nothing_of_utilisation(with_idle_work):
    fixes = with_idle_work.answer(Audience(grants=frozenset({"ml"}), public=True)).fixes

    assert "idle-1" in fixes[0].summary
    assert "%" not in str(fixes)


def test_another_tenants_work_is_anonymous():
    advised = Advised(
        node("a"),
        node("b"),
        running("secret-1", on="a", gpus=4, namespace="hush"),
        running("secret-2", on="b", gpus=4, namespace="hush"),
        *stuck_job("train", gpus=8),
    )

    shown = msgspec.json.encode(advised.answer(Audience(grants=frozenset({"ml"}))).fixes).decode()

    assert {"EndWork", "MoveWork"} <= set(advised.kinds)
    assert "secret" not in shown
    assert "hush" not in shown


def test_a_plan_says_who_is_stopped_and_who_loses_data():
    server = manifest("apps/v1", "ReplicaSet", "server")
    scratch = [{"name": "scratch", "emptyDir": {}}]

    advised = Advised(
        node("a"),
        node("small", 4),
        running("bare", on="a", gpus=2),
        running("served", on="a", gpus=1, owner=server, volumes=scratch),
        *stuck_job("train", gpus=8),
    )

    cost = advised.fix("MoveWork").cost
    assert "`ml/bare` on `a` is stopped, and its owner must submit it again" in cost
    assert "`ml/served` on `a` restarts on `small`, and it loses its local data." in cost
    assert "No disruption budgets could be seen" in cost


@pytest.mark.parametrize(("allowed", "moved"), [(2, ["s1", "s2"]), (1, ["t1", "t2", "t3"])])
def test_a_plan_respects_disruption_budgets(allowed, moved):
    budget = manifest(
        "policy/v1",
        "PodDisruptionBudget",
        "servers",
        spec={"selector": {"matchLabels": {"app": "server"}}},
        status={"disruptionsAllowed": allowed},
    )

    advised = Advised(
        node("a"),
        node("b"),
        budget,
        *(running(name, on="a", labels={"app": "server"}) for name in ("s1", "s2")),
        *(running(name, on="b") for name in ("t1", "t2", "t3")),
        *stuck_job("train", gpus=8),
    )

    assert sorted(move.pod.name for move in advised.fact("MoveWork").moves) == moved
    assert "No disruption budget forbids this." in advised.fix("MoveWork").cost


def test_a_pod_moves_only_where_it_may_run():
    advised = Advised(
        node("a"),
        node("reserved", 4, taint="team=vision"),
        running(on="a", gpus=2),
        *stuck_job("train", gpus=8),
    )

    assert "MoveWork" not in advised.kinds


@pytest.mark.parametrize("seed", range(60))
def test_plans_add_up_and_no_smaller_set_would_do(seed):
    chance = random.Random(seed)
    names = ["a", "b", "c"]
    gpus, replicas = chance.choice([4, 6, 8]), chance.choice([1, 1, 2])
    held = {}
    for name in names:
        while (free := 8 - sum(n for on, n in held.values() if on == name)) >= gpus:
            held[f"p{len(held)}"] = name, min(chance.choice([1, 1, 2, 3, 4]), free)

    def fits(placed):
        free = [8 - sum(n for on, n in placed.values() if on == name) for name in names]
        return min(free) >= 0 and sum(each // gpus for each in free) >= replicas

    def but(gone):
        return {pod: place for pod, place in held.items() if pod not in gone}

    pods = (running(pod, on=on, gpus=n) for pod, (on, n) in held.items())
    advised = Advised(*map(node, names), *pods, *stuck_job("train", replicas, gpus=gpus))

    (gone,) = ended(advised)
    assert fits(but(gone))
    assert not any(fits(but(fewer)) for fewer in itertools.combinations(held, len(gone) - 1))
    if "MoveWork" in advised.kinds:
        moves = advised.fact("MoveWork").moves
        assert fits(held | {each.pod.name: (each.destination, each.gpus) for each in moves})


def test_one_wide_job_is_found_in_a_large_cluster():
    names = [f"n{index}" for index in range(200)]
    wide = job("wide", 200, gpus=8)
    pods = (running(on=name, gpus=8, owner=wide) for name in names)

    advised = Advised(*map(node, names), wide, *pods, job("train", 150, gpus=8), draft=True)

    assert ended(advised) == [["wide"]]
