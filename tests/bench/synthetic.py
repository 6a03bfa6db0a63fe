"""A made-up GPU cluster of any size: 30 pods a node, and one waiting Job for every 5 nodes."""

import random
from collections import Counter

from tests.bench import extras, manifests
from tests.bench.manifests import HOST, MODEL, ZONE

PODS_PER_NODE = 30
TEAMS = [f"team-{i:02}" for i in range(50)]
_KUEUE_TEAMS = [team for i, team in enumerate(TEAMS) if i % 10 in (7, 8, 9)]
_MODELS = ["NVIDIA-H100-80GB-HBM3", "NVIDIA-A100-SXM4-80GB", "NVIDIA-L4"]
_PODS_PER_JOB = 10
_DRA_ONE_IN = 50


def waiting(nodes):
    """The namespace and name of each waiting Job."""
    return [(TEAMS[i % len(TEAMS)], f"waiting-{i}") for i in range(nodes // 5)]


def synthetic_cluster(nodes):
    """Yields manifests, the same ones each time."""
    chance = random.Random(nodes)
    models = {f"node-{i:04}": _MODELS[i % 3] for i in range(nodes)}
    names = list(models)
    with_claims = names[_DRA_ONE_IN - 1 :: _DRA_ONE_IN]
    yield from map(manifests.namespace, TEAMS)
    yield from (extras.storage_class(), extras.device_class(), *map(extras.flavor, _MODELS))
    yield from (extras.claim_template(team, gpus) for team in TEAMS for gpus in (1, 4))
    for i, name in enumerate(names):
        gpus = 0 if name in with_claims else 8
        shape = {"cpu_milli": 128_000, "memory_mib": 1_024_000, "gpus": gpus}
        yield manifests.node(name, **shape, model=models[name], zone=f"zone-{i % 4}")
        yield extras.csi_node(name)
    yield from (extras.device_slice(name, models[name], 8) for name in with_claims)

    # Every node has 5 to 8 of its GPUs taken, so what is idle is scattered.
    taken = {name: chance.randint(5, 8) for name in names}
    others = nodes * PODS_PER_NODE - sum(taken.values()) - len(waiting(nodes))
    for name in with_claims:
        yield from _claiming(name, taken.pop(name), chance)
    admitted = {team: Counter(dict.fromkeys(_MODELS, 0)) for team in _KUEUE_TEAMS}
    for number, model in enumerate(_MODELS):
        places = [name for name in taken if models[name] == model for _ in range(taken[name])]
        yield from _running(f"train{number}", places, chance, model, admitted)
    yield from _running("serve", [names[i % nodes] for i in range(others)], chance)
    # Each queue's quota is just what it uses, so Kueue holds back whatever else it gets.
    for i, team in enumerate(_KUEUE_TEAMS):
        yield from extras.queues(team, f"cohort-{i % 3}", admitted[team])
    for i, (team, name) in enumerate(waiting(nodes)):
        yield from _waiting(i, name, team, chance)


def _running(prefix, places, chance, model=None, admitted=()):
    """With a `model`, each pod takes one GPU."""
    for i, start in enumerate(range(0, len(places), _PODS_PER_JOB)):
        name, team = f"{prefix}-{i}", chance.choice(TEAMS)
        # One running Job in 20 repels another, which every later pod must be checked against.
        more = _pod_rule("podAntiAffinity", {"app": f"{name}-eval"}, HOST) if i % 20 == 0 else {}
        if i % 10 == 1:
            more = extras.mounting(name)
            yield from extras.bound_volume(name, team)
        spec = manifests.pod_spec(
            cpu_milli=chance.randint(1, 6) * 500,
            memory_mib=chance.randint(1, 16) * 1024,
            gpus=int(model is not None),
            **more,
        )
        mine = places[start : start + _PODS_PER_JOB]
        job = _job(name, team, spec, len(mine), chance, queued=team in admitted)
        pods = list(manifests.pods_of(job, mine))
        yield from (job, *pods)
        yield extras.event(pods[0], "Started", "Started container main", "kubelet")
        if team in admitted:
            admitted[team][model] += len(mine)
            yield extras.workload(job, model)


def _claiming(node, gpus, chance):
    spec = manifests.pod_spec(cpu_milli=2000, memory_mib=8192, gpus=0, **extras.claiming(1))
    job = _job(f"claims-{node}", chance.choice(TEAMS), spec, gpus, chance)
    yield job
    for device, pod in enumerate(manifests.pods_of(job, [node] * gpus)):
        yield from (extras.device_claim(pod, 1, device), pod)


def _waiting(i, name, team, chance):
    """Of every ten, four have a rule about other pods, one a disk, and three wait in Kueue."""
    more, claims = _rules(i, name, team), i % _DRA_ONE_IN == 5
    if i % 10 == 4:
        more |= extras.mounting(name)
        yield from extras.bound_volume(name, team, f"zone-{i // 10 % 4}")
    spec = manifests.pod_spec(
        cpu_milli=chance.randint(4, 32) * 1000,
        memory_mib=chance.randint(8, 128) * 1024,
        gpus=0 if claims else chance.choice([4, 8, 8, 16]),
        **(extras.claiming(4) if claims else more),
    )
    job = _job(name, team, spec, 1, chance, queued=team in _KUEUE_TEAMS)
    job["metadata"]["creationTimestamp"] = f"2026-01-05T10:{i // 60 % 60:02}:{i % 60:02}Z"
    if team in _KUEUE_TEAMS:
        job["spec"]["suspend"], job["status"] = True, {}
        yield from (job, extras.workload(job))
        return
    (pod,) = manifests.pods_of(job, [None])
    yield from [extras.device_claim(pod, 4)] if claims else ()
    said = pod["status"]["conditions"][0]["message"]
    yield from (job, pod)
    yield extras.event(pod, "FailedScheduling", said, "default-scheduler", "Warning")


def _job(name, team, spec, replicas, chance, queued=False):
    labels = {"app": name, "team": team, "owner": f"user-{chance.randrange(400)}"}
    labels |= {extras.QUEUE_LABEL: "main"} if queued else {}
    return manifests.job(name, team, spec, labels, replicas)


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
