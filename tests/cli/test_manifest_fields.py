"""`check -f` refuses what Kubernetes would, by the field's name, and nothing else."""

import json
from pathlib import Path

import pytest
import yaml

from tests.support.builders import node
from whyqueued.kube.fields import refused_fields

JOB = """\
apiVersion: batch/v1
kind: Job
metadata: {name: ft, labels: {owner: kim}}
spec:
  parallelism: 1
  template:
    spec:
      restartPolicy: Never
      tolerations: [{key: gpu, operator: Exists}]
      containers:
      - name: main
        image: pytorch:2.4
        env: [{name: AT, value: 12:30}]
        resources: {limits: {nvidia.com/gpu: 1, cpu: 1.5}}
"""
POD = "spec.template.spec"
MAIN = f"{POD}.containers[0]"
# What is replaced, by what, and the field that must then be named.
SLIPS = [
    ("limits:", "limit:", f"{MAIN}.resources.limit"),
    ("        resources:", "      resources:", f"{POD}.resources.limits.nvidia.com/gpu"),
    ("        resources:", "    resources:", "spec.template.resources"),
    ("nvidia.com/gpu", "gpu", f"{MAIN}.resources.limits.gpu"),
    ("  parallelism", "  Parallelism", "spec.Parallelism"),
    ("parallelism: 1", "parallelism: '1'", "spec.parallelism"),
    ("parallelism: 1", "nodeSelector: {a: b}", "spec.nodeSelector"),
    ("owner: kim", "owner: 7", "metadata.labels.owner"),
    ("name: ft", "name: Fine_Tune", "metadata.name"),
    ("value: 12:30", "value: 8", f"{MAIN}.env[0].value"),
    ("[{key: gpu, operator: Exists}]", "{key: gpu}", f"{POD}.tolerations"),
    ("Exists", "exists", f"{POD}.tolerations[0].operator"),
    ("Exists", "Exists, value: x", f"{POD}.tolerations[0].value"),
    ("Never", "Always", f"{POD}.restartPolicy"),
    ("batch/v1", "v1", "apiVersion"),
]


@pytest.fixture
def check(run, save, tmp_path):
    def check(text):
        (tmp_path / "job.yaml").write_text(text)
        return run("check", "-f", tmp_path / "job.yaml", "--from", save(node("a")), "-o", "json")

    return check


@pytest.mark.parametrize(("right", "wrong", "field"), SLIPS, ids=[each[2] for each in SLIPS])
def test_a_refused_field_is_named(check, right, wrong, field):
    status, out, err = check(JOB.replace(right, wrong))

    assert (status, out) == (1, "")
    assert f"`{field}`" in err


@pytest.mark.live
def test_a_real_api_server_refuses_the_same(control_plane):
    def accepts(text):
        return control_plane.api.request(
            "POST",
            "/apis/batch/v1/namespaces/default/jobs?dryRun=All&fieldValidation=Strict",
            data=text,
            headers={"Content-Type": "application/yaml"},
            allow=(400, 422),
        )

    assert accepts(JOB)
    assert [field for right, wrong, field in SLIPS if accepts(JOB.replace(right, wrong))] == []


@pytest.mark.parametrize(
    "field",
    [
        "resources: {limits: {cpu: 2}}",
        "schedulingGroup: {podGroupName: g}",
        "workloadRef: {name: w, podGroup: g}",
        "hostnameOverride: h",
        "nodeSelector: null",
    ],
)
def test_fields_of_other_releases_pass(field):
    manifest = yaml.safe_load(JOB.replace("12:30", "x") + f"      {field}\n")

    assert list(refused_fields(manifest)) == []


def custom(api_version, **spec):
    return {"apiVersion": api_version, "kind": "Thing", "metadata": {"name": "x"}, "spec": spec}


MISSPELT = {"resources": {"limit": {"nvidia.com/gpu": 1}}}
TEMPLATE = {"spec": {"containers": [MISSPELT]}}


@pytest.mark.parametrize(
    "manifest",
    [
        custom("kubeflow.org/v1", pytorchReplicaSpecs={"Worker": {"template": TEMPLATE}}),
        custom("leaderworkerset.x-k8s.io/v1", leaderWorkerTemplate={"workerTemplate": TEMPLATE}),
        custom(
            "jobset.x-k8s.io/v1", replicatedJobs=[{"template": {"spec": {"template": TEMPLATE}}}]
        ),
        custom("serving.kserve.io/v1beta1", predictor={"minReplicas": 1, "model": MISSPELT}),
        custom("argoproj.io/v1alpha1", templates=[{"container": MISSPELT}]),
        custom(
            "serving.knative.dev/v1", template={"spec": TEMPLATE["spec"] | {"timeoutSeconds": 9}}
        ),
    ],
    ids=lambda manifest: manifest["apiVersion"],
)
def test_in_a_custom_kind_only_the_pods_are_checked(manifest):
    (problem,) = refused_fields(manifest)

    assert ".resources.limit`" in problem


def test_nothing_that_an_api_server_accepted_is_refused():
    cases = sorted(Path(__file__).parents[1].glob("cases/*/cluster.json"))
    items = [item for case in cases for item in json.loads(case.read_text())["items"]]

    assert len(items) > 500
    assert [(i["kind"], problem) for i in items for problem in refused_fields(i)] == []


@pytest.mark.parametrize(("asked", "said"), [("nvidia.com/gpu: 1", False), ("memory: 1Gi", True)])
def test_it_says_when_no_gpu_is_asked_for(check, asked, said):
    status, printed, _ = check(JOB.replace("nvidia.com/gpu: 1", asked))

    answer = json.loads(printed)
    assert (status, answer["verdict"]) == (0, "not_waiting")
    assert ("asks for no GPU" in answer["numbers"]) == said
