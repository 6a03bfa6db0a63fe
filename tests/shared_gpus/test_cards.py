"""Shares of a GPU, card by card. Expected values follow each scheduler's own source."""

import pytest

from tests.claims.verdicts import fit
from tests.shared_gpus import builders as b
from tests.shared_gpus.builders import CORES, MEMORY, PERCENT, VGPU, VGPU_MEMORY, asking, hami_node
from tests.support.answers import ask, check, findings_text, text_of
from tests.support.builders import GPU, cluster, job, node, running
from whyqueued.config.policy import Policy
from whyqueued.diagnosis.nodes.pools import gpus_of
from whyqueued.diagnosis.scheduler.claimed_gpus import with_claims_counted
from whyqueued.diagnosis.scheduler.placement import place
from whyqueued.diagnosis.simulation.drafts import draft_case

BOTH_USED = [hami_node("a"), b.on_hami("a-0", 6000), b.on_hami("a-1", 6000)]
OLD_FORMAT = {"hami.io/node-nvidia-register": "a-0,10,24000,100,NVIDIA-A10,0,true:"}
KAI = {"scheduler": "kai-scheduler"}

ROOM = {
    "no memory stated takes a whole card": (asking({GPU: 1}), [hami_node("a")], 2),
    "memory fits beside others": (asking({GPU: 1, MEMORY: 9000}), BOTH_USED, 4),
    "memory alone implies one card": (asking({MEMORY: 9000}), BOTH_USED, 4),
    "a percentage": (asking({GPU: 1, PERCENT: 50}), BOTH_USED, 2),
    "cores run out first": (asking({GPU: 1, MEMORY: 100, CORES: 30}), BOTH_USED, 6),
    "slots run out first": (asking({GPU: 1, MEMORY: 100}), BOTH_USED, 18),
    "two shares need two cards": (asking({GPU: 2, MEMORY: 9000}), BOTH_USED, 2),
    "the older annotation": (
        asking({GPU: 1, MEMORY: 8000}),
        [b.annotated(node("a", 10), OLD_FORMAT)],
        3,
    ),
    "a cordoned card": (
        asking({GPU: 1}),
        [b.annotated(hami_node("a"), {"hami.io/device-cordon": "a-1"})],
        1,
    ),
    "a card by serial number": (
        asking({GPU: 1}, {"nvidia.com/nouse-gpuuuid": "a-0"}),
        [hami_node("a"), hami_node("b")],
        3,
    ),
    "a template, before the webhook names the scheduler": (
        asking({GPU: 1, MEMORY: 9000}, scheduler=""),
        [*BOTH_USED, node("plain")],
        4,
    ),
    "Volcano": (
        asking({VGPU: 1, VGPU_MEMORY: 13000}, scheduler="volcano"),
        [b.volcano_node("a", 3), b.on_volcano("a-0", 12000)],
        2,
    ),
    "KAI fills a shared card, and opens the idle one": (
        asking({}, {"gpu-fraction": "0.3"}, **KAI),
        [b.kai_node("a", 3), b.on_kai("a", "g", 0.5), running(on="a"), node("cpu", 0)],
        1 + 3,
    ),
    "KAI rounds a card's memory down": (
        asking({}, {"gpu-memory": "12010"}, **KAI),
        [b.kai_node("a")],
        2,
    ),
    "KAI's fraction of two cards": (
        asking({}, {"gpu-fraction": "0.5", "gpu-fraction-num-devices": "2"}, **KAI),
        [b.kai_node("a", memory=None)],
        2,
    ),
    "a reservation ends with its last fraction": (
        asking({GPU: 1}, **KAI),
        [b.kai_node("a"), b.kai_queue(), b.on_kai("a", "g")],
        2,
    ),
}


@pytest.mark.parametrize(("pod", "objects", "replicas"), ROOM.values(), ids=ROOM)
def test_schedulable_replicas(pod, objects, replicas):
    assert fit(cluster(pod, objects)).replicas == replicas


