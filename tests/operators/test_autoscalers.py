"""Whether a new node will come. Messages follow the autoscalers' source."""

import pytest
import yaml

from tests.support.answers import ask, causes, findings_text
from tests.support.builders import GPU, event, job, manifest, node, pending, running
from whyqueued.access.audience import Audience

POD = pending("train", "0/1 nodes are available: 1 Insufficient nvidia.com/gpu.")
CPU_ONLY = [node("cpu-1", gpus=0)]
FULL = [node("gpu-1", gpus=1), running(on="gpu-1")]
ABSENT, COMING, BLOCKED = "resource_not_advertised", "scale_up_in_progress", "scale_up_blocked"
STOCK_OUT = "ZONE_RESOURCE_POOL_EXHAUSTED"


def autoscaler(reason, message, seconds_ago=10):
    return event(POD, reason, message, source="cluster-autoscaler", seconds_ago=seconds_ago)


def triggered(seconds_ago=60):
    message = "pod triggered scale-up: [{https://example.com/groups/l4 0->1 (max: 4)}]"
    return autoscaler("TriggeredScaleUp", message, seconds_ago)


def declined(reasons):
    return autoscaler("NotTriggerScaleUp", f"pod didn't trigger scale-up: {reasons}")


def status_map(text):
    return manifest(
        "v1", "ConfigMap", "cluster-autoscaler-status", "kube-system", data={"status": text}
    )


def status(state="NoActivity", *, ready=0, target=0, most=4, error=""):
    counts = {"registered": {"ready": ready}}
    group = {
        "name": "https://example.com/groups/l4",
        "health": {"nodeCounts": counts, "cloudProviderTarget": target, "maxSize": most},
        "scaleUp": {"status": state, "backoffInfo": {"errorMessage": error}},
    }
    return status_map(yaml.safe_dump({"nodeGroups": [group]}))


OLD_STATUS = status_map("""Cluster-autoscaler status at 2026-01-15 12:00:00 +0000 UTC:
NodeGroups:
  Name:        l4
  Health:      Healthy (ready=1 unready=0 (resourceUnready=0) registered=1 cloudProviderTarget=1 \
(minSize=0, maxSize=1))
               LastProbeTime:      2026-01-15 12:00:00 +0000 UTC
               LastTransitionTime: 2026-01-15 11:00:00 +0000 UTC
  ScaleUp:     NoActivity (ready=1 cloudProviderTarget=1)
""")
GROUP_FAILED = event(status(), "FailedToScaleUpGroup", f"Scale-up failed for group l4: {STOCK_OUT}")


def karpenter(reason, message, seconds_ago=10):
    return event(POD, reason, message, source="karpenter", seconds_ago=seconds_ago)


def node_pool(name="gpu", *, used=0, limit=8, taints=()):
    spec = {"limits": {GPU: limit}, "template": {"spec": {"taints": list(taints)}}}
    written = {"resources": {GPU: str(used)}}
    return manifest("karpenter.sh/v1", "NodePool", name, None, spec=spec, status=written)


def claim(*conditions, name="gpu-abc"):
    written = [dict(zip(("type", "status", "reason"), each, strict=False)) for each in conditions]
    more = {"labels": {"karpenter.sh/nodepool": "gpu"}, "status": {"conditions": written}}
    return manifest("karpenter.sh/v1", "NodeClaim", name, None, age=60, **more)


NOMINATED = karpenter("Nominated", "Pod should schedule on: nodeclaim/gpu-abc")
LAUNCHED = ("Launched", "True")
AT_LIMIT = "Failed to schedule pod, all available instance types exceed limits for nodepool"

