"""The main cause is what stops the pod on the nodes nearest to fitting."""

import pytest

from tests.filters.test_nodes import asking
from tests.support.builders import NAMESPACE, cluster, node, pending, running
from whyqueued.diagnosis.scheduler.nearness import nearness
from whyqueued.model.causes import Cause
from whyqueued.model.pods import Pod

FULL = [node("full"), running(on="full", gpus=8)]
CASES = {
    "a few tainted GPU nodes among many without GPUs": (
        [*(node(f"cpu-{n}", gpus=0) for n in range(9)), node("a", taint="team=x")],
        Cause.TAINT_NOT_TOLERATED,
    ),
    "an idle control plane beside a full node": (
        [*FULL, node("a", taint="node-role.kubernetes.io/control-plane")],
        Cause.CAPACITY_FULL,
    ),
    "an idle cordoned node beside a full one": (
        [*FULL, node("a", cordoned=True)],
        Cause.NODES_UNAVAILABLE,
    ),
    "a cordoned node that has also lost its GPUs": (
        [*FULL, node("a", cordoned=True, healthy_gpus=0)],
        Cause.CAPACITY_FULL,
    ),
    "silent GPUs that would be too few anyway": (
        [node("a", gpus=2), node("b", gpus=2, healthy_gpus=0)],
        Cause.LARGER_THAN_ANY_NODE,
    ),
    "no node offers GPUs, and no plugin runs": (
        [node("a", healthy_gpus=0)],
        Cause.RESOURCE_NOT_ADVERTISED,
    ),
    "a plugin that runs has given up on every GPU": (
        [node("a", healthy_gpus=0), running("nvidia-device-plugin-x", on="a", gpus=0)],
        Cause.NODES_UNAVAILABLE,
    ),
    "an idle small node beside a full one": ([*FULL, node("a", gpus=2)], Cause.CAPACITY_FULL),
}


@pytest.mark.parametrize(("objects", "expected"), CASES.values(), ids=CASES)
def test_nearest_cause(objects, expected):
    snapshot = cluster(*objects, pending("train", gpus=4))

    nearest = nearness(snapshot.get(Pod, "train", NAMESPACE), snapshot).groups[0]

    assert nearest.causes == (expected,)


def test_a_node_with_the_gpus_is_nearer_than_one_with_only_the_network_card():
    others = [node(name, gpus=0, extra={"rdma/ib": "1"}) for name in "bc"]
    snapshot = cluster(node("a"), *others, asking("rdma/ib"))

    assert nearness(snapshot.get(Pod, "train", NAMESPACE), snapshot).groups[0].nodes == ["a"]
