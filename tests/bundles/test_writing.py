"""What a bundle holds, and the `bundle` command."""

import json
import subprocess
import sys

import pytest
from msgspec.structs import replace

from tests.bundles.support import files_of, only, replayed
from tests.support.answers import explainer_for
from tests.support.builders import cluster, event, node, running, stuck_job
from whyqueued.access.audience import EVERYTHING
from whyqueued.bundle.events import first_warnings
from whyqueued.bundle.format import decode
from whyqueued.config.policy import Order, PoolConfig
from whyqueued.config.root import Config
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.model.pods import Pod
from whyqueued.services import bundles
from whyqueued.services.bundles import export

pytestmark = pytest.mark.slow

TRAIN = Query("train")
JOB = stuck_job("train", 2, gpus=8, labels={"owner": "user-a"})
FULL = [node("gpu-1"), running("sweep", on="gpu-1", gpus=8, namespace="vision"), *JOB]


def whyqueued(*words, cwd):
    command = [sys.executable, "-m", "whyqueued", *words]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "dump.json").write_text(json.dumps({"kind": "List", "items": FULL}))
    return tmp_path


def test_the_command_writes_a_bundle_that_explain_reads_with_no_name(folder):
    written = whyqueued("bundle", "train", "--from", "dump.json", "--out", "b.zip", cwd=folder)
    replay = whyqueued("explain", "--from", "b.zip", "-o", "json", cwd=folder)

    assert (written.returncode, written.stdout, written.stderr) == (0, "b.zip\n", "")
    assert json.loads(replay.stdout)["cause"] == "capacity_full"
    assert "sweep" not in replay.stdout


def test_the_command_names_other_teams_only_when_asked(folder):
    whyqueued("bundle", "train", "--from", "dump.json", "--show-others", cwd=folder)

    assert "vision/sweep" in replayed(folder / "whyqueued-ml-train.zip").findings[0].detail


@pytest.mark.parametrize(
    ("out", "reason"),
    [
        ("no/b.zip", "No such file or directory"),
        ("./dump.json", "it is the file that is being read"),
    ],
)
def test_the_command_says_why_it_cannot_write(folder, out, reason):
    done = whyqueued("bundle", "train", "--from", "dump.json", "--out", out, cwd=folder)

    assert done.returncode
    assert f"Cannot write {out}: {reason}." in done.stderr


def test_it_holds_the_seven_parts_the_report_and_what_was_checked():
    bundle = export(explainer_for(cluster(*FULL)), TRAIN, only("ml"))

    files = {name: data.decode() for name, data in files_of(bundle.data).items()}
    assert len(bundle.answer.evidence) == 7
    assert all(part.title in files["summary.md"] for part in bundle.answer.evidence)
    assert json.loads(files["report.json"])["nodes"][0]["name"] == "gpu-1"
    assert "free resources on every node" in files["checked.md"]


def test_the_first_warnings_outlive_the_events():
    warnings = [event(pod, "FailedScheduling", "no room", seconds_ago=900) for pod in JOB[1:]]
    warnings.append(event(JOB[1], "FailedScheduling", "still no room"))
    kept = first_warnings(explainer_for(cluster(*FULL, *warnings)).locate(TRAIN, EVERYTHING))

    while_live = export(explainer_for(cluster(*FULL, *warnings)), TRAIN, only("ml"), kept)
    later = export(explainer_for(cluster(*FULL)), TRAIN, only("ml"), kept)

    assert [each.message for each in kept] == ["no room"]
    assert len(json.loads(files_of(while_live.data)["events.json"])) == 3
    assert b"`no room`" in files_of(later.data)["timeline.md"]


def test_kept_warnings_pass_the_access_filter():
    warning = event(JOB[1], "Preempted", "by vision/sweep, with password=hunter2")
    kept = first_warnings(explainer_for(cluster(*FULL, warning)).locate(TRAIN, EVERYTHING))

    bundle = export(explainer_for(cluster(*FULL)), TRAIN, only("ml"), kept)

    (listed,) = json.loads(files_of(bundle.data)["events.json"])
    assert listed["text"] == "by [hidden], with [hidden]=[redacted]"


def test_pseudonyms_agree_within_a_bundle_and_not_between_two(tmp_path):
    pods = [running(on="gpu-1", gpus=4, namespace="vision") for _ in range(2)]
    explainer = explainer_for(cluster(node("gpu-1"), *pods, *JOB))

    def tenants():
        stored = json.loads(files_of(export(explainer, TRAIN, only("ml")).data)["snapshot.json"])
        return {each["namespace"] for each in stored["records"]["Pod"]} - {"ml"}

    first, second = tenants(), tenants()
    assert len(first) == len(second) == 1
    assert first != second


def test_it_carries_its_own_pools_rules_and_none_of_the_other_settings(tmp_path):
    own = PoolConfig(name="own", selector={"kubernetes.io/hostname": "gpu-1"}, users=("user-a",))
    other = PoolConfig(name="far", users=("user-z",), orders=(Order(id="po-77", quantity=8),))
    config = Config(pools=(own, other))
    config = replace(config, redis=replace(config.redis, url="redis://cache.example.com"))

    bundle = export(explainer_for(cluster(*FULL), config=config), TRAIN, only("ml"))

    (tmp_path / "b.zip").write_bytes(bundle.data)
    assert replayed(tmp_path / "b.zip").evidence[5] == bundle.answer.evidence[5]
    stored = files_of(bundle.data)["snapshot.json"]
    assert not any(word in stored for word in (b"user-z", b"po-77", b"cache.example.com"))


def test_a_replay_that_differs_is_declared(monkeypatch):
    roomy = explainer_for(cluster(node("gpu-1", gpus=16), *JOB)).locate(TRAIN, EVERYTHING)
    slice_of = bundles.slice_of
    monkeypatch.setattr(bundles, "slice_of", lambda _, *rest: slice_of(roomy, *rest))

    bundle = export(explainer_for(cluster(*FULL)), TRAIN, only("ml"))

    assert "schedulable replicas" in bundle.differences
    assert b"the result differs in" in files_of(bundle.data)["README.md"]


def test_pods_that_differ_only_in_name_and_place_are_stored_once_and_come_back_whole():
    nodes = [node(f"gpu-{n}") for n in range(3)]
    sweep = [
        running(f"sweep-{n}", on=f"gpu-{n}", gpus=8, labels={"run": "a", "index": str(n)}, age=n)
        for n in range(3)
    ]
    snapshot = cluster(*nodes, *sweep, *JOB)

    stored = files_of(export(explainer_for(snapshot), TRAIN, EVERYTHING).data)["snapshot.json"]

    assert [pod["name"] for pod in json.loads(stored)["records"]["Pod"]] == ["sweep-0", "train-0"]
    again = decode(stored).snapshot
    assert {pod.name: pod for pod in again.all(Pod)} == {p.name: p for p in snapshot.all(Pod)}
