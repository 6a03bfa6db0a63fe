"""Volcano's rules, with no messages unless the test is about them."""

import json

import pytest

from tests.support.answers import ask, causes, check, findings_text, fixes_text
from tests.support.builders import (
    GPU,
    cluster,
    event,
    manifest,
    node,
    pending,
    pod,
    pod_spec,
    running,
    stamp,
)
from whyqueued.config.policy import Policy
from whyqueued.diagnosis.simulation.engine import Simulation

VOLCANO = "scheduling.volcano.sh/v1beta1"
USUAL = ("gang", "overcommit", "proportion")
TREE = {"name": "capacity", "enableHierarchy": True}


def queue(name="q", cap=None, guarantee=None, state="Open", **spec):
    spec |= {"capability": {GPU: cap}} if cap is not None else {}
    spec |= {"guarantee": {"resource": {GPU: guarantee}}} if guarantee else {}
    return manifest(VOLCANO, "Queue", name, None, spec=spec, status={"state": state})


def scheduler(*plugins, version="1.12.0", replicas=1, actions="enqueue, allocate"):
    plugins = [each if isinstance(each, dict) else {"name": each} for each in plugins or USUAL]
    data = {
        "volcano-scheduler.conf": json.dumps({"actions": actions, "tiers": [{"plugins": plugins}]})
    }
    template = {"spec": pod_spec(0, container={"image": f"volcanosh/vc-scheduler:v{version}"})}
    spec = {"replicas": replicas, "template": template}
    return [
        manifest("v1", "ConfigMap", "volcano-scheduler-configmap", "volcano-system", data=data),
        manifest("apps/v1", "Deployment", "volcano-scheduler", "volcano-system", spec=spec),
    ]


def vcjob(name="train", replicas=1, gpus=1, *, to="q", minimum=None, phase="Pending", **spec):
    task = {"name": "worker", "replicas": replicas, "template": {"spec": pod_spec(gpus, **spec)}}
    written = {"queue": to, "minAvailable": minimum or replicas, "tasks": [task]}
    status = {"state": {"phase": phase}}
    return manifest("batch.volcano.sh/v1alpha1", "Job", name, spec=written, status=status)


def group(name, minimum, *, to="q", phase="Inqueue", gpus=None, owner=None):
    spec = {"queue": to, "minMember": minimum, "minResources": {GPU: gpus} if gpus else {}}
    status = {"phase": phase, "conditions": [{"type": "Unschedulable", "status": "True"}]}
    return manifest(
        VOLCANO, "PodGroup", name, owner=owner, spec=spec, status=status if phase else {}
    )


def member(of):
    return {"annotations": {"scheduling.k8s.io/group-name": of}, "schedulerName": "volcano"}


def gang(name="train", replicas=1, gpus=1, *, phase="Pending", on=(), to="q", minimum=None, **spec):
    """A job and its group. It has pods once enqueued, and the first run `on` these nodes."""
    owner = vcjob(name, replicas, gpus, to=to, minimum=minimum, **spec)
    phase, minimum = "Running" if on else phase, minimum or replicas
    alike = {"owner": owner, "gpus": gpus, "labels": {"volcano.sh/task-spec": "worker"}}
    alike |= member(name) | spec
    pods = [running(f"{name}-{index}", on=each, **alike) for index, each in enumerate(on)]
    if phase in ("Inqueue", "Running"):
        pods += [pending(f"{name}-{index}", **alike) for index in range(len(on), replicas)]
    return [
        owner,
        group(name, minimum, to=to, phase=phase, gpus=minimum * gpus, owner=owner),
        *pods,
    ]


NODES = [node(f"n{index}") for index in range(1, 5)]
STUCK = {"phase": "Inqueue", "nodeSelector": {"model": "none"}}

