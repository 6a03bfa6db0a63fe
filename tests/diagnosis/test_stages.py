"""Creation, start-up and exits that the recorded cases do not show."""

import pytest

from tests.diagnosis.situations import ended, waiting
from tests.support.answers import ask
from tests.support.builders import event, job, manifest, node, pod, running, stamp, succeeded


def placed(state, *, phase="Pending", last=None, init=False, **more):
    status = {"name": "main", "state": state, "lastState": last or {}, "restartCount": 3}
    key = "initContainerStatuses" if init else "containerStatuses"
    return pod("x", {"phase": phase, key: [status]}, nodeName="a", **more)


CREATING = placed(waiting("ContainerCreating"))
BACK_OFF = waiting("CrashLoopBackOff")
ON_A_NODE = {
    "bad image name": ([placed(waiting("InvalidImageName"))], "image_pull_failed", "change_job"),
    "registry rate limit": (
        [placed(waiting("ErrImagePull", "toomanyrequests: slow down"))],
        "image_pull_failed",
        "wait",
    ),
    "disk attached elsewhere": (
        [CREATING, event(CREATING, "FailedAttachVolume", "Multi-Attach error for volume")],
        "volume_mount_failed",
        "needs_admin",
    ),
    "a mount that failed and then worked": (
        [
            CREATING,
            event(CREATING, "FailedMount", "not found", seconds_ago=90),
            event(CREATING, "Pulling", "Pulling image", warning=False),
        ],
        "starting",
        "wait",
    ),
    "no address for the pod": (
        [CREATING, event(CREATING, "FailedCreatePodSandBox", "failed to assign an IP address")],
        "runtime_failed",
        "needs_admin",
    ),
    "device allocation fails": (
        [pod("x", {"phase": "Failed", "reason": "UnexpectedAdmissionError"}, nodeName="a")],
        "runtime_failed",
        "needs_admin",
    ),
    "an init container never ends": (
        [placed({"running": {"startedAt": stamp(3000)}}, init=True)],
        "init_container_blocked",
        "change_job",
    ),
    "killed for memory, over and over": (
        [placed(BACK_OFF, phase="Running", last=ended(137, "OOMKilled"))],
        "out_of_memory",
        "change_job",
    ),
    "exit code 137 alone is not memory": (
        [placed(ended(137), phase="Failed")],
        "crashed",
        "change_job",
    ),
    "its node has left": (
        [pod("x", {"phase": "Pending"}, nodeName="gone")],
        "node_unreachable",
        "needs_admin",
    ),
    "finished": ([succeeded("x", on="a")], "none", "not_waiting"),
    "running": ([running("x", on="a")], "none", "not_waiting"),
}


@pytest.mark.parametrize(("objects", "cause", "verdict"), ON_A_NODE.values(), ids=ON_A_NODE)
def test_a_pod_with_a_node(objects, cause, verdict):
    answer = ask("x", node("a"), *objects)

    assert (answer.cause, answer.verdict) == (cause, verdict)


def test_the_command_to_read_a_log_is_safe_to_paste():
    crashed = placed(ended(1), phase="Failed")
    crashed["status"]["containerStatuses"][0]["name"] = "main; rm -rf ~"

    assert "-c 'main; rm -rf ~'" in ask("x", node("a"), crashed).way_out


REFUSALS = {
    'admission webhook "gate.example.com" denied the request: no': (
        "admission_denied",
        "change_job",
    ),
    'failed calling webhook "gate.example.com": no endpoints': ("admission_denied", "needs_admin"),
    "is forbidden: ValidatingAdmissionPolicy 'tags' denied": ("admission_denied", "change_job"),
    'is forbidden: serviceaccount "runner" not found': ("reference_missing", "change_job"),
    'pod rejected: RuntimeClass "nvidia" not found': ("reference_missing", "change_job"),
    "failed quota: compute: must specify limits.cpu": ("requests_not_allowed", "change_job"),
    "exceeded quota: gpus, requested: requests.cpu=1": ("namespace_quota_exceeded", "wait"),
    'Pod "x-1" is invalid: spec.containers[0]': ("request_invalid", "change_job"),
}


@pytest.mark.parametrize(("message", "expected"), REFUSALS.items(), ids=REFUSALS)
def test_a_refusal_known_only_from_its_event(message, expected):
    refused = job("x")

    answer = ask("x", node("a"), refused, event(refused, "FailedCreate", message))

    assert (answer.stage, answer.cause, answer.verdict) == ("creation", *expected)
    assert answer.findings[0].basis == "observed"


def quota(**hard):
    return manifest("v1", "ResourceQuota", "team", spec={"hard": hard}, status={"hard": hard})


def resources(requests, limits):
    return {"container": {"resources": {"requests": requests, "limits": limits}}}


GPU = "nvidia.com/gpu"
UNSEEN_REFUSALS = {
    "a request unequal to its limit": (
        [job("x", **resources({GPU: "1"}, {GPU: "2"}))],
        "request_invalid",
    ),
    "a quota that demands limits": (
        [quota(**{"limits.cpu": "10"}), job("x")],
        "requests_not_allowed",
    ),
    "a quota on pods": ([quota(pods="0"), job("x")], "namespace_quota_exceeded"),
    "a ServiceAccount": (
        [manifest("v1", "ServiceAccount", "default"), job("x", serviceAccountName="runner")],
        "reference_missing",
    ),
}


@pytest.mark.parametrize(("objects", "cause"), UNSEEN_REFUSALS.values(), ids=UNSEEN_REFUSALS)
def test_a_refusal_whose_event_has_expired(objects, cause):
    answer = ask("x", node("a"), *objects)

    assert (answer.cause, answer.findings[0].basis) == (cause, "computed")


def test_a_partly_running_job_can_be_blocked_with_no_pending_pod():
    owner, full = job("x", 2), quota(pods="1")
    full["status"]["used"] = {"pods": "1"}

    answer = ask("x", node("a"), owner, full, running(on="a", owner=owner, labels={"app": "x"}))

    assert answer.cause == "namespace_quota_exceeded"
