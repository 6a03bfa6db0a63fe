import json
import os
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.live.objects import client_for
from tests.login.servers import CLUSTER_NAME, write_kubeconfig
from tests.support.processes import free_port
from whyqueued.config.clusters import ClusterConfig
from whyqueued.errors import UserError
from whyqueued.kube.client import connect
from whyqueued.kube.credentials import load_credentials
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
    shutil.copy(control_plane.ca, tmp_path / "ca.crt")
    monkeypatch.setattr("whyqueued.kube.credentials._SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(control_plane.port))

    client = connect(ClusterConfig())

    assert client.namespace == "tools"
    assert load_credentials(ClusterConfig()).transport.proxy is None
    assert read_cluster(client).unread == ()


BROKEN_USERS = {
    "no id-token": {"auth-provider": {"name": "oidc", "config": {"client-secret": "s3cret"}}},
    "a provider without a name": {"auth-provider": {"config": {"id-token": "s3cret"}}},
    "a removed provider": {"auth-provider": {"name": "gcp", "config": {"access-token": "s3cret"}}},
    "a plugin without a command": {"exec": {"env": [{"name": "KEY", "value": "s3cret"}]}},
    "a token of two lines": {"token": "s3cret\nmore"},
    "a list for a token": {"token": ["s3cret"]},
    "a key for a path": {"client-key": "-----BEGIN PRIVATE KEY-----s3cret"},
    "a key that is none": {"client-certificate-data": "czNjcmV0", "client-key-data": "czNjcmV0"},
    "text for an entry": "s3cret",
}


@pytest.mark.parametrize("user", BROKEN_USERS.values(), ids=BROKEN_USERS)
def test_an_error_never_quotes_the_user_entry(tmp_path, user):
    path = write_kubeconfig(tmp_path, {"server": "https://127.0.0.1:1"}, user)

    with pytest.raises(UserError, match="cannot be used") as refusal:
        client_for(path)

    assert "s3cret" not in str(refusal.value)
    assert "czNjcmV0" not in str(refusal.value)


def test_a_client_certificate_is_found_beside_the_kubeconfig(tmp_path, api):
    api.require_client_certificate()
    for file in (api.certificate, api.key):
        shutil.copy(file, tmp_path)
    user = {"client-certificate": api.certificate.name, "client-key": api.key.name, "exec": None}

    assert client_for(write_kubeconfig(tmp_path, api.cluster, user)).get("/") == b"{}"
    with pytest.raises(UserError):
        client_for(write_kubeconfig(tmp_path, api.cluster, {})).get("/")


def test_verification_can_be_turned_off_or_given_another_name(tmp_path, api):
    def get(**cluster):
        return client_for(write_kubeconfig(tmp_path, cluster, {})).get("/")

    assert get(server=api.url, **{"insecure-skip-tls-verify": True}) == b"{}"
    assert get(**api.cluster, **{"tls-server-name": CLUSTER_NAME}) == b"{}"
    with pytest.raises(UserError, match="no secure connection"):
        get(**api.cluster, **{"tls-server-name": "other.test"})


def test_a_running_client_stays_on_its_cluster_when_the_current_context_changes(tmp_path, api):
    path = write_kubeconfig(tmp_path, api.cluster, {"token": "old"})
    client = client_for(path)
    content = yaml.safe_load(path.read_text().replace("token: old", "token: new"))
    content["clusters"].append({"name": "west", "cluster": {"server": "https://127.0.0.1:1"}})
    content["contexts"].append({"name": "west", "context": {"cluster": "west"}})
    path.write_text(yaml.safe_dump(content | {"current-context": "west"}))
    api.accepts = lambda token: token == "new"

    assert client.get("/") == b"{}"


@pytest.mark.live
def test_impersonation_limits_what_is_read(control_plane, tmp_path):
    user = {"token": control_plane.tokens["admin"], "as": "zoë"}
    cluster = {"server": control_plane.url, "certificate-authority": control_plane.ca}

    with pytest.raises(UserError, match='User "zoë" cannot list'):
        client_for(write_kubeconfig(tmp_path, cluster, user)).get("/api/v1/nodes")
    user |= {"as-groups": ["staff", "system:masters"], "as-user-extra": {"acme.com/why": ["x"]}}
    assert b"NodeList" in client_for(write_kubeconfig(tmp_path, cluster, user)).get("/api/v1/nodes")


def test_connecting_imports_nothing_slow():
    code = "import sys, whyqueued.kube.client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert not {"kubernetes", "requests", "pydantic"} & set(loaded)
