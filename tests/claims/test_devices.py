"""The DRA filter. tests/differential holds the same rules against the real scheduler."""

import subprocess
import sys

import pytest

from tests.claims import builders as b
from tests.claims.builders import GPUS, cards, demand, device, device_slice, option
from tests.claims.verdicts import fit, verdicts, words
from tests.support.answers import ask, causes, check, findings_text
from tests.support.builders import cluster, job, node, pending, running
from whyqueued.diagnosis.nodes.pools import gpus_of
from whyqueued.diagnosis.scheduler.claimed_gpus import with_claims_counted
from whyqueued.diagnosis.scheduler.filters.devices.selection import Matcher, Undecided
from whyqueued.model.devices import ResourceClaim, ResourceSlice

MINE = f"device.attributes['{GPUS}']"
MEMORY = f"device.capacity['{GPUS}'].memory"
HALF, WHOLE = (f"{MINE}.?part.orValue('') == '{part}'" for part in ("half", "whole"))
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
        "DevicesTainted",
    ),
    "a tolerated taint": (
        demand(option(tolerations=[{"key": "broken", "operator": "Exists"}])),
        on_a([device("x") | {"taints": [{"key": "broken", "effect": "NoExecute"}]}]),
        None,
    ),
    "a taint that only informs": (
        demand(option()),
        on_a([device("x") | {"taints": [{"key": "hot", "effect": "None"}]}]),
        None,
    ),
    "a rule taints one of two": (
        demand(option(2)),
        [*on_a(cards(2)), b.taint_rule(pool="a", device="gpu-1")],
        "DevicesTainted",
    ),
    "a rule for another driver": (
        demand(option(2)),
        [*on_a(cards(2)), b.taint_rule(driver="net.example.com")],
        None,
    ),
    "all the devices, of which one is tainted": (
        demand(option("all")),
        [*on_a(cards(2)), b.taint_rule(pool="a", device="gpu-1")],
        "DevicesTainted",
    ),
    "two halves of one card": (
        demand(option(2, HALF)),
        [b.partitioned("b"), b.partitioned("a")],
        None,
    ),
    "a card and half of itself": (
        demand(option(1, WHOLE), option(1, HALF)),
        [b.partitioned("b", 2), b.partitioned("a")],
        "DevicesDoNotCombine",
    ),
    "a card of which half is in use": (
        demand(option(1, WHOLE)),
        [
            b.partitioned("b"),
            b.partitioned("a"),
            HOLDER,
            b.allocated("held", "a", ["gpu-0-a"], HOLDER),
        ],
        "DevicesInUse",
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


def serving_class():
    offer = b.device_class()
    offer["spec"]["extendedResourceName"] = "nvidia.com/gpu"
    return offer


@pytest.mark.parametrize(
    "resource", ["nvidia.com/gpu", f"deviceclass.resource.kubernetes.io/{GPUS}"]
)
def test_a_device_class_serves_a_resource_on_nodes_without_a_plugin(resource):
    nodes = [node("a", gpus=0), node("b", gpus=0), node("c")]
    train = pending("train", gpus=2, resource=resource)
    snapshot = cluster(*nodes, serving_class(), device_slice("a", cards(5)), train)

    assert verdicts(snapshot)["b"] == ["NotAdvertised"]
    assert fit(snapshot).replicas == (2 + 4 if resource == "nvidia.com/gpu" else 2)


def test_a_resource_whose_devices_are_all_claimed_is_worth_waiting_for():
    held = b.allocated("held", "a", ["gpu-0", "gpu-1"], HOLDER)
    objects = [node("a", gpus=0), serving_class(), device_slice("a", cards(2)), HOLDER, held]

    answer = ask(pending("train", "0/1 nodes are available"), objects)

    assert (answer.cause, answer.verdict) == ("device_claim_unsatisfied", "wait")


def test_a_gang_takes_the_devices_that_serve_its_resource():
    objects = [node("a", gpus=0), serving_class(), device_slice("a", cards(4))]

    assert check(job("j", 2, gpus=2), objects).verdict == "not_waiting"
    assert check(job("j", 3, gpus=2), objects).verdict != "not_waiting"


def test_a_rule_that_taints_every_device_is_named():
    snapshot = claiming(demand(option()), *on_a(cards(2)), b.taint_rule(driver=GPUS))

    answer = ask("train", snapshot)

    assert (answer.cause, answer.verdict) == ("device_claim_unsatisfied", "needs_admin")
    assert "`maintenance`" in findings_text(answer)


def test_partitions_that_overlap_are_not_counted_twice():
    snapshot = claiming(demand(option()), b.partitioned("a", 3))

    assert fit(snapshot).replicas == 3


def test_a_device_that_spans_nodes_draws_on_the_counters_of_its_pool():
    def span(name, *nodes):
        terms = [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": nodes}]}]
        drawn = [{"counterSet": n, "counters": {"chips": {"value": "4"}}} for n in nodes]
        return device(name) | {
            "nodeSelector": {"nodeSelectorTerms": terms},
            "consumesCounters": drawn,
        }

    pool = device_slice(
        "pod",
        [span("both", "a", "c"), span("one", "a"), span("other", "b")],
        perDeviceNodeSelection=True,
    )
    sets = [{"name": name, "counters": {"chips": {"value": "4"}}} for name in "abc"]
    pool["spec"]["sharedCounters"] = sets
    snapshot = claiming(
        demand(option()), pool, HOLDER, b.allocated("held", "pod", ["both"], HOLDER)
    )

    assert verdicts(snapshot) == {"a": ["DevicesInUse"]}


def test_a_search_that_runs_out_is_never_no_room():
    """Sixteen cards cannot give 17 devices that each take two thirds of one."""
    pool = b.partitioned("a", 16, parts={"a": 2, "b": 2, "c": 2}, size=3)
    held = b.allocated("held", "a", [f"gpu-{n}-a" for n in range(16)], HOLDER)

    for busy in ([], [HOLDER, held]):
        assert verdicts(claiming(demand(option(17)), pool, *busy))["a"] == ["NotModelled"]


@pytest.mark.parametrize(("entries", "gpus"), [(b.templated("two"), 6), (b.sharing("one"), 1)])
def test_claimed_devices_count_as_gpus(entries, gpus):
    claims = [b.device_template("two", demand(option(2))), b.device_claim("one", demand(option()))]
    objects = [node("a", gpus=0), b.device_class(), device_slice("a", cards(8)), *claims]

    assert check(job("j", 3, gpus=0, resourceClaims=entries), objects).workload.gpus == gpus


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
    snapshot = cluster(node("a", gpus=0), device_slice("a", cards(8)), HOLDER, held)

    counted = gpus_of(with_claims_counted(snapshot).nodes.values())[0]

    assert (counted.total, counted.used, counted.free) == (8, 2, 6)


def test_partitions_count_as_their_cards():
    held = b.allocated("held", "a", ["gpu-0-a", "gpu-0-b"], HOLDER)
    rules = [b.taint_rule(f"r{part}", device=f"gpu-3{part}") for part in ("", "-a", "-b")]
    snapshot = cluster(node("a", gpus=0), b.partitioned("a", 4), HOLDER, held, rules)

    counted = gpus_of(with_claims_counted(snapshot).nodes.values())[0]

    assert (counted.total, counted.used, counted.unavailable, counted.free) == (4, 1, 1, 2)


def test_v1beta1_reads_like_v1():
    published, claim = device_slice("a", cards(1)), b.device_claim("c", demand(option(2)))
    old_slice, old_claim = device_slice("a", []), b.device_claim("c", {})
    old_slice["spec"]["devices"] = [{"name": "gpu-0", "basic": cards(1)[0]}]
    old_claim["spec"] = {"devices": {"requests": [option(2, name="r0")]}}
    beta = cluster(*(each | {"apiVersion": f"{b.DRA}beta1"} for each in (old_slice, old_claim)))

    for cls in (ResourceSlice, ResourceClaim):
        assert list(beta.all(cls)) == list(cluster(published, claim).all(cls)) != []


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
    f"{MINE}.?absent.orValue(1) == 1": True,
    f"{MEMORY} > quantity('1Gi')": "",
    f"{MEMORY}.sub(quantity('79Gi')).add(1).asInteger() == 1073741825": True,
    f"{MINE}.driverVersion.major() == 570 && !isSemver('570')": True,
    "device.attributes['other.example.com'].model == 'x'": "model",
    "url('https://example.com').getHost() == 'x' || true": "",
}


@pytest.mark.parametrize(("selector", "expected"), SELECTORS.items())
def test_selectors(selector, expected):
    card = device("x", model="H100", numa=1, driverVersion={"version": "570.9.1"})
    (published,) = cluster(device_slice("a", [card])).all(ResourceSlice)

    outcome = Matcher().selects([selector], GPUS, published.devices[0])

    assert outcome == (expected if isinstance(expected, bool) else Undecided(selector, expected))


def test_cel_is_not_imported_until_a_selector_needs_it():
    code = (
        "import sys, whyqueued.diagnosis.scheduler.fit; sys.exit('cel_expr_python' in sys.modules)"
    )

    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def suspended_with(selector, nodes):
    objects = [b.device_class(), b.device_template("t", demand(option(1, selector)))]
    for n in range(nodes):
        listed = [device(f"gpu-{index}", uuid=f"GPU-{n}-{index}") for index in range(8)]
        objects += [node(f"n{n}"), device_slice(f"n{n}", listed)]
    return ask(job("odd", gpus=0, suspend=True, resourceClaims=b.templated("t")), objects)


def loops(depth, length, body=f"{MINE}.uuid == 'x'"):
    return (
        "".join(f"{list(range(length))}.exists(v{n}, " for n in range(depth)) + body + ")" * depth
    )


@pytest.mark.parametrize(
    ("selector", "nodes"),
    [(f"{[f'U{n}' for n in range(20)]}.exists(u, {MINE}.uuid == u)", 100), (loops(2, 30), 4)],
    ids=["a list of serial numbers", "nested loops"],
)
def test_a_selector_that_reads_every_serial_number_is_judged(selector, nodes):
    assert causes(suspended_with(selector, nodes)) == ["suspended", "device_claim_unsatisfied"]


DOUBLING = "".join(f"cel.bind(s{n + 1}, {'+'.join([f's{n}'] * 9)}, " for n in range(12))


@pytest.mark.parametrize(
    ("selector", "nodes"),
    [
        (loops(9, 10), 1),
        (f"cel.bind(s0, 'x', {DOUBLING}s12 == 'y'{')' * 13}", 1),
        (loops(2, 400, f"v1 >= 0 || {MINE}.uuid == 'x'") + " && false", 30),
    ],
    ids=["too many steps", "a string that grows", "too costly over all devices"],
)
def test_a_costly_selector_is_called_too_costly(selector, nodes):
    answer = suspended_with(selector, nodes)

    assert answer.cause == "suspended"
    assert "too costly" in findings_text(answer)
