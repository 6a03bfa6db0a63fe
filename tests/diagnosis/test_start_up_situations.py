"""Pods that have a node: who is at fault, and which of several troubles is the cause."""

import pytest

from tests.diagnosis.situations import (
    CREATING,
    Situation,
    changed,
    claim,
    container,
    disk,
    ended,
    mounting,
    on_node,
    resources,
    rollout,
    status,
    terminating,
    waiting,
)
from tests.operators.manifests import pytorch_job, replicated, training_pod
from tests.support.builders import event, node, running, stamp

A, B = node("a"), node("b")
DEAD = node("b", ready="Unknown", taint="node.kubernetes.io/unreachable")
BACK_OFF = waiting("CrashLoopBackOff")
MULTI_ATTACH = 'Multi-Attach error for volume "pv-1" Volume is already used'
DISK = [claim("home", "pv-1"), disk("pv-1")]
JOB = pytorch_job("x", 1)


def stuck(state, *, last=None, phase="Pending"):
    return on_node(status(container(state, last=last), phase=phase))


def told(written, reason, message):
    return [written, event(written, reason, message)]


def behind_init(init):
    return status(container(waiting("PodInitializing")), init)


def worker_awaiting_master():
    init = container({"running": {"startedAt": stamp(3000)}}, "init-pytorch")
    return changed(training_pod(JOB, "worker", on="b"), status=behind_init(init))


def rollout_on_one_disk():
    *objects, new = rollout("b", "a", volumes=mounting("home"))
    return [*objects, *told(changed(new, status=CREATING), "FailedAttachVolume", MULTI_ATTACH)]


def awaiting_disk():
    return told(on_node(CREATING, volumes=mounting("home")), "FailedAttachVolume", MULTI_ATTACH)


def stateful_set_ending_on_b():
    top = replicated("StatefulSet", "x", 1)
    return [top, terminating(running("x-0", on="b", owner=top), -60)]


SITUATIONS = {
    "no disk for the image": Situation(
        [stuck(waiting("ErrImagePull", "write /var/lib: no space left on device")), A],
        "image_pull_failed",
        "needs_admin",
        never_says=("name and tag",),
    ),
    "an image for another processor": Situation(
        [stuck(waiting("ErrImagePull", "no match for platform in manifest: not found")), A],
        "image_pull_failed",
        "change_job",
        ("--platform",),
    ),
    "an image too new for the driver": Situation(
        [stuck(waiting("RunContainerError", "unsatisfied condition: cuda>=12.8")), A],
        "runtime_failed",
        "change_job",
        ("older CUDA",),
    ),
    "a command that the image lacks": Situation(
        [stuck(ended(128, "StartError", "executable file not found"), phase="Failed"), A],
        "container_config_error",
        "change_job",
    ),
    "two slices of a shared card": Situation(
        [
            on_node(
                {
                    "phase": "Failed",
                    "reason": "UnexpectedAdmissionError",
                    "message": "too large: maximum request size for shared resources is 1",
                }
            ),
            A,
        ],
        "runtime_failed",
        "change_job",
        ("time-sliced",),
    ),
    "a storage driver that is not found is not the job's fault": Situation(
        [*told(on_node(CREATING), "FailedMount", "driver name fsx not found in the list"), A],
        "volume_mount_failed",
        "needs_admin",
    ),
    "a Secret to mount is missing": Situation(
        [*told(on_node(CREATING), "FailedMount", 'volume "s" : secret "hf" not found'), A],
        "volume_mount_failed",
        "change_job",
        ("Create the Secret `hf` in namespace `ml`",),
    ),
    "a key is missing": Situation(
        [
            stuck(waiting("CreateContainerConfigError", "couldn't find key k in ConfigMap ml/env")),
            A,
        ],
        "container_config_error",
        "change_job",
        ("Add the key `k` to the ConfigMap `env`",),
    ),
    "a disk that another pod has": Situation(
        [*awaiting_disk(), running("viewer", on="b", volumes=mounting("home")), *DISK, A, B],
        "volume_mount_failed",
        "wait",
        ("`home`", "`ml/viewer`"),
    ),
    "a disk on a dead node": Situation(
        [*awaiting_disk(), running(on="b", volumes=mounting("home")), *DISK, A, DEAD],
        "volume_mount_failed",
        "needs_admin",
        ("detach the disk from `b`",),
    ),
    "a disk that its own old version has": Situation(
        [*rollout_on_one_disk(), *DISK, A, B],
        "volume_mount_failed self_deadlock",
        "change_job",
        ("To start now: Set the strategy", "`ml/x-old-0`"),
        ("maxUnavailable", "unchanged"),
    ),
    "an init container killed for memory": Situation(
        [
            on_node(
                behind_init(container(BACK_OFF, "fetch", ended(137, "OOMKilled"))),
                initContainers=[{"name": "fetch", **resources({}, {"memory": "1Gi"})}],
            ),
            A,
        ],
        "init_container_blocked",
        "change_job",
        ("at its limit of `1Gi`",),
    ),
    "a model that loads too slowly for its probe": Situation(
        [
            *told(
                stuck(BACK_OFF, last=ended(137), phase="Running"),
                "Killing",
                "Container main failed liveness probe, will be restarted",
            ),
            A,
        ],
        "crashed",
        "change_job",
        ("`startupProbe`",),
    ),
    "a spot node was taken back": Situation(
        [changed(stuck(ended(137), phase="Failed"), status={"reason": "Terminated"}), A],
        "evicted",
        "change_job",
    ),
    "running, and not ready": Situation(
        [stuck({"running": {}}, phase="Running"), A], "none", "not_waiting", ("readiness probe",)
    ),
    "a worker waits for a master that has no room": Situation(
        [JOB, training_pod(JOB, "master"), worker_awaiting_master(), running(on="a"), A, B],
        "capacity_full init_container_blocked",
        "wait",
    ),
    "a worker waits for a master that is killed": Situation(
        [
            JOB,
            changed(
                training_pod(JOB, "master", on="a"),
                status=status(container(BACK_OFF, last=ended(137, "OOMKilled")), phase="Running"),
            ),
            worker_awaiting_master(),
            A,
            B,
        ],
        "out_of_memory init_container_blocked",
        "change_job",
    ),
    "a worker waits for a master that runs": Situation(
        [JOB, training_pod(JOB, "master", on="a"), worker_awaiting_master(), A, B],
        "init_container_blocked",
        "change_job",
    ),
    "its old pod is ending": Situation(
        [*stateful_set_ending_on_b(), A, B], "starting", "wait", ("`ml/x-0`",)
    ),
    "its old pod is on a dead node": Situation(
        [*stateful_set_ending_on_b(), A, DEAD], "node_unreachable", "needs_admin", ("`b`",)
    ),
}


@pytest.mark.parametrize("situation", SITUATIONS.values(), ids=SITUATIONS)
def test_situation(situation):
    situation.check()
