"""Kubernetes JSON for tests, so that every test also exercises the real decoder."""

import io
import itertools
import json
from datetime import UTC, datetime

from whyqueued.kube.documents import read_items
from whyqueued.kube.dump import snapshot_of

GPU = "nvidia.com/gpu"
NAMESPACE = "ml"
NOW = datetime(2026, 1, 15, 12, tzinfo=UTC).timestamp()

_serial = itertools.count()


def stamp(seconds_ago=0):
    return datetime.fromtimestamp(NOW - seconds_ago, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def flat(objects):
    for each in objects:
        yield from flat(each) if isinstance(each, list | tuple) else [each]


def cluster(*objects):
    """Takes manifests, and lists of them."""
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": list(flat(objects))})
    return snapshot_of(read_items(io.BytesIO(text.encode()), "test"))


def manifest(api_version, kind, name, namespace=NAMESPACE, *, labels=None, owner=None, **body):
    metadata = {
        "name": name,
        "uid": f"{kind}-{namespace}-{name}",
        "labels": labels or {},
        "annotations": body.pop("annotations", {}),
        "creationTimestamp": stamp(body.pop("age", 3600)),
    }
    if namespace:
        metadata["namespace"] = namespace
    if owner:
        metadata["ownerReferences"] = [{**_pointer(owner), "controller": True}]
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def node(name, gpus=8, *, cpu=64, memory="512Gi", labels=None, taint=None, **more):
    """Also takes `cordoned`, `ready`, `healthy_gpus`, `pods`, `resource` and `extra`."""
    capacity = {"cpu": str(cpu), "memory": memory, "pods": str(more.get("pods", 110))}
    capacity |= more.get("extra", {})
    resource = more.get("resource", GPU)
    allocatable = dict(capacity)
    if gpus:
        capacity[resource] = str(gpus)
        allocatable[resource] = str(more.get("healthy_gpus", gpus))
    taints = []
    if taint:
        pair, _, effect = taint.partition(":")
        key, _, value = pair.partition("=")
        taints.append({"key": key, "value": value, "effect": effect or "NoSchedule"})
    ready = {"type": "Ready", "status": more.get("ready", "True"), "lastHeartbeatTime": stamp()}
    return manifest(
        "v1",
        "Node",
        name,
        None,
        labels={"kubernetes.io/hostname": name, **(labels or {})},
        spec={"taints": taints, "unschedulable": more.get("cordoned", False)},
        status={"capacity": capacity, "allocatable": allocatable, "conditions": [ready]},
    )


def pod_spec(gpus=1, *, cpu=1, memory="1Gi", resource=GPU, **spec):
    limits = {resource: str(gpus)} if gpus else {}
    resources = {"requests": {"cpu": str(cpu), "memory": memory, **limits}, "limits": limits}
    container = {"name": "main", "image": "example.com/train:1", "resources": resources}
    return {"containers": [container | spec.pop("container", {})], **spec}


def pod(name, status, *, namespace=NAMESPACE, labels=None, owner=None, age=3600, **spec):
    meta = {"labels": labels, "owner": owner, "age": age}
    meta["annotations"] = spec.pop("annotations", {})
    return manifest("v1", "Pod", name, namespace, **meta, spec=pod_spec(**spec), status=status)


def pending(name, message="", **more):
    refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    return pod(name, {"phase": "Pending", "conditions": [refused | {"message": message}]}, **more)


def running(name=None, *, on, **more):
    status = {"phase": "Running", "startTime": stamp(more.get("age", 3600))}
    return pod(name or f"running-{next(_serial)}", status, nodeName=on, **more)


def succeeded(name=None, *, on, **more):
    return pod(name or f"done-{next(_serial)}", {"phase": "Succeeded"}, nodeName=on, **more)


def job(name, replicas=1, *, namespace=NAMESPACE, labels=None, suspend=False, age=3600, **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec(**spec)}
    template["spec"]["restartPolicy"] = "Never"
    return manifest(
        "batch/v1",
        "Job",
        name,
        namespace,
        labels=labels,
        age=age,
        spec={
            "parallelism": replicas,
            "completions": replicas,
            "suspend": suspend,
            "template": template,
        },
        status={} if suspend else {"startTime": stamp(age)},
    )


def stuck_job(name, replicas=1, *, labels=None, **more):
    """A Job and its pods, all pending."""
    owner = job(name, replicas, labels=labels, **more)
    pods = [
        pending(f"{name}-{index}", owner=owner, labels={"app": name}, **more)
        for index in range(replicas)
    ]
    return [owner, *pods]


def event(about, reason, message, *, source="kubelet", warning=True, seconds_ago=10):
    namespace = about["metadata"].get("namespace")
    return manifest(
        "v1",
        "Event",
        f"event-{next(_serial)}",
        namespace or "default",
        age=seconds_ago,
        involvedObject={**_pointer(about), "namespace": namespace or ""},
        reason=reason,
        message=message,
        type="Warning" if warning else "Normal",
        source={"component": source},
        lastTimestamp=stamp(seconds_ago),
    )


def _pointer(target):
    names = {key: target["metadata"][key] for key in ("name", "uid")}
    return {"apiVersion": target["apiVersion"], "kind": target["kind"], **names}