CASES = {
    "a pool scales from zero": ([*CPU_ONLY, triggered()], [ABSENT, COMING], "wait", "`l4`"),
    "a full pool grows": ([*FULL, triggered()], ["capacity_full", COMING], "wait", "`l4`"),
    "a node was asked for long ago": (
        [*CPU_ONLY, triggered(3000)],
        [ABSENT, COMING],
        "needs_admin",
        "overdue",
    ),
    "a slow node is still expected": (
        [*CPU_ONLY, triggered(3000), status("InProgress", target=1)],
        [ABSENT, COMING],
        "wait",
        "on the way",
    ),
    "the node came and was taken": (
        [*FULL, triggered(), status(ready=1, target=1)],
        ["capacity_full"],
        "wait",
        "",
    ),
    "only the status knows of the refusal": (
        [*CPU_ONLY, triggered(), status("Backoff", error=STOCK_OUT)],
        [ABSENT, BLOCKED],
        "needs_admin",
        STOCK_OUT,
    ),
    "only the status's event knows of the refusal": (
        [*CPU_ONLY, triggered(), status(), GROUP_FAILED],
        [ABSENT, BLOCKED],
        "needs_admin",
        STOCK_OUT,
    ),
    "a new attempt follows a refusal": (
        [*CPU_ONLY, autoscaler("FailedScaleUp", "GCE out of resources", 600), triggered()],
        [ABSENT, COMING],
        "wait",
        "",
    ),
    "at its maximum, running work still ends": (
        [*FULL, declined("1 max node group size reached"), OLD_STATUS],
        ["capacity_full", BLOCKED],
        "wait",
        "may not grow `l4`",
    ),
    "no group suits it": (
        [*CPU_ONLY, declined("2 Insufficient nvidia.com/gpu"), status_map("{{ not YAML")],
        [ABSENT, BLOCKED],
        "needs_admin",
        "no kind of node",
    ),
    "Karpenter launches a node": (
        [*CPU_ONLY, NOMINATED, claim(LAUNCHED)],
        [ABSENT, COMING],
        "wait",
        "`gpu`",
    ),
    "Karpenter names a node that is already up": (
        [*FULL, NOMINATED, claim(LAUNCHED, ("Initialized", "True"))],
        ["capacity_full"],
        "wait",
        "",
    ),
    "Karpenter's node lacks the resource": (
        [
            *CPU_ONLY,
            NOMINATED,
            claim(LAUNCHED, ("Initialized", "Unknown", "ResourceNotRegistered")),
        ],
        [ABSENT, BLOCKED],
        "needs_admin",
        "device plugin",
    ),
    "Karpenter deleted the claim that the cloud refused": (
        [*CPU_ONLY, NOMINATED, event(claim(), "InsufficientCapacityError", STOCK_OUT)],
        [ABSENT, BLOCKED],
        "needs_admin",
        STOCK_OUT,
    ),
    **{
        f"a NodePool is at its limit: {spelling}": (
            [*CPU_ONLY, node_pool(used=8), karpenter("FailedScheduling", AT_LIMIT + spelling)],
            [ABSENT, BLOCKED],
            "needs_admin",
            "may give `gpu` 8 GPUs in all, and it has 8",
        )
        for spelling in (': "gpu"', " (NodePool=gpu)")
    },
    "the NodePool at its limit is one that it cannot use": (
        [
            *FULL,
            node_pool(used=8, taints=[{"key": "team", "effect": "NoSchedule"}]),
            karpenter("FailedScheduling", f'{AT_LIMIT}: "gpu"'),
        ],
        ["capacity_full", BLOCKED],
        "wait",
        "no kind of node",
    ),
    "the scheduler's FailedScheduling is not Karpenter's": (
        [*FULL, event(POD, "FailedScheduling", AT_LIMIT, source="default-scheduler")],
        ["capacity_full"],
        "wait",
        "",
    ),
}


@pytest.mark.parametrize(("objects", "expected", "verdict", "words"), CASES.values(), ids=CASES)
def test_findings_and_verdict(objects, expected, verdict, words):
    answer = ask(POD, *objects, audience=Audience(grants=frozenset({"ml"})))

    assert (causes(answer), answer.verdict) == (expected, verdict)
    assert words in findings_text(answer)


def test_an_empty_pool_is_not_blamed_on_the_device_plugin_or_the_pods_size():
    answer = ask(POD, node("small", gpus=0, memory="512Mi"), triggered())

    assert (causes(answer), answer.never) == ([ABSENT, COMING], False)
    assert "plugin" not in findings_text(answer)


@pytest.mark.parametrize("pool", [status(), node_pool()], ids=["node group", "NodePool"])
def test_work_that_no_autoscaler_has_seen_is_not_called_hopeless(pool):
    answer = ask(job("train"), *CPU_ONLY, pool)

    assert (answer.cause, answer.verdict, answer.never) == (ABSENT, "unknown", False)


def test_a_group_at_its_maximum_does_not_excuse_a_wrong_selector():
    typo = pending("train", "didn't match", nodeSelector={"pool": "l44"})
    nodes = [node("gpu-1", labels={"pool": "l4"}), status(ready=1, target=1, most=1)]

    answer = ask(typo, *nodes, declined("1 max node group size reached"))

    assert (answer.cause, answer.verdict) == ("node_selector_mismatch", "change_job")


@pytest.mark.parametrize(
    "refusal",
    [
        declined("1 node(s) had untolerated taint {node.cilium.io/agent-not-ready: true}"),
        karpenter(
            "FailedScheduling",
            'Failed to schedule pod, incompatible with nodepool "gpu", '
            "did not tolerate ebs.csi.aws.com/agent-not-ready=:NoExecute",
        ),
    ],
    ids=["cluster autoscaler", "Karpenter"],
)
def test_nobody_is_told_to_tolerate_a_start_up_taint(refusal):
    answer = ask(POD, *CPU_ONLY, refusal, audience=Audience(grants=frozenset({"ml"})))

    assert answer.verdict == "needs_admin"
    assert "agent-not-ready" in answer.way_out
    assert "toleration" not in findings_text(answer)
