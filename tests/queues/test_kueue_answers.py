"""Whom a Kueue answer names, who must act, and which fixes it may offer."""

import pytest

from tests.queues.kueue_objects import (
    KUEUE,
    RACK,
    admitted,
    condition,
    flavor,
    kueue,
    namespace,
    pod_group,
    queue,
    racks,
    said,
    served,
    settings,
    site,
    submitted,
    waiting,
)
from tests.support.answers import ask, causes, check, findings_text, fixes_text
from tests.support.builders import job, manifest, node, pending, running

IN_ONE_RACK = {"topologyRequest": {"required": RACK}}
TWO_FLAVORS = [site(), flavor("spare"), queue(flavors={"gpu": 8, "spare": 8})]
OVER_LIMIT_RANGE = said("resources didn't satisfy LimitRange constraints: spec", "Misconfigured")


def evicted(reason, message="", **status):
    return {"conditions": [condition("Evicted", True, reason, message)], **status}


def lender(nominal, lends):
    return queue("other", {"nominalQuota": nominal, "lendingLimit": lends}, cohortName="all")


def labelled_inside():
    work = job("train", suspend=True)
    work["spec"]["template"]["metadata"]["labels"][f"{KUEUE}/queue-name"] = "cq"
    return work


def admitted_nowhere():
    work = admitted("train", 8, on=None)
    return [work, pending("train-0", gpus=8, owner=work[0], nodeSelector={"model": "h100"})]


