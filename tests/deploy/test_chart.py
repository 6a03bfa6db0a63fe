import pytest
import redis

from tests.support.chart import (
    DEPLOY,
    NAMESPACE,
    RELEASE,
    HelmError,
    helm,
    kubeconfig_of_release,
    render,
)
from tests.support.processes import wait_until
from tests.support.redis_server import RedisServer
from whyqueued.config.clusters import ClusterConfig
from whyqueued.config.load import load_config
from whyqueued.kube.client import connect
from whyqueued.kube.listing import read_cluster

EXTERNAL = {"url": "rediss://bot@redis.example.com:6380/2", "caSecretName": "redis-ca"}
EVERY_OPTION = {
    "config": {"slack": {"transport": "http"}, "access": {"mode": "open"}},
    "redis": {"external": EXTERNAL},
    "ingress": {"host": "bot.example.com", "className": "public", "tlsSecretName": "tls"},
    "serviceAccount": {"annotations": {"example.com/role": "reader"}},
    "extraVolumes": [{"name": "east", "secret": {"secretName": "east"}}],
    "extraVolumeMounts": [{"name": "east", "mountPath": "/etc/east"}],
    "imagePullSecrets": [{"name": "registry"}],
    "podAnnotations": {"example.com/note": "a: b"},
    "nodeSelector": {"role": "tools"},
    "tolerations": [{"key": "tools", "operator": "Exists"}],
}


@pytest.fixture(scope="module")
def default():
    return render()


def config_in(manifests, tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text(manifests["ConfigMap", RELEASE]["data"]["config.yaml"])
    return load_config(path)


def pod_of(manifests, kind="Deployment", name=RELEASE):
    return manifests[kind, name]["spec"]["template"]


def test_by_default_two_probed_replicas_survive_a_drain(default):
    (container,) = pod_of(default)["spec"]["containers"]
    budget = default["PodDisruptionBudget", RELEASE]["spec"]

    assert default["Deployment", RELEASE]["spec"]["replicas"] == 2
    assert container["livenessProbe"]["httpGet"]["path"] == "/healthz"
    assert container["readinessProbe"]["httpGet"]["path"] == "/readyz"
    assert budget["maxUnavailable"] == 1
    assert budget["selector"]["matchLabels"] == pod_of(default)["metadata"]["labels"]


def test_no_container_can_write_its_own_files_and_no_secret_is_rendered(default):
    for pod in (pod_of(default), pod_of(default, "StatefulSet", f"{RELEASE}-redis")):
        assert pod["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"]
    assert "Secret" not in {kind for kind, _ in default}


def test_the_rendered_configuration_reaches_the_bundled_redis(default, tmp_path):
    config = config_in(default, tmp_path)
    (port,) = default["Service", f"{RELEASE}-redis"]["spec"]["ports"]

    assert config.redis.url == f"redis://{RELEASE}-redis:{port['port']}/0"
    assert config.redis.password.env == "REDIS_PASSWORD"
    assert (
        config.slack.port == pod_of(default)["spec"]["containers"][0]["ports"][0]["containerPort"]
    )


def test_an_external_redis_replaces_the_bundled_one(tmp_path):
    manifests = render(EVERY_OPTION)
    config = config_in(manifests, tmp_path)
    mounts = pod_of(manifests)["spec"]["containers"][0]["volumeMounts"]

    assert not [name for _, name in manifests if name.endswith("-redis")]
    assert config.redis.url == EXTERNAL["url"]
    assert config.redis.ca_file in [f"{mount['mountPath']}/ca.crt" for mount in mounts]
    assert (config.slack.transport, config.access.mode) == ("http", "open")


def test_a_change_of_access_restarts_the_pods_and_a_change_of_pools_does_not(default):
    def pod_with(config):
        return pod_of(render({"config": config}))

    assert pod_with({"access": {"mode": "open"}}) != pod_of(default)
    assert pod_with({"pools": [{"name": "a"}]}) == pod_of(default)


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"replica": 3}, "replica"),
        ({"config": {"slack": {"bot_token": "xoxb-inline"}}}, "bot_token"),
        ({"redis": {"external": {"url": "redis://:inline@host"}}}, "url"),
        ({"redis": {"external": {"url": "redis://host", "caSecretName": "ca"}}}, "rediss://"),
    ],
)
def test_a_wrong_value_is_named(values, named):
    with pytest.raises(HelmError, match=named):
        render(values)


@pytest.mark.live
def test_the_bundled_redis_wants_its_password_and_keeps_data_through_a_crash(default, tmp_path):
    (container,) = pod_of(default, "StatefulSet", f"{RELEASE}-redis")["spec"]["containers"]
    arguments = [a.replace("$(REDIS_PASSWORD)", "chosen") for a in container["args"]]

    with RedisServer(tmp_path, "--appendonly", "no", *arguments) as server:
        client = redis.Redis.from_url(server.url, password="chosen")
        client.set("ticket", "accepted")
        server.restart()

        assert client.get("ticket") == b"accepted"
        with pytest.raises(redis.AuthenticationError):
            server.client.get("ticket")


@pytest.mark.live
@pytest.mark.parametrize("values", [{}, EVERY_OPTION], ids=["default", "every option"])
def test_helm_installs_it_under_the_restricted_pod_security_standard(control_plane, kube, values):
    kube.namespace(NAMESPACE)
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    kube.patch(kube.get("v1", "Namespace", NAMESPACE), {"metadata": {"labels": restricted}})
    reach = ["--kubeconfig", control_plane.kubeconfig]

    helm("install", RELEASE, DEPLOY / "chart", "--values", "-", *reach, values=values)
    try:
        expected = 2 if values else 3
        wait_until(lambda: len(kube.list("v1", "Pod", NAMESPACE)) == expected, "admitted pods")
        client = connect(ClusterConfig(kubeconfig=kubeconfig_of_release(control_plane)))
        assert read_cluster(client).unread == ()
    finally:
        helm("uninstall", RELEASE, *reach)
