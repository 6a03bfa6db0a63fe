"""The fixes for the recorded clusters."""

import json

import pytest

from tests.diagnosis.test_cases import CASES, expected, explain
from tests.fixes.helpers import blockers_after, decoded
from tests.support.builders import cluster
from whyqueued.diagnosis.pipeline import case_of

# Taken from what each recording did to get its pod placed.
PROVED = {
    "k8s-accelerator-label-value-wrong": "=nvidia-h100-80gb`",
    "k8s-affinity-partner-in-other-namespace": "near in `platform`",
    "k8s-cronjob-run-lacks-toleration": "add `sku=gpu` to its `tolerations`",
    "k8s-disk-in-zone-without-gpus": "zone=us-central1-b",
    "k8s-eight-gpus-on-two-half-idle-nodes": "moving 1 pod (4 GPUs) to `dgx-02`",
    "k8s-four-gpus-on-four-nodes-with-one-free": "4 × 1 GPU",
    "k8s-four-gpus-on-two-nodes-with-three-free": "stop `notebooks/jupyter-amira`",
    "k8s-free-gpus-but-cpu-taken": "stop `etl/spark-exec-1`",
    "k8s-half-a-gpu": "to 1 GPU",
    "k8s-host-port-taken": "Use port 29501",
    "k8s-idle-gpu-nodes-cordoned": "(uncordon) node ",
    "k8s-job-managed-by-absent-controller": "Remove `managedBy`",
    "k8s-job-suspended-without-queue": "Resume it",
    "k8s-job-without-pod-gpu-quota": "from 8 to 10",
    "k8s-one-replica-per-node-runs-out": "(`podAntiAffinity`",
    "k8s-selector-and-taint-both-block": "=nc96` instead of `agentpool=gpupool`. (2) Let it onto",
    "k8s-single-pod-claim-in-use": "`ml/debug-shell`",
    "k8s-wrong-mig-profile-name": "Ask for `nvidia.com/mig-1g.10gb`",
    "k8s-zone-spread-with-a-full-zone": "ScheduleAnyway",
    "kueue-pods-ready-blocks-all": "withdraw `vision/stuck-render`",
    "kueue-queue-name-typo": "queue `gpu-queue`",
    "kueue-strict-fifo-64-blocks-1": "withdraw `research/pretrain-64`",
    "volcano-gang-three-of-four": "stop `serving/embedder`",
    "volcano-namespace-quota": "from 12 to 16",
    "wild-gpu-marked-unhealthy": "Repair node `gpu-2`",
    "wild-time-slicing-renamed": "Ask for `nvidia.com/gpu.shared`",
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_each_patch_starts_the_recorded_manifest(case, capsys):
    report = json.loads(explain(capsys, case, "-o", "json"))
    items = json.loads((case / "cluster.json").read_text())["items"]

    assert PROVED.get(case.name, "") in " ".join(each["summary"] for each in report["fixes"])
    assert all(each["simulated"] or each["competitors"] for each in report["fixes"])
    for patch in filter(None, (each["patch"] for each in report["fixes"] if each["simulated"])):
        manifest = next(each for each in items if _is(each, report["workload"]))
        assert blockers_after(case_of(cluster(*items), decoded(manifest)), manifest, patch) == []


def test_most_recorded_work_that_lacks_a_node_gets_a_fix(capsys):
    stuck = [case for case in CASES if expected(case)["stage"] == "scheduling"]

    fixed = [case for case in stuck if json.loads(explain(capsys, case, "-o", "json"))["fixes"]]

    assert len(fixed) >= 0.85 * len(stuck)


def test_deadlocked_peers_are_not_worth_waiting_for(capsys):
    case = next(each for each in CASES if each.name == "wild-spark-drivers-deadlock")

    fixes = json.loads(explain(capsys, case, "-o", "json"))["fixes"]

    assert fixes[0]["summary"].startswith("Stop ")
    assert not any(each["summary"].startswith("Wait ") for each in fixes)


def _is(manifest, workload):
    metadata = manifest["metadata"]
    found = manifest["kind"], metadata.get("namespace"), metadata["name"]
    return found == (workload["kind"], workload["namespace"], workload["name"])
