"""Pods without a node, in clusters where the plain answer would mislead."""

import pytest

from tests.diagnosis.situations import (
    Situation,
    changed,
    claim,
    disk,
    mounting,
    resources,
    terminating,
)
from tests.operators.manifests import pytorch_job, replicated, training_pod
from tests.support.builders import GPU, event, job, manifest, node, pending, pod, running

A, CPU_NODE = node("a"), node("cpu", 0, cpu=4)
FULL = [A, running("holder", on="a", gpus=8)]
CHOSEN = claim("data", annotations={"volume.kubernetes.io/selected-node": "a"})
DELAYED = manifest(
    "storage.k8s.io/v1",
    "StorageClass",
    "ssd",
    None,
    provisioner="example.com/disk",
    volumeBindingMode="WaitForFirstConsumer",
)
SCRATCH = pending(
    "x", volumes=[{"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": CHOSEN["spec"]}}}]
)
TPU = {"resource": "google.com/tpu"}


def declined(message, **spec):
    asker = pending("x", **spec)
    said = event(asker, "NotTriggerScaleUp", message, source="cluster-autoscaler", warning=False)
    return [asker, said, CPU_NODE]


def log_shipper():
    owner = manifest("apps/v1", "DaemonSet", "logs", "system")
    return [owner, running(on="a", gpus=0, cpu=2, namespace="system", owner=owner)]


def corrected_stateful_set():
    top = changed(replicated("StatefulSet", "x", 1, gpus=4), status={"updateRevision": "x-2"})
    return [top, pending("x-0", owner=top, gpus=16, labels={"controller-revision-hash": "x-1"})]


def half_placed(top):
    return [top, running(on="a", gpus=8, owner=top), pending("x-1", gpus=8, owner=top), A]


def four_workers():
    top = pytorch_job("x", 3)
    return [top, training_pod(top, "master"), *(training_pod(top, "worker", n) for n in range(3))]


def without_its_replica_set():
    top = replicated("Deployment", "x", 1, gpus=8)
    absent = replicated("ReplicaSet", "x-6d4f", 1, owner=top)
    return [top, pending("x-6d4f-q", owner=absent, gpus=16, labels={"pod-template-hash": "6d4f"})]


def without_its_job():
    spec = {"jobTemplate": {"spec": job("x")["spec"]}}
    return [manifest("batch/v1", "CronJob", "x", spec=spec), pending("x-29-q", owner=job("x-29"))]


