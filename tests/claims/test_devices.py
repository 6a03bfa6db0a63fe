"""The DRA filter. tests/differential holds the same rules against the real scheduler."""

import subprocess
import sys

import pytest

from tests.claims import builders as b
from tests.claims.builders import GPUS, cards, demand, device, device_slice, option
from tests.claims.verdicts import fit, verdicts, words
from tests.support.builders import NAMESPACE, cluster, node, pending, running
from whyqueued.diagnosis.scheduler.filters.devices.inventory import claimed_gpus, published_gpus
from whyqueued.diagnosis.scheduler.filters.devices.selection import Undecided, selects
from whyqueued.model.devices import ResourceClaim, ResourceSlice
from whyqueued.model.pods import Pod

MINE = f"device.attributes['{GPUS}']"
MEMORY = f"device.capacity['{GPUS}'].memory"
HOLDER = running("holder", on="a", gpus=0, resourceClaims=b.sharing("held"))


def claiming(spec, *objects):
    """Nodes `a` and `b`, and a pod whose claim has been made from a template."""
    pod = pending("train", gpus=0, resourceClaims=b.templated("gpus"))
    pod["status"]["resourceClaimStatuses"] = [{"name": "gpus", "resourceClaimName": "train-gpus"}]
    made = [b.device_claim("train-gpus", spec, owner=pod), b.device_class()]
    return cluster(node("a", gpus=0), node("b", gpus=0), pod, *made, *objects)


def on_a(devices):
    return [device_slice("a", devices), device_slice("b", cards(4, numa=0, model="big"))]


CASES = {
    "enough": (demand(option(2)), on_a(cards(2)), None),
    "too few": (demand(option(3)), on_a(cards(2)), "TooFewDevices"),
    "no driver": (demand(option()), on_a([])[1:], "NoDevices"),
    "another model": (
        demand(option(1, f"{MINE}.model == 'big'")),
        on_a(cards(2, model="small")),
        "DevicesDiffer",
    ),
    "taken": (
        demand(option(2)),
        [*on_a(cards(2)), HOLDER, b.allocated("held", "a", ["gpu-1"], HOLDER)],
        "DevicesInUse",
    ),
    "given back once its pod has gone": (
        demand(option(2)),
        [*on_a(cards(2)), b.allocated("held", "a", ["gpu-1"], HOLDER)],
        None,
    ),
    "all, while one is taken": (
        demand(option("all")),
        [*on_a(cards(2)), HOLDER, b.allocated("held", "a", ["gpu-1"], HOLDER)],
        "DevicesInUse",
    ),
    "an administrator may share": (
        demand(option(2, adminAccess=True)),
        [*on_a(cards(2)), HOLDER, b.allocated("held", "a", ["gpu-1"], HOLDER)],
        None,
    ),
    "the second choice": (demand([option(4), option(1)]), on_a(cards(1)), None),
    "an earlier request makes way for a later one": (
        demand(option(), option(1, f"{MINE}.model == 'big'")),
        on_a([device("x", model="big"), device("y", model="small")]),
        None,
    ),
    "split across NUMA nodes": (
        demand(option(2), same=f"{GPUS}/numa"),
        on_a([device("x", numa=0), device("y", numa=1), device("z")]),
        "DevicesDoNotCombine",
    ),
    "a newer generation replaces the pool": (
        demand(option(2)),
        [*on_a(cards(2)), device_slice("a", cards(1), generation=2)],
        "TooFewDevices",
    ),
    "a tainted device": (
        demand(option()),
        on_a([device("x") | {"taints": [{"key": "broken", "effect": "NoSchedule"}]}]),
        "NotModelled",
    ),
}


@pytest.mark.parametrize(("spec", "objects", "expected"), CASES.values(), ids=CASES)
def test_verdict_on_a_node(spec, objects, expected):
    assert verdicts(claiming(spec, *objects)) == ({"a": [expected]} if expected else {})


def test_a_class_that_does_not_exist_rules_out_every_node():
    snapshot = claiming(demand(option(of="gpu.example.org")), *on_a(cards(1)))

    assert list(verdicts(snapshot).values()) == [["DeviceClaimUnusable"]] * 2
    assert f"There is `{GPUS}`." in words(snapshot, "a")


def test_a_selector_that_fails_on_one_node_rules_out_every_node():
    snapshot = claiming(demand(option(1, f"{MINE}.model == 'big'")), *on_a(cards(1)))

    assert verdicts(snapshot) == {"a": ["SelectorFails"], "b": ["SelectorFails"]}


def test_it_does_no_harm_on_a_node_that_is_ruled_out_anyway():
    spec = demand(option(1, f"{MINE}.model == 'big'"))
    snapshot = claiming(spec, *on_a(cards(1)))
    cordoned = snapshot.apply(cluster(node("a", gpus=0, cordoned=True)).records())

    assert fit(cordoned).fitting == ["b"]


