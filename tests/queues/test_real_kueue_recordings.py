"""What a real Kueue did: a sample of random worlds, and one world for each past disagreement."""

import json
from pathlib import Path

import pytest

from tests.differential.kueue_recordings import predicted, probes_in, recorded
from whyqueued.cli.main import main

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
CASES = sorted((HERE / "kueue_cases").iterdir())
OUTCOMES = {"pending": "waits", "admitted": "starts", "preempts": "preempts"}
RECORDINGS = sorted((HERE / "kueue_recordings").iterdir())


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.name)
def test_check_gives_kueues_outcome_and_victims(path):
    probes = probes_in(path)

    assert len(probes) > 10
    assert list(map(predicted, probes)) == list(map(recorded, probes))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_recorded_world(case, capsys):
    wanted = json.loads((case / "expect.json").read_text())
    is_draft = "manifest" in wanted
    asked = ["check", "-f", str(case / "job.yaml")] if is_draft else ["explain", wanted["target"]]

    main([*asked, "-n", wanted["namespace"], "--from", str(case / "cluster.json"), "-o", "json"])

    answer = json.loads(capsys.readouterr().out)
    assert answer["cause"] in wanted["cause"]
    assert answer["outcome"] == OUTCOMES.get(wanted.get("outcome"))
    victims = [f"{each['namespace']}/{each['name']}" for each in answer["victims"]]
    assert sorted(victims) == sorted(wanted.get("victims", ()))
    assert [name for name in wanted.get("mentions", ()) if name not in json.dumps(answer)] == []
    in_place = [f for f in answer["fixes"] if f["simulated"] and "again" not in (f["cost"] or "")]
    assert wanted.get("failed_fix") not in [each["summary"] for each in in_place]
