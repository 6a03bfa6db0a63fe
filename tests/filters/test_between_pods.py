"""Rules about other pods, and how many copies they leave room for."""

import pytest

from tests.claims.builders import HOST, ZONE
from tests.claims.verdicts import fit, verdicts
from tests.differential.features.base import REQUIRED
from tests.filters.test_nodes import nominated, terminating
from tests.support.builders import cluster, manifest, node, pending, running

NODES = [
    node("a", gpus=4, labels={ZONE: "east"}),
    node("b", gpus=4, labels={ZONE: "east"}),
    node("c", gpus=2, labels={ZONE: "west"}),
    node("d", gpus=1),
]
OWN, CACHE = {"app": "train"}, {"app": "cache"}


def rule(kind, labels, key=ZONE, **more):
    term = {"labelSelector": {"matchLabels": labels}, "topologyKey": key, **more}
    return {"affinity": {kind: {REQUIRED: [term]}}}


def near(labels, **more):
    return rule("podAffinity", labels, **more)


def apart(labels, **more):
    return rule("podAntiAffinity", labels, **more)


def spread(key=ZONE, **more):
    fixed = {"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    return {"topologySpreadConstraints": [fixed | {"labelSelector": {"matchLabels": OWN}} | more]}


def port(**more):
    return {"container": {"ports": [{"containerPort": 80, "hostPort": 80, **more}]}}


def beside(on, labels=None, **more):
    return running(on=on, gpus=0, labels=labels, **more)


WEB = manifest("v1", "Namespace", "web", None, labels={"org": "product"})
CASES = {
    "a port in use": ([beside("a", **port())], port(), "bcd", 3),
    "a port on another protocol": ([beside("a", **port())], port(protocol="UDP"), "abcd", 4),
    "a port on another address": (
        [beside("a", **port(hostIP="10.0.0.1")), beside("b", **port())],
        port(hostIP="10.0.0.2"),
        "acd",
        3,
    ),
    "a partner": ([beside("a", CACHE)], near(CACHE), "ab", 8),
    "a partner in another namespace": ([beside("a", CACHE, namespace="web")], near(CACHE), "", 0),
    "a partner in a selected namespace": (
        [WEB, beside("c", CACHE, namespace="web")],
        near(CACHE, namespaceSelector={"matchLabels": {"org": "product"}}),
        "c",
        2,
    ),
    "its own anti-affinity": ([beside("a", CACHE)], apart(CACHE), "cd", 3),
    "another pod's anti-affinity": ([beside("a", **apart(OWN))], {}, "cd", 3),
    "one for each node": ([], apart(OWN, key=HOST), "abcd", 4),
    "one for each zone, and any number outside them": ([], apart(OWN), "abcd", 3),
    "spread stops one past the smallest zone": ([], spread(), "abc", 5),
    "a crowded zone reopens": ([beside("a", OWN)], spread(), "c", 4),
    "terminating pods do not count": ([terminating(beside("a", OWN))], spread(), "abc", 5),
    "too few zones": ([], spread(minDomains=3), "abc", 2),
    "zones that the selector leaves out": (
        [],
        spread() | {"nodeSelector": {ZONE: "east"}},
        "ab",
        8,
    ),
    "the same zones, when told to count them": (
        [],
        spread(nodeAffinityPolicy="Ignore") | {"nodeSelector": {ZONE: "east"}},
        "ab",
        1,
    ),
    "another revision": (
        [beside("a", OWN | {"revision": "old"})],
        spread(matchLabelKeys=["revision"]),
        "abc",
        5,
    ),
}


def train(others, spec):
    return cluster(*NODES, *others, pending("train", labels=OWN | {"revision": "new"}, **spec))


@pytest.mark.parametrize(("others", "spec", "fitting", "copies"), CASES.values(), ids=CASES)
def test_nodes_and_copies(others, spec, fitting, copies):
    snapshot = train(others, spec)

    assert sorted(snapshot.nodes.keys() - verdicts(snapshot).keys()) == list(fitting)
    assert (fit(snapshot).replicas, fit(snapshot).exact) == (copies, True)


def test_the_first_of_pods_that_want_each_other_may_pick_a_small_zone():
    found = fit(train([], near(OWN)))

    assert (found.fitting, found.replicas, found.exact) == (["a", "b", "c"], 8, False)


def test_a_nominated_pod_repels_only_on_its_own_node():
    nominee = nominated("next", "a", gpus=0, labels=CACHE)

    assert verdicts(train([nominee], apart(CACHE))) == {"a": ["Repelled"]}


def test_a_nominated_pod_is_no_partner_yet():
    nominee = nominated("next", "a", gpus=0, labels=CACHE)

    assert fit(train([nominee], near(CACHE))).fitting == []


def test_a_nominated_pods_own_rule_is_skipped_unless_another_rule_applies():
    nominee = nominated("next", "a", gpus=0, **apart(OWN, key=HOST))

    assert verdicts(train([nominee], {})) == {}
    assert verdicts(train([nominee], apart(CACHE))) == {"a": ["Repelled"]}


def test_an_empty_spread_selector_counts_only_nominated_pods():
    others = [beside("c"), nominated("next", "a", gpus=0)]

    assert fit(train(others, spread(labelSelector={}))).fitting == ["b", "c"]


def test_without_namespaces_a_rule_that_selects_them_is_not_called_a_fit():
    rule = apart(CACHE, namespaceSelector={"matchLabels": {"org": "product"}})

    found = fit(train([beside("a", CACHE, namespace="web")], rule))

    assert (found.fitting, found.replicas) == ([], None)
