"""The history file, and `waits` over it, through the command line."""

import json

import pytest

from tests.cli.conftest import run, save
from tests.history.jobs import HOUR, full_node
from tests.queues.test_volcano import NODES, queue
from tests.support.builders import NOW, stuck_job
from whyqueued.adapters.history_file import read_history
from whyqueued.errors import UserError

__all__ = ["run", "save"]

CLEAN = """name,namespace,gpus,submitted,started,ended,limit
a,ml,8,2026-01-13T08:00:00Z,2026-01-13T10:00:00Z,2026-01-13T11:00:00Z,7200
b,vision,1,2026-01-14T08:00:00Z,2026-01-14T08:30:00Z,2026-01-14T09:00:00Z,
c,ml,2,2026-01-14T09:00:00Z,2026-01-14T10:00:00Z,2026-01-14T12:00:00Z,
"""
SAVED = {
    "windows": ("\ufeff" + CLEAN.replace("\n", "\r\n")).encode(),
    "semicolons": CLEAN.replace(",", ";").encode(),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "title and empty rows": f"GPU jobs,,\n\n{CLEAN},,,,,,\n".encode(),
    "capitals": CLEAN.replace("name,namespace,gpus", "Name, Namespace, GPUs").encode(),
    "times without a zone": CLEAN.replace("T", " ").replace("Z", "").encode(),
    "day first": CLEAN.replace("2026-01-13T", "13/01/2026 ").replace("Z", "").encode(),
    "exponents": CLEAN.replace("ml,8", "ml,8E+00").replace("7200", "7.2E+03").encode(),
    "limit as a clock": CLEAN.replace("7200", "02:00:00").encode(),
}


@pytest.fixture
def file(tmp_path):
    def file(content=CLEAN, name="history.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path / name)

    return file


@pytest.mark.parametrize("how", SAVED)
def test_it_reads_the_same_however_it_was_saved(file, how):
    assert read_history(file(SAVED[how])) == read_history(file(name="clean.csv"))


@pytest.mark.parametrize(
    ("written", "instead", "named"),
    [
        ("vision,1", "vision,one", "line 3: `gpus`"),
        ("2026-01-14T08:00:00Z", "01/02/2026", "line 3: `submitted`"),
        ("2026-01-14T09:00:00Z,2026-01-14T10", "2026-01-14T11:00:00Z,2026-01-14T10", "line 4"),
        ("2026-01-13T08:00:00Z", "1.7683E+09", "line 2: `submitted`: .* lost digits"),
        (",gpus,", ",cards,", "no `gpus`"),
    ],
)
def test_a_bad_row_is_named_by_its_line(file, written, instead, named):
    with pytest.raises(UserError, match=named):
        read_history(file(CLEAN.replace(written, instead)))


def test_waits_needs_no_cluster_and_covers_the_whole_file(run, file):
    status, out, _ = run("waits", "--history", file(), "-o", "json")

    waits = json.loads(out)
    total = waits["total"]
    assert (status, total["jobs"], total["p50"], total["gpu_hours"]) == (0, 3, HOUR, 18.5)
    assert {e["namespace"]: e["gpu_hours"] for e in waits["by_namespace"]} == {
        "ml": 18,
        "vision": 0.5,
    }


def test_waits_takes_the_dashboards_filters(run, file):
    _, out, _ = run("waits", "size=1-2", "-n", "ml", "--history", file(), "-o", "json")

    assert json.loads(out)["total"]["gpu_hours"] == 2


def test_an_export_reads_back_whole_and_holds_no_formula(run, file):
    original = file(CLEAN.replace("\nb,", "\n=1+1,"))

    _, exported, _ = run("waits", "--history", original, "-o", "csv")

    assert "'=1+1" in exported
    assert read_history(file(exported, "export.csv")) == read_history(original)


def jobs_in_threes(**columns):
    """On each of five days three jobs of an hour come together, and take turns on 8 GPUs."""
    rows = [
        [
            f"job-{day}-{turn}",
            "ml",
            8,
            sent,
            sent + turn * HOUR,
            sent + (turn + 1) * HOUR,
            *columns.values(),
        ]
        for day in range(1, 6)
        for turn in range(3)
        if (sent := round(NOW) - day * 24 * HOUR)
    ]
    header = ["name", "namespace", "gpus", "submitted", "started", "ended", *columns]
    return "\n".join(",".join(map(str, row)) for row in [header, *rows])


def test_the_replay_ranks_what_would_have_helped(run, save, file):
    # One node, so a second saves two of each day's three hours.
    history, dump = file(jobs_in_threes()), save(full_node()[0])

    _, out, _ = run("waits", "nodes=1", "--from", dump, "--history", history, "-o", "json")

    waits = json.loads(out)
    (replay,), best = waits["replays"], waits["what_ifs"][0]
    assert replay["actual_gpu_hours"] == replay["replayed_gpu_hours"] == 5 * 3 * 8
    assert (best["nodes"], best["gpu_hours_saved"]) == (1, 5 * 2 * 8)


def test_the_replay_keeps_to_a_volcano_queues_capability(run, save, file):
    # Four nodes, of which the queue may use one.
    history, dump = file(jobs_in_threes(queue="q")), save(*NODES, queue(cap=8))

    _, out, _ = run("waits", "nodes=1", "--from", dump, "--history", history, "-o", "json")

    waits = json.loads(out)
    best = waits["what_ifs"][0]
    assert waits["replays"][0]["replayed_gpu_hours"] == 5 * 3 * 8
    assert (best["change"], best["gpu_hours_saved"]) == ("quota", 5 * 2 * 8)


def test_explain_forecasts_from_the_file(run, save, file):
    sent = (round(NOW) - day * 24 * HOUR for day in range(2, 30))
    rows = (f"holder-{each},8,{each},{each},{each + 3 * HOUR}" for each in sent)
    history = file("\n".join(["name,gpus,submitted,started,ended", *rows]))
    dump = save(*full_node(), *stuck_job("train", gpus=8))

    _, out, _ = run("explain", "train", "--from", dump, "--history", history, "-o", "json")

    assert json.loads(out)["start"]["p50"] == pytest.approx(NOW + 2 * HOUR, abs=60)
