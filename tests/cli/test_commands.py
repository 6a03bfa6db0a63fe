import json

import pytest

from tests.support.builders import event, node, pending, running, stuck_job

FULL = [node("a"), running(on="a", gpus=8), *stuck_job("x"), *stuck_job("y", namespace="vision")]


def test_flags_may_stand_anywhere(run, save):
    dump = save(*FULL)

    first = run("explain", "job/x", "-n", "ml", "--from", dump, "-o", "json")

    assert first[0] == 0
    assert run("-n", "ml", f"--from={dump}", "explain", "job", "-ojson", "x") == first


def test_json_has_the_public_keys(run, save):
    report = json.loads(run("explain", "x", "--from", save(*FULL), "-o", "json")[1])

    assert report["schema_version"] == 1
    assert report["workload"].items() >= {"kind": "Job", "name": "x", "namespace": "ml"}.items()
    assert report.keys() >= {"stage", "cause", "verdict", "summary", "unread", "evidence"}
    assert report["findings"][0].keys() >= {"cause", "detail", "basis"}
    assert report["fixes"][0].keys() >= {"summary", "who", "simulated", "patch", "steps"}
    assert report["nodes"][0].keys() >= {"name", "fits", "reasons"}
    assert report["schedulable_replicas"] == 0


def test_list_by_namespace_and_with_nodes(run, save):
    def listed(*flags):
        return json.loads(run("list", "--from", save(*FULL), "-o", "json", *flags)[1])

    assert [each["workload"]["name"] for each in listed()] == ["x", "y"]
    assert [each["workload"]["name"] for each in listed("-n", "vision")] == ["y"]
    assert ["nodes" in each for each in (*listed("-A"), *listed("--nodes"))] == [0, 0, 1, 1]
    assert listed("-n", "empty") == []
    assert "Nothing is waiting" in run("list", "--from", save(node("a")))[1]


@pytest.mark.parametrize("output", ["text", "json", "markdown"])
def test_cluster_text_cannot_steer_a_terminal(run, save, output):
    odd = "\x1b[2J\x9b31m\u202e[bold]\n# `x`"
    stuck = pending("x", odd)
    dump = save(node("a", taint=f"k={odd}"), stuck, event(stuck, odd, odd))

    status, out, _ = run("explain", "x", "--from", dump, "-o", output)

    assert status == 0
    assert "[bold]" in out
    assert [each for each in ("\x1b", "\x9b", "\u202e", "\n# `x`") if each in out] == []


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["explain", "nope"], "dump.json: I found no workload named `nope`"),
        (["explain"], "Name one workload"),
        (["explain", "x", "-o", "xml"], "invalid choice"),
        (["explian", "x"], "invalid choice"),
        (["check"], "Give either"),
    ],
)
def test_a_mistake_gets_one_line(run, save, words, said):
    status, out, err = run(*words, "--from", save(*FULL))

    assert status != 0
    assert (out, err.count("\n")) == ("", 1)
    assert said in err


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("poolz: []", "unknown key `poolz`"),
        ("pools: [{name: a, quota: lots}]", "pools[0].quota"),
        ("pools: [{name: a}, {name: a}]", "two pools are named a"),
        ("pools: [{name: a, orders: [{id: o, quantity: 1, expires: soon}]}]", "orders[0]"),
        ("order_warning: 7", "order_warning"),
        ("slack: {bot_token: xoxb-1}", "{env: NAME}"),
        ("pools: [", "not valid YAML"),
        ("pools: []\npools: []", "`pools` is given twice"),
    ],
)
def test_a_bad_config_names_the_file_and_the_key(run, save, tmp_path, text, said):
    (tmp_path / "config.yaml").write_text(text)

    status, _, err = run("list", "--from", save(*FULL), "--config", tmp_path / "config.yaml")

    assert status == 1
    assert "config.yaml" in err
    assert said in err


@pytest.mark.live
def test_explain_reads_a_live_cluster(run, control_plane, kube):
    paused = stuck_job("paused", namespace="default")[0]
    paused["spec"]["suspend"] = True
    kube.create(paused)

    status, out, _ = run(
        "explain", "paused", "--kubeconfig", control_plane.kubeconfig, "-o", "json"
    )

    assert (status, json.loads(out)["cause"]) == (0, "suspended")