CASES = {
    "others' guarantees lower the ceiling, even when idle": (
        [queue(), queue("vip", guarantee=20), gang(replicas=2, gpus=8)],
        "queue_quota_too_small",
        "guaranteed to other queues",
    ),
    "and can fill it": (
        [queue(), queue("vip", guarantee=20), gang("a", 1, 8, on=["n1"]), gang(gpus=8)],
        "queue_quota_full",
        "4 of its 12 left",
    ),
    "the capability also binds at allocate": (
        [queue(cap=8), gang("a", 1, 8, on=["n1"]), gang(phase="Inqueue")],
        "queue_quota_full",
        "`ml/a`",
    ),
    "pods above the minimum wait for quota, and may yet run": (
        [queue(cap=8), gang(replicas=3, gpus=8, minimum=1, on=["n1"])],
        "queue_quota_full",
        "0 of its 8 left",
    ),
    "pods above their minimum do not count at enqueue": (
        [queue(cap=16), gang("a", 2, 8, minimum=1, on=["n1", "n2"]), gang(gpus=8)],
        "queue_quota_full",
        "In use: 16",
    ),
    "another queue's stuck group books the whole cluster": (
        [queue(), queue("b"), gang("stuck", 4, 8, to="b", **STUCK), gang(gpus=8)],
        "queue_head_of_line",
        "`ml/stuck`",
    ),
    "a full cluster is not the queue's fault": (
        [queue(), gang("a", 4, 8, on=["n1", "n2", "n3", "n4"]), gang(gpus=2)],
        "capacity_full",
        "`ml/a`",
    ),
    "nor is a resource that no node has": (
        [queue(), gang(resource="nvidia.com/gpus")],
        "resource_not_advertised",
        "nvidia.com/gpus",
    ),
    "nor a gang larger than the cluster": (
        [queue(), gang(replicas=5, gpus=8)],
        "gang_incomplete",
        "would hold 4 even when empty",
    ),
    "gangs above their shares deadlock an idle cluster": (
        [
            queue(),
            queue("b"),
            gang("rival", 3, 6, to="b", phase="Inqueue"),
            gang(replicas=3, gpus=6, phase="Inqueue"),
        ],
        "queue_quota_full",
        "Nothing is running",
    ),
    "the capacity plugin has no shares": (
        [
            scheduler("gang", "capacity"),
            queue(),
            queue("b", weight=9),
            gang("rival", 4, 8, to="b", **STUCK),
            gang(replicas=2, gpus=8, **STUCK),
        ],
        "node_selector_mismatch",
        "model=none",
    ),
    "an ancestor's capability binds": (
        [
            scheduler("gang", TREE),
            [queue("root"), queue("lab", 8), queue(parent="lab"), queue("b", parent="lab")],
            gang("a", 1, 8, to="b", on=["n1"]),
            gang(),
        ],
        "queue_quota_full",
        "queue `lab`",
    ),
    "only leaves run jobs": (
        [scheduler("gang", TREE), queue("root"), queue(), queue("leaf", parent="q"), gang()],
        "queue_inactive",
        "`leaf`",
    ),
    "old releases cap unlisted devices at zero": (
        [scheduler(version="1.7.0"), queue(capability={"x.io/fpga": 1}), gang()],
        "queue_quota_too_small",
        "allows 0",
    ),
    "newer ones do not": (
        [scheduler(version="1.8.2"), queue(capability={"x.io/fpga": 1}), gang(**STUCK)],
        "node_selector_mismatch",
        "model=none",
    ),
    "a closed queue blocks": ([queue(state="Closed"), gang(**STUCK)], "queue_inactive", "closed"),
    "but not in old releases": (
        [scheduler(version="1.7.0"), queue(state="Closed"), gang(**STUCK)],
        "node_selector_mismatch",
        "model=none",
    ),
    "a missing queue leaves the group without a phase": (
        [queue(), gang(to="p", phase="")],
        "queue_missing",
        "`p`",
    ),
    "and soon ends the job": (
        [queue(), vcjob(to="p", phase="Terminated")],
        "queue_missing",
        "`p`",
    ),
    "the scheduler has not seen it": ([queue(), gang(phase="")], "scheduler_absent", "may be down"),
    "the scheduler is scaled to zero": (
        [scheduler(replicas=0), queue(), gang(**STUCK)],
        "scheduler_absent",
        "not running",
    ),
    "its PodGroup does not exist": (
        [queue(), group("other", 1), pod("train", {"phase": "Pending"}, **member("typo"))],
        "not_picked_up",
        "`typo`",
    ),
    "too few pods exist": (
        [queue(), group("trio", 3), [pending(name, **member("trio")) for name in ("train", "b")]],
        "gang_incomplete",
        "3 pods, and has 2",
    ),
    "bare pods must fit together": (
        [
            queue(),
            running(on="n1"),
            group("four", 4),
            [pending(name, gpus=8, **member("four")) for name in ("train", "b", "c", "d")],
        ],
        "gang_incomplete",
        "room for 3",
    ),
}


