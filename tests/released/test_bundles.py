"""The release's bundles give the answer that they gave then, under the same JSON keys."""

import json

import pytest

from tests.released.stored import FOLDER, stored
from whyqueued.cli.main import main

BUNDLES = sorted(each.stem for each in FOLDER.glob("*.zip"))
SAME = (
    *("schema_version", "stage", "cause", "verdict", "never", "culprit", "as_of"),
    *("schedulable_replicas", "remaining_quota", "workload", "roles"),
)


def keys(value, path=""):
    if isinstance(value, list):
        return {key for each in value for key in keys(each, path)}
    if isinstance(value, dict):
        return {path}.union(*(keys(each, f"{path}.{name}") for name, each in value.items()))
    return {path}


def holds(now, then):
    """Later versions may add keys."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], each) for name, each in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("name", BUNDLES)
def test_a_released_bundle_replays_to_its_answer(name, capsys):
    then = stored(f"{name}.replay")

    main(["explain", "--from", str(FOLDER / f"{name}.zip"), "-o", "json"])

    now = json.loads(capsys.readouterr().out)
    assert [key for key in SAME if not holds(now[key], then[key])] == []
    assert [(n["name"], n["fits"], n["causes"]) for n in now["nodes"]] == [
        (n["name"], n["fits"], n["causes"]) for n in then["nodes"]
    ]
    assert now["unread"] == then["unread"]
    # Which fixes are offered, and so which patch operations appear, may improve.
    assert {key for key in keys(then) - keys(now) if not key.startswith(".fixes.")} == set()
