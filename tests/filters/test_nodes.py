"""Rules about the node itself. tests/differential holds the same against the real scheduler."""

from dataclasses import replace

import pytest

from tests.claims.verdicts import fit, verdicts
from tests.differential.features.base import REQUIRED
from tests.support.builders import cluster, manifest, node, pending, running, stamp, succeeded
from whyqueued.model.records import Unread

DAEMONS = manifest("apps/v1", "DaemonSet", "agent")


def init(cpu, *, sidecar=False):
    policy = {"restartPolicy": "Always"} if sidecar else {}
    return {"name": f"init-{cpu}", "resources": {"requests": {"cpu": str(cpu)}}, **policy}


def terminating(pod):
    return pod | {"metadata": pod["metadata"] | {"deletionTimestamp": stamp()}}


def nominated(name, to, **more):
    pod = pending(name, **more)
    pod["status"]["nominatedNodeName"] = to
    return pod


def shrinking(has, **more):
    pod = running(on="a", **more)
    pod["status"]["containerStatuses"] = [
        {"name": "main", "ready": True, "resources": {"requests": {"cpu": str(has)}}}
    ]
    return pod


RESOURCES = {
    "exactly enough": ([running(on="a", gpus=7)], {}, None),
    "full": ([running(on="a", gpus=8)], {}, "NotEnoughFree"),
    "finished pods hold nothing": ([succeeded(on="a", gpus=8)], {}, None),
    "terminating pods do": ([terminating(running(on="a", gpus=8))], {}, "NotEnoughFree"),
    "and so does a pod that is still shrinking": ([shrinking(8)], {}, "NotEnoughFree"),
    "larger than the node": ([], {"gpus": 9}, "NodeTooSmall"),
    "DaemonSet pods never leave": ([running(on="a", owner=DAEMONS)], {"cpu": 8}, "NodeTooSmall"),
    "another resource": ([], {"resource": "nvidia.com/mig-1g.5gb"}, "NotAdvertised"),
    "the pod limit": ([running(on="a") for _ in range(3)], {}, "AtPodLimit"),
    "an init container before a sidecar": (
        [],
        {"initContainers": [init(8), init(2, sidecar=True)]},
        None,
    ),
    "an init container after a sidecar": (
        [],
        {"initContainers": [init(2, sidecar=True), init(8)]},
        "NodeTooSmall",
    ),
    "overhead": ([], {"cpu": 8, "overhead": {"cpu": "1m"}}, "NodeTooSmall"),
    "pod-level requests": ([], {"resources": {"requests": {"cpu": "9"}}}, "NodeTooSmall"),
    "room promised to an equal": ([nominated("next", "a", gpus=8)], {}, "NotEnoughFree"),
    "room promised to a lesser pod": ([nominated("next", "a", gpus=8)], {"priority": 1}, None),
}


@pytest.mark.parametrize(("others", "spec", "expected"), RESOURCES.values(), ids=RESOURCES)
def test_resources(others, spec, expected):
    snapshot = cluster(node("a", cpu=8, pods=3), *others, pending("train", **spec))

    assert verdicts(snapshot) == ({"a": [expected]} if expected else {})


def test_a_pod_is_not_kept_from_the_room_promised_to_it():
    assert verdicts(cluster(node("a"), nominated("train", "a", gpus=8))) == {}


def test_a_lost_gpu_is_told_from_a_small_node():
    snapshot = cluster(node("a", healthy_gpus=7), node("b", gpus=7), pending("train", gpus=8))

    assert verdicts(snapshot) == {"a": ["DevicesLost"], "b": ["NodeTooSmall"]}


def test_a_node_whose_pods_could_not_be_read_is_never_a_fit():
    snapshot = cluster(node("a"), node("b", gpus=0), pending("train"))

    found = fit(replace(snapshot, is_dump=False, unread=(Unread("Pod", "forbidden"),)))

    assert (found.fitting, found.unknown, found.replicas) == ([], ["a"], None)