@pytest.mark.parametrize(("objects", "cause", "mention"), CASES.values(), ids=CASES)
def test_main_cause(objects, cause, mention):
    answer = ask("train", NODES, *objects)

    assert answer.cause == cause
    assert mention in findings_text(answer)


def test_a_running_job_is_not_waiting_whatever_its_conditions_say():
    work = gang(gpus=8, on=["n1"])
    stale = event(work[1], "Unschedulable", "queue resource quota insufficient")

    assert ask("train", NODES, queue(cap=4, state="Closing"), work, stale).cause == "none"


def test_nodes_that_are_not_ready_are_left_out_of_the_total():
    others = [queue(), queue("vip", guarantee=8), gang(replicas=3, gpus=8)]

    assert (
        ask("train", NODES[:3], node("n4", ready="False"), others).cause == "queue_quota_too_small"
    )
    assert ask("train", NODES[:3], node("n4", taint="a=b"), others).stage == "scheduling"


def test_the_event_decides_when_queues_cannot_be_read():
    work = gang()
    refusal = event(work[1], "Unschedulable", "queue resource quota insufficient: insufficient cpu")

    answer = ask("train", NODES, work, refusal)

    assert (answer.cause, answer.findings[0].basis) == ("queue_quota_full", "observed")


def test_quota_that_a_stuck_group_reserves_needs_an_administrator():
    objects = [queue(cap=8), gang()]
    full = [running(on=each["metadata"]["name"], gpus=1) for each in NODES]

    assert ask("train", NODES, objects, gang("early", 1, 8, **STUCK)).verdict == "needs_admin"
    assert (
        ask("train", NODES, objects, full, gang("early", 1, 8, phase="Inqueue")).verdict == "wait"
    )


def test_a_draft_passes_the_same_checks():
    objects = [NODES, queue(cap=16), gang("a", 1, 8, on=["n1"])]

    assert check(vcjob(gpus=8), objects).cause == "none"
    assert causes(check(vcjob(replicas=2, gpus=8), objects)) == ["queue_quota_full"]
    assert causes(check(vcjob(replicas=3, gpus=8), objects)) == ["queue_quota_too_small"]
    assert "queue `q`" in fixes_text(check(vcjob(to="qq"), objects))


def test_a_draft_claims_its_share_before_it_has_pods():
    objects = [NODES, queue(), queue("b"), gang("rival", 3, 8, to="b", **STUCK)]
    objects.append(scheduler("gang", "proportion"))

    assert check(vcjob(replicas=2, gpus=8), objects).cause == "none"
    assert "fair share of 16" in check(vcjob(replicas=3, gpus=8), objects).summary


NAMED = {
    "the queue with the guarantee": (
        [queue(), queue("vip", guarantee=24), gang(replicas=2, gpus=8)],
        "`vip` has a `guarantee` of 24",
    ),
    "the gang that claims the other share": (
        [queue(), queue("b"), gang("other", 3, 6, to="b", phase="Inqueue"), gang("train", 3, 6)],
        "`ml/other`",
    ),
    "its own queue under a full ancestor": (
        [
            scheduler("gang", TREE),
            queue("dept", 8),
            queue(parent="dept"),
            queue("b", parent="dept"),
            gang("a", 1, 8, to="b", on=["n1"]),
            gang(),
        ],
        "`q` lies under `dept`",
    ),
}


@pytest.mark.parametrize(("objects", "mention"), NAMED.values(), ids=NAMED)
def test_the_answer_names(objects, mention):
    assert mention in findings_text(ask("train", NODES, *objects))


def test_reservations_in_its_own_queue_are_that_queues_quota():
    answer = ask("train", NODES, queue(), gang("stuck", 4, 8, **STUCK), gang())

    assert (answer.cause, answer.verdict) == ("queue_quota_full", "needs_admin")


