"""Renders and installs the Helm chart with the real helm."""

import subprocess
import tempfile
from pathlib import Path

import yaml

from tests.support.programs import KUBERNETES_VERSION, program

DEPLOY = Path(__file__).parents[2] / "deploy"
RELEASE = NAMESPACE = "whyqueued"


class HelmError(Exception):
    pass


def helm(*arguments, values=None):
    with tempfile.TemporaryDirectory() as home:
        done = subprocess.run(
            [program("helm"), *map(str, arguments), "--namespace", NAMESPACE],
            input=values if isinstance(values, str) else yaml.safe_dump(values or {}),
            env={"HOME": home},
            capture_output=True,
            text=True,
        )
    if done.returncode:
        raise HelmError(done.stdout + done.stderr)
    return done.stdout


def render(values=None):
    """The chart's manifests, keyed by kind and name."""
    options = ["--values", "-", "--kube-version", KUBERNETES_VERSION]
    text = helm("template", RELEASE, DEPLOY / "chart", *options, values=values)
    return {(m["kind"], m["metadata"]["name"]): m for m in yaml.safe_load_all(text) if m}


def rights():
    by_kind = {kind: manifest for (kind, _), manifest in render().items()}
    return [by_kind[kind] for kind in ("ServiceAccount", "ClusterRole", "ClusterRoleBinding")]


def install_rights(plane):
    """Apply the chart's ServiceAccount and RBAC, and return a kubeconfig that logs in as it."""
    for manifest in rights():
        plane.api.create(manifest)
    return kubeconfig_of_release(plane)


def kubeconfig_of_release(plane):
    token = plane.api.token(NAMESPACE, RELEASE)
    kubeconfig = plane.kubeconfig_for(RELEASE, credentials={"token": token}, namespace=NAMESPACE)
    plane.api.wait_for_right(f"system:serviceaccount:{NAMESPACE}:{RELEASE}", "list", "pods")
    return kubeconfig
