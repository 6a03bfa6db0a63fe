"""What operators say of their work: suspended, held, finished, whose and of what type."""

import msgspec
import pytest

from tests.operators.manifests import (
    pytorch_job,
    spark_application,
    state,
    template,
    top_of,
    workflow,
)
from tests.support.builders import cluster, manifest, pending
from whyqueued.config.policy import Policy, TypeRule
from whyqueued.diagnosis.workloads.identity import owner_of, type_of
from whyqueued.model.controllers import Progress, WorkType
from whyqueued.model.records import Ref

SECRET = "hunter2-do-not-keep"


def read(written):
    return top_of(cluster(written), written)


def plain(api_version, kind, **body):
    return manifest(api_version, kind, "work", **body)


def notebook(**more):
    return plain("kubeflow.org/v1", "Notebook", spec={"template": template()}, **more)


SUSPENDED = [
    pytorch_job("work", runPolicy={"suspend": True}),
    plain("trainer.kubeflow.org/v1alpha1", "TrainJob", spec={"suspend": True}),
    plain("jobset.x-k8s.io/v1alpha2", "JobSet", spec={"suspend": True}),
    *(plain("ray.io/v1", f"Ray{k}", spec={"suspend": True}) for k in ("Job", "Cluster", "Service")),
    notebook(annotations={"kubeflow-resource-stopped": "2026-01-01T00:00:00Z"}),
    plain(
        "serving.kserve.io/v1beta1",
        "InferenceService",
        annotations={"serving.kserve.io/stop": "true"},
    ),
    spark_application("work", suspend=True),
    workflow("work", {"phase": "Running"}, suspend=True),
    workflow("work", {"phase": "Running", "nodes": {"n": {"type": "Suspend", "phase": "Running"}}}),
]


@pytest.mark.parametrize("written", SUSPENDED, ids=lambda each: each["kind"])
def test_each_kind_is_suspended_in_its_own_way(written):
    assert read(written).suspended


@pytest.mark.parametrize(
    ("written", "progress", "word"),
    [
        (plain("kubeflow.org/v1", "PyTorchJob"), Progress.UNSEEN, ""),
        (pytorch_job("work"), Progress.ACTIVE, "Running"),
        (pytorch_job("work", status=state("Failed", "Created")), Progress.FAILED, "Failed"),
        (spark_application("work", {"state": "COMPLETED"}), Progress.SUCCEEDED, "COMPLETED"),
        (spark_application("work", {"state": ""}), Progress.UNSEEN, ""),
        (workflow("work", {"phase": "Error"}), Progress.FAILED, "Error"),
        (
            plain("ray.io/v1", "RayJob", status={"jobDeploymentStatus": "Initializing"}),
            Progress.ACTIVE,
            "Initializing",
        ),
        (
            plain("core.polyaxon.com/v1", "Operation", status=state("Running", "Stopped")),
            Progress.SUCCEEDED,
            "Stopped",
        ),
    ],
)
def test_progress_and_the_operators_own_word(written, progress, word):
    found = read(written)

    assert (found.progress, found.status, found.suspended) == (progress, word, False)


def test_a_semaphore_names_its_holders_in_every_spelling():
    lock = "ml/ConfigMap/limits/gpu"
    waiting = {"semaphore": lock, "holders": ["ml/first/first-123", "other/second", "third"]}
    step = {
        "type": "Pod",
        "phase": "Pending",
        "message": f"Waiting for {lock} lock. Lock status: 0/3",
    }
    status = {"phase": "Running", "nodes": {"n": step}}
    status["synchronization"] = {"semaphore": {"waiting": [waiting]}}

    hold = read(workflow("work", status)).hold

    names = [("ml", "first"), ("ml", "third"), ("other", "second")]
    assert hold.lock == lock
    assert hold.holders == tuple(Ref("Workflow", *each, "argoproj.io") for each in names)


