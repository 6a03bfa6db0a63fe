"""A Kueue program, given by its path, on the test control plane."""

import base64
import socket
import subprocess
import time
from contextlib import contextmanager

import yaml

from tests.support.control_plane import ControlPlane
from tests.support.processes import Process, free_port
from tests.support.programs import program

VERSION = "kueue.x-k8s.io/v1beta2"
_QUIET_SECONDS = 3
_LONGEST_SETTLING = 40
_MUTATED = {
    "/mutate-batch-v1-job": ("batch", "v1", "jobs"),
    "/mutate-kueue-x-k8s-io-v1beta2-clusterqueue": (*VERSION.split("/"), "clusterqueues"),
    "/mutate-kueue-x-k8s-io-v1beta2-resourceflavor": (*VERSION.split("/"), "resourceflavors"),
}


@contextmanager
def real_kueue(folder, kueue, crds):
    """`crds` is the folder that holds its CustomResourceDefinitions."""
    with ControlPlane(folder) as plane:
        api, port, certificates = plane.api, free_port(), folder / "webhook"
        authority = _certificate(certificates)

        def client(path):
            return {"url": f"https://127.0.0.1:{port}{path}", "caBundle": authority}

        def install(manifest):
            path = api.path(manifest["apiVersion"], manifest["kind"], None, _namespace(manifest))
            api.request("POST", path, json=manifest)

        for path in sorted(crds.glob("*.yaml")):
            install(_stored_version_only(yaml.safe_load(path.read_text()), client("/convert")))
        api.namespace("kueue-system")
        secret = {"name": "kueue-webhook-server-cert", "namespace": "kueue-system"}
        install({"apiVersion": "v1", "kind": "Secret", "metadata": secret})
        config = folder / "kueue.yaml"
        config.write_text(yaml.safe_dump(_settings(port, certificates)))
        arguments = [kueue, f"--config={config}", f"--kubeconfig={plane.kubeconfig}"]
        with Process(arguments, folder / "kueue.log", lambda: _listens(port)):
            install(_webhooks(client))
            yield plane


def at_rest(api):
    """Plays the kubelets until nothing changes. False if Kueue keeps evicting."""
    began = changed = time.monotonic()
    last = None
    while time.monotonic() - changed < _QUIET_SECONDS:
        if time.monotonic() - began > _LONGEST_SETTLING:
            return False
        pods = api.list("v1", "Pod")
        for pod in pods:
            if pod["metadata"].get("deletionTimestamp"):
                api.delete(pod)
        workloads = api.list(VERSION, "Workload")
        state = (
            [(p["metadata"]["uid"], p["spec"].get("nodeName")) for p in pods],
            [(w["metadata"]["uid"], w.get("status", {}).get("admission")) for w in workloads],
        )
        if state != last:
            last, changed = state, time.monotonic()
        time.sleep(0.3)
    return True


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _namespace(manifest):
    return manifest["metadata"].get("namespace")


def _certificate(folder):
    folder.mkdir()
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=kueue", "-days", "2"]
    files = ["-keyout", folder / "tls.key", "-out", folder / "tls.crt"]
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([program("openssl"), *request, *files, *names], check=True, capture_output=True)
    return base64.b64encode((folder / "tls.crt").read_bytes()).decode()


def _stored_version_only(definition, client):
    """Kueue does not start without a conversion webhook, though one version needs none."""
    spec = definition["spec"]
    spec["versions"] = [each for each in spec["versions"] if each["storage"]]
    webhook = {"clientConfig": client, "conversionReviewVersions": ["v1"]}
    spec["conversion"] = {"strategy": "Webhook", "webhook": webhook}
    return definition


def _settings(port, certificates):
    return {
        "apiVersion": "config.kueue.x-k8s.io/v1beta2",
        "kind": "Configuration",
        "namespace": "kueue-system",
        "health": {"healthProbeBindAddress": "0"},
        "metrics": {"bindAddress": "0"},
        "webhook": {"host": "127.0.0.1", "port": port, "certDir": str(certificates)},
        "leaderElection": {"leaderElect": False},
        "integrations": {"frameworks": ["batch/job"]},
        "featureGates": {"VisibilityOnDemand": False},
        "clientConnection": {"qps": 500, "burst": 500},
    }


def _webhooks(client):
    hooks = [
        {
            "name": f"{plural}.kueue.example.com",
            "clientConfig": client(path),
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "rules": [
                {
                    "apiGroups": [group],
                    "apiVersions": [version],
                    "operations": ["CREATE"],
                    "resources": [plural],
                }
            ],
        }
        for path, (group, version, plural) in _MUTATED.items()
    ]
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "kueue"},
        "webhooks": hooks,
    }
