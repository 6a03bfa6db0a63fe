"""Manifests that are held or refused, and blockers that no simulation may forget."""

from dataclasses import replace

import pytest

from tests.fixes.helpers import Advised, resources
from tests.support.builders import (
    GPU,
    cluster,
    event,
    job,
    manifest,
    node,
    pending,
    pod,
    running,
    stuck_job,
)
from whyqueued.diagnosis.fixes import in_other_clusters


def limit_range(**limit):
    return manifest("v1", "LimitRange", "sizes", spec={"limits": [{"type": "Container"} | limit]})


def quota(hard, used=None):
    status = {"hard": hard, "used": used or {}}
    return manifest("v1", "ResourceQuota", "team", spec={"hard": hard}, status=status)


@pytest.mark.parametrize(
    ("rules", "written", "patched"),
    [
        ([], {"limits": {GPU: "0.5"}}, {"requests": {GPU: "1"}, "limits": {GPU: "1"}}),
        ([], {"requests": {GPU: "2"}}, {"requests": {GPU: "2"}, "limits": {GPU: "2"}}),
        (
            [limit_range(max={"memory": "8Gi"})],
            {"requests": {"memory": "4Gi"}, "limits": {"memory": "16Gi"}},
            {"requests": {"memory": "4Gi"}, "limits": {"memory": "8Gi"}},
        ),
        (
            [limit_range(min={"cpu": "500m"})],
            {"requests": {"cpu": "100m"}},
            {"requests": {"cpu": "500m"}},
        ),
        (
            [limit_range(maxLimitRequestRatio={"cpu": "2"})],
            {"requests": {"cpu": "1"}, "limits": {"cpu": "8"}},
            {"requests": {"cpu": "4"}, "limits": {"cpu": "8"}},
        ),
        (
            [limit_range(default={"cpu": "1"})],
            {"requests": {"cpu": "4"}},
            {"requests": {"cpu": "4"}, "limits": {"cpu": "4"}},
        ),
        ([quota({"requests.cpu": "10"})], {}, {"requests": {"cpu": "1"}}),
    ],
)
def test_amounts_that_the_api_server_refuses(rules, written, patched):
    advised = Advised(node("a"), *rules, job("train", **resources(**written)))

    assert advised.patched("SetAmounts")["containers"][0]["resources"] == patched


@pytest.mark.parametrize(
    ("requests", "said"),
    [
        ({"memory": "16Gi"}, "8Gi of memory"),
        ({"memory": "16Gi", "cpu": "4"}, "2 CPUs and 8Gi of memory"),
    ],
)
def test_several_corrections_to_one_container_are_said_once(requests, said):
    rule = limit_range(max={"memory": "8Gi", "cpu": "2"})

    advised = Advised(node("a"), rule, job("train", **resources(requests=requests)))

    assert advised.summaries == [f"Set the request and limit of container `main` to {said}."]


def test_a_misspelt_class_becomes_the_one_that_exists():
    high = manifest("scheduling.k8s.io/v1", "PriorityClass", "training-high", None, value=9)

    advised = Advised(node("a"), high, job("train", priorityClassName="trainig-high"))

    assert advised.patched("ChangeReference")["priorityClassName"] == "training-high"


def test_a_missing_service_account_is_created_rather_than_dropped():
    default = manifest("v1", "ServiceAccount", "default")

    advised = Advised(node("a"), default, job("train", serviceAccountName="uploader"))

    assert advised.summaries == ["Create the ServiceAccount `uploader` in its namespace."]


def test_resuming_keeps_its_place_and_is_not_offered_alone_when_nothing_fits():
    alone = Advised(node("a"), job("train", suspend=True))
    tainted = Advised(node("a", taint=GPU), job("train", suspend=True))

    assert (alone.kinds, alone.report.fixes[0].resubmit) == (["Resume"], False)
    assert [sorted(kind.split("+")) for kind in tainted.kinds] == [["Resume", "Tolerate"]]
    assert tainted.fixes[0].patch


def test_gates_are_the_owners_only_if_the_manifest_has_them():
    gates = [{"name": "example.com/approval"}]
    owner = job("train")

    written = Advised(node("a"), *stuck_job("train", schedulingGates=gates))
    injected = Advised(node("a"), owner, pending("p", owner=owner, schedulingGates=gates))

    assert "schedulingGates" not in written.patched("RemoveGates")
    assert [(each.who, each.patch) for each in injected.fixes] == [("admin", None)]


def test_a_webhooks_refusal_is_not_simulated_away():
    owner = job("train")
    refusal = 'Error creating: admission webhook "policy.example.com" denied the request: no'

    advised = Advised(node("a", taint=GPU), owner, event(owner, "FailedCreate", refusal))

    assert advised.kinds == []
    elsewhere = replace(cluster(node("b")), cluster="other")
    assert in_other_clusters(advised.case, advised.report.findings, [elsewhere]) == ()


def test_an_image_that_cannot_be_pulled_is_not_simulated_away():
    owner, waiting = stuck_job("train", 2, gpus=8)[:2]
    state = {"name": "main", "state": {"waiting": {"reason": "ImagePullBackOff"}}}
    status = {"phase": "Pending", "containerStatuses": [state]}
    placed = pod("placed", status, owner=owner, labels={"app": "train"}, gpus=8, nodeName="a")

    assert Advised(node("a"), owner, waiting, placed).kinds == []


def test_an_absent_scheduler_is_replaced_along_with_the_rest():
    unseen = pod("train", {"phase": "Pending"}, schedulerName="absent")

    advised = Advised(node("a", taint=GPU), unseen)

    assert [sorted(k.split("+")) for k in advised.kinds] == [["Tolerate", "UseDefaultScheduler"]]


def test_without_nodes_a_fix_is_not_called_simulated():
    (fix,) = Advised(job("train", suspend=True)).fixes

    assert (fix.simulated, fix.patch) == (False, None)


def test_in_a_full_cluster_resuming_alone_is_the_way_out():
    advised = Advised(node("a"), running(on="a", gpus=8), job("train", gpus=8, suspend=True))

    assert advised.kinds[advised.answer().leading_fix] == "Resume"
