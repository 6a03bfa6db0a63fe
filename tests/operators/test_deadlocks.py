"""Work that waits for room held by its own pods, or by peers that wait in turn."""

import jsonpatch
import pytest

from tests.operators.manifests import (
    leader_groups,
    leader_worker_set,
    member,
    pytorch_job,
    replicated,
    spark_application,
    spark_pods,
    training_pod,
)
from tests.operators.test_roles import ray_cluster, ray_spec
from tests.support.answers import ask, causes, findings_text
from tests.support.builders import event, manifest, node, pending, pod_spec, running
from whyqueued.access.audience import Audience

DEADLOCK = "self_deadlock"


def rollout(*nodes, made=True, gpus=1, **strategy):
    """The old pods are on `nodes`; one new pod is pending, or with `made=False` refused."""
    top = replicated("Deployment", "chat", len(nodes), gpus=gpus, strategy=strategy or None)
    old = replicated("ReplicaSet", "chat-old", len(nodes), owner=top, age=7200)
    new = replicated("ReplicaSet", "chat-new", 1, owner=top, age=60, gpus=gpus)
    pods = [running(f"chat-old-{n}", on=on, owner=old) for n, on in enumerate(nodes)]
    fresh = [pending("chat-new-0", "Insufficient", owner=new, age=60, gpus=gpus)] if made else []
    return [top, old, new, *pods, *fresh]


def knative_rollout():
    spec = {"predictor": pod_spec()}
    top = manifest("serving.kserve.io/v1beta1", "InferenceService", "chat", spec=spec, status={})
    labels = {"serving.kserve.io/inferenceservice": "chat", "component": "predictor"}
    objects = [top]
    for kind in ("Service", "Configuration"):
        objects.append(manifest("serving.knative.dev/v1", kind, "chat-p", owner=objects[-1]))
    for name, on, age in (("chat-1", "a", 7200), ("chat-2", None, 60)):
        more = {"labels": labels, "age": age}
        objects += [manifest("serving.knative.dev/v1", "Revision", name, owner=objects[2], **more)]
        for kind in ("Deployment", "ReplicaSet"):
            objects.append(replicated(kind, name, 1, owner=objects[-1], **more))
        objects.append(member(name, on, owner=objects[-1], **more))
    return objects


def ray_upgrade():
    names = {"activeServiceStatus": "chat-a", "pendingServiceStatus": "chat-b"}
    status = {key: {"rayClusterName": name} for key, name in names.items()}
    spec = {"rayClusterConfig": ray_spec(1)}
    top = manifest("ray.io/v1", "RayService", "chat", spec=spec, status=status)
    active = ray_cluster("chat-a", ray_spec(1), top, workers_on=["a"])
    return [top, *active, *ray_cluster("chat-b", ray_spec(1), top)]


def quota(resource, hard, used):
    status = {"hard": {resource: str(hard)}, "used": {resource: str(used)}}
    return manifest("v1", "ResourceQuota", "team", spec={"hard": status["hard"]}, status=status)


def drivers(*names, executors=(None,)):
    apps = [spark_application(name) for name in names]
    return [each for app in apps for each in (app, *spark_pods(app, "a", *executors))]


def half_started(name, on, namespace="ml"):
    top = pytorch_job(name, workers=1, namespace=namespace)
    return [top, training_pod(top, "master", on=on), training_pod(top, "worker")]


def leaders(*groups):
    top = leader_worker_set("big", groups=len(groups), size=2)
    return [top, *leader_groups(top, *groups)]


