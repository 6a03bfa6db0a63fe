import json
import os
import sys

import pytest
import yaml

from tests.live.objects import client_for
from tests.support.processes import free_port
from whyqueued.config.clusters import ClusterConfig
from whyqueued.errors import UserError
from whyqueued.kube.client import connect
from whyqueued.kube.listing import read_cluster


def kubeconfig(context, **cluster):
    return yaml.safe_dump(
        {
            "current-context": context,
            "contexts": [{"name": context, "context": {"cluster": context, "namespace": "mine"}}],
            "clusters": [{"name": context, "cluster": cluster}],
        }
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "There is no kubeconfig"),
        ("", "empty"),
        ("token: s3cret: [", "not valid YAML"),
        ("just words", "cannot be used"),
        ("contexts: []", "sets no current context"),
        (kubeconfig("east"), "names no server"),
    ],
)
def test_an_unusable_kubeconfig_is_named_with_its_cause(tmp_path, content, cause):
    path = tmp_path / "kubeconfig"
    if content is not None:
        path.write_text(content)

    with pytest.raises(UserError, match=cause) as refusal:
        client_for(path)

    assert str(path) in str(refusal.value)
    assert "s3cret" not in str(refusal.value)


def test_of_several_files_the_first_names_the_context(tmp_path, monkeypatch):
    paths = [tmp_path / name for name in ("missing", "east", "west")]
    for path in paths[1:]:
        path.write_text(kubeconfig(path.name, server="https://127.0.0.1:1"))
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, paths)))

    assert connect(ClusterConfig()).name == "east"
    assert connect(ClusterConfig(context="west")).name == "west"
    assert connect(ClusterConfig(name="training")).namespace == "mine"
    with pytest.raises(UserError, match=r"no context north.*east, west"):
        connect(ClusterConfig(context="north"))


def test_a_cluster_that_cannot_be_reached_is_named(tmp_path):
    server = f"https://127.0.0.1:{free_port()}"
    (tmp_path / "kubeconfig").write_text(kubeconfig("east", server=server))

    with pytest.raises(UserError, match=f"east.*{server} cannot be reached"):
        read_cluster(client_for(tmp_path / "kubeconfig"))


@pytest.mark.live
def test_a_certificate_that_is_not_trusted_is_refused(control_plane, tmp_path):
    (tmp_path / "kubeconfig").write_text(kubeconfig("east", server=control_plane.url))

    with pytest.raises(UserError, match="no secure connection"):
        read_cluster(client_for(tmp_path / "kubeconfig"))


@pytest.mark.live
def test_a_refused_token_says_to_log_in_again(control_plane):
    expired = control_plane.kubeconfig_for("someone", credentials={"token": "expired"})

    with pytest.raises(UserError, match="Log in again"):
        read_cluster(client_for(expired))


def plugin(*code):
    command = {"command": sys.executable, "args": ["-c", *code]}
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1"} | command}


@pytest.mark.live
def test_a_login_plugin_supplies_the_token(control_plane):
    status = {"token": control_plane.tokens["admin"]}
    reply = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential"}
    echo = plugin("import sys; print(sys.argv[1])", json.dumps(reply | {"status": status}))

    client = client_for(control_plane.kubeconfig_for("someone", credentials=echo))

    assert read_cluster(client).unread == ()


@pytest.mark.live
def test_a_login_plugin_that_fails_says_to_log_in_again(control_plane):
    expired = control_plane.kubeconfig_for("someone", credentials=plugin("exit('expired')"))

    with pytest.raises(UserError, match=r"login plugin .*python.* Log in again"):
        client_for(expired)


@pytest.mark.live
def test_in_a_pod_its_own_service_account_is_used(control_plane, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(control_plane.tokens["admin"])
    (tmp_path / "namespace").write_text("tools")
    mounted = "kubernetes.config.incluster_config"
    monkeypatch.setattr(f"{mounted}.SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(f"{mounted}.SERVICE_CERT_FILENAME", control_plane.ca)
    monkeypatch.setattr("whyqueued.kube.credentials._OWN_NAMESPACE", tmp_path / "namespace")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(control_plane.port))

    client = connect(ClusterConfig())

    assert client.namespace == "tools"
    assert read_cluster(client).unread == ()
