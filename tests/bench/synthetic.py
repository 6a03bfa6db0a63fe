"""A made-up GPU cluster of any size: 30 pods a node, and one waiting Job for every 5 nodes."""

import random

from tests.bench import manifests
from tests.bench.manifests import HOST, MODEL, ZONE

PODS_PER_NODE = 30
TEAMS = [f"team-{i:02}" for i in range(50)]
_MODELS = ["NVIDIA-H100-80GB-HBM3", "NVIDIA-A100-SXM4-80GB", "NVIDIA-L4"]
_PODS_PER_JOB = 10


def waiting(nodes):
    """The namespace and name of each waiting Job."""
    return [(TEAMS[i % len(TEAMS)], f"waiting-{i}") for i in range(nodes // 5)]


def synthetic_cluster(nodes):
    """Yields manifests, the same ones each time."""
    chance = random.Random(nodes)
    names = [f"node-{i:04}" for i in range(nodes)]
    yield from map(manifests.namespace, TEAMS)
    for i, name in enumerate(names):
        shape = {"cpu_milli": 128_000, "memory_mib": 1_024_000, "gpus": 8}
        yield manifests.node(name, **shape, model=_MODELS[i % 3], zone=f"zone-{i % 4}")

    # Every node has 5 to 8 of its GPUs taken, so what is idle is scattered.
    with_gpu = [name for name in names for _ in range(chance.randint(5, 8))]
    without = nodes * PODS_PER_NODE - len(with_gpu) - len(waiting(nodes))
    yield from _running("train", with_gpu, 1, chance)
    yield from _running("serve", [names[i % nodes] for i in range(without)], 0, chance)

    for i, (team, name) in enumerate(waiting(nodes)):
        rules = _rules(i, name, team)
        spec = manifests.pod_spec(
            cpu_milli=chance.randint(4, 32) * 1000,
            memory_mib=chance.randint(8, 128) * 1024,
            gpus=chance.choice([4, 8, 8, 16]),
            **rules,
        )
        yield from _job(name, team, spec, [None], chance)


def _running(prefix, places, gpus, chance):
    for i, start in enumerate(range(0, len(places), _PODS_PER_JOB)):
        name, team = f"{prefix}-{i}", chance.choice(TEAMS)
        # One running Job in 20 repels another, which every later pod must be checked against.
        rules = _pod_rule("podAntiAffinity", {"app": f"{name}-eval"}, HOST) if i % 20 == 0 else {}
        spec = manifests.pod_spec(
            cpu_milli=chance.randint(1, 6) * 500,
            memory_mib=chance.randint(1, 16) * 1024,
            gpus=gpus,
            **rules,
        )
        yield from _job(name, team, spec, places[start : start + _PODS_PER_JOB], chance)


def _job(name, team, spec, places, chance):
    labels = {"app": name, "team": team, "owner": f"user-{chance.randrange(400)}"}
    job = manifests.job(name, team, spec, labels, len(places))
    yield job
    yield from manifests.pods_of(job, places)


def _rules(i, name, team):
    spread = {
        "maxSkew": 1,
        "topologyKey": ZONE,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"team": team}},
    }
    special = [
        _pod_rule("podAntiAffinity", {"team": team}, HOST),
        _pod_rule("podAffinity", {"team": team}, ZONE),
        {"topologySpreadConstraints": [spread]},
        _pod_rule("podAntiAffinity", {"app": name}, HOST),
    ]
    return {"nodeSelector": {MODEL: _MODELS[i % 3]}} | (special[i % 10] if i % 10 < 4 else {})


def _pod_rule(kind, labels, topology):
    term = {"labelSelector": {"matchLabels": labels}, "topologyKey": topology}
    return {"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}
