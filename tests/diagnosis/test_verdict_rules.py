"""Situations in which the easy verdict is the wrong one."""

import pytest

from tests.diagnosis.situations import Situation, changed, terminating
from tests.operators.manifests import pytorch_job
from tests.support.answers import ask, check
from tests.support.builders import (
    GPU,
    event,
    job,
    manifest,
    node,
    pending,
    pod,
    pod_spec,
    running,
    stuck_job,
)

TAINTED = node("gpu-1", taint=f"{GPU}=true")
ADDED = [{"key": GPU, "operator": "Exists", "effect": "NoSchedule"}]
QUOTA = manifest(
    "v1",
    "ResourceQuota",
    "gpus",
    spec={"hard": {f"requests.{GPU}": "2"}},
    status={"hard": {f"requests.{GPU}": "2"}, "used": {f"requests.{GPU}": "0"}},
)


def condition(kind, status, message=""):
    return {"type": kind, "status": status, "reason": kind, "message": message}


def unknown_kind(kind, **body):
    return manifest("example.org/v1", kind, "train", **body)


def unbound():
    waiting = pod("train", {"phase": "Pending"})
    return [
        waiting,
        node("gpu-1"),
        event(waiting, "Scheduled", "Successfully assigned ml/train to gpu-1", warning=False),
        event(waiting, "FailedScheduling", 'running Bind plugin "DefaultBinder": node is locked'),
    ]


def name_kept_by_finalizer():
    template = {"metadata": {"labels": {"app": "train"}}, "spec": pod_spec()}
    top = manifest("apps/v1", "StatefulSet", "train", spec={"replicas": 1, "template": template})
    ended = pod("train-0", {"phase": "Failed"}, owner=top, nodeName="gpu-1")
    ended = changed(terminating(ended, 3000), metadata={"finalizers": ["example.org/keep"]})
    return [top, ended, node("gpu-1")]


def bucket_without_sidecar():
    volume = {"name": "data", "csi": {"driver": "gcsfuse.csi.storage.gke.io"}}
    placed = pod("train", {"phase": "Pending"}, nodeName="gpu-1", volumes=[volume])
    said = "MountVolume.SetUp failed: failed to find the sidecar container in Pod spec"
    return [placed, node("gpu-1"), event(placed, "FailedMount", said)]


def odd_error_on_a_node():
    placed = pod("train", {"phase": "Pending"}, nodeName="gpu-1")
    return [placed, node("gpu-1"), event(placed, "FailedCreatePodSandBox", "quux is not ready")]


def finished_holder():
    owner = changed(
        pytorch_job("old", workers=1), status={"conditions": [condition("Succeeded", "True")]}
    )
    return [*stuck_job("train"), node("gpu-1"), owner, running(on="gpu-1", gpus=8, owner=owner)]


def plugin_that_reaches_no_node():
    template = {"spec": pod_spec(0, nodeSelector={"nvidia.com/gpu.present": "yes"})}
    plugin = manifest(
        "apps/v1",
        "DaemonSet",
        "nvidia-device-plugin",
        "kube-system",
        spec={"template": template},
        status={"desiredNumberScheduled": 0},
    )
    labels = {"nvidia.com/gpu.present": "true", "nvidia.com/gpu.count": "8"}
    return [pending("train"), node("gpu-1", gpus=0, labels=labels), plugin]


def tolerating(**toleration):
    nodes = node("gpu-1", taint="team=vision")
    return [pending("train", tolerations=[{"key": "team", **toleration}]), nodes]


