"""Kueue's JSON for tests."""

import json

from tests.support.builders import (
    GPU,
    NAMESPACE,
    job,
    manifest,
    node,
    pod,
    pod_spec,
    running,
    stamp,
)

KUEUE = "kueue.x-k8s.io"
RACK = "example.com/rack"
HOST = "kubernetes.io/hostname"


def kueue(kind, name, namespace=None, *, version="v1beta2", **body):
    return manifest(f"{KUEUE}/{version}", kind, name, namespace, **body)


def condition(kind, status, reason="", message="", ago=60):
    return {
        "type": kind,
        "status": str(status),
        "reason": reason,
        "message": message,
        "lastTransitionTime": stamp(ago),
    }


def groups(flavors):
    """From each flavor's GPU quota: a number, or all of its fields."""

    def resources(gpus):
        plenty = [{"name": "cpu", "nominalQuota": 9000}, {"name": "memory", "nominalQuota": "9Ti"}]
        return [
            {"name": GPU} | (gpus if isinstance(gpus, dict) else {"nominalQuota": gpus}),
            *plenty,
        ]

    quotas = [{"name": name, "resources": resources(gpus)} for name, gpus in flavors.items()]
    return [{"coveredResources": [GPU, "cpu", "memory"], "flavors": quotas}]


def queue(name="cq", gpus=8, *, flavors=None, namespace=NAMESPACE, local=None, **spec):
    """A ClusterQueue, and a LocalQueue of the same name."""
    spec = {"namespaceSelector": {}, "resourceGroups": groups(flavors or {"gpu": gpus})} | spec
    version = spec.pop("version", "v1beta2")
    return [
        kueue("ClusterQueue", name, version=version, spec=spec, status=spec.pop("status", {})),
        kueue("LocalQueue", name, namespace, spec={"clusterQueue": name} | (local or {})),
    ]


def flavor(name="gpu", **spec):
    return kueue("ResourceFlavor", name, spec=spec)


def settings(version="v1beta2", **fields):
    text = json.dumps({"apiVersion": f"config.{KUEUE}/{version}", **fields})
    data = {"controller_manager_config.yaml": text}
    return manifest("v1", "ConfigMap", "kueue-manager-config", "kueue-system", data=data)


def namespace(name=NAMESPACE, **labels):
    return manifest("v1", "Namespace", name, None, labels=labels)


def submitted(name="train", replicas=1, *, to="cq", labels=None, **more):
    labels = {f"{KUEUE}/queue-name": to} | (labels or {})
    return job(name, replicas, labels=labels, suspend=True, **more)


def waiting(name="train", replicas=1, *, to="cq", priority=0, age=100, **more):
    """A suspended Job and its Workload. Also takes the Workload's `spec`, `status` and `pods`."""
    spec, status, pods = (more.pop(key, {}) for key in ("spec", "status", "pods"))
    owner = submitted(name, replicas, to=to, age=age, **more)
    pod_set = {"name": "main", "count": replicas, "template": owner["spec"]["template"]} | pods
    spec = {"queueName": to, "priority": priority, "podSets": [pod_set]} | spec
    where = owner["metadata"]["namespace"]
    workload = kueue(
        "Workload", f"job-{name}", where, owner=owner, age=age, spec=spec, status=status
    )
    return [owner, workload]


def admitted(name, gpus, *, on="n1", to="cq", using="gpu", conditions=(), **more):
    """A Job with quota and its Workload; with `on`, its running pod too."""
    usage = {GPU: gpus, "cpu": 1, "memory": "1Gi"}
    assignment = {"name": "main", "count": 1, "resourceUsage": usage}
    assignment |= {"flavors": dict.fromkeys(usage, using)} | more.pop("assignment", {})
    usual = [condition("QuotaReserved", True), condition("Admitted", True)]
    usual.append(condition("PodsReady", bool(on)))
    status = {
        "admission": {"clusterQueue": to, "podSetAssignments": [assignment]},
        "conditions": [*conditions, *usual],
    } | more.pop("status", {})
    owner, workload = waiting(name, to=to, gpus=gpus, status=status, **{"age": 5000} | more)
    owner["spec"]["suspend"] = False
    where = owner["metadata"]["namespace"]
    pods = [running(f"{name}-0", on=on, gpus=gpus, owner=owner, namespace=where)] if on else []
    return [owner, workload, *pods]


def gated_pod(name, labels=None, **more):
    labels = {f"{KUEUE}/queue-name": "cq"} | (labels or {})
    gates = [{"name": f"{KUEUE}/admission"}]
    return pod(name, {"phase": "Pending"}, labels=labels, gpus=4, schedulingGates=gates, **more)


def workload_of(name, pods, status=None):
    pod_set = {"name": "main", "count": len(pods), "template": {"spec": pods[0]["spec"]}}
    spec = {"queueName": "cq", "podSets": [pod_set]}
    workload = kueue("Workload", name, NAMESPACE, spec=spec, status=status or {})
    owners = [{key: each["metadata"][key] for key in ("name", "uid")} for each in pods]
    workload["metadata"]["ownerReferences"] = [
        {"apiVersion": "v1", "kind": "Pod"} | o for o in owners
    ]
    return workload


def pod_group(present, size):
    """Pods of 4 GPUs, and once all are present their Workload."""
    labels = {f"{KUEUE}/pod-group-name": "group"}
    annotations = {f"{KUEUE}/pod-group-total-count": str(size)}
    pods = [gated_pod(f"group-{n}", labels, annotations=annotations) for n in range(present)]
    return [*pods, workload_of("group", pods)] if present == size else pods


def served(admitted_pods, gated_pods):
    """A Deployment with pods of 4 GPUs, each with a Workload of its own."""
    labels = {f"{KUEUE}/queue-name": "cq"}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(4)}
    spec = {"replicas": admitted_pods + gated_pods, "template": template}
    top = manifest("apps/v1", "Deployment", "serve", labels=labels, spec=spec)
    owner = manifest("apps/v1", "ReplicaSet", "serve-1", owner=top, spec=spec)
    objects, holding = [top, owner], admitted("any", 4)[1]["status"]
    for n in range(admitted_pods):
        up = running(f"serve-up-{n}", on=f"n{n + 1}", gpus=4, owner=owner, labels=labels)
        objects += [up, workload_of(f"pod-up-{n}", [up], holding)]
    for n in range(gated_pods):
        held = gated_pod(f"serve-held-{n}", owner=owner)
        objects += [held, workload_of(f"pod-held-{n}", [held])]
    return objects


def said(message, reason="Pending"):
    return {"conditions": [condition("QuotaReserved", False, reason, message)]}


def site(nodes=4):
    return [flavor(), namespace(), *(node(f"n{index + 1}") for index in range(nodes))]


def racks(*sizes, levels=(RACK, HOST)):
    """A flavor with a Topology, and racks of so many nodes, named `a1`, `a2`, `b1`..."""
    return [
        namespace(),
        flavor(topologyName="hall"),
        kueue("Topology", "hall", spec={"levels": [{"nodeLabel": each} for each in levels]}),
        *(
            node(f"{rack}{index + 1}", labels={RACK: rack})
            for rack, size in zip("abcd", sizes, strict=False)
            for index in range(size)
        ),
    ]
