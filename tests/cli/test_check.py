import json

import pytest
import yaml

from tests.support.answers import ask
from tests.support.builders import job, manifest, node, pending, running
from whyqueued.diagnosis.simulation.drafts import parse_shape

MODEL = "nvidia.com/gpu.product"
CLUSTER = [
    node("h1", labels={MODEL: "NVIDIA-H100-80GB-HBM3"}, taint="nvidia.com/gpu=present"),
    node("h2", labels={MODEL: "NVIDIA-H100-80GB-HBM3"}, taint="nvidia.com/gpu=present"),
    node("a1", gpus=4, labels={MODEL: "NVIDIA-A100-SXM4-80GB"}),
    node("t1", gpus=1, labels={MODEL: "NVIDIA-A10"}),
    running(on="h2", gpus=4),
]


@pytest.fixture
def check(run, save):
    def check(*words):
        status, out, err = run("check", *words, "--from", save(*CLUSTER), "-o", "json")
        assert (status, err) == (0, "")
        return json.loads(out)

    return check


@pytest.mark.parametrize(
    "typed", ["2x8 h100", "2×8 H100", "2 x 8 h100", "2X8xH100", "2*8 h100 GPUs", "2x8 gpus h100"]
)
def test_ways_to_type_a_shape(typed):
    shape = parse_shape(typed.split())

    assert (shape.replicas, shape.gpus, shape.model) == (2, "8", "h100")


@pytest.mark.parametrize(
    ("shape", "cause", "replicas"),
    [
        ("8 h100", "none", 1),
        ("3x4 h100s", "none", 3),
        ("2x8 h100", "capacity_full", 1),
        ("16 h100", "larger_than_any_node", 0),
        ("1 a10", "none", 1),
        ("4", "none", 4),
        ("4 a100 memory=600GB", "larger_than_any_node", 0),
    ],
)
def test_a_shape(check, shape, cause, replicas):
    report = check(*shape.split())

    assert (report["cause"], report["schedulable_replicas"]) == (cause, replicas)
    assert any("nothing is reserved" in line for line in report["facts"])


def test_replicas_are_counted_in_each_pool(check):
    pools = {each["pool"]: each["schedulable_replicas"] for each in check("4")["pools"]}

    assert pools == {"NVIDIA-A10": 0, "NVIDIA-A100-SXM4-80GB": 1, "NVIDIA-H100-80GB-HBM3": 3}


def test_the_nearest_shape_that_starts_is_offered(check):
    fix = check("2x8", "h100")["fixes"][0]

    assert (fix["who"], fix["simulated"], fix["patch"]) == ("you", True, None)


def test_half_a_gpu_and_millibytes_get_a_warning(check):
    assert check("0.5", "h100")["cause"] == "request_invalid"
    assert any("`4096Mi`" in line for line in check("1", "memory=4096m")["facts"])


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("8 b200", "`NVIDIA-A10`"),
        ("lots", "2x8 h100"),
        ("0x8", "from 1 to"),
        ("999999x8", "from 1 to"),
        ("8 disk=1", "cpu=16"),
        ("8 cpu=many", "quantity"),
    ],
)
def test_a_bad_shape(run, save, words, said):
    status, _, err = run("check", *words.split(), "--from", save(*CLUSTER))

    assert status == 1
    assert said in err


def written(tmp_path, *objects):
    for each in objects:
        each["metadata"] = {"name": each["metadata"]["name"]}
        each.pop("status", None)
    path = tmp_path / "job.yaml"
    path.write_text(yaml.safe_dump_all(objects))
    return path


def test_a_manifest(check, tmp_path):
    assert check("-f", written(tmp_path, job("x", gpus=4)))["cause"] == "none"
    assert check("-f", written(tmp_path, job("x", gpus=8)))["cause"] == "taint_not_tolerated"


def test_a_manifest_with_several_workloads(check, tmp_path):
    path = written(tmp_path, job("x"), manifest("v1", "Service", "s"), job("y", gpus=99))

    reports = check("-f", path, "-n", "vision")

    assert [(each["workload"]["namespace"], each["verdict"]) for each in reports] == [
        ("vision", "not_waiting"),
        ("vision", "change_job"),
    ]


def test_a_quantity_that_is_not_one_names_the_file(run, save, tmp_path):
    path = written(tmp_path, job("x", memory="64GB"))

    status, _, err = run("check", "-f", path, "--from", save(*CLUSTER))

    assert status == 1
    assert "job.yaml" in err
    assert "64GB" in err


def test_without_nodes_it_does_not_say_yes(run, save):
    report = json.loads(run("check", "8", "--from", save(running(on="a")), "-o", "json")[1])

    assert (report["verdict"], report["schedulable_replicas"]) == ("unknown", None)


def test_free_gpus_are_not_credited_to_one_pool_when_they_are_in_several():
    nodes = [node(name, labels={"nvidia.com/gpu.product": name}) for name in ("a", "b")]
    halves = [running(on=name, gpus=4) for name in ("a", "b")]

    answer = ask("train", nodes, halves, pending("train", gpus=8))

    assert "8 GPUs are free, spread over 2 nodes" in answer.numbers