SITUATIONS = {
    "the scheduler waits for a disk that cannot be made": Situation(
        [
            pod("x", {"phase": "Pending"}, volumes=mounting("data")),
            CHOSEN,
            event(CHOSEN, "ProvisioningFailed", "quota SSD_TOTAL_GB exceeded"),
            DELAYED,
            A,
        ],
        "volume_unbound",
        "needs_admin",
        ("SSD_TOTAL_GB",),
    ),
    "the scheduler waits for a disk that is being made": Situation(
        [pod("x", {"phase": "Pending"}, volumes=mounting("data"), age=20), CHOSEN, DELAYED, A],
        "volume_unbound",
        "wait",
        never_says=("unchanged",),
    ),
    "a quota refuses its scratch disk": Situation(
        [
            SCRATCH,
            event(SCRATCH, "FailedBinding", "is forbidden: exceeded quota: disks"),
            DELAYED,
            A,
        ],
        "volume_unbound",
        "change_job",
        ("exceeded quota: disks",),
    ),
    "an idle node that its disk cannot reach": Situation(
        [
            pending("x", volumes=mounting("data")),
            claim("data", "pv"),
            disk("pv", "a"),
            node("b"),
            *FULL,
        ],
        "capacity_full",
        "wait",
        ("Also ruled out: `b`", "`data`", "stop `ml/holder`"),
    ),
    "the nodes that it selects are too small": Situation(
        [pending("x", gpus=4, nodeSelector={"gpu": "l4"}), A, node("b", 2, labels={"gpu": "l4"})],
        "node_selector_mismatch",
        "change_job",
        ("`b` (needs 4 GPUs, can give at most 2)",),
    ),
    "a busy node beside a cordoned one": Situation(
        [pending("x"), *FULL, node("b", cordoned=True)],
        "nodes_unavailable",
        "needs_admin",
        ("Busy for now: `a`", "held by `ml/holder`"),
    ),
    "nodes without GPUs go unmentioned": Situation(
        [pending("x"), *FULL, CPU_NODE], "capacity_full", "wait", never_says=("`cpu`",)
    ),
    "with no GPU anywhere, the other nodes' size is beside the point": Situation(
        [pending("x", cpu=32, nodeSelector={"pool": "gpu"}), CPU_NODE],
        "resource_not_advertised node_selector_mismatch",
        "needs_admin",
    ),
    "the pool that scales from zero is tainted": Situation(
        declined("1 node(s) had untolerated taint {sku: gpu}, 1 Insufficient nvidia.com/gpu"),
        "resource_not_advertised scale_up_blocked",
        "change_job",
        ("add a toleration",),
        ("spelling",),
    ),
    "a DaemonSet keeps the last cores": Situation(
        [pending("x", cpu=64), A, *log_shipper()],
        "larger_than_any_node",
        "change_job",
        ("keep 2 CPUs on `a`: `system/logs`",),
    ),
    "two containers each want the only card": Situation(
        [
            changed(
                pending("x"),
                spec={"containers": [{"name": n, **resources({}, {GPU: "1"})} for n in "pq"]},
            ),
            node("a", 1),
        ],
        "larger_than_any_node",
        "change_job",
        ("p: 1, q: 1",),
    ),
    "millicores without their m": Situation(
        [pending("x", cpu=500), A], "larger_than_any_node", "change_job", ("`500m`",)
    ),
    "an absurd amount": Situation(
        [pending("x", cpu="1e30", memory="1e30"), A],
        "larger_than_any_node larger_than_any_node",
        "change_job",
    ),
    "an absurd amount on a pod that holds room": Situation(
        [pending("x", gpus=8), node("a"), node("b"), running(on="a", cpu="1e30"), running(on="b")],
        "fragmented",
        "wait",
    ),
    "a StatefulSet keeps the pod from before its correction": Situation(
        [*corrected_stateful_set(), A],
        "larger_than_any_node",
        "change_job",
        ("To start now: Delete pod `ml/x-0`",),
    ),
    "the holder was deleted yesterday": Situation(
        [pending("x", gpus=8), A, terminating(FULL[1], 86400)], "capacity_full", "needs_admin"
    ),
    "TPUs are not GPUs": Situation(
        [pending("x", **TPU), node("a", 4, **TPU), running(on="a", gpus=4, **TPU)],
        "capacity_full",
        "wait",
        never_says=("GPU",),
    ),
    "a Job's pods take turns": Situation(
        half_placed(job("x", 2, gpus=8)), "capacity_full", "wait", ("Its own pods hold the room",)
    ),
    "uncordoning would not make enough nodes": Situation(
        [*four_workers(), *FULL, node("b", cordoned=True)],
        "capacity_full capacity_full",
        "change_job",
        ("needs 4 pods of 8 GPUs at once",),
    ),
    "a dump without ReplicaSets": Situation(
        [*without_its_replica_set(), A], "larger_than_any_node", "change_job"
    ),
    "a dump without Jobs": Situation([*without_its_job(), *FULL], "capacity_full", "wait"),
    "a dump without nodes, whose GPU nodes are tainted": Situation(
        [pending("x", "2 node(s) had untolerated taint {sku: gpu}, 3 Insufficient nvidia.com/gpu")],
        "taint_not_tolerated",
        "unknown",
    ),
}


@pytest.mark.parametrize("situation", SITUATIONS.values(), ids=SITUATIONS)
def test_situation(situation):
    situation.check()
