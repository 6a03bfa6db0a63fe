"""The recorded clusters, through the command line."""

import json
from pathlib import Path

import pytest

from whyqueued.cli.main import main

CASES = sorted(path.parent for path in (Path(__file__).parents[1] / "cases").glob("*/expect.json"))


def expected(case):
    return json.loads((case / "expect.json").read_text())


def explain(capsys, case, *flags, dump=None):
    wanted = expected(case)
    source = str(dump or case / "cluster.json")
    status = main(
        ["explain", wanted["target"], "-n", wanted["namespace"], "--from", source, *flags]
    )
    printed = capsys.readouterr()
    assert (status, printed.err) == (0, "")
    return printed.out


def test_the_cases_are_there():
    assert len(CASES) >= 90


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_recorded_case(case, capsys):
    wanted = expected(case)

    report = json.loads(explain(capsys, case, "-o", "json"))
    text = explain(capsys, case).partition("Still unable to resolve")[0].lower()

    assert report["cause"] in wanted["cause"]
    assert report["stage"] == wanted["stage"]
    assert report["verdict"] in wanted.get("verdict", [report["verdict"]])
    assert {each["cause"] for each in report["findings"]} >= set(wanted.get("also", ()))
    if "schedulable_replicas" in wanted:
        assert report["schedulable_replicas"] == wanted["schedulable_replicas"]
    assert [name for name in wanted.get("mentions", ()) if name.lower() not in text] == []
    assert [part["number"] for part in report["evidence"] if part["lines"]] == [1, 2, 3, 4, 5, 6, 7]
    assert all(report[line] for line in ("summary", "way_out"))


@pytest.mark.parametrize(
    "case",
    [case for case in CASES if expected(case)["stage"] == "scheduling"],
    ids=lambda case: case.name,
)
def test_scheduling_cause_stands_without_events_and_messages(case, capsys, tmp_path):
    def without_messages(fields):
        return {key: value for key, value in fields.items() if key != "message"}

    dump = json.loads((case / "cluster.json").read_text(), object_hook=without_messages)
    dump["items"] = [each for each in dump["items"] if each["kind"] != "Event"]
    (tmp_path / "silent.json").write_text(json.dumps(dump))

    report = json.loads(explain(capsys, case, "-o", "json", dump=tmp_path / "silent.json"))

    assert report["cause"] in expected(case)["cause"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_list_has_what_waits(case, capsys):
    report = json.loads(explain(capsys, case, "-o", "json"))

    assert main(["list", "-A", "--from", str(case / "cluster.json"), "-o", "json"]) == 0

    listed = {
        each["workload"]["uid"]: each["cause"] for each in json.loads(capsys.readouterr().out)
    }
    if report["stage"] == "not_waiting":
        assert report["workload"]["uid"] not in listed
    elif report["stage"] != "exited":
        assert listed[report["workload"]["uid"]] == report["cause"]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("k8s-image-pull-secret-missing", "the secret `ghcr-pull`"),
        ("wild-hami-card-memory-taken", "share a GPU"),
    ],
)
def test_wording_of_the_way_out(name, said, capsys):
    (case,) = (each for each in CASES if each.name == name)

    assert said in json.loads(explain(capsys, case, "-o", "json"))["way_out"]


@pytest.mark.parametrize(
    "name", ["wild-jobset-restart-held-by-dead-node", "wild-finished-rayjob-keeps-gpus"]
)
def test_the_headline_asks_for_nothing_that_the_way_out_does_without(name, capsys):
    (case,) = (each for each in CASES if each.name == name)

    assert " is stuck:" in json.loads(explain(capsys, case, "-o", "json"))["summary"]
