import json
from pathlib import Path

import pytest
import redis
import requests
import yaml

from tests.deploy.generate import MEND, SCHEMA, values_schema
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
from tests.support.prometheus_server import PrometheusServer
from tests.support.redis_server import RedisServer
from whyqueued.cli.main import main
from whyqueued.config.clusters import ClusterConfig
from whyqueued.config.load import load_config
from whyqueued.kube.client import connect
from whyqueued.kube.listing import read_cluster

pytestmark = pytest.mark.slow

EXTERNAL = {"url": "rediss://bot@redis.example.com:6380/2", "caSecretName": "redis-ca"}
RELEASED_CHART = Path(__file__).parent / "released" / "chart"
RELEASED_OPTIONS = {
    "config": {"slack": {"transport": "http", "workers": "4"}, "access": {"mode": "open"}},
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
OPENSHIFT = {"podSecurityContext": {"runAsUser": None, "runAsGroup": None, "fsGroup": None}}
IN_ZONE = {"matchExpressions": [{"key": "zone", "operator": "Exists"}]}
EVERY_OPTION = (
    RELEASED_OPTIONS
    | OPENSHIFT
    | {
        "extraEnv": [{"name": "TZ", "value": "Europe/Berlin"}],
        "extraEnvFrom": [{"configMapRef": {"name": "more"}}],
        "podLabels": {"team": "platform"},
        "affinity": {
            "nodeAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [IN_ZONE]}
            }
        },
        "topologySpreadConstraints": [
            {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}
        ],
        "priorityClassName": "system-cluster-critical",
        "securityContext": {"readOnlyRootFilesystem": False},
        "proxy": {"httpsProxy": "http://proxy.example.com:3128", "noProxy": "10.0.0.0/8"},
        "networkPolicy": {
            "enabled": True,
            "ingressFrom": [{"namespaceSelector": {"matchLabels": {"role": "edge"}}}],
            "egress": [{"ports": [{"port": 443}]}],
        },
    }
)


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


def test_the_command_the_chart_and_the_image_have_one_version(default, capsys):
    chart = yaml.safe_load((DEPLOY / "chart" / "Chart.yaml").read_text())
    (container,) = pod_of(default)["spec"]["containers"]

    with pytest.raises(SystemExit):
        main(["--version"])

    assert capsys.readouterr().out == f"whyqueued {chart['version']}\n"
    assert container["image"] == f"whyqueued:{chart['version']}"


@pytest.mark.live
def test_the_monitor_finds_the_service_and_prometheus_takes_the_rules(tmp_path):
    manifests = render({"serviceMonitor": {"enabled": True}, "prometheusRule": {"enabled": True}})
    monitor, service = manifests["ServiceMonitor", RELEASE]["spec"], manifests["Service", RELEASE]
    rules = tmp_path / "rules.yaml"
    rules.write_text(yaml.safe_dump(manifests["PrometheusRule", RELEASE]["spec"]))

    with PrometheusServer(tmp_path, {"rule_files": [str(rules)]}) as prometheus:
        (loaded,) = requests.get(f"{prometheus.url}/api/v1/rules").json()["data"]["groups"]

    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] in {each["name"] for each in service["spec"]["ports"]}
    assert "WhyqueuedSweepLate" in {each["name"] for each in loaded["rules"]}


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


def test_only_a_change_that_the_server_does_not_reload_restarts_the_pods(default):
    def pod_with(config):
        return pod_of(render({"config": config}))

    assert pod_with({"alerts": {"interval": "1m"}}) != pod_of(default)
    assert pod_with({"pools": [{"name": "a"}], "access": {"mode": "open"}}) == pod_of(default)


def test_the_usual_pod_settings_arrive():
    pod = pod_of(render(EVERY_OPTION | {"podAnnotations": {"prometheus.io/scrape": "false"}}))
    (container,) = pod["spec"]["containers"]
    env = {each["name"]: each["value"] for each in container["env"]}

    for key in ("affinity", "priorityClassName", "topologySpreadConstraints"):
        assert pod["spec"][key] == EVERY_OPTION[key]
    assert pod["metadata"]["labels"]["team"] == "platform"
    assert pod["metadata"]["annotations"]["prometheus.io/scrape"] == "false"
    assert (env["TZ"], env["HTTPS_PROXY"]) == ("Europe/Berlin", "http://proxy.example.com:3128")
    assert {"10.0.0.0/8", ".svc"} <= set(env["NO_PROXY"].split(","))
    assert container["envFrom"][1:] == EVERY_OPTION["extraEnvFrom"]
    assert container["securityContext"]["readOnlyRootFilesystem"] is False


@pytest.mark.parametrize("values", [OPENSHIFT, {"podSecurityContext": None}])
def test_the_platform_can_be_left_to_pick_the_user(values):
    manifests = render(values)

    for pod in (pod_of(manifests), pod_of(manifests, "StatefulSet", f"{RELEASE}-redis")):
        assert not {"runAsUser", "runAsGroup", "fsGroup"} & set(pod["spec"]["securityContext"])