@pytest.mark.parametrize("taint", [None, "node.kubernetes.io/unreachable"])
def test_nodes_that_are_down_are_not_called_full(taint):
    answer = ask("train", node("n1", ready="Unknown", taint=taint), queue(), gang())

    assert causes(answer) == ["nodes_unavailable"]


def test_a_guarantee_is_lowered_by_what_is_lacking():
    answer = ask("train", NODES, queue(), queue("vip", guarantee=24), gang(replicas=2, gpus=8))

    assert "`guarantee` of queue `vip` to 16 GPUs" in fixes_text(answer)


def test_a_dump_without_groups_still_suggests_the_missing_one():
    answer = ask("train", NODES, queue(), pod("train", {"phase": "Pending"}, **member("by-hand")))

    assert (answer.cause, "`by-hand`" in findings_text(answer)) == ("not_picked_up", True)


def test_a_pod_submitted_again_does_not_complete_its_own_group():
    alone = pending("train", **member("pair"))

    answer = ask("train", NODES, queue(), group("pair", 2), alone)

    assert (answer.cause, fixes_text(answer)) == ("gang_incomplete", "")


def test_a_draft_does_not_start_without_the_scheduler():
    assert check(vcjob(), NODES, queue(), scheduler(replicas=0)).cause == "scheduler_absent"


def _ordered(*objects):
    return [each.name for each in Simulation(cluster(*objects), Policy()).settle()]


def _older(work, by):
    work[1]["metadata"]["creationTimestamp"] = stamp(3600 + by)
    return work


def test_room_that_comes_free_goes_to_the_older_group_and_whatever_fits_overtakes():
    line = [
        _older(gang(name, 1, gpus, phase="Inqueue"), by=age)
        for name, gpus, age in [("young", 4, 1), ("old", 6, 9), ("large", 8, 5), ("small", 2, 0)]
    ]

    assert _ordered(node("n1"), queue(), *line) == ["old", "small"]


def test_the_queue_with_the_smaller_share_goes_first():
    holder = gang("holder", 1, 2, on=["n1"])
    busy = _older(gang("busy", 1, 4, phase="Inqueue"), by=9)
    idle = gang("idle", 1, 4, phase="Inqueue", to="b")
    settings = scheduler("gang", "capacity")

    assert _ordered(node("n1"), settings, queue(), queue("b"), holder, busy, idle) == ["idle"]


@pytest.mark.parametrize(("plugins", "position"), [(("gang", "drf"), 1), (("gang",), 2)])
def test_drf_puts_the_group_that_holds_less_first(plugins, position):
    large = _older(gang("large", 3, 8, minimum=1, on=["n1", "n2"]), by=9)
    objects = [
        NODES[:3],
        queue(),
        scheduler(*plugins),
        large,
        gang("train", 2, 8, minimum=1, on=["n3"]),
    ]

    assert ask("train", *objects).line["position"] == position


def test_a_draft_does_not_get_quota_that_a_group_ahead_would_take():
    objects = [NODES, queue(cap=8), scheduler("gang", "capacity")]

    assert check(vcjob(gpus=8), objects).outcome == "starts"
    assert check(vcjob(gpus=8), objects, gang("ahead", 1, 4)).outcome == "waits"


def test_stopping_a_holder_is_no_fix_while_an_older_group_would_take_its_place():
    objects = [node("n1"), queue(), gang("holder", 1, 8, on=["n1"]), gang(gpus=8)]
    rival = _older(gang("rival", 1, 8), by=9)

    def stopped(*more):
        fixes = [fix for fix in ask("train", *objects, *more).fixes if fix.simulated]
        steps = (step for fix in fixes for step in fix.steps if step.kind == "stop")
        return [{ref.name for ref in step.targets} for step in steps]

    assert {"holder"} in stopped()
    assert {"holder"} not in stopped(rival)


@pytest.mark.parametrize(
    ("by_task", "held"),
    [({"worker": 1, "chief": 1}, True), ({"worker": 2, "chief": 1}, False)],
)
def test_each_task_needs_its_own_minimum_unless_they_add_up_to_more_than_the_groups(by_task, held):
    work = gang(replicas=2, phase="Inqueue")
    work[1]["spec"]["minTaskMember"] = by_task

    answer = ask("train", NODES, queue(), work)

    assert (answer.cause == "gang_incomplete") is held
    assert ("`chief`" in answer.summary) is held