TAINTS = {
    "none": ({"taint": "team=x"}, None, "Untolerated"),
    "another value": ({"taint": "team=x"}, {"key": "team", "value": "y"}, "Untolerated"),
    "any value": ({"taint": "team=x"}, {"key": "team", "operator": "Exists"}, None),
    "another effect": (
        {"taint": "team=x:NoExecute"},
        {"operator": "Exists", "effect": "NoSchedule"},
        "Untolerated",
    ),
    "a mere preference": ({"taint": "team=x:PreferNoSchedule"}, None, None),
    "a fault": ({"taint": "node.kubernetes.io/disk-pressure"}, None, "OutOfService"),
    "a cordon": ({"cordoned": True}, None, "OutOfService"),
    "a tolerated cordon": ({"cordoned": True}, {"operator": "Exists"}, None),
}


@pytest.mark.parametrize(("state", "toleration", "expected"), TAINTS.values(), ids=TAINTS)
def test_taints(state, toleration, expected):
    pod = pending("train", tolerations=[toleration] if toleration else [])

    assert verdicts(cluster(node("a", **state), pod)) == ({"a": [expected]} if expected else {})


def term(operator, *values, key="generation", part="matchExpressions"):
    return {part: [{"key": key, "operator": operator, "values": values}]}


TERMS = {
    "In": ([term("In", "9")], ["old"]),
    "NotIn takes a node without the label": ([term("NotIn", "9")], ["bare", "new"]),
    "Exists": ([term("Exists")], ["new", "old"]),
    "DoesNotExist": ([term("DoesNotExist")], ["bare"]),
    "Gt compares numbers": ([term("Gt", "9")], ["new"]),
    "Lt": ([term("Lt", "10")], ["old"]),
    "terms are alternatives": ([term("In", "9"), term("DoesNotExist")], ["bare", "old"]),
    "an empty term matches nothing": ([{}], []),
    "by name": ([term("In", "new", key="metadata.name", part="matchFields")], ["new"]),
}


@pytest.mark.parametrize(("terms", "expected"), TERMS.values(), ids=TERMS)
def test_node_affinity(terms, expected):
    snapshot = cluster(
        node("old", labels={"generation": "9"}),
        node("new", labels={"generation": "10"}),
        node("bare"),
        pending("train", affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}),
    )

    assert fit(snapshot).fitting == expected


def test_every_reason_is_given_and_the_funnel_counts_each_node_once():
    snapshot = cluster(
        node("a", gpus=0, taint="team=x"),
        node("b", taint="team=x", labels={"pool": "train"}),
        node("c", labels={"pool": "train"}),
        pending("train", nodeSelector={"pool": "train"}),
    )

    assert verdicts(snapshot)["a"] == ["LabelMismatch", "Untolerated", "NotAdvertised"]
    assert [left for _, left in fit(snapshot).funnel()] == [3, 2, 1]


def test_the_term_that_could_match_speaks_for_the_others():
    terms = [{}, term("In", "9")]
    pod = pending("train", affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}})

    (why,) = fit(cluster(node("a"), pod)).reasons("a")

    assert why.unmet.key == "generation"


def asking(name, **more):
    limits = {"nvidia.com/gpu": "1", name: "1"}
    return pending("train", container={"resources": {"limits": limits}}, **more)


ALIKE = {
    "rdma/ib": ("rdma/hca_shared",),
    "hugepages-1Gi": ("hugepages-2Mi",),
    "vpc.amazonaws.com/efaa": ("vpc.amazonaws.com/efa",),
    "amazonaws.com/efa": ("vpc.amazonaws.com/efa",),
    "vpc.amazonaws.com/pod-eni": (),
}


@pytest.mark.parametrize(("wanted", "expected"), ALIKE.items())
def test_resources_with_a_like_name_are_offered_instead(wanted, expected):
    extra = dict.fromkeys(["rdma/hca_shared", "hugepages-2Mi", "vpc.amazonaws.com/efa"], "4")

    (why,) = fit(cluster(node("a", extra=extra), asking(wanted))).reasons("a")

    assert why.offered == expected


@pytest.mark.parametrize(
    ("scheduler", "expected"),
    [("hami-scheduler", "NotModelled"), ("default-scheduler", "NotAdvertised")],
)
def test_a_share_of_a_card_is_left_to_the_scheduler_that_hands_it_out(scheduler, expected):
    pod = asking("nvidia.com/gpumem", schedulerName=scheduler)

    assert verdicts(cluster(node("a"), pod)) == {"a": [expected]}
