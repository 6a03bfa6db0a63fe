"""Dumps as people save them."""

import contextlib
import gzip
import io
import json
import random
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.builders import node, pending, running

pytestmark = pytest.mark.slow

CASE = Path(__file__).parents[1] / "cases" / "k8s-four-gpus-on-two-nodes-with-three-free"
TEXT = (CASE / "cluster.json").read_text()
ITEMS = json.loads(TEXT)["items"]


def as_list(items):
    return {"apiVersion": "v1", "items": items, "kind": "List"}


YAML = yaml.safe_dump(as_list(ITEMS))
SAVED = {
    "yaml list": YAML.encode(),
    "yaml documents": yaml.safe_dump_all([*ITEMS, None], explicit_start=True).encode(),
    "reversed": json.dumps(as_list(ITEMS[::-1])).encode(),
    "keys reversed": json.dumps(
        json.loads(TEXT, object_pairs_hook=lambda p: dict(p[::-1]))
    ).encode(),
    "whole numbers with a point": json.dumps(json.loads(TEXT, parse_int=float)).encode(),
    "repeated": json.dumps(as_list(ITEMS * 2)).encode(),
    "bare array": json.dumps(ITEMS).encode(),
    "one object a line": "\n".join(map(json.dumps, ITEMS)).encode(),
    "appended outputs": "".join(json.dumps(as_list([i]), indent=4) + "\n" for i in ITEMS).encode(),
    "appended yaml outputs": "".join(yaml.safe_dump(as_list([each])) for each in ITEMS).encode(),
    "crlf": YAML.replace("\n", "\r\n").encode(),
    "gzip": gzip.compress(TEXT.encode()),
    "a warning first": f"Warning: v1 Endpoints is deprecated in v1.33+\n{TEXT}".encode(),
    "standard error between outputs": "".join(
        f"E0105 09:00:00.1 7 memcache.go:287] no metrics: [\n{json.dumps(as_list([i]), indent=4)}\n"
        for i in ITEMS
    ).encode(),
    "a warning above yaml": f"Warning: deprecated: use another\n{YAML}".encode(),
    "cluster-info dump": "".join(
        f"{json.dumps(as_list([each]), indent=4)}\n"
        "==== START logs for container m of pod a/b ====\n"
        '{"apiVersion": "v1", "kind": "Node"}\n}\n{ cut'
        "==== END logs for container m of pod a/b ====\n"
        for each in ITEMS
    ).encode(),
    "bom": TEXT.encode("utf-8-sig"),
    "powershell json": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "powershell yaml": YAML.replace("\n", "\r\n").encode("utf-16"),
}


def explain(run, source):
    return run("explain", "finetune", "--from", source, "-o", "json")


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_same_answer_however_it_was_saved(run, tmp_path, data):
    (tmp_path / "my dump.txt").write_bytes(data)

    assert explain(run, tmp_path / "my dump.txt") == explain(run, CASE / "cluster.json")


def test_a_folder_and_standard_input(run, tmp_path, monkeypatch):
    for index, item in enumerate(ITEMS):
        (tmp_path / f"{index}.{'yaml' if index % 2 else 'out'}").write_text(yaml.safe_dump(item))
    (tmp_path / "notes.txt").write_text("It has been stuck since noon.")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))

    assert explain(run, tmp_path) == explain(run, "-") == explain(run, CASE / "cluster.json")


def test_a_folder_with_other_files_names_those_that_it_skips(run, tmp_path):
    (tmp_path / "first.json").write_text(json.dumps(as_list(ITEMS[:2])))
    (tmp_path / "rest.json.gz").write_bytes(gzip.compress(json.dumps(as_list(ITEMS[2:])).encode()))
    (tmp_path / "metadata.json").write_text('{"taken_by": "cron"}')
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: chart")
    (tmp_path / "logs.txt").write_text("apiVersion: [")

    mixed, clean = (json.loads(explain(run, at)[1]) for at in (tmp_path, CASE / "cluster.json"))

    skipped = [each["reason"].split()[0] for each in mixed["unread"] if each["kind"] == "file"]
    assert skipped == ["Chart.yaml", "metadata.json"]
    assert (mixed["findings"], mixed["nodes"]) == (clean["findings"], clean["nodes"])


