"""The awkward inputs in tests/inputs."""

import json
import re
import resource
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

FOLDER = Path(__file__).parents[1] / "inputs"
PROBES = json.loads((FOLDER / "probes.json").read_text())
REFUSALS = ("refuses_naming", "or_refuses_naming")

HOLDS = {
    "answers": lambda report, _: report["workload"]["name"] == "train",
    "cause": lambda report, causes: report["cause"] in causes,
    "verdict": lambda report, verdicts: report["verdict"] in verdicts,
    "also": lambda report, cause: cause in [each["cause"] for each in report["findings"]],
    "gpus": lambda report, gpus: report["workload"]["gpus"] == gpus,
    "gpus_over": lambda report, gpus: report["workload"]["gpus"] > gpus,
    "total_gpus": lambda pools, gpus: sum(each["gpus"]["total"] for each in pools) == gpus,
    "pods_waiting": lambda report, pods: sum(each["waiting"] for each in report["roles"]) == pods,
    "no_fix_says": lambda report, pattern: (
        not any(fix["simulated"] and re.search(pattern, fix["summary"]) for fix in report["fixes"])
    ),
    "no_patch_path": lambda report, path: all(
        step["path"] != path for fix in report["fixes"] for step in fix["patch"] or ()
    ),
    "or_refuses_naming": lambda report, _: report["workload"]["name"] == "train",
}


@pytest.mark.parametrize("probe", PROBES, ids=lambda each: each["command"].partition(" --from")[0])
def test_probe(probe, run, monkeypatch):
    monkeypatch.chdir(FOLDER)
    expected = probe["expect"]

    status, out, err = run(*probe["command"].split(), "-o", "json")

    if status or "refuses_naming" in expected:
        named = [expected[key] in err for key in REFUSALS if key in expected]
        assert (status, out, named) == (1, "", [True]), err
    else:
        report = json.loads(out)
        assert [key for key, value in expected.items() if not HOLDS[key](report, value)] == []


@pytest.mark.skipif(sys.platform != "linux", reason="others do not enforce the limit")
@pytest.mark.parametrize(
    ("command", "status"),
    [("explain lr-sweep-39 --from sweep.json", 0), ("list -A --from long-aliases.yaml", 1)],
)
def test_two_gigabytes_of_address_space_are_enough(command, status):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (2_000_000 * 1024,) * 2)

    words = [sys.executable, "-m", "whyqueued", *command.split()]
    done = subprocess.run(words, cwd=FOLDER, preexec_fn=limit, capture_output=True, text=True)

    assert (done.returncode, "Traceback" in done.stderr) == (status, False)
