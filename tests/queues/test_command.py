"""`queue`, and what one team sees of another in a shared line."""

import json
from pathlib import Path

import msgspec
import pytest

from tests.queues.kueue_objects import admitted, kueue, namespace, pod_group, queue, site, waiting
from tests.support.answers import ask, explainer_for
from whyqueued.access.audience import EVERYTHING, Audience
from whyqueued.cli.main import main
from whyqueued.diagnosis.queues.kueue import flavors
from whyqueued.errors import UserError
from whyqueued.services.queues import queue_answer

CASES = Path(__file__).parents[1] / "cases"
TEAM = Audience(grants=frozenset({"ml"}))
SHARED = [
    site(),
    queue(queueingStrategy="StrictFIFO"),
    queue("private", namespace="secret-team"),
    namespace("secret-team"),
    kueue("LocalQueue", "cq", "secret-team", spec={"clusterQueue": "cq"}),
    admitted("secret-run", 4, namespace="secret-team"),
    waiting("secret-plan", gpus=8, priority=7, namespace="secret-team"),
    waiting(),
]


def run(capsys, case, *words):
    status = main(["queue", *words, "--from", str(CASES / case / "cluster.json")])
    return status, capsys.readouterr()


def test_it_shows_quota_line_and_room(capsys):
    status, printed = run(capsys, "kueue-strict-fifo-64-blocks-1")

    assert status == 0
    assert "GPUs: quota 64, used 34, left 30" in printed.out
    assert "1. `research/pretrain-64` (64 GPUs)" in printed.out
    assert "waits behind `research/pretrain-64`" in printed.out
    assert "Schedulable replicas: 30." in printed.out


def test_json(capsys):
    _, printed = run(capsys, "volcano-inqueue-reserves-quota", "nlp", "-o", "json")

    (found,) = json.loads(printed.out)
    assert found["quotas"] == [
        {
            "resource": "nvidia.com/gpu",
            "flavor": None,
            "quota": 16,
            "used": 0,
            "reserved": 16,
            "remaining": 0,
        }
    ]
    assert [(each["work"]["ref"]["name"], each["cause"]) for each in found["line"]] == [
        ("wants-a100", "node_selector_mismatch"),
        ("finetune", "queue_quota_full"),
    ]


def test_a_local_queues_name_finds_its_cluster_queue(capsys):
    _, printed = run(capsys, "kueue-queue-name-typo", "gpu-queue", "-o", "json")

    assert [each["name"] for each in json.loads(printed.out)] == ["vision-cq"]


def test_a_namespace_keeps_the_queues_that_it_uses(capsys):
    _, printed = run(capsys, "kueue-cohort-borrowed", "-n", "speech", "-o", "json")

    assert [each["name"] for each in json.loads(printed.out)] == ["speech-cq"]


def test_an_unknown_name_is_an_error_and_no_queues_is_not(capsys):
    status, printed = run(capsys, "kueue-cohort-borrowed", "nope")
    assert (bool(status), "`nope`" in printed.err) == (True, True)

    status, printed = run(capsys, "k8s-half-a-gpu", "-o", "json")
    assert (status, json.loads(printed.out)) == (0, [])


def test_other_teams_are_sizes_without_names():
    found = queue_answer(explainer_for(SHARED), TEAM, None, None)
    answer = ask("train", SHARED, audience=TEAM)

    assert [each.name for each in found.queues] == ["cq"]
    assert "1. another team's work (8 GPUs)." in found.sections[0].lines
    assert "behind another team's work (8 GPUs)" in answer.summary
    assert "secret" not in repr(found) + msgspec.json.encode(answer).decode()


def test_another_teams_local_queue_is_not_found_by_name():
    hidden = kueue("LocalQueue", "theirs", "secret-team", spec={"clusterQueue": "cq"})

    with pytest.raises(UserError, match="no queue named"):
        queue_answer(explainer_for(SHARED, hidden), TEAM, "theirs", None)


def test_another_teams_cluster_queue_is_not_found_by_name():
    with pytest.raises(UserError, match="no queue named"):
        queue_answer(explainer_for(SHARED), TEAM, "private", None)


def test_a_pod_group_in_line_gets_its_reason():
    found = queue_answer(explainer_for(site(), queue(), pod_group(3, 3)), TEAM, None, None)

    assert [each.cause for each in found.queues[0].line] == ["queue_quota_too_small"]


def test_deactivated_work_is_shown_outside_the_line():
    found = queue_answer(
        explainer_for(site(), queue(), waiting(spec={"active": False})), TEAM, None, None
    )

    assert [each.ref.name for each in found.queues[0].set_aside] == ["train"]


def test_a_long_line_is_cut_for_slack():
    jobs = [waiting(f"job-{index}", gpus=8, age=100 - index) for index in range(14)]

    found = queue_answer(
        explainer_for(site(), queue(), admitted("a", 8), jobs), EVERYTHING, "cq", None
    )

    assert found.sections[0].lines[-1] == "And 4 more."


def test_the_work_on_a_line_grows_with_its_length_not_its_square(monkeypatch):
    attempts, real = [], flavors.assign
    monkeypatch.setattr(flavors, "assign", lambda *args: attempts.append(1) or real(*args))
    jobs = [waiting(f"job-{index}", gpus=8, cpu=f"{index + 1}m") for index in range(200)]

    listing = explainer_for(site(), queue(), admitted("a", 4), jobs).waiting(EVERYTHING)

    assert sorted(each.line["position"] for each in listing.answers) == list(range(1, 201))
    assert max(len(each.line["ahead"]) for each in listing.answers) == 50
    assert len(attempts) <= 5 * 200


@pytest.mark.parametrize(
    "case", [*CASES.glob("kueue-*"), *CASES.glob("volcano-*")], ids=lambda c: c.name
)
def test_every_recording_shows_its_quota(capsys, case):
    status, printed = run(capsys, case.name)

    assert (status, printed.err) == (0, "")
    assert "GPUs: quota" in printed.out