CASES = {
    "a lending limit is named": (
        [site(), queue(gpus=4, cohortName="all"), lender(16, 2), waiting(gpus=8)],
        ("queue_quota_too_small", "change_job"),
        "`other` lends only 2 of its 16",
    ),
    "a queue on hold still lends": (
        [
            site(),
            queue(gpus=4, cohortName="all"),
            queue("other", 4, cohortName="all", stopPolicy="Hold"),
            admitted("a", 4),
            waiting(gpus=8),
        ],
        ("queue_quota_full", "wait"),
        "`ml/a`",
    ),
    "the flavor that lacks least is the one described": (
        [TWO_FLAVORS, admitted("a", 8), admitted("b", 6, on="n2", using="spare"), waiting(gpus=4)],
        ("queue_quota_full", "wait"),
        "has 2 of its 8 left",
    ),
    "priority evicts nothing by default": (
        [site(), queue(), admitted("a", 8), waiting(priority=9)],
        ("queue_quota_full", "wait"),
        "`withinClusterQueue: Never`",
    ),
    "a holder that has not started is pointed out": (
        [site(), queue(), admitted("a", 8, on=None), waiting()],
        ("queue_quota_full", "wait"),
        "without running yet: `ml/a`",
    ),
    "fair sharing evicts where the plain rules would not": (
        [
            site(),
            settings(fairSharing={"preemptionStrategies": ["LessThanInitialShare"]}),
            queue(gpus=0, cohortName="all", preemption={"reclaimWithinCohort": "Any"}),
            queue("other", 0, cohortName="all"),
            queue("idle", 8, cohortName="all"),
            admitted(
                "a",
                8,
                to="other",
                conditions=[
                    condition("Evicted", True, "Preempted", "(UID: Workload-ml-job-train)")
                ],
            ),
            waiting(),
        ],
        ("queue_quota_full", "wait"),
        "has evicted `ml/a`",
    ),
    "it names the ClusterQueue instead of its LocalQueue": (
        [
            site(),
            queue("team")[0],
            kueue("LocalQueue", "gpus", "ml", spec={"clusterQueue": "team"}),
            waiting(to="team"),
        ],
        ("queue_missing", "change_job"),
        "`team` is a ClusterQueue",
    ),
    "its namespace has no queue at all": (
        [site(), queue(namespace="other"), waiting()],
        ("queue_missing", "needs_admin"),
        "create a queue",
    ),
    "the label is on the pod template": (
        [site(), queue(), labelled_inside()],
        ("suspended", "change_job"),
        "only on its pod template",
    ),
    "its pods' PriorityClass is missing": (
        [
            site(),
            queue(),
            manifest("scheduling.k8s.io/v1", "PriorityClass", "high", None, value=5),
            submitted(priorityClassName="hihg"),
        ],
        ("reference_missing", "change_job"),
        "`hihg`",
    ),
    "Kueue refuses its requests": (
        [site(), queue(), waiting(status=OVER_LIMIT_RANGE)],
        ("requests_not_allowed", "change_job"),
        "LimitRange",
    ),
    "a head with refused requests blocks a strict line": (
        [
            site(),
            queue(queueingStrategy="StrictFIFO"),
            waiting("head", age=900, status=OVER_LIMIT_RANGE),
            waiting(),
        ],
        ("queue_head_of_line", "needs_admin"),
        "`ml/head`",
    ),
    "a rejected check is named after its reset": (
        [
            site(),
            queue(),
            waiting(
                spec={"active": False},
                status=evicted(
                    "DeactivatedDueToAdmissionCheck",
                    admissionChecks=[{"name": "budget", "message": "Reset. Previously: Rejected"}],
                ),
            ),
        ],
        ("workload_deactivated", "needs_admin"),
        "turned down by the check `budget`",
    ),
    "it used up its running time": (
        [
            site(),
            queue(),
            waiting(
                spec={"active": False},
                status=evicted("DeactivatedDueToMaximumExecutionTimeExceeded"),
            ),
        ],
        ("workload_deactivated", "change_job"),
        "max-exec-time-seconds",
    ),
    "no node has the flavor's labels": (
        [
            namespace(),
            node("n1"),
            flavor(nodeLabels={"model": "h100"}),
            queue(),
            admitted_nowhere(),
        ],
        ("node_selector_mismatch", "needs_admin"),
        "admitted in flavor `gpu`",
    ),
    "a cordon leaves no rack large enough": (
        [
            racks(1, 1),
            node("a2", labels={RACK: "a"}, cordoned=True),
            queue(gpus=99),
            waiting(replicas=2, gpus=8, pods=IN_ONE_RACK),
        ],
        ("queue_topology", "needs_admin"),
        "Cordoned or not ready: `a2`",
    ),
    "a node without the rack label is named": (
        [racks(1), node("stray"), queue(gpus=99), waiting(replicas=2, gpus=8, pods=IN_ONE_RACK)],
        ("queue_topology", "needs_admin"),
        "give `stray` the label `example.com/rack`",
    ),
    "work outside Kueue fills the rack": (
        [
            racks(2, 1),
            queue(gpus=99),
            running("server", on="a1"),
            waiting(replicas=2, gpus=8, pods=IN_ONE_RACK),
        ],
        ("queue_topology", "wait"),
        "in use by `ml/server`",
    ),
}


@pytest.mark.parametrize(("objects", "outcome", "mention"), CASES.values(), ids=CASES)
def test_cause_verdict_and_words(objects, outcome, mention):
    answer = ask("train", objects)

    assert (answer.cause, answer.verdict) == outcome
    assert mention in findings_text(answer)


def test_a_provisioning_check_brings_its_own_nodes():
    provisioning = kueue(
        "AdmissionCheck", "nodes", spec={"controllerName": f"{KUEUE}/provisioning-request"}
    )
    status = {
        "conditions": [condition("QuotaReserved", True)],
        "admissionChecks": [{"name": "nodes", "state": "Pending"}],
    }
    work = admitted("train", 8, on=None, status=status)
    work[0]["spec"]["suspend"] = True

    answer = ask("train", namespace(), flavor(), node("cpu-only", 0), queue(), provisioning, work)

    assert (causes(answer), answer.verdict) == (["admission_check_pending"], "wait")


