"""The signs of waiting that each operator gives, through to the answer."""

import pytest

from tests.operators.manifests import pytorch_job, spark_application, state, template, training_pod
from tests.operators.test_roles import (
    CASES,
    batch_job,
    job_set_spec,
    ray_cluster,
    ray_spec,
    train_job,
    training_runtime,
)
from tests.operators.test_states import SUSPENDED
from tests.support.answers import ask, findings_text
from tests.support.builders import event, manifest, node, running

ROOM = [node("a"), node("b"), node("c")]
DENIED = 'admission webhook "policy.example.com" denied the request: no team label'


def failed_for(reason):
    return {"conditions": [{"type": "Failed", "status": "True", "reason": reason}]}


def refused(top, reason):
    return [top, event(top, reason, f"Error creating: {DENIED}")]


def mpi_job(**spec):
    roles = {"Launcher": {"template": template(gpus=0)}, "Worker": {"template": template()}}
    body = {"mpiReplicaSpecs": roles, **spec}
    return manifest("kubeflow.org/v2beta1", "MPIJob", "hvd", spec=body, status=state("Created"))


def mpi_waiting_for_workers():
    top = mpi_job(launcherCreationPolicy="WaitForWorkersReady")
    labels = {"training.kubeflow.org/job-role": "worker"}
    return [top, running("hvd-worker-0", on="a", owner=top, labels=labels)]


def job_set_in_order():
    spec = job_set_spec(("download", 1, 1), ("train", 1, 2))
    spec["startupPolicy"] = {"startupPolicyOrder": "InOrder"}
    status = state("StartupPolicyInProgress")
    top = manifest("jobset.x-k8s.io/v1alpha2", "JobSet", "pre", spec=spec, status=status)
    labels = {"jobset.sigs.k8s.io/replicatedjob-name": "download"}
    first = batch_job("pre-download-0", 1, top, labels)
    return [top, first, running(on="a", owner=first, labels=labels)]


def ray_worker_refused():
    top, head = ray_cluster("tune", ray_spec(2), workers_on=())
    return [*refused(top, "FailedToCreateWorkerPod"), head]


def train_job_with_a_typo():
    top = train_job()
    top["spec"]["runtimeRef"]["name"] = "troch"
    return [top, training_runtime()]


def pytorch_running():
    top = pytorch_job("ft", workers=1)
    return [top, training_pod(top, "master", on="a"), training_pod(top, "worker", on="b")]


SIGNS = {
    "PyTorchJob refused": (
        refused(pytorch_job("ft", status=state("Created")), "FailedCreatePod"),
        "admission_denied",
        "policy.example.com",
    ),
    "MPIJob refused": (refused(mpi_job(), "MPIJobFailed"), "admission_denied", "no team label"),
    "Ray worker refused": (ray_worker_refused(), "admission_denied", "no team label"),
    "Spark submission refused": (
        [spark_application("etl", {"state": "SUBMISSION_FAILED", "errorMessage": DENIED})],
        "admission_denied",
        "no team label",
    ),
    "Spark in an unwatched namespace": (
        [spark_application("etl", {"state": ""})],
        "not_picked_up",
        "SparkApplication",
    ),
    "MPIJob withholds its launcher": (
        mpi_waiting_for_workers(),
        "starting",
        "`launcher` must wait",
    ),
    "JobSet starts in order": (job_set_in_order(), "starting", "`train` must wait for `download`"),
    "TrainJob with a misspelt runtime": (train_job_with_a_typo(), "reference_missing", "`torch`"),
    "TrainJob whose runtime is not supported": (
        [train_job() | {"status": failed_for("TrainingRuntimeNotSupported")}],
        "reference_missing",
        "`torch`",
    ),
    "TrainJob in a dump without runtimes": ([train_job()], "not_picked_up", "TrainJob"),
    "PyTorchJob that does run": (pytorch_running(), "none", ""),
}


@pytest.mark.parametrize(("objects", "cause", "words"), SIGNS.values(), ids=SIGNS)
def test_cause(objects, cause, words):
    answer = ask(*objects, *ROOM)

    assert answer.cause == cause
    assert words in findings_text(answer)


@pytest.mark.parametrize("written", SUSPENDED, ids=lambda each: each["kind"])
def test_suspended_work_is_called_so(written):
    assert ask(written, *ROOM).cause == "suspended"


@pytest.mark.parametrize(("objects", "expected"), CASES.values(), ids=CASES)
def test_every_kind_is_answered_role_by_role(objects, expected):
    answer = ask(*objects, node("a", gpus=0, cpu=1))

    assert answer.waiting
    assert {each.name for each in answer.roles} == expected.keys()
