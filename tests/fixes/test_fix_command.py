"""What `whyqueued fix` prints, put to a real API server."""

import json
import shlex
import subprocess

import pytest
import yaml

from tests.cli.conftest import run, save
from tests.diagnosis.test_cases import CASES, expected
from tests.support.builders import job, manifest, node, pod_spec
from tests.support.processes import wait_until
from tests.support.programs import program

__all__ = ["run", "save"]

OWN_SETTINGS = {
    "env": [{"name": "SEED", "value": "007"}, {"name": "RESUME", "value": "no"}],
    "command": ["python", "train.py", "--until=12:30"],
}


def pod_specs(value):
    if isinstance(value, dict) and "containers" in value:
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from pod_specs(each)


def programs(written):
    kept = ("name", "image", "command", "args", "env")
    return [
        {key: container.get(key) for key in kept}
        for spec in pod_specs(written)
        for container in spec["containers"]
    ]


def serve_kind(kube, written):
    """Operators' own schemas are not here, so only a custom object's metadata is validated."""
    group, _, version = written["apiVersion"].rpartition("/")
    if group in ("", "apps", "batch"):
        return
    kind, plural = written["kind"], f"{written['kind'].lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
    }
    definition = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    if not kube.get(*definition.values(), name := f"{plural}.{group}"):
        kube.create(definition | {"metadata": {"name": name}, "spec": spec})


def provide_classes(kube, items):
    for each in items:
        if each["kind"] in ("PriorityClass", "RuntimeClass"):
            name = each["metadata"]["name"]
            if not kube.get(each["apiVersion"], each["kind"], name):
                kube.create(each | {"metadata": {"name": name}})


@pytest.mark.live
def test_the_api_server_accepts_every_recorded_fix_with_the_owners_settings(run, kube):
    refused, tried = [], 0
    for case in CASES:
        wanted, dump = expected(case), case / "cluster.json"
        about = (wanted["target"], "-n", wanted["namespace"], "--from", dump)
        report = json.loads(run("explain", *about, "-o", "json")[1])
        items = json.loads(dump.read_text())["items"]
        for number in (n for n, fix in enumerate(report["fixes"], 1) if fix["patch"]):
            status, out, err = run("fix", *about, "--number", number)
            assert status == 0, (case.name, err)
            fixed = yaml.safe_load(out)
            original = next(
                e for e in items if e["metadata"].get("uid") == report["workload"]["uid"]
            )
            assert programs(fixed) == programs(original), case.name
            assert "status" not in fixed
            kube.namespace(namespace := wanted["namespace"])
            serve_kind(kube, fixed)
            provide_classes(kube, items)
            path = kube.path(fixed["apiVersion"], fixed["kind"], None, namespace)
            tried += 1
            try:
                strictly = {"dryRun": "All", "fieldValidation": "Strict"}
                kube.request("POST", path, json=fixed, params=strictly)
            except RuntimeError as error:
                refused.append(f"{case.name} {number}: {error}")

    assert refused == []
    assert tried > 40


@pytest.mark.live
def test_a_job_resubmitted_by_the_printed_commands_is_bound(run, kube, control_plane, tmp_path):
    kube.node("gpu-1", gpus=8, labels={"model": "h100"})
    spec = pod_spec(
        4, restartPolicy="Never", nodeSelector={"model": "H100"}, container=OWN_SETTINGS
    )
    meta = {"name": "train", "namespace": "ml"}
    kube.create(
        {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": meta,
            "spec": {"template": {"spec": spec}},
        }
    )
    wait_until(
        lambda: any(e["status"].get("conditions") for e in kube.list("v1", "Pod", "ml")),
        "a verdict",
    )

    status, out, err = run("fix", "train", "-n", "ml", "--kubeconfig", control_plane.kubeconfig)
    (tmp_path / "train-fixed.yaml").write_text(out)
    commands = [shlex.split(line) for line in err.splitlines() if line.startswith("  kubectl ")]
    for _, *words in commands:
        assert control_plane.kubeconfig in words
        cache = f"--cache-dir={tmp_path}"
        subprocess.run([program("kubectl"), *words, cache], cwd=tmp_path, check=True)

    (pod,) = wait_until(
        lambda: [each for each in kube.list("v1", "Pod", "ml") if "nodeName" in each["spec"]],
        "the new pod to be bound",
    )
    assert (status, len(commands)) == (0, 2)
    assert {key: pod["spec"]["containers"][0][key] for key in OWN_SETTINGS} == OWN_SETTINGS


def test_the_rest_of_a_file_is_passed_through(run, save, tmp_path):
    settings = manifest("v1", "ConfigMap", "settings", data={"rate": "1e-4"})
    draft = job("train", gpus="0.5", container=OWN_SETTINGS)
    file = tmp_path / "train.yaml"
    file.write_text(yaml.safe_dump_all([settings, draft]))

    status, out, _ = run("fix", "-f", file, "--from", save(node("gpu-1")))

    kept, fixed = yaml.safe_load_all(out)
    (container,) = fixed["spec"]["template"]["spec"]["containers"]
    assert (status, kept["data"]) == (0, settings["data"])
    assert str(container["resources"]["limits"]["nvidia.com/gpu"]) == "1"
    assert programs(fixed) == programs(draft)


def test_a_number_without_a_patch_prints_no_manifest(run, save):
    status, out, err = run(
        "fix", "train", "--number", 9, "--from", save(node("n"), job("train", gpus=9))
    )

    assert (status, out, len(err.splitlines())) == (1, "", 1)
