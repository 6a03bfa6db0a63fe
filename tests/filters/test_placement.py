"""Placing a workload's pods on a copy of the cluster."""

import pytest

from tests.claims import builders as b
from tests.differential.store import snapshot_of
from tests.differential.world import THEMES, world
from tests.support.builders import cluster, node, pending
from whyqueued.diagnosis.scheduler.fit import fit_of
from whyqueued.diagnosis.scheduler.placement import all_fit, pack
from whyqueued.diagnosis.workloads.workload import PodSet, unborn
from whyqueued.model.pods import Pod
from whyqueued.render.templates import wording


def role(count, **spec):
    (pod,) = cluster(pending("train", **spec)).all(Pod)
    return PodSet(name=f"role-{count}", pod=unborn(pod), missing=count)


def test_roles_compete_for_the_same_room():
    snapshot = cluster(node("a"), node("b"))

    assert all_fit(snapshot, [role(1, gpus=8), role(2, gpus=4)])
    assert not all_fit(snapshot, [role(1, gpus=8), role(3, gpus=4)])


def test_a_small_pod_does_not_take_the_room_of_a_large_one():
    snapshot = cluster(node("a", gpus=8), node("b", gpus=2))

    assert all_fit(snapshot, [role(2, gpus=1), role(1, gpus=8)])


@pytest.mark.parametrize(("workers", "expected"), [(3, True), (4, False)])
def test_roles_compete_for_the_same_devices(workers, expected):
    snapshot = cluster(
        *(each for name in "ab" for each in (node(name, 0), b.device_slice(name, b.cards(2)))),
        b.device_class(),
        b.device_template("card", b.demand(b.option())),
    )
    claiming = {"gpus": 0, "resourceClaims": b.templated("card")}

    assert all_fit(snapshot, [role(1, **claiming), role(workers, **claiming)]) is expected


@pytest.mark.parametrize(("workers", "expected"), [(2, True), (3, False)])
def test_roles_compete_for_the_same_local_disks(workers, expected):
    disks = [b.disk(f"d{n}", "local", on=b.within(b.HOST, "a")) for n in range(3)]
    snapshot = cluster(node("a"), b.storage_class("local", provisioner=None), *disks)
    scratch = {"volumes": [b.scratch("tmp", "local")]}

    assert all_fit(snapshot, [role(1, **scratch), role(workers, **scratch)]) is expected


def test_roles_may_share_a_claim_that_has_no_disk_yet():
    snapshot = cluster(node("a"), node("b"), b.storage_class("fast"), b.claim("data", "fast"))
    sharing = {"volumes": b.mounts("data")}

    assert all_fit(snapshot, [role(1, **sharing), role(7, **sharing)])


@pytest.mark.parametrize(
    "spec", [{"volumes": b.mounts("data")}, {"resourceClaims": b.templated("card")}]
)
def test_a_simulated_pod_is_not_named_as_what_stands_in_the_way(spec):
    devices = [b.device_class(), b.device_template("card", b.demand(b.option()))]
    disk = b.bound("data", mode="ReadWriteOncePod")
    snapshot = cluster(node("a"), b.device_slice("a", b.cards(1)), *devices, *disk)
    workers = role(2, **spec)

    (why,) = fit_of(workers.pod, pack(snapshot, [workers]).snapshot).reasons("a")

    assert "replicas" in wording().say(why, "detail", nodes=("a",), now=0, namespace="ml")


@pytest.mark.parametrize("theme", THEMES)
def test_packing_reaches_an_exact_count_and_never_passes_a_bound(theme):
    objects, probes = world(theme, seed=0, nodes=6, probes=25)
    snapshot = snapshot_of(objects)
    counted = 0
    for pod in map(unborn, snapshot_of(probes).all(Pod)):
        fit = fit_of(pod, snapshot)
        if fit.replicas:
            counted += 1
            placed = pack(snapshot, [PodSet(name="main", pod=pod, missing=fit.replicas + 1)]).placed
            assert placed == fit.replicas if fit.exact else 1 <= placed <= fit.replicas
    assert counted
