"""Changes to how much a pod asks for."""

import pytest

from tests.fixes.helpers import Advised, resources
from tests.support.builders import GPU, job, manifest, node, pod_spec, running, stuck_job
from whyqueued.diagnosis.fixes.sizes import AskForLess, FewerGpus
from whyqueued.diagnosis.fixes.steps import merged

HALF_FULL = [node("a"), node("b"), running(on="a", gpus=4), running(on="b", gpus=4)]


def test_the_same_gpus_as_smaller_replicas_come_first():
    advised = Advised(*HALF_FULL, *stuck_job("train", gpus=8, cpu=32, memory="200Gi"))

    assert advised.kinds[:2] == ["SmallerReplicas", "FewerGpus"]
    assert advised.patched("SmallerReplicas")["containers"][0]["resources"] == {
        "requests": {"cpu": "16", "memory": "100Gi", GPU: "4"},
        "limits": {GPU: "4"},
    }
    assert {"op": "add", "path": "/spec/completions", "value": 2} in advised.fixes[0].patch


def test_a_master_shrinks_with_its_workers_and_stays_single():
    def role(replicas):
        return {"replicas": replicas, "template": {"spec": pod_spec(gpus=8)}}

    nodes = [each for name in "abcd" for each in (node(name), running(on=name, gpus=4))]
    specs = {"pytorchReplicaSpecs": {"Master": role(1), "Worker": role(1)}}

    advised = Advised(
        *nodes, manifest("kubeflow.org/v1", "PyTorchJob", "train", spec=specs), draft=True
    )

    assert advised.summaries[0].startswith("Run it as 4 × 4 GPUs instead of 2 × 8")
    counts = [each for each in advised.fixes[0].patch if each["path"].endswith("/replicas")]
    assert counts == [
        {"op": "add", "path": "/spec/pytorchReplicaSpecs/Worker/replicas", "value": 3}
    ]


def test_the_last_gpu_is_never_dropped():
    advised = Advised(node("a"), node("cpu", 0), running(on="a", gpus=8), *stuck_job("train"))

    assert advised.kinds == ["EndWork", "AddNodes"]


def test_a_draft_gets_the_nearest_shapes():
    advised = Advised(
        node("a"), node("b"), running(on="b", gpus=2), job("train", 2, gpus=8), draft=True
    )

    assert advised.fact("FewerGpus").after == 4
    assert advised.fact("FewerReplicas").after == 1
    assert not any(each.resubmit for each in advised.report.fixes)


def test_less_cpu_and_memory_is_the_most_that_every_replica_can_have():
    advised = Advised(
        node("a", cpu=30, memory="100Gi"),
        node("b", cpu=10, memory="100Gi"),
        *stuck_job("train", 2, cpu=20, memory="60Gi"),
    )

    assert advised.fact("AskForLess").after == {"cpu": 15_000, "memory": 50 << 30}


@pytest.mark.parametrize(
    ("written", "patched"),
    [
        ({"limits": {"cpu": "12"}}, {"limits": {"cpu": "8"}}),
        ({"requests": {"cpu": "12"}}, {"requests": {"cpu": "8"}}),
        (
            {"requests": {"cpu": "12"}, "limits": {"cpu": "12000m"}},
            {"requests": {"cpu": "8"}, "limits": {"cpu": "8"}},
        ),
        (
            {"requests": {"cpu": "12"}, "limits": {"cpu": "16"}},
            {"requests": {"cpu": "8"}, "limits": {"cpu": "16"}},
        ),
    ],
)
def test_a_limit_follows_the_request_only_if_they_were_equal(written, patched):
    advised = Advised(node("a", cpu=8), *stuck_job("train", **resources(**written)))

    assert advised.patched("AskForLess")["containers"][0]["resources"] == patched


def test_sidecars_and_overhead_are_left_their_share():
    sidecar = {"name": "log", "restartPolicy": "Always", "resources": {"requests": {"cpu": "2"}}}
    setup = {"name": "setup", "resources": {"requests": {"cpu": "9"}}}

    advised = Advised(
        node("a", cpu=10),
        *stuck_job("train", cpu=12, initContainers=[sidecar, setup], overhead={"cpu": "1"}),
    )

    spec = advised.patched("AskForLess")
    containers = spec["initContainers"] + spec["containers"]
    assert [each["resources"]["requests"]["cpu"] for each in containers] == ["2", "7", "7"]


def test_pod_level_requests_shrink():
    advised = Advised(node("a", cpu=8), *stuck_job("train", resources={"requests": {"cpu": "9"}}))

    assert advised.patched("AskForLess")["resources"] == {"requests": {"cpu": "8"}}


def test_its_own_running_pods_are_freed_by_resubmitting():
    owner, waiting = stuck_job("train", 2, gpus=6)[:2]
    placed = running(on="a", gpus=6, owner=owner, labels={"app": "train"})

    advised = Advised(node("a"), owner, waiting, placed)

    assert advised.fact("FewerGpus").after == 4
    assert "EndWork" not in advised.kinds


def test_huge_pages_shrink_by_whole_pages():
    pages = "hugepages-1Gi"

    advised = Advised(
        node("a", extra={pages: "3Gi"}),
        *stuck_job("train", 2, **resources(limits={"cpu": "1", pages: "2Gi"})),
    )

    assert advised.fact("AskForLess").after == {pages: 1 << 30}


def test_two_cuts_of_one_kind_are_one_step():
    cpu = AskForLess((), {"cpu": 8000}, {"cpu": 6000}, ())
    both = AskForLess((), {"cpu": 6000, "memory": 8}, {"cpu": 4000, "memory": 4}, ())

    assert merged(cpu, both) == AskForLess((), {"cpu": 8000, "memory": 8}, both.after, ())
    assert merged(FewerGpus((), GPU, 8, 6), FewerGpus((), GPU, 6, 4)) == FewerGpus((), GPU, 8, 4)
    assert merged(cpu, AskForLess(("worker",), cpu.before, cpu.after, ())) is None
