"""A random cluster that is nearly full, with priorities, disruption budgets and a line."""

from tests.claims.builders import HOST, ZONE
from tests.differential.extender import MAY_BIND
from tests.differential.features.base import APPS, MODEL, REQUIRED, ZONES, Dice
from tests.support.builders import manifest, node, pod, pod_spec, stamp

PRIORITIES = (0, 0, 0, 100, 100, 1000)
_MODELS = ("H100", "A100")
_RESERVED = {"key": "team", "operator": "Exists"}


def busy_world(seed):
    """What stands in the cluster, the workloads that are then submitted, and drafts to check."""
    dice = Dice(f"rivals:{seed}")
    nodes = [_node(dice, f"n{index}") for index in range(dice.randint(4, 8))]
    residents = [each for machine in nodes for each in _residents(dice, machine)]
    # Distinct start times leave the scheduler no tie to break when it chooses victims.
    for each, age in zip(residents, dice.sample(range(60, 9000), len(residents)), strict=True):
        each["status"]["startTime"] = stamp(age)
    budgets = [_budget(app, dice.one(0, 0, 1)) for app in dice.some(APPS, 0, 3)]
    # The scheduler reads pods in order of name, which should favour nobody.
    names = dice.sample(range(100), dice.randint(7, 11))
    line = [_workload(dice, f"w{each:02}", dice.one(0, 0, 1, 2, 3)) for each in names]
    drafts = [_workload(dice, f"draft{n}", 0, priority=dice.one(50, 500, 2000)) for n in range(3)]
    return [manifest("v1", "Namespace", "ml", None), *nodes, *budgets, *residents], line, drafts


def pods_of(workload):
    """The pod itself, or those that a Job makes. Nothing here runs the Job controller."""
    if workload["kind"] == "Pod":
        return [workload]
    name, template = workload["metadata"]["name"], workload["spec"]["template"]
    meta = template["metadata"] | {"owner": workload, "spec": template["spec"]}
    return [
        manifest("v1", "Pod", f"{name}-{n}", **meta) for n in range(workload["spec"]["parallelism"])
    ]


def _node(dice, name):
    labels = {MODEL: dice.choice(_MODELS), ZONE: dice.choice(ZONES)}
    taint = "team=vision" if dice.chance(0.15) else None
    return node(
        name, dice.one(4, 8, 8), cpu=32, labels=labels, taint=taint, cordoned=dice.chance(0.1)
    )


def _residents(dice, machine):
    name, left = machine["metadata"]["name"], int(machine["status"]["capacity"]["nvidia.com/gpu"])
    left -= dice.one(0, 0, 1, 2, 3, left)
    while left > 0:
        gpus = dice.choice([each for each in (1, 2, 4, 8) if each <= left])
        yield pod(
            f"r-{name}-{left}",
            {"phase": "Running"},
            labels={"app": dice.choice(APPS)},
            nodeName=name,
            **_common(gpus, dice.one(1, 2, 3) * gpus, dice.choice(PRIORITIES)),
        )
        left -= gpus


def _workload(dice, name, replicas, priority=None):
    gpus = dice.one(1, 2, 2, 4, 4, 8, 8)
    spec = _common(gpus, dice.one(1, 2, 3) * gpus, priority or dice.choice(PRIORITIES))
    if dice.chance(0.25):
        spec["preemptionPolicy"] = "Never"
    if dice.chance(0.4):
        spec["nodeSelector"] = {MODEL: dice.choice(_MODELS)}
    if dice.chance(0.2):
        spec["tolerations"] = [_RESERVED]
    if dice.chance(0.15):
        term = {"labelSelector": {"matchLabels": {"app": dice.one(name, *APPS)}}}
        spec["affinity"] = {"podAntiAffinity": {REQUIRED: [term | {"topologyKey": HOST}]}}
    meta = {"labels": {"app": name}, "annotations": {MAY_BIND: ""}}
    if not replicas:
        return manifest("v1", "Pod", name, **meta, spec=pod_spec(**spec))
    template = {"metadata": meta, "spec": pod_spec(**spec)}
    sizes = {"parallelism": replicas, "completions": replicas}
    return manifest("batch/v1", "Job", name, spec=sizes | {"template": template})


def _common(gpus, cpu, priority):
    # With no kubelet, only a pod without a grace period ever goes once it is evicted.
    return {"gpus": gpus, "cpu": cpu, "priority": priority, "terminationGracePeriodSeconds": 0}


def _budget(app, allowed):
    spec = {"selector": {"matchLabels": {"app": app}}, "maxUnavailable": 1}
    status = {"disruptionsAllowed": allowed}
    return manifest("policy/v1", "PodDisruptionBudget", app, spec=spec, status=status)