STUCK = {
    "no card is wholly free": (asking({GPU: 1}), BOTH_USED, "fragmented wait", MEMORY),
    "memory is full": (
        asking({GPU: 1, MEMORY: 20000}),
        [hami_node("a", 1), b.on_hami("a-0", 6000)],
        "capacity_full wait",
        "18000 MiB",
    ),
    "all cores are promised": (
        asking({GPU: 1, MEMORY: 100}),
        [hami_node("a", 1), b.on_hami("a-0", 100, 100)],
        "capacity_full wait",
        "compute",
    ),
    "every slot is taken": (
        asking({GPU: 1, MEMORY: 100}),
        [hami_node("a", 1, slots=1), b.on_hami("a-0", 100)],
        "capacity_full wait",
        "as many jobs",
    ),
    "free cards on two NUMA nodes": (
        asking({GPU: 2}, {"nvidia.com/numa-bind": "true"}),
        [hami_node("a", 3, changes={2: {"numa": 1}}), b.on_hami("a-0", 100)],
        "capacity_full wait",
        "close enough",
    ),
    "more cards than the node has": (
        asking({GPU: 4, MEMORY: 100}),
        BOTH_USED,
        "larger_than_any_node change_job",
        "at most 2",
    ),
    "more memory than a card has": (
        asking({GPU: 1, MEMORY: "30k"}),
        BOTH_USED,
        "larger_than_any_node change_job",
        "at most 24000",
    ),
    "another model": (
        asking({GPU: 1}, {"nvidia.com/use-gputype": "A100,V100"}),
        BOTH_USED,
        "node_selector_mismatch change_job",
        "NVIDIA A10",
    ),
    "a faulty card": (
        asking({GPU: 1}),
        [hami_node("a", 1, changes={0: {"health": False}})],
        "nodes_unavailable needs_admin",
        "faulty",
    ),
    "MIG on demand": (
        asking({GPU: 1}),
        [hami_node("a", 1, changes={0: {"mode": "mig"}})],
        "unknown unknown",
        "MIG",
    ),
    "Volcano has the memory on no one card": (
        asking({VGPU: 1, VGPU_MEMORY: 13000}, scheduler="volcano"),
        [b.volcano_node("a"), b.on_volcano("a-0", 12000), b.on_volcano("a-1", 12000)],
        "fragmented wait",
        "12000 MiB",
    ),
    "KAI has the fraction on no one card": (
        asking({}, {"gpu-fraction": "0.5"}, **KAI),
        [b.kai_node("a", memory=None), b.on_kai("a", "g", 0.6), b.on_kai("a", "h", 0.3, 0.3)],
        "fragmented wait",
        "40%",
    ),
    "KAI does not know the memory": (
        asking({}, {"gpu-memory": "6000"}, **KAI),
        [b.kai_node("a", memory=None)],
        "resource_not_advertised needs_admin",
        "nvidia.com/gpu.memory",
    ),
    "MPS gives one part": (
        asking({GPU: 2}, scheduler=""),
        [b.replicated_node("a", "mps")],
        "larger_than_any_node change_job",
        "MPS",
    ),
}


@pytest.mark.parametrize(("pod", "objects", "expected", "said"), STUCK.values(), ids=STUCK)
def test_why_a_share_does_not_fit(pod, objects, expected, said):
    answer = ask(pod, objects)

    assert f"{answer.cause} {answer.verdict}" == expected
    assert said in findings_text(answer)


def test_placed_shares_take_room_from_the_next_pod():
    snapshot = cluster(b.kai_node("a"), b.kai_queue(), asking({GPU: 1}, **KAI))
    (draft,) = cluster(b.kai_job({"gpu-fraction": "0.4"}, 2)).records()

    placed = place(snapshot, draft_case(snapshot, draft, Policy()).workload.pod_sets)

    assert (fit(snapshot).replicas, fit(placed).replicas) == (2, 1)


@pytest.mark.parametrize(("replicas", "starts"), [(4, True), (5, False)])
def test_check_counts_cards_and_not_shares(replicas, starts):
    answer = check(job("j", replicas, **b.limits({GPU: 1, MEMORY: 9000})), BOTH_USED)

    assert (answer.verdict == "not_waiting") is starts


@pytest.mark.parametrize(("strategy", "other"), [("MPS", "time-slicing"), ("time-slicing", "MPS")])
def test_mps_is_told_from_time_slicing(strategy, other):
    said = text_of(check(job("j"), b.replicated_node("a", strategy.lower())))

    assert strategy in said
    assert other not in said


TOTALS = {
    "HAMi": ([hami_node("a", 3), b.on_hami("a-0", 10), b.on_hami("a-0", 10)], (3, 1, 2)),
    "Volcano": ([b.volcano_node("a"), b.on_volcano("a-1", 10)], (2, 1, 1)),
    "KAI": ([b.kai_node("a", 4), b.on_kai("a", "g", 0.2, 0.2), running(on="a")], (4, 2, 2)),
    "MPS": ([b.replicated_node("a", "mps"), running(on="a"), running(on="a")], (2, 1, 1)),
}


@pytest.mark.parametrize(("objects", "expected"), TOTALS.values(), ids=TOTALS)
def test_totals_count_cards(objects, expected):
    gpus, _ = gpus_of(with_claims_counted(cluster(objects)).nodes.values())

    assert (gpus.total, gpus.used, gpus.free) == expected


def test_a_smaller_share_comes_before_asking_for_a_node():
    answer = ask("train", BOTH_USED, asking({GPU: 1}))

    assert MEMORY in answer.way_out
    assert [step.who for fix in answer.fixes for step in fix.steps].count("admin") == 1


def test_a_pool_that_has_no_name_is_not_called_by_its_resource():
    answer = ask("train", BOTH_USED, asking({GPU: 1}))

    assert answer.workload.pool == GPU
    assert "Add 1 node like `a`" in text_of(answer)
    assert f"`2 × {GPU}`" in text_of(answer)


def test_a_kai_queues_limit_is_given_in_fractions():
    limited = b.kai_queue(gpu=(-1, 0.6)) | {"status": {"allocated": {GPU: "400m"}}}

    answer = check(b.kai_job({"gpu-fraction": "0.3"}), b.kai_node("a"), limited)

    assert "needs 0.3 GPUs, and queue `team` has 0.2 of its 0.6 left" in answer.summary