TWO_NODES = [node("a"), node("b")]
STUCK = {
    "a rollout on the only GPU": [*rollout("a"), node("a", gpus=1)],
    "a new Knative revision": [*knative_rollout(), node("a", gpus=1)],
    "a RayService's upgrade": [*ray_upgrade(), node("a", gpus=1)],
    "a rollout within a quota": [
        *rollout("a", made=False),
        node("a"),
        quota("requests.nvidia.com/gpu", 1, 1),
    ],
    "drivers take every core": [*drivers("eu", "us"), node("a", cpu=4)],
    "drivers take all but the system's cores": [
        *drivers("eu", "us"),
        node("a", cpu=6),
        running(on="a", namespace="kube-system", gpus=0, cpu=2),
    ],
    "drivers take the whole quota": [
        *drivers("eu", "us", executors=()),
        node("a"),
        quota("pods", 3, 3),
        *drivers("apac", executors=()),
    ],
    "a driver behind deadlocked drivers": [
        (late := spark_application("late")),
        *spark_pods(late, None),
        *drivers("eu", "us"),
        node("a", cpu=4),
    ],
    "two masters without workers": [*half_started("x", "a"), *half_started("y", "b"), *TWO_NODES],
    "leaders without workers": [*leaders(["a", None], ["b", None]), *TWO_NODES],
}
MOVING = {
    "the new version fits no node anyway": [*rollout("a", gpus=2), node("a", gpus=1)],
    "the rollout may end an old pod": [
        *rollout("a", rollingUpdate={"maxUnavailable": 1}),
        node("a", gpus=1),
    ],
    "other work will make room for an executor": [
        *drivers("eu", "us"),
        node("a", cpu=6),
        running(on="a", gpus=0, cpu=2),
    ],
    "a peer has an executor and will finish": [
        *drivers("eu"),
        *drivers("us", executors=("a", None)),
        node("a", cpu=6),
    ],
    "the cluster is too small for one job": [*half_started("x", "a"), node("a")],
    "one group is whole": [*leaders(["a", "b"], ["c", None]), *TWO_NODES, node("c")],
}


@pytest.mark.parametrize("objects", STUCK.values(), ids=STUCK)
def test_waiting_does_not_help_in_a_deadlock(objects):
    answer = ask(*objects)

    assert DEADLOCK in causes(answer)[1:]
    assert answer.verdict == "change_job"


@pytest.mark.parametrize("objects", MOVING.values(), ids=MOVING)
def test_not_every_wait_is_a_deadlock(objects):
    answer = ask(*objects)

    assert answer.stage == "scheduling"
    assert DEADLOCK not in causes(answer)


def test_a_rollout_can_wait_for_other_work_too():
    answer = ask(*rollout("a"), node("a", gpus=2), running(on="a"))

    assert (DEADLOCK in causes(answer), answer.verdict, answer.never) == (True, "wait", False)


def test_a_new_node_ends_a_deadlock():
    objects = rollout("a")
    scale_up = event(objects[-1], "TriggeredScaleUp", "[{l4 1->2 (max: 4)}]")

    answer = ask(*objects, node("a", gpus=1), scale_up)

    assert (causes(answer), answer.verdict) == (["capacity_full", "scale_up_in_progress"], "wait")


@pytest.mark.parametrize(
    ("replicas", "strategy"),
    [
        (1, {"type": "Recreate"}),
        (2, {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}),
    ],
)
def test_the_fix_for_a_rollout_lets_old_pods_go_first(replicas, strategy):
    objects = rollout(*["a"] * replicas)

    answer = ask(*objects, node("a", gpus=replicas))

    fix = answer.fixes[0]
    assert (fix.simulated, answer.workload.gpus) == (True, replicas)
    assert jsonpatch.apply_patch(objects[0], list(fix.patch))["spec"]["strategy"] == strategy


def test_the_fix_for_a_standoff_stops_the_peers():
    answer = ask(*STUCK["two masters without workers"])

    assert any(fix.simulated and "Stop `ml/y`" in fix.summary for fix in answer.fixes)


def test_another_teams_half_of_a_deadlock_is_unnamed_and_needs_an_administrator():
    objects = [*half_started("x", "a"), *half_started("rival", "b", "vision"), *TWO_NODES]

    answer = ask(*objects, audience=Audience(grants=frozenset({"ml"})))

    assert (DEADLOCK in causes(answer), answer.verdict) == (True, "needs_admin")
    assert "rival" not in findings_text(answer)


def test_the_fix_for_leaders_without_workers_is_fewer_groups():
    answer = ask(*STUCK["leaders without workers"])

    assert answer.fixes[0].patch == ({"op": "add", "path": "/spec/replicas", "value": 1},)


def test_peers_that_would_take_the_freed_room_are_stopped_too():
    answer = ask(*drivers("eu", "us", "apac", "latam"), node("a", cpu=8))

    (stop,) = (fix for fix in answer.fixes if "cannot finish starting" in fix.summary)
    assert stop.simulated
    # The executors of a peer that stayed would take the room first.
    assert stop.summary.count("(2 CPUs)") == 3
