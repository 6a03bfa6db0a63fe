"""Work that has no pod, or not all of its pods."""

import pytest

from tests.diagnosis.situations import Situation, changed
from tests.operators.manifests import pytorch_job, spark_application, workflow
from tests.support.builders import event, job, manifest, node, running, succeeded

NODES = [node("a"), node("b")]


def quota(name, hard, used, **spec):
    written = {"hard": {name: hard}, "used": {name: used}}
    return manifest("v1", "ResourceQuota", "team", spec=written | spec, status=written)


def told(written, reason, message):
    return [written, event(written, reason, message), *NODES]


def overlapping_runs():
    top = manifest("batch/v1", "CronJob", "x", spec={"jobTemplate": {"spec": job("x")["spec"]}})
    run = manifest("batch/v1", "Job", "x-29", owner=top, spec=job("x")["spec"])
    said = "Not starting job because prior execution is running and concurrency policy is Forbid"
    return [*told(top, "JobAlreadyActive", said), run, running(on="a", owner=run)]


def serving(**status):
    spec = {"predictor": {"model": {}}}
    return manifest("serving.kserve.io/v1beta1", "InferenceService", "x", spec=spec, status=status)


def borrowing_a_cluster():
    spec, status = {"clusterSelector": {"ray.io/cluster": "big"}}, {"jobDeploymentStatus": "New"}
    return manifest("ray.io/v1", "RayJob", "x", spec=spec, status=status)


SITUATIONS = {
    "an empty status is no sign of an operator": Situation(
        [pytorch_job("x", 1) | {"status": {"conditions": []}}, *NODES],
        "not_picked_up",
        "needs_admin",
    ),
    "a workflow that nothing has seen": Situation(
        [workflow("x", {}), *NODES], "not_picked_up", "needs_admin"
    ),
    "a workflow that says Running is not idle": Situation(
        [workflow("x", {"phase": "Running"}), *NODES], "unknown", "unknown"
    ),
    "a workflow whose disk is refused": Situation(
        [
            workflow(
                "x",
                {
                    "phase": "Running",
                    "message": 'persistentvolumeclaims "x-w" is forbidden: exceeded quota: disks',
                },
            ),
            *NODES,
        ],
        "namespace_quota_exceeded",
        "wait",
        ("`disks`",),
    ),
    "a workflow that waits for approval": Situation(
        [
            workflow(
                "x", {"phase": "Running", "nodes": {"n": {"type": "Suspend", "phase": "Running"}}}
            )
        ],
        "suspended",
        "change_job",
        ("argo resume -n ml x",),
    ),
    "no parallelism": Situation(
        [changed(job("x"), spec={"parallelism": 0}), *NODES],
        "suspended",
        "change_job",
        ("`parallelism` is 0",),
    ),
    "a run that overlaps the next": Situation(
        overlapping_runs(), "concurrency_limit", "wait", ("`ml/x-29`", "Forbid")
    ),
    "no runtime serves the model": Situation(
        [serving(modelStatus={"lastFailureInfo": {"reason": "NoSupportingRuntime"}}), *NODES],
        "reference_missing",
        "change_job",
        ("ServingRuntime",),
    ),
    "a Ray cluster to borrow does not exist": Situation(
        told(
            borrowing_a_cluster(),
            "RayClusterNotFound",
            "RayCluster ml/big set in the clusterSelector is not found.",
        ),
        "reference_missing",
        "change_job",
        ("RayCluster `big`",),
    ),
    "the operator may not create pods": Situation(
        [
            spark_application(
                "x",
                {
                    "state": "SUBMISSION_FAILED",
                    "errorMessage": 'pods is forbidden: User "ctl" cannot create resource "pods"',
                },
            ),
            *NODES,
        ],
        "admission_denied",
        "needs_admin",
    ),
    "more storage than the whole quota": Situation(
        told(
            job("x"),
            "FailedCreate",
            "exceeded quota: disks, requested: requests.storage=1Ti, "
            "used: requests.storage=0, limited: requests.storage=10Gi",
        ),
        "namespace_quota_exceeded",
        "change_job",
        never_says=("Wait for",),
    ),
    "webhooks time out": Situation(
        told(job("x"), "FailedCreate", 'admission plugin "MutatingAdmissionWebhook" failed to'),
        "admission_denied",
        "needs_admin",
    ),
    "finished pods use up a count": Situation(
        [job("x"), quota("count/pods", "1", "1"), succeeded("done", on="a"), *NODES],
        "namespace_quota_exceeded",
        "wait",
        ("`ml/done`", "Delete finished pods"),
        ("withdrawn",),
    ),
    "a quota for one class of pods": Situation(
        [job("x"), quota("pods", "0", "0", scopes=["NotTerminating"]), *NODES],
        "namespace_quota_exceeded",
        "change_job",
        ("`NotTerminating` pods",),
    ),
}


@pytest.mark.parametrize("situation", SITUATIONS.values(), ids=SITUATIONS)
def test_situation(situation):
    situation.check()
