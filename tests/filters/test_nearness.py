"""The main cause is what stops the pod on the nodes nearest to fitting."""

import pytest

from tests.support.builders import NAMESPACE, cluster, node, pending, running
from whyqueued.diagnosis.nearness import nearness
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
    "an idle small node beside a full one": ([*FULL, node("a", gpus=2)], Cause.CAPACITY_FULL),
}


@pytest.mark.parametrize(("objects", "expected"), CASES.values(), ids=CASES)
def test_nearest_cause(objects, expected):
    snapshot = cluster(*objects, pending("train", gpus=4))

    nearest = nearness(snapshot.get(Pod, "train", NAMESPACE), snapshot).groups[0]

    assert nearest.causes == (expected,)
