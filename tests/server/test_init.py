import json
import re
from urllib.parse import parse_qs, urlsplit

import jsonschema
import pytest
import yaml

from tests.support.builders import cluster, job, manifest, node, pending, running
from tests.support.chart import DEPLOY, RELEASE, render
from whyqueued.cli.main import main
from whyqueued.config.load import load_config
from whyqueued.config.policy import Policy
from whyqueued.diagnosis.nodes.pools import pools_of
from whyqueued.server.doctor.names import unmatched_names
from whyqueued.services.survey import Survey

MODEL, GKE_POOL = "nvidia.com/gpu.product", "cloud.google.com/gke-nodepool"
OBJECTS = [
    node("a", labels={GKE_POOL: "train", MODEL: "H100"}),
    # The model's label is on a node of another pool too, so it cannot select this one.
    node("b", labels={MODEL: "H100"}),
    node("c", 4, labels={MODEL: "1e3"}),
    node("d", 0, labels={GKE_POOL: "system"}),
    running("one", on="a", namespace="vision", labels={"example.com/submitted-by": "ada"}),
    pending("two", namespace="no", labels={"example.com/submitted-by": "bob", "user": "bob"}),
    job("held", namespace="123", suspend=True, labels={"app.kubernetes.io/created-by": "tool"}),
    running("web", on="d", namespace="shop", gpus=0, labels={"owner": "web-team"}),
    manifest("kueue.x-k8s.io/v1beta2", "ClusterQueue", "research", None, spec={}),
]


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "draft.yaml").write_text(text)
        return load_config(tmp_path / "draft.yaml")

    return load


def test_the_draft_holds_what_the_cluster_does_and_doctor_agrees(run, load):
    status, draft = run("init", OBJECTS)
    config, snapshot = load(draft), cluster(*OBJECTS)

    assert status == 0
    assert config.access.channels == {"CHANNELID": ("123", "no", "vision")}
    assert config.owner_labels == ("example.com/submitted-by", "user")
    assert {each.name: each.selector for each in config.pools} == {
        "1e3": {MODEL: "1e3"},
        "H100": {},
        "train": {GKE_POOL: "train"},
    }
    assert re.search("# Found: Kueue.*research", draft)
    assert pools_of(snapshot, config).of_node == pools_of(snapshot, Policy()).of_node
    assert list(unmatched_names(config, [Survey(snapshot)])) == []


def test_every_commented_setting_loads(run, load):
    _, draft = run("init", [node("a", 0)])

    config = load(re.sub(r"# (?= *(- \{|[a-z_]+:( |$)))", "", draft, flags=re.MULTILINE))

    assert config.access.channels == {"CHANNELID": ("default",)}
    assert all((config.alerts.rules, config.redis.url, config.prometheus.url))
    assert config.access.email_domain


def test_text_from_the_cluster_cannot_add_a_setting(run, load):
    odd = "x\ntemplates: /etc # \u2028deadline: 9s"

    config = load(run("init", [node("a", labels={MODEL: odd})])[1])

    assert (config.templates, config.deadline) == (None, load("").deadline)
    assert config.pools[0].name == odd


def test_helm_takes_it_as_values(run, load):
    _, values = run("init --helm --channel C0123ABCD", OBJECTS)

    config = load(render(values)["ConfigMap", RELEASE]["data"]["config.yaml"])

    assert config.access.channels == {"C0123ABCD": ("123", "no", "vision")}
    assert config.pools == load(run("init", OBJECTS)[1]).pools


def test_a_channel_name_is_refused(run):
    status, said = run("init --channel #gpu-help", OBJECTS)

    assert (status, "give a channel ID" in said) == (1, True)


def test_the_link_carries_the_manifest(run):
    (link,) = re.findall(r"https://api\.slack\.com\S+", run("init", OBJECTS)[1])

    (packed,) = parse_qs(urlsplit(link).query)["manifest_json"]

    assert json.loads(packed) == yaml.safe_load((DEPLOY / "slack/socket-mode.yaml").read_text())


def test_the_schema_takes_the_draft_and_refuses_a_misspelt_key(run, capsys):
    main(["init", "--schema"])
    schema = json.loads(capsys.readouterr().out)

    jsonschema.validate(yaml.safe_load(run("init", OBJECTS)[1]), schema)
    with pytest.raises(jsonschema.ValidationError, match="acess"):
        jsonschema.validate({"acess": {}}, schema)