SITUATIONS = {
    "a kind that is not known has no pods": Situation(
        [
            unknown_kind("Workspace", status={"conditions": [condition("Ready", "False", "busy")]}),
            node("gpu-1"),
        ],
        "unknown",
        "unknown",
        says=("busy",),
    ),
    "its readable request is over the quota": Situation(
        [unknown_kind("Flow", spec={"template": {"spec": pod_spec(4)}}), node("gpu-1"), QUOTA],
        "not_picked_up namespace_quota_exceeded",
        "needs_admin",
    ),
    "a failed binding outranks a Scheduled event": Situation(
        unbound(), "runtime_failed", "needs_admin", says=("node is locked",)
    ),
    "an ended pod's finalizer keeps its name": Situation(
        name_kept_by_finalizer(), "starting", "needs_admin", says=("example.org/keep",)
    ),
    "a bucket needs an annotation": Situation(
        bucket_without_sidecar(), "volume_mount_failed", "change_job", says=("gke-gcsfuse/volumes",)
    ),
    "an unknown error leaves the blame open": Situation(
        odd_error_on_a_node(), "runtime_failed", "unknown", ("quux",), ("at fault, not the job",)
    ),
    "a holder whose owner has finished never leaves": Situation(
        finished_holder(), "capacity_full capacity_full", "change_job", says=("`ml/old`",)
    ),
    "the device plugin reaches no node": Situation(
        plugin_that_reaches_no_node(),
        "resource_not_advertised",
        "needs_admin",
        says=("nvidia-device-plugin", "nvidia.com/gpu.present"),
        never_says=("spelling",),
    ),
    "the toleration has the wrong value": Situation(
        tolerating(value="visoin"), "taint_not_tolerated", "change_job", says=("visoin",)
    ),
    "the toleration has the wrong effect": Situation(
        tolerating(value="vision", effect="NoExecute"),
        "taint_not_tolerated",
        "change_job",
        says=("NoExecute",),
    ),
    "GPUs on one node and CPUs on another": Situation(
        [
            pending("train", gpus=4, cpu=40),
            *(node(name) for name in ("a", "b")),
            running(on="a", gpus=8, cpu=1),
            running(on="b", gpus=1, cpu=60),
        ],
        "fragmented",
        "wait",
        says=("(60 CPUs)",),
        never_says=("(1 GPU)",),
    ),
}


@pytest.mark.parametrize("situation", SITUATIONS.values(), ids=SITUATIONS)
def test_situation(situation):
    situation.check()


def test_work_a_few_seconds_old_is_no_administrators_problem():
    fresh, old = (changed(job("train", age=age), status={}) | {"status": {}} for age in (3, 900))

    assert ask(fresh, node("gpu-1")).verdict == "unknown"
    assert ask(old, node("gpu-1")).verdict == "needs_admin"


def _with_pod(tolerations):
    owner = job("earlier")
    return [owner, running(on="gpu-1", owner=owner, tolerations=tolerations)]


ADMISSION = {
    "other pods got a toleration that their template lacks": ([TAINTED, _with_pod(ADDED)], {}),
    "the setting says so": ([TAINTED], {"admission": {"extended_resource_toleration": True}}),
    "a webhook's toleration is declared": (
        [TAINTED],
        {"admission": {"tolerations": [{"key": GPU}]}},
    ),
    "the nodes are GKE's": (
        [node("gpu-1", taint=f"{GPU}=true", labels={"cloud.google.com/gke-nodepool": "gpu"})],
        {},
    ),
}


@pytest.mark.parametrize(("objects", "settings"), ADMISSION.values(), ids=ADMISSION)
def test_a_template_gets_the_toleration_that_admission_adds(objects, settings):
    assert check(job("train"), *objects, **settings).outcome == "starts"


def test_only_evidence_that_nothing_adds_it_makes_that_never():
    refused = {"admission": {"extended_resource_toleration": False}}

    assert check(job("train"), TAINTED).outcome not in ("never", "starts")
    assert check(job("train"), TAINTED, **refused).outcome == "never"


SERVER = {"containers": pod_spec(4)["containers"]}
WRAPPED = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "inner"}}


@pytest.mark.parametrize(
    ("api_version", "kind", "spec", "gpus"),
    [
        (
            "serving.kserve.io/v1alpha1",
            "LLMInferenceService",
            {"replicas": 3, "template": SERVER},
            12,
        ),
        (
            "serving.kserve.io/v1alpha1",
            "LLMInferenceService",
            {
                "parallelism": {"pipeline": 2},
                "template": SERVER,
                "worker": SERVER,
                "prefill": {"template": SERVER},
            },
            12,
        ),
        (
            "workload.codeflare.dev/v1beta2",
            "AppWrapper",
            {"components": [{"template": WRAPPED | {"spec": job("inner", 3, gpus=2)["spec"]}}]},
            6,
        ),
    ],
)
def test_gpus_inside_an_operators_object_are_counted(api_version, kind, spec, gpus):
    answer = check(manifest(api_version, kind, "draft", spec=spec), node("gpu-1", gpus=4))

    assert (answer.workload.gpus, answer.outcome != "starts") == (gpus, True)


def test_no_yes_for_a_server_whose_base_configuration_may_add_gpus():
    spec = {"baseRefs": [{"name": "large"}], "template": {"containers": pod_spec(0)["containers"]}}
    draft = manifest("serving.kserve.io/v1alpha1", "LLMInferenceService", "draft", spec=spec)

    assert check(draft, node("gpu-1")).outcome == "unknown"
