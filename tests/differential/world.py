"""A random cluster and the pods to ask about. The same name always gives the same world."""

from typing import NamedTuple

from tests.claims.builders import ZONE
from tests.differential.features import FEATURES
from tests.differential.features.base import APPS, MODEL, MODELS, NAMESPACES, RACK, ZONES, Dice
from tests.support.builders import manifest, node, pod, stamp

MIXED = "mixed"
THEMES = (*FEATURES, MIXED)


class World(NamedTuple):
    objects: list
    probes: list


def world(theme, seed, nodes, probes):
    dice = Dice(f"{theme}:{seed}")
    machines = [_node(dice, f"n{index}") for index in range(nodes)]
    names = dice.some(FEATURES, 3, len(FEATURES)) if theme == MIXED else [theme]
    features = [make(dice, machines) for name, make in FEATURES.items() if name in names]
    for each in features:
        each.furnish()
    residents = [_resident(dice, f"r{n}", dice.choice(machines)) for n in range(2 * nodes)]
    waiting = [_pod(dice, f"p{n}", {}, gpus=dice.one(0, 0, 1, 2, 4, 8)) for n in range(probes)]
    for each in features:
        for resident in residents:
            each.resident(resident)
        for probe in waiting:
            if dice.chance(min(2.2 / len(features), 1)):
                each.probe(probe)
    rest = [each for feature in features for each in feature.objects]
    return World([*_namespaces(), *machines, *rest, *residents], waiting)


def _namespaces():
    admin = {"resource.kubernetes.io/admin-access": "true"}
    for name, labels in NAMESPACES.items():
        yield manifest("v1", "Namespace", name, None, labels=labels | admin)


def _node(dice, name):
    gpus = dice.one(0, 4, 8, 8)
    labels = {MODEL: dice.choice(MODELS)} if gpus else {}
    if dice.chance(0.9):
        labels[ZONE] = dice.choice(ZONES)
    if dice.chance(0.8):
        labels[RACK] = f"r{dice.randrange(5)}"
    cpu, memory = dice.one(8, 16, 32), dice.one("32Gi", "64Gi")
    return node(name, gpus, cpu=cpu, memory=memory, labels=labels, pods=8)


def _resident(dice, name, machine):
    status = {"phase": dice.one(*["Running"] * 12, "Pending", "Succeeded", "Failed")}
    gpus = dice.one(0, 1, 2) if MODEL in machine["metadata"]["labels"] else 0
    made = _pod(dice, name, status, gpus=gpus, nodeName=machine["metadata"]["name"])
    if status["phase"] == "Running" and dice.chance(0.1):
        made["metadata"]["deletionTimestamp"] = stamp()
    return made


def _pod(dice, name, status, **spec):
    labels = {"app": dice.choice(APPS)}
    labels |= {key: dice.one("a", "b") for key in ("tier", "revision") if dice.chance(0.6)}
    return pod(
        name,
        status,
        namespace=dice.one("ml", "ml", *NAMESPACES),
        labels=labels,
        cpu=dice.one(1, 2, 4),
        memory=dice.one("1Gi", "8Gi"),
        # A pod that preempted would change the cluster under the others.
        preemptionPolicy="Never",
        **spec,
    )