@pytest.mark.parametrize(
    "spec", [demand([option(9), option("all")]), demand(option("all"), same=f"{GPUS}/numa")]
)
def test_claims_that_the_scheduler_mishandles_are_not_called_a_fit(spec):
    found = fit(claiming(spec, *on_a([device("x", numa=0), device("y", numa=1)])))

    assert (found.fitting, found.unknown, found.replicas) == ([], ["a", "b"], None)


def test_a_resource_that_a_device_class_serves_is_not_called_missing():
    offer = b.device_class()
    offer["spec"]["extendedResourceName"] = "nvidia.com/gpu"
    nodes = [node("a", gpus=0), node("b", gpus=0), node("c")]
    snapshot = cluster(*nodes, offer, device_slice("a", cards(1)), pending("train"))

    assert verdicts(snapshot) == {"a": ["NotModelled"], "b": ["NotAdvertised"]}


def test_a_shared_claim_ties_the_pod_to_its_devices():
    snapshot = cluster(
        node("a"),
        node("b"),
        HOLDER,
        b.allocated("held", "a", ["gpu-0"], HOLDER),
        pending("train", resourceClaims=b.sharing("held")),
    )

    assert verdicts(snapshot) == {"b": ["DevicesElsewhere"]}
    assert "held by `ml/holder`" in words(snapshot, "b")


def test_what_devices_publish_is_set_against_the_selector():
    wanted = f"{MEMORY}.compareTo(quantity('80Gi')) >= 0"
    snapshot = claiming(
        demand(option(1, wanted)), device_slice("a", cards(8, "81559Mi", productName="H100"))
    )

    assert "8 devices of model `H100` publish `memory=81559Mi` (79.6Gi)." in words(snapshot, "a")


def test_copies_are_counted_within_each_group():
    devices = [device(f"gpu-{n}", numa=n // 3) for n in range(6)]
    found = fit(claiming(demand(option(2), same=f"{GPUS}/numa"), *on_a(devices)))

    assert (found.replicas, found.exact) == (2 + 2, True)


def test_gpus_held_through_claims_are_counted():
    held = b.allocated("held", "a", ["gpu-0", "gpu-1"], HOLDER)
    snapshot = cluster(node("a"), device_slice("a", cards(8)), HOLDER, held)

    assert published_gpus(snapshot) == {"a": (8, 2)}
    assert claimed_gpus(snapshot) == {snapshot.get(Pod, "holder", NAMESPACE).ref: 2}


def test_v1beta1_reads_like_v1():
    published, claim = device_slice("a", cards(1)), b.device_claim("c", demand(option(2)))
    old_slice, old_claim = device_slice("a", []), b.device_claim("c", {})
    old_slice["spec"]["devices"] = [{"name": "gpu-0", "basic": cards(1)[0]}]
    old_claim["spec"] = {"devices": {"requests": [option(2, name="r0")]}}
    beta = cluster(*(each | {"apiVersion": f"{b.DRA}beta1"} for each in (old_slice, old_claim)))

    for cls in (ResourceSlice, ResourceClaim):
        assert list(beta.all(cls)) == list(cluster(published, claim).all(cls)) != []


NESTED = "[0,1,2,3,4,5,6,7,8,9].all(x, " * 9 + "true" + ")" * 9
SELECTORS = {
    f"{MEMORY}.isGreaterThan(quantity('85G')) && {MEMORY} == quantity('81920Mi')": True,
    f"{MINE}.driverVersion.isLessThan(semver('570.10.0'))": True,
    f"{MINE}.driverVersion.isGreaterThan(semver('570.9.1-rc.1'))": True,
    f"cel.bind(g, {MINE}, g.model.lowerAscii().matches('^h1') && g.numa in [0, 1])": True,
    f"{MINE}.exists(name, name.startsWith('mod'))": True,
    f"{MINE}.numa == '1'": False,
    f"has({MINE}.absent) || 'x' in device.attributes['other.example.com']": False,
    f"{MINE}.absent == 1 || {MINE}.numa == 1": True,
    f"{MINE}.absent == 1": "absent",
    f"{MINE}.?absent.orValue(1) == 1": "",
    "url('https://example.com').getHost() == 'x' || true": "",
    NESTED: "",
}


@pytest.mark.parametrize(("selector", "expected"), SELECTORS.items())
def test_selectors(selector, expected):
    card = device("x", model="H100", numa=1, driverVersion={"version": "570.9.1"})
    (published,) = cluster(device_slice("a", [card])).all(ResourceSlice)

    outcome = selects([selector], GPUS, published.devices[0])

    assert outcome == (expected if isinstance(expected, bool) else Undecided(selector, expected))


def test_cel_is_not_imported_until_a_selector_needs_it():
    code = "import sys, whyqueued.diagnosis.scheduler.fit; sys.exit('celpy' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
