"""The five commands and their exports, from a dump and with no other service."""

import csv
import io
import json
from pathlib import Path

import pytest

from tests.support.builders import node, running
from tests.views.support import two_teams
from whyqueued.cli.main import main

pytestmark = pytest.mark.slow

CASES = sorted((Path(__file__).parents[1] / "cases").glob("*/cluster.json"))


@pytest.fixture
def run(tmp_path, capsys):
    def command(words, objects=None, source=None, status=0):
        dump = tmp_path / "dump.json"
        dump.write_text(json.dumps({"kind": "List", "items": objects or two_teams()}))
        assert main([*words.split(), "--from", str(source or dump)]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return command


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_pools_as_json_is_the_public_array(run):
    [pool] = json.loads(run("pools --pool train -o json"))

    assert pool["name"] == "train"
    assert pool["gpus"] == {"total": 40, "used": 16, "unavailable": 9, "free": 15}
    assert pool["gpu_utilization"] is None
    assert pool["unavailable"] == [{"gpus": 8, "why": "cordoned"}, {"gpus": 1, "why": "unhealthy"}]
    assert pool["query"]["filters"] == {"pool": ["train"]}


def test_an_export_carries_its_filters_units_window_and_time(run):
    words = "tasks -n nlp size=8 --time 24h"

    document, [row] = json.loads(run(f"{words} -o json")), rows(run(f"{words} -o csv"))

    query = document["query"]
    assert query["filters"] == {"project": ["nlp"], "size": ["8"], "time": ["24h"]}
    assert row["filters"] == "project=nlp size=8 time=24h"
    assert query["window"] == {"start": "2026-01-14T12:00:00Z", "end": "2026-01-15T12:00:00Z"}
    assert (row["window_start"], row["window_end"]) == tuple(query["window"].values())
    assert row["queried_at"] == query["queried_at"] == "2026-01-15T12:00:00Z"
    assert query["units"]["tasks"]["age"] == "seconds"
    assert float(row["age (seconds)"]) == document["tasks"][0]["age"] == 30 * 3600
    assert row["gpu_utilization (fraction)"] == ""
    assert "a dump holds no metrics" in row["notes"]


@pytest.mark.parametrize("owner", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " \r=1", "＝1", "a;=1"])
def test_a_cell_cannot_become_a_formula(run, owner):
    work = running(on="a", annotations={"owner": owner})

    [row] = rows(run("tasks -o csv", [node("a"), work]))

    assert row["user"].replace("'", "") == owner.strip()
    assert all(cell[0] not in "=+-@＝\t\r" for cell in row["user"].split(";"))


def test_text_from_the_cluster_cannot_steer_the_terminal(run):
    work = running(on="a", annotations={"owner": "\x1b[2J\nFAKE[red]"})

    assert "[2J FAKE[red]" in (text := run("tasks", [node("a"), work]))
    assert "\x1b" not in text


@pytest.mark.parametrize("dump", CASES[::8], ids=lambda path: path.parent.name)
def test_totals_agree_across_views_exports_and_evidence(run, dump):
    def ask(words):
        return json.loads(run(f"{words} -o json", source=dump))

    pools = {pool["name"]: pool for pool in ask("pools map")}
    used = sum(pool["gpus"]["used"] for pool in pools.values())

    assert sum(task["gpus"] for task in ask("tasks")["tasks"]) == used
    assert sum(user["gpus_now"] for user in ask("users")["users"]) == used
    assert sum(int(r["gpus.used (GPUs)"]) for r in rows(run("pools csv", source=dump))) == used
    for pool in pools.values():
        assert {key: sum(n[key] for n in pool["map"]) for key in pool["gpus"]} == pool["gpus"]


def test_evidence_shows_the_same_pool_and_tasks(run):
    evidence = json.loads(run("explain big -o json"))["evidence"]
    [pool], tasks = json.loads(run("pools train -o json")), json.loads(run("tasks train json"))

    assert evidence[3]["data"].items() >= pool["gpus"].items()
    held = {each["ref"]["name"]: each["gpus"] for each in evidence[4]["data"]["tasks"]}
    assert held == {each["name"]: each["gpus"] for each in tasks["tasks"]}


def test_a_dump_reaches_for_no_configured_service(run, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("redis: {url: 'unix:///absent', password: {file: /absent}}")

    assert "There is no history: a dump holds none" in run(f"users --config {config}")


def test_a_map_can_be_saved_as_a_table_and_a_chart(run, tmp_path):
    table = rows(run(f"pools train map -o csv --chart {tmp_path}/map.png"))

    assert [(row["node"], row["free (GPUs)"]) for row in table[:2]] == [("h3", "8"), ("h2", "4")]
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")


def test_any_table_can_be_exported(run):
    assert [row["why"] for row in rows(run("pools csv --table unavailable"))] == [
        "cordoned",
        "unhealthy",
    ]


REFUSED = {
    "pools --chart x.png": "nothing to draw",
    "pools map --chart /absent/x.png": "No such file",
    "pools -o csv --table nope": "no `nope`",
    "tasks me": "Only Slack knows",
    "disk --over lots": "not a share",
}


@pytest.mark.parametrize(("words", "cause"), REFUSED.items(), ids=REFUSED)
def test_a_refusal_names_its_cause(run, words, cause):
    assert cause in run(words, status=1)
