"""Nodes, pods and Jobs as a real cluster holds them: a pod is about 4 KB of JSON."""

import uuid

GPU = "nvidia.com/gpu"
MODEL = "nvidia.com/gpu.product"
ZONE = "topology.kubernetes.io/zone"
HOST = "kubernetes.io/hostname"
CREATED = "2026-01-05T09:00:00Z"
NOW = "2026-01-05T12:00:00Z"
IMAGE = "registry.example.com/research/trainer:2026.01.05-cuda12.4"


def _metadata(name, namespace=None, labels=None):
    uid = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{namespace}/{name}"))
    metadata = {"name": name, "uid": uid, "creationTimestamp": CREATED, "labels": labels or {}}
    return metadata | ({"namespace": namespace} if namespace else {})


def manifest(api_version, kind, name, namespace=None, **body):
    return {"apiVersion": api_version, "kind": kind, "metadata": _metadata(name, namespace), **body}


def owned_by(owner):
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True}
    return {"ownerReferences": [reference | {k: owner["metadata"][k] for k in ("name", "uid")}]}


def namespace(name):
    labels = {"kubernetes.io/metadata.name": name}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": _metadata(name, None, labels)}


def node(name, *, cpu_milli, memory_mib, gpus, model, zone):
    labels = {HOST: name, ZONE: zone, "topology.kubernetes.io/region": "region-1"}
    room = {"cpu": f"{cpu_milli}m", "memory": f"{memory_mib}Mi", "pods": "110"}
    if gpus:
        labels[MODEL], room[GPU] = model, str(gpus)
    healthy = {"Ready": "True", "MemoryPressure": "False", "DiskPressure": "False"}
    conditions = [
        {"type": kind, "status": status, "lastHeartbeatTime": NOW, "lastTransitionTime": CREATED}
        for kind, status in healthy.items()
    ]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": _metadata(name, None, labels),
        "spec": {},
        "status": {"capacity": room, "allocatable": room, "conditions": conditions},
    }


def pod_spec(*, cpu_milli, memory_mib, gpus, **extra):
    gpu = {GPU: str(gpus)} if gpus else {}
    requests = {"cpu": f"{cpu_milli}m", "memory": f"{memory_mib}Mi"} | gpu
    container = {
        "name": "main",
        "image": IMAGE,
        "command": ["python", "-m", "trainer", "--config", "/data/config.yaml"],
        "env": [
            {"name": f"TRAINER_SETTING_{i}", "value": f"/data/experiments/shared/setting-{i}"}
            for i in range(26)
        ],
        "resources": {"requests": requests, "limits": gpu},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    tolerations = [
        {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
        for key in ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
    ]
    return {
        "containers": [container],
        "restartPolicy": "Never",
        "schedulerName": "default-scheduler",
        "tolerations": tolerations,
        "volumes": [{"name": "data", "emptyDir": {}}],
    } | extra


def job(name, namespace, spec, labels, replicas):
    template = {"metadata": {"labels": labels}, "spec": spec}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": _metadata(name, namespace, labels),
        "spec": {"parallelism": replicas, "completions": replicas, "template": template},
        "status": {"active": replicas, "startTime": CREATED},
    }


def pod(name, namespace, spec, labels, *, on=None, owner=None):
    metadata = _metadata(name, namespace, labels)
    metadata |= owned_by(owner) if owner else {}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": spec | {"nodeName": on} if on else spec,
        "status": _running(metadata["uid"]) if on else _UNSCHEDULABLE,
    }


def pods_of(job, places):
    """One pod on each of the named nodes; None leaves one waiting."""
    metadata, spec = job["metadata"], job["spec"]["template"]["spec"]
    name = metadata["name"]
    labels = metadata["labels"] | {"job-name": name, "controller-uid": metadata["uid"]}
    for i, place in enumerate(places):
        made = pod(f"{name}-{i}", metadata["namespace"], spec, labels, on=place, owner=job)
        made["metadata"]["creationTimestamp"] = metadata["creationTimestamp"]
        yield made


_UNSCHEDULABLE = {
    "phase": "Pending",
    "conditions": [
        {
            "type": "PodScheduled",
            "status": "False",
            "reason": "Unschedulable",
            "message": "no nodes are available: Insufficient nvidia.com/gpu.",
            "lastTransitionTime": CREATED,
        }
    ],
}


def _running(uid):
    container = {
        "name": "main",
        "image": IMAGE,
        "imageID": f"{IMAGE}@sha256:{'0123456789abcdef' * 4}",
        "containerID": f"containerd://{uid}",
        "ready": True,
        "started": True,
        "restartCount": 0,
        "state": {"running": {"startedAt": CREATED}},
    }
    return {
        "phase": "Running",
        "startTime": CREATED,
        "conditions": [
            {"type": kind, "status": "True", "lastTransitionTime": CREATED}
            for kind in ("PodScheduled", "Initialized", "ContainersReady", "Ready")
        ],
        "containerStatuses": [container],
    }