def test_the_controllers_parallelism_is_a_hold_with_no_lock():
    message = (
        "Workflow processing has been postponed because too many workflows are already running"
    )

    hold = read(workflow("work", {"phase": "Pending", "message": message})).hold

    assert (hold.lock, hold.message) == ("", message)


def test_steps_behind_a_pending_pod_are_no_hold():
    steps = {
        "a": {"type": "Pod", "phase": "Pending", "message": "Unschedulable: 0/3 nodes"},
        "b": {"type": "Pod", "phase": "Pending", "message": "Waiting for ml/Mutex/m lock."},
    }

    assert read(workflow("work", {"phase": "Running", "nodes": steps})).hold is None


def test_a_template_with_parameters_for_resources_does_not_cost_the_workflow():
    sized = {
        "name": "b",
        "container": {"resources": {"limits": {"cpu": "{{inputs.parameters.n}}"}}},
    }
    written = workflow("work", {"phase": "Running"})
    written["spec"]["templates"].append(sized)

    assert [each.name for each in read(written).pod_sets] == ["train"]


def test_only_the_refusal_is_kept_of_a_failed_submission():
    refusal = 'pods "etl-driver" is forbidden: exceeded quota: team, requested: cpu=2'
    output = f"spark-submit --conf key={SECRET}\nMessage: {refusal}. Received status: Status(...)"
    status = {"state": "SUBMISSION_FAILED", "errorMessage": output}

    assert read(spark_application("etl", status)).condition("ReplicaFailure").message == refusal


@pytest.mark.parametrize(
    "written",
    [
        spark_application("work", {"state": "FAILED", "errorMessage": SECRET}, arguments=[SECRET]),
        plain("ray.io/v1", "RayJob", spec={"entrypoint": SECRET}, status={"message": SECRET}),
        workflow(
            "work", {"phase": "Failed", "message": SECRET}, arguments={"parameters": [SECRET]}
        ),
    ],
    ids=lambda each: each["kind"],
)
def test_arguments_and_program_output_are_never_kept(written):
    assert SECRET.encode() not in msgspec.json.encode(read(written))


HUB = {"hub.jupyter.org/username": "user-a@example.com"}


@pytest.mark.parametrize(
    ("written", "owner", "work_type"),
    [
        (
            notebook(annotations={"notebooks.kubeflow.org/creator": "user-a"}),
            "user-a",
            WorkType.DEVELOPMENT,
        ),
        (
            pending(
                "hub-a",
                labels={
                    "component": "singleuser-server",
                    "hub.jupyter.org/username": "user-a---1f",
                },
                annotations=HUB,
            ),
            "user-a@example.com",
            WorkType.DEVELOPMENT,
        ),
        (pending("sky-head", labels={"skypilot-user": "user-b"}), "user-b", WorkType.TRAINING),
        (spark_application("etl", proxyUser="user-c"), "user-c", WorkType.TRAINING),
        (plain("ray.io/v1", "RayService"), None, WorkType.INFERENCE),
        (
            plain(
                "argoproj.io/v1alpha1", "Workflow", labels={"workflows.argoproj.io/creator": "d"}
            ),
            "d",
            WorkType.TRAINING,
        ),
    ],
    ids=["Notebook", "JupyterHub", "SkyPilot", "Spark", "RayService", "Workflow"],
)
def test_owner_and_type(written, owner, work_type):
    top = read(written)

    assert (owner_of(Policy(), top), type_of(Policy(), top)) == (owner, work_type)


def test_the_configuration_overrules_both():
    rule = TypeRule(type=WorkType.INFERENCE, kind="notebook")
    policy = Policy(owner_labels=("team/lead",), workload_types=(rule,))
    creator = {"notebooks.kubeflow.org/creator": "user-a"}
    top = read(notebook(labels={"team/lead": "user-b"}, annotations=creator))

    assert (owner_of(policy, top), type_of(policy, top)) == ("user-b", WorkType.INFERENCE)