def test_a_folder_with_a_damaged_dump_is_refused(run, tmp_path):
    (tmp_path / "all.json").write_text(TEXT)
    (tmp_path / "pods.json").write_text(TEXT[:2000])

    assert "pods.json: the JSON is truncated" in explain(run, tmp_path)[2]


@pytest.mark.parametrize("source", ["-", CASE / "cluster.json"], ids=["piped", "file"])
def test_within_two_gigabytes_of_address_space(source):
    command = [sys.executable, "-m", "whyqueued", "explain", "finetune", "--from", source]
    limited = ["sh", "-c", 'ulimit -v 2000000 && exec "$@"', "sh", *command, "-o", "json"]

    done = subprocess.run(limited, input=TEXT, capture_output=True, text=True, check=True)

    assert json.loads(done.stdout)["cause"] == "fragmented"


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
LONG_ALIASES = f"kind: Pod\na: &a [{'x' * 99_000}]\nb: &b [{'*a,' * 300}]\nc: [{'*b,' * 300}]\n"
REFUSED = {
    "empty": (b"\n", "empty"),
    "truncated json": (TEXT[: len(TEXT) // 2].encode(), "truncated"),
    "truncated yaml": (YAML[: YAML.rindex("\n- ")].encode(), "truncated"),
    "table": (b"NAME   READY   STATUS\nx-0    0/1     Pending\n", "table output"),
    "deep json": (b'{"items":' + b"[" * 100_000, "too deep"),
    "deep yaml": (b"a: " + b"[" * 100_000, "too deep"),
    "alias bomb": (BOMB.encode(), "too large"),
    "pasted from chat": (f"```json\n{TEXT}```".encode(), "code fence"),
    "tabs": (b"kind: Pod\nspec:\n\tnodeName: a\n", "a tab"),
    "long strings behind aliases": (LONG_ALIASES.encode(), "aliases"),
    "describe": (b"Name:         x-0\nNamespace:    ml\nNode:  <none>\n", "describe output"),
    "truncated gzip": (gzip.compress(TEXT.encode())[:-99], "truncated"),
    "gzip bomb": (gzip.compress(b" " * (30 << 20)), "times its size"),
    "tar": (gzip.compress(bytes(257) + b"ustar" + bytes(999)), "archive"),
    "binary": (bytes(range(128, 256)) * 9, "not UTF-8"),
    "no objects": (json.dumps(as_list([])).encode(), "no Kubernetes objects"),
    "prose": (b"error: You must be logged in to the server", "no Kubernetes objects"),
}


@pytest.mark.parametrize(("data", "said"), REFUSED.values(), ids=REFUSED)
def test_one_message_names_the_file_and_the_cause(run, tmp_path, data, said):
    (tmp_path / "saved.out").write_bytes(data)

    status, out, err = explain(run, tmp_path / "saved.out")

    assert (status, out, err.count("\n")) == (1, "", 1)
    assert "saved.out" in err
    assert said in err


def test_a_file_past_the_limit_is_refused_unread(run, tmp_path):
    with (tmp_path / "huge.json").open("wb") as sparse:
        sparse.truncate(3 << 30)

    assert "larger than the limit" in explain(run, tmp_path / "huge.json")[2]


def test_one_odd_object_is_named_and_fails_nothing_else(run, save):
    odd = running("odd", on="a", memory="lots")

    out = run("explain", "x", "--from", save(node("a", 0), odd, 7, pending("x")), "-o", "json")[1]

    report = json.loads(out)
    assert report["cause"] == "resource_not_advertised"
    assert any("`ml/odd`" in each["reason"] for each in report["unread"])


ODD_VALUES = [None, "", "x", -1, 0, 1.5, 10**30, True, [], {}, [None], {"a": None}, "9" * 40, "-1"]


def places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@pytest.mark.parametrize("seed", range(90))
def test_damaged_fields_never_crash(run, save, seed):
    chance = random.Random(seed)
    cases = sorted(CASE.parent.glob("*/cluster.json"))
    items = json.loads(cases[seed % len(cases)].read_text())["items"]
    for parent, key in chance.sample(list(places(items)), 12):
        with contextlib.suppress(IndexError):
            parent[key] = chance.choice(ODD_VALUES)

    status, out, err = run("list", "--nodes", "--from", save(*items), "-o", "json")

    assert status == 0
    assert "diagnosis failed" not in err
    assert all(len(each["evidence"]) == 7 for each in json.loads(out))