def test_a_victim_is_told_whom_it_made_room_for():
    victim = waiting(gpus=8, status=evicted("Preempted", "(UID: Workload-ml-job-boss, JobUID: x)"))

    answer = ask("train", site(), queue(), admitted("boss", 8), victim)

    assert "to make room for `ml/boss`" in " ".join(answer.facts)


def test_an_incomplete_group_leads_even_on_full_nodes():
    answer = ask("group-0", site(1), queue(), admitted("a", 8), pod_group(2, 3))

    assert causes(answer) == ["gang_incomplete", "capacity_full"]


UNCHANGED = {
    "a pod group that is too large": ([queue(), pod_group(3, 3)], "group-0"),
    "a pod group that lacks a pod": ([queue(gpus=99), pod_group(2, 3)], "group-0"),
    "a job that Kueue has not picked up": ([queue(), admitted("a", 1), submitted()], "train"),
}


@pytest.mark.parametrize(("objects", "name"), UNCHANGED.values(), ids=UNCHANGED)
def test_submitting_it_again_is_no_fix(objects, name):
    assert "unchanged" not in fixes_text(ask(name, site(), objects))


def test_a_draft_of_one_pod_asks_for_its_whole_group():
    (first,) = pod_group(1, 3)
    del first["spec"]["schedulingGates"]

    assert check(first, site(), queue()).cause == "queue_quota_too_small"


def test_a_server_does_not_wait_for_its_own_replicas():
    answer = ask("serve", site(), queue(), served(2, 2))

    assert (answer.cause, answer.verdict) == ("queue_quota_full", "change_job")
    assert "Raise the quota of queue `cq` by 8 GPUs" in fixes_text(answer)


def test_a_servers_pods_may_take_different_flavors():
    deployment, *_ = served(0, 4)

    assert check(deployment, TWO_FLAVORS).cause == "none"


def test_a_request_without_quota_can_be_dropped():
    disk = {"resources": {"requests": {"cpu": "1", "ephemeral-storage": "1Gi"}}}
    roomy = node("disk", extra={"ephemeral-storage": "1Ti"})

    answer = ask("train", site(), roomy, queue(), waiting(container=disk))

    path = "/spec/template/spec/containers/0/resources/requests/ephemeral-storage"
    assert list(answer.fixes[0].patch) == [{"op": "remove", "path": path}]


def test_a_mistyped_priority_class_is_corrected():
    work = submitted(labels={f"{KUEUE}/priority-class": "hihg"})

    answer = ask("train", site(), queue(), kueue("WorkloadPriorityClass", "high", value=9), work)

    assert [step["value"] for step in answer.fixes[0].patch] == ["high"]


def test_a_small_job_ahead_counts_after_a_large_one_was_refused():
    ahead = [waiting("large", gpus=8, age=900), waiting("small", gpus=4, age=800)]

    answer = ask("train", site(), queue(), admitted("a", 4), ahead, waiting(gpus=4))

    assert answer.cause == "queue_head_of_line"
    assert "not after `ml/small`" in findings_text(answer)


@pytest.mark.parametrize(
    ("attempt", "refusal", "verdict"),
    [
        (1, "out of stock", "wait"),
        (3, "out of stock", "needs_admin"),
        (1, "Quota exceeded", "needs_admin"),
    ],
)
def test_a_provisioning_request_is_blocked_if_it_keeps_failing_or_its_reason_stays(
    attempt, refusal, verdict
):
    owner, workload = waiting()
    workload["status"] = admitted("train", 1)[1]["status"] | {
        "conditions": [condition("QuotaReserved", "True")],
        "admissionChecks": [{"name": "nodes", "state": "Pending"}],
    }
    request = manifest(
        "autoscaling.x-k8s.io/v1",
        "ProvisioningRequest",
        f"train-nodes-{attempt}",
        owner=workload,
        status={"conditions": [condition("Failed", "True", message=refusal)]},
    )

    answer = ask("train", site(), queue(), owner, workload, request)

    assert (answer.cause, answer.verdict) == ("admission_check_pending", verdict)