def test_the_account_and_its_rights_may_each_be_made_elsewhere():
    theirs = render({"serviceAccount": {"create": False, "name": "reader"}})
    (subject,) = theirs["ClusterRoleBinding", f"{NAMESPACE}:{RELEASE}"]["subjects"]
    kinds = {kind for kind, _ in render({"rbac": {"create": False}})}

    assert pod_of(theirs)["spec"]["serviceAccountName"] == subject["name"] == "reader"
    assert "ServiceAccount" not in {kind for kind, _ in theirs}
    assert kinds & {"ServiceAccount", "ClusterRole", "ClusterRoleBinding"} == {"ServiceAccount"}


def test_sentinel_reaches_the_configuration(tmp_path):
    url = "rediss+sentinel://a:26379,b:26379/main"
    external = {"url": url, "sentinelPassword": True, "caSecretName": "ca"}

    config = config_in(render({"redis": {"external": external}}), tmp_path).redis

    assert config.sentinels.addresses == [("a", 26379), ("b", 26379)]
    assert config.sentinel_password.env == "REDIS_SENTINEL_PASSWORD"


def test_the_committed_schema_follows_the_config_types():
    assert json.loads(SCHEMA.read_text()) == values_schema(), MEND


def test_the_schema_takes_what_the_loader_takes(tmp_path):
    order = {"id": "a", "quantity": "8", "expires": "30 Jun 2027"}
    pools = [{"name": "a", "mode": "DEDICATED", "orders": [order]}]
    given = {"pools": pools, "order_warning": "2D", "slack": {"port": 3000}}

    config = config_in(render({"config": given}), tmp_path)

    assert (config.pools[0].mode, config.pools[0].orders[0].expires) == ("dedicated", "2027-06-30")


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"replica": 3}, "replica"),
        ({"config": {"slack": {"bot_token": "xoxb-inline"}}}, "bot_token"),
        ({"redis": {"external": {"url": "redis://:inline@host"}}}, "url"),
        ({"redis": {"external": {"url": "redis://host", "caSecretName": "ca"}}}, "rediss://"),
        ({"redis": {"external": {"sentinelPassword": True}}}, r"redis\+sentinel://"),
        ({"config": {"acess": {"mode": "open"}}}, "acess"),
        ({"config": {"access": {"mode": "all"}}}, "access.mode"),
        ({"config": {"alerts": {"rules": [{"after": "soon"}]}}}, "after"),
        ({"config": {"slack": {"port": 8080}}}, "sets config.slack.port"),
        ({"config": {"redis": {"url": "redis://mine"}}}, "config.redis.url.*redis.external"),
        ({"config": {"redis": {"password": {"file": "/p"}}}}, "sets config.redis.password"),
        ({"podLabels": {"app.kubernetes.io/name": "bot"}}, "sets podLabels"),
        ({"proxy": {"httpProxy": "p"}, "extraEnv": [{"name": "no_proxy"}]}, "sets no_proxy"),
        ({"serviceAccount": {"create": False}}, "serviceAccount.name"),
        ({"ingress": {"host": "a"}, "networkPolicy": {"enabled": True}}, "ingressFrom"),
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


@pytest.mark.live
@pytest.mark.parametrize(
    ("values", "how"),
    [({}, ["--reuse-values"]), (RELEASED_OPTIONS, ["--values", "-"])],
    ids=["defaults reused", "every option given again"],
)
def test_it_upgrades_the_released_chart_and_keeps_its_settings(control_plane, kube, values, how):
    kube.namespace(NAMESPACE)
    reach = ["--kubeconfig", control_plane.kubeconfig]
    kinds = [("apps/v1", "Deployment"), ("apps/v1", "StatefulSet"), ("v1", "Service")]

    def installed():
        found = [each for kind in kinds for each in kube.list(*kind, NAMESPACE)]
        settings = kube.get("v1", "ConfigMap", RELEASE, NAMESPACE)["data"]
        return found, settings

    helm("install", RELEASE, RELEASED_CHART, "--values", "-", *reach, values=values)
    try:
        (bot, *others), settings = installed()
        helm("upgrade", RELEASE, DEPLOY / "chart", *how, *reach, values=values)
        (new_bot, *new_others), new_settings = installed()
        client = connect(ClusterConfig(kubeconfig=kubeconfig_of_release(control_plane)))
        assert read_cluster(client).unread == ()
    finally:
        helm("uninstall", RELEASE, *reach)

    assert new_settings == settings
    # Redis is neither replaced nor restarted.
    assert [(each["metadata"]["uid"], each["spec"]) for each in new_others] == [
        (each["metadata"]["uid"], each["spec"]) for each in others
    ]
    old, new = (each["spec"]["template"]["spec"] for each in (bot, new_bot))
    (old_container,), (new_container,) = old.pop("containers"), new.pop("containers")
    assert old_container.pop("image") != new_container.pop("image")
    assert old.items() <= new.items()
    assert old_container.items() <= new_container.items()
