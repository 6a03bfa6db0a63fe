"""Nodes, quotas and pool rules."""

from dataclasses import replace

import pytest

from tests.fixes.helpers import MODEL, Advised, pod_rule
from tests.fixes.test_manifest import quota
from tests.support.builders import GPU, cluster, job, manifest, node, running, stuck_job
from whyqueued.config.policy import Order, PoolConfig
from whyqueued.diagnosis.fixes import in_other_clusters, repaired
from whyqueued.diagnosis.nodes.health import out_of_service
from whyqueued.model.controllers import WorkType

GPUS = f"requests.{GPU}"


def test_only_as_many_nodes_are_repaired_as_it_needs():
    cordoned = [node(name, cordoned=True) for name in "abcd"]

    advised = Advised(*cordoned, running(on="a", gpus=8), *stuck_job("train", 2, gpus=8))

    assert advised.summaries[0] == "Reopen (uncordon) nodes `b` and `c`."


def test_repair_mends_faults_and_keeps_reservations():
    snapshot = cluster(
        node("down", ready="Unknown", taint="node.kubernetes.io/unreachable"),
        node("lost", healthy_gpus=6, taint="team=vision", cordoned=True),
        node("silent", 0, labels={"nvidia.com/gpu.count": "4"}),
    )

    nodes = repaired(snapshot, [*snapshot.nodes, "unknown"]).nodes

    assert [out_of_service(each.node) for each in nodes.values()] == [None] * 3
    assert [each.free[GPU] for each in nodes.values()] == [8, 8, 4]
    assert [taint.key for taint in nodes["lost"].node.taints] == ["team"]


@pytest.mark.parametrize(
    ("more", "count"), [({}, 2), ({"affinity": pod_rule("podAntiAffinity", {"app": "train"})}, 4)]
)
def test_nodes_to_add(more, count):
    advised = Advised(node("a"), running(on="a", gpus=8), *stuck_job("train", 4, gpus=4, **more))

    assert advised.fact("AddNodes").count == count


def test_a_new_node_runs_its_daemons_too():
    agent = manifest("apps/v1", "DaemonSet", "agent")

    advised = Advised(
        node("a", cpu=16),
        running(on="a", gpus=0, cpu=2, owner=agent),
        running(on="a", gpus=8),
        *stuck_job("train", 2, cpu=8),
    )

    assert advised.fact("AddNodes").count == 2


def test_a_quota_is_raised_by_what_is_lacking_and_more_nodes_are_ruled_out():
    advised = Advised(
        node("a"), quota({GPUS: "4"}, {GPUS: "3"}), running(on="a", gpus=3), job("train", gpus=4)
    )

    assert advised.kinds == ["FewerGpus", "RaiseNamespaceQuota", "EndWork"]
    assert advised.fact("RaiseNamespaceQuota").after == {GPUS: 7}
    assert "More nodes would not help: a quota holds it back." in advised.answer().facts


def test_passing_the_quota_is_no_fix_while_no_node_fits():
    advised = Advised(
        node("a"),
        running(on="a", gpus=8, namespace="other"),
        quota({GPUS: "2"}),
        job("train", gpus=4),
    )

    starting = [
        kind for kind, fix in zip(advised.kinds, advised.fixes, strict=True) if fix.simulated
    ]
    assert starting
    assert all("+" in kind for kind in starting)


@pytest.mark.parametrize(
    ("rules", "summary"),
    [
        ({"users": ("bo",)}, "Add `ada` to the users of pool `H100`."),
        ({"workload_types": (WorkType.INFERENCE,)}, "Allow training work in pool `H100`."),
        (
            {"personal_quotas": {"*": 2}},
            "Raise the personal quota of `ada` in pool `H100` from 2 to 4 GPUs.",
        ),
        ({"quota": 2}, "Raise the quota of pool `H100` from 2 to 4 GPUs."),
        (
            {"orders": (Order(id="o-1", quantity=8, expires="2025-01-01"),)},
            "Renew order `o-1` for 8 GPUs in pool `H100`.",
        ),
    ],
)
def test_pool_rules(rules, summary):
    advised = Advised(
        node("h", labels={MODEL: "H100"}),
        job("train", gpus=4, labels={"owner": "ada"}),
        pools=[PoolConfig(name="H100", **rules)],
        draft=True,
    )

    assert summary in advised.summaries


def test_only_pools_that_the_owner_may_use_are_offered():
    advised = Advised(
        *(node(model.lower(), labels={MODEL: model}) for model in ("A10", "A100", "H100", "L4")),
        job("train", labels={"owner": "ada"}, nodeSelector={MODEL: "H100"}),
        pools=[PoolConfig(name=name, users=("bo",)) for name in ("A10", "A100", "H100")],
        draft=True,
    )

    assert advised.kinds == ["OtherModel", "AuthorizeUser"]
    assert advised.fact("OtherModel").after.values == ("L4",)


def test_advice_suits_the_pool():
    def kinds(mode):
        return Advised(
            node("h1", labels={MODEL: "H100"}),
            node("h2", labels={MODEL: "H100"}),
            node("a", 6, labels={MODEL: "A100"}, taint=GPU),
            running(on="h1", gpus=4),
            running(on="h2", gpus=4),
            *stuck_job("train", gpus=5, nodeSelector={MODEL: "H100"}),
            pools=[PoolConfig(name="H100", mode=mode)],
        ).kinds

    shared, dedicated = kinds("shared"), kinds("dedicated")

    assert shared.index("FewerGpus") < shared.index("EndWork") < shared.index("AddNodes")
    assert "OtherModel+Tolerate" in shared[:3]
    assert dedicated.index("MoveWork") < dedicated.index("AddNodes") < dedicated.index("FewerGpus")


def test_another_cluster_must_have_room_and_the_namespace():
    def other(name, *objects, namespace="ml"):
        found = cluster(manifest("v1", "Namespace", namespace, None), node("a"), *objects)
        return replace(found, cluster=name, region="eu")

    here = Advised(node("a"), running(on="a", gpus=8), *stuck_job("train"))
    others = [other("full", running(on="a", gpus=8)), other("shut", namespace="x"), other("free")]

    (fix,) = in_other_clusters(here.case, here.report.findings, others)

    assert (fix.steps[0].fact.cluster, fix.steps[0].fact.region) == ("free", "eu")
