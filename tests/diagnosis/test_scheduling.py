import dataclasses

import pytest

from tests.support.answers import ask, causes, explainer_for, text_of
from tests.support.builders import (
    NOW,
    cluster,
    event,
    job,
    manifest,
    node,
    pending,
    pod,
    pod_spec,
    running,
    stamp,
    stuck_job,
    succeeded,
)
from whyqueued.access.audience import EVERYTHING
from whyqueued.config.root import Config
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.model.nodes import Node
from whyqueued.model.records import Unread
from whyqueued.services.explain import Explainer, FixedSource

CPU_NODES = [node(f"cpu-{index}", gpus=0) for index in range(20)]
CONTROL_PLANE = node("control", gpus=0, taint="node-role.kubernetes.io/control-plane")

CASES = {
    "free GPUs are split across nodes": (
        [node("a"), node("b"), running(on="a", gpus=4), running(on="b", gpus=4)],
        ("fragmented", "wait"),
    ),
    "too few are free even added together": (
        [node("a"), node("b"), running(on="a", gpus=5), running(on="b", gpus=4)],
        ("capacity_full", "wait"),
    ),
    "finished pods hold nothing": (
        [node("a", taint="team=vision"), succeeded(on="a", gpus=8)],
        ("taint_not_tolerated", "change_job"),
    ),
    "no node is big enough even when empty": (
        [node("a", gpus=4), node("b", gpus=4)],
        ("larger_than_any_node", "change_job"),
    ),
    "many CPU nodes do not outvote two tainted GPU nodes": (
        [*CPU_NODES, node("a", taint="team=vision"), node("b", taint="team=vision")],
        ("taint_not_tolerated", "change_job"),
    ),
    "a control-plane taint is beside the point": (
        [CONTROL_PLANE, node("a"), running(on="a", gpus=8)],
        ("capacity_full", "wait"),
    ),
    "a full large node is nearer than an idle small one": (
        [node("a"), node("b", gpus=4), running(on="a", gpus=8)],
        ("capacity_full", "wait"),
    ),
    "free GPUs on a tainted node do not make it fragmented": (
        [node("a"), node("b", taint="x=y"), running(on="a", gpus=4), running(on="b", gpus=4)],
        ("capacity_full", "wait"),
    ),
    "the only node is cordoned": ([node("a", cordoned=True)], ("nodes_unavailable", "needs_admin")),
    "the only node is not ready": (
        [node("a", ready="False", taint="node.kubernetes.io/not-ready")],
        ("nodes_unavailable", "needs_admin"),
    ),
    "a card is unhealthy": ([node("a", healthy_gpus=7)], ("nodes_unavailable", "needs_admin")),
    "no node has GPUs": (CPU_NODES, ("resource_not_advertised", "needs_admin")),
    "another vendor's cards": (
        [node("a", resource="amd.com/gpu")],
        ("resource_not_advertised", "change_job"),
    ),
}


@pytest.mark.parametrize(("objects", "expected"), CASES.values(), ids=CASES)
def test_main_cause_for_an_eight_gpu_pod(objects, expected):
    answer = ask("train", *objects, pending("train", gpus=8))

    assert (answer.cause, answer.verdict) == expected
    assert answer.schedulable_replicas == 0


def test_any_extended_resource_can_be_fragmented():
    fpga = {"resource": "example.com/fpga"}
    nodes = [node(name, 2, **fpga) for name in "ab"]
    holders = [running(on=name, gpus=1, **fpga) for name in "ab"]

    assert ask("x", *nodes, *holders, pending("x", gpus=2, **fpga)).cause == "fragmented"


def test_every_node_gets_all_its_reasons():
    answer = ask("x", node("a", gpus=4, taint="team=vision"), node("b"), pending("x", gpus=8))

    assert [(each.name, each.fits, each.causes) for each in answer.nodes] == [
        ("a", False, ("taint_not_tolerated", "larger_than_any_node")),
        ("b", True, ()),
    ]


def test_disagreement_with_the_scheduler_is_said():
    answer = ask("x", node("a"), pending("x", "0/1 nodes are available: 1 Insufficient cpu."))

    assert answer.verdict == "unknown"
    assert "disagree" in answer.findings[0].detail


def test_a_blocker_behind_a_passing_one_settles_the_verdict():
    quota = {"hard": {"requests.nvidia.com/gpu": "20"}, "used": {"requests.nvidia.com/gpu": "10"}}
    limited = {"apiVersion": "v1", "kind": "ResourceQuota", "spec": quota, "status": quota}
    limited["metadata"] = {"name": "gpus", "namespace": "ml"}

    answer = ask("big", node("a"), limited, job("big", gpus=16))

    assert causes(answer) == ["namespace_quota_exceeded", "larger_than_any_node"]
    assert (answer.verdict, answer.never, answer.remaining_quota) == ("change_job", True, 10)


def test_a_dump_without_nodes_gives_the_likeliest_cause_and_names_the_gap():
    answer = ask("x", pending("x", "0/3 nodes are available: 3 Insufficient nvidia.com/gpu."))

    assert (answer.cause, answer.schedulable_replicas) == ("capacity_full", None)
    assert "Node" in [each.kind for each in answer.unread]


@pytest.mark.parametrize("kind", ["Node", "Pod"])
def test_what_is_forbidden_is_unknown_and_not_zero(kind):
    snapshot = cluster(node("a"), pending("x"))
    snapshot = snapshot.apply(delete=list(snapshot.all(Node)) if kind == "Node" else [])
    snapshot = dataclasses.replace(snapshot, is_dump=False, unread=(Unread(kind, "403 Forbidden"),))

    answer = Explainer([FixedSource(snapshot)], Config()).explain(Query("x"), EVERYTHING)

    assert (answer.verdict, answer.schedulable_replicas) == ("unknown", None)
    assert answer.evidence[3].data["used"] is None
    assert [(each.kind, each.reason) for each in answer.unread] == [(kind, "403 Forbidden")]


