"""Changes to where a pod may run."""

import pytest

from tests.fixes.helpers import HOST, MODEL, ZONE, Advised, node_rule, pod_rule
from tests.support.builders import GPU, job, node, pending, running, stuck_job


def test_a_toleration_is_appended_to_those_it_has():
    own = {"key": "spot", "operator": "Exists"}

    advised = Advised(node("a", taint=f"{GPU}=present"), *stuck_job("train", tolerations=[own]))

    added = {"key": GPU, "operator": "Equal", "value": "present", "effect": "NoSchedule"}
    assert advised.patched("Tolerate")["tolerations"] == [own, added]
    assert "reserved" not in advised.summaries[0]
    assert "place in line" in advised.fixes[0].cost


def test_someone_elses_nodes_are_flagged_and_come_after_a_smaller_size():
    advised = Advised(
        node("theirs", taint="team=vision"),
        node("ours"),
        running(on="ours", gpus=4),
        *stuck_job("train", gpus=8),
    )

    assert "if you are allowed" in advised.fix("Tolerate").summary
    assert advised.kinds.index("Tolerate") > advised.kinds.index("FewerGpus")


@pytest.mark.parametrize(
    "taint",
    [
        "node-role.kubernetes.io/control-plane",
        "node.kubernetes.io/not-ready",
        "node.kubernetes.io/disk-pressure",
        "example.com/gpu=unhealthy",
        "ToBeDeletedByClusterAutoscaler=1",
    ],
)
def test_fault_and_control_plane_taints_are_never_tolerated(taint):
    advised = Advised(node("a", taint=taint), *stuck_job("train"))

    assert not any("Tolerate" in kind for kind in advised.kinds)


@pytest.mark.parametrize(
    ("written", "kind", "corrected"),
    [
        ({MODEL: "h100"}, "ChangeSelector", {MODEL: "NVIDIA-H100"}),
        ({MODEL: "NVIDIA-A100"}, "OtherModel", {MODEL: "NVIDIA-H100"}),
        ({"nvidia.com/gpu-product": "NVIDIA-H100"}, "ChangeSelector", {MODEL: "NVIDIA-H100"}),
        ({"disk": "ssd", MODEL: "NVIDIA-H100"}, "DropSelector", {MODEL: "NVIDIA-H100"}),
        ({HOST: "gone"}, "DropSelector", {}),
    ],
)
def test_selectors(written, kind, corrected):
    advised = Advised(
        node("a", labels={MODEL: "NVIDIA-H100"}), *stuck_job("train", nodeSelector=written)
    )

    assert advised.kinds == [kind]
    assert advised.patched(kind)["nodeSelector"] == corrected


def test_another_model_is_offered_when_its_own_is_full():
    advised = Advised(
        node("h", labels={MODEL: "H100"}),
        node("a", labels={MODEL: "A100"}),
        running(on="h", gpus=8),
        *stuck_job("train", gpus=8, nodeSelector={MODEL: "H100"}),
    )

    assert advised.kinds == ["OtherModel", "EndWork", "AddNodes"]


def test_node_affinity_keeps_its_other_requirements():
    zone = {"key": ZONE, "operator": "Exists"}
    spot = {"key": "spot", "operator": "DoesNotExist"}
    affinity = node_rule({"matchExpressions": [zone, spot]})

    advised = Advised(
        node("a", labels={ZONE: "z", "spot": "yes"}), *stuck_job("train", affinity=affinity)
    )

    assert advised.patched("DropSelector")["affinity"] == node_rule({"matchExpressions": [zone]})


def test_a_draft_pinned_to_a_full_node_loses_its_node_name():
    advised = Advised(
        node("a"), node("b"), running(on="a", gpus=8), job("train", nodeName="a"), draft=True
    )

    assert "nodeName" not in advised.patched("DropSelector")
    assert not advised.report.fixes[0].resubmit


def test_a_selector_that_the_cluster_added_is_not_the_owners_to_change():
    owner = job("train")
    pod = pending("train-0", owner=owner, nodeSelector={"injected": "yes"})

    assert Advised(node("a"), owner, pod).kinds == []


def test_every_obstacle_is_a_step_of_one_fix():
    advised = Advised(
        node("a", cpu=8, labels={"pool": "gpu"}, taint=GPU),
        *stuck_job("train", cpu=12, nodeSelector={"pool": "gpus"}),
    )

    assert advised.kinds == ["ChangeSelector+Tolerate+AskForLess"]
    assert advised.fixes[0].patch


def test_a_fix_that_needs_an_administrator_too_has_no_patch():
    advised = Advised(node("a", cordoned=True, taint=GPU), *stuck_job("train"))

    (fix,) = advised.fixes
    assert sorted(step.who for step in fix.steps) == ["admin", "you"]
    assert (fix.who, fix.patch, fix.simulated) == ("admin", None, True)


def test_a_hard_spread_rule_is_found_among_soft_ones():
    rule = {"maxSkew": 1, "labelSelector": {"matchLabels": {"app": "train"}}}
    soft = rule | {"topologyKey": HOST, "whenUnsatisfiable": "ScheduleAnyway"}
    hard = rule | {"topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "minDomains": 3}

    advised = Advised(
        node("a", labels={ZONE: "z"}),
        *stuck_job("train", 2, topologySpreadConstraints=[soft, hard]),
    )

    assert advised.patched("DropRule")["topologySpreadConstraints"] == [
        soft,
        rule | {"topologyKey": ZONE, "whenUnsatisfiable": "ScheduleAnyway"},
    ]


def test_another_pods_anti_affinity_is_not_the_owners_to_drop():
    repels = pod_rule("podAntiAffinity", {"app": "train"})

    advised = Advised(node("a"), running("loner", on="a", affinity=repels), *stuck_job("train"))

    assert advised.kinds == ["EndWork", "AddNodes"]


def test_a_taken_host_port_moves_to_the_next_free_one():
    def ports(*numbers):
        return {"ports": [{"containerPort": 80 + n, "hostPort": n} for n in numbers]}

    advised = Advised(
        node("a"),
        running(on="a", container=ports(8000, 8001)),
        *stuck_job("train", container=ports(7000, 8000)),
    )

    assert advised.patched("ChangeHostPort")["containers"][0]["ports"] == [
        {"containerPort": 7080, "hostPort": 7000},
        {"containerPort": 8080, "hostPort": 8002},
    ]


def test_replicas_that_collide_on_a_port_give_it_up():
    listening = {"ports": [{"containerPort": 29500}]}

    advised = Advised(node("a"), *stuck_job("train", 2, hostNetwork=True, container=listening))

    assert "hostNetwork" not in advised.patched("DropHostPorts")


def test_an_empty_term_goes_with_its_node_affinity():
    advised = Advised(node("a"), *stuck_job("train", affinity=node_rule({})))

    assert advised.patched("DropSelector")["affinity"] == {"nodeAffinity": {}}


@pytest.mark.parametrize(
    ("written", "kind"),
    [
        ({"gpus": 8, "nodeSelector": {ZONE: "eats"}}, "ChangeSelector"),
        ({"gpus": 16}, "SmallerReplicas"),
    ],
)
def test_in_a_full_cluster_the_correction_leads_and_stops_nobody(written, kind):
    nodes = [node(name, labels={ZONE: "east"}) for name in "ab"]
    holders = [running(on=name, gpus=8) for name in "ab"]

    advised = Advised(*nodes, *holders, *stuck_job("train", **written))

    leading = advised.answer().leading_fix
    assert advised.kinds[leading] == kind
    assert (advised.fixes[leading].then_waits, advised.fixes[leading].simulated) == (True, False)