def test_a_young_workload_gets_its_cause_and_a_note():
    answer = ask("x", node("a"), running(on="a", gpus=8), pending("x", age=3))

    assert answer.cause == "capacity_full"
    assert any("young" in line for line in answer.facts)


@pytest.mark.parametrize(
    ("held_at", "rules", "said"),
    [
        ((100, 100), {}, "the same or a higher priority"),
        ((0, 200), {}, "the same or a higher priority"),
        ((0, 0), {"preemptionPolicy": "Never"}, "never stops running work"),
        ((0, 99), {}, None),
        ((100, 100), {"globalDefault": True}, None),
    ],
)
def test_a_raised_priority_that_cannot_make_room_is_explained(held_at, rules, said):
    answer = ask(
        "x",
        node("a"),
        manifest("scheduling.k8s.io/v1", "PriorityClass", "urgent", None, value=100, **rules),
        *(running(on="a", gpus=4, priority=priority) for priority in held_at),
        pending("x", gpus=8, priority=100, priorityClassName="urgent"),
    )

    notes = [line for line in answer.facts if line.startswith("Its priority (`urgent`)")]
    assert [said in line for line in notes] == ([True] if said else [])


def test_an_old_failed_scheduling_event_is_history():
    started = running("x", on="a")

    answer = ask("x", node("a"), started, event(started, "FailedScheduling", "0/1 nodes"))

    assert (answer.stage, answer.cause, answer.verdict) == ("not_waiting", "none", "not_waiting")


def test_a_silent_default_scheduler_is_the_cause_only_when_a_node_fits():
    unseen = pod("x", {"phase": "Pending"})

    assert ask("x", node("a"), unseen).cause == "scheduler_absent"
    assert ask("x", node("a"), running(on="a", gpus=8), unseen).cause == "capacity_full"


def test_a_job_that_lacks_pods_for_no_reason_is_unknown():
    answer = ask("x", node("a"), job("x"))

    assert (answer.cause, answer.verdict) == ("unknown", "unknown")
    assert answer.checked


def test_start_is_bounded_by_the_time_limits_of_all_that_must_end():
    holders = [
        running(on="a", gpus=4, age=3600, activeDeadlineSeconds=limit) for limit in (7200, 10800)
    ]

    start = ask("x", node("a"), *holders, *stuck_job("x", gpus=8)).start

    assert (start.basis, start.latest) == ("time_limits", NOW + 7200)


def test_start_is_unknown_while_one_holder_has_no_limit():
    holders = [running(on="a", gpus=4, activeDeadlineSeconds=7200), running(on="a", gpus=4)]

    assert ask("x", node("a"), *holders, pending("x", gpus=8)).start.basis == "unknown"


def test_a_dumps_now_is_never_a_deletion_time():
    ending = running(on="a", gpus=8)
    ending["metadata"]["deletionTimestamp"] = stamp(-86400)

    answer = ask("x", node("a"), ending, pending("x"))

    assert answer.as_of == NOW
    assert "shutting down" in text_of(answer)


def test_a_pod_whose_victims_have_gone_is_about_to_start():
    promised = pending("x", "0/1 nodes are available: 1 Insufficient nvidia.com/gpu.")
    promised["status"]["nominatedNodeName"] = "a"

    answer = ask("x", node("a"), promised)

    assert (answer.cause, answer.verdict) == ("preemption_in_progress", "wait")


@pytest.mark.parametrize(("workers", "verdict"), [(1, "wait"), (2, "change_job")])
def test_a_master_counts_among_the_pods_that_must_fit_at_once(workers, verdict):
    template = {"spec": pod_spec(8)}
    roles = {
        "Master": {"template": template},
        "Worker": {"replicas": workers, "template": template},
    }
    status = {"conditions": [{"type": "Created", "status": "True"}]}
    spec = {"pytorchReplicaSpecs": roles}
    train = manifest("kubeflow.org/v1", "PyTorchJob", "x", spec=spec, status=status)

    answer = ask("x", node("a"), node("b"), running(on="a", gpus=8), train)

    assert (answer.cause, answer.verdict) == ("capacity_full", verdict)


def test_a_plain_jobs_pods_can_take_turns_at_a_port():
    port = {"container": {"ports": [{"containerPort": 80, "hostPort": 80}]}}

    answer = ask("x", node("a"), *stuck_job("x", 2, **port))

    assert (answer.cause, answer.verdict, answer.never) == ("host_port_conflict", "wait", False)


@pytest.mark.parametrize(("replicas", "verdict"), [("8", "needs_admin"), ("2x8", "wait")])
def test_an_administrator_is_needed_only_if_mending_would_start_it(replicas, verdict):
    busy = [each for name in "ab" for each in (node(name), running(on=name, gpus=1))]

    answer = explainer_for(*busy, node("c", cordoned=True)).check_shape([replicas], EVERYTHING)

    assert answer.verdict == verdict


def test_the_origin_of_a_value_is_given_only_when_it_is_in_the_way():
    limits = {"cpu": "60", "nvidia.com/gpu": "1"}
    owner = job("x", container={"resources": {"limits": limits}})
    made = pending(
        "x-0", owner=owner, container={"resources": {"limits": limits, "requests": limits}}
    )

    for holder, said in ((running(on="a", cpu=10), True), (running(on="a", gpus=8), False)):
        assert ("sets only a limit" in text_of(ask("x", node("a"), holder, owner, made))) == said
