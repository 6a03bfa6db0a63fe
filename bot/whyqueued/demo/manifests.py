"""Writes the sample as the objects that Kubernetes and Kueue would hold."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

Manifest = dict[str, Any]

HOUR = 3600
GPU = "nvidia.com/gpu"
POOL_LABEL = "eks.amazonaws.com/nodegroup"
_KUEUE = "kueue.x-k8s.io/v1beta2"
_CPU_PER_GPU, _GIB_PER_GPU = 8, 40


class Pool(NamedTuple):
    name: str
    product: str
    instance: str
    gpus: int
    cpu: int
    memory_gib: int

    @property
    def short_name(self) -> str:
        return self.name.partition("-")[0]


class Job(NamedTuple):
    namespace: str
    name: str
    owner: str
    pool: Pool
    replicas: int
    gpus: int
    hours: float
    on: tuple[str, ...] = ()
    limit_hours: float | None = None
    state: Literal["running", "unplaced", "queued"] = "running"
    message: str = ""
    """What the scheduler or Kueue wrote about its wait."""


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def node(name: str, pool: Pool, now: float, broken_since: float | None) -> Manifest:
    labels = {
        "kubernetes.io/hostname": name,
        "node.kubernetes.io/instance-type": pool.instance,
        "topology.kubernetes.io/region": "us-west-2",
        f"{GPU}.product": pool.product,
        POOL_LABEL: pool.name,
    }
    capacity = {"cpu": str(pool.cpu), "memory": f"{pool.memory_gib}Gi", "pods": "110"}
    capacity |= {"ephemeral-storage": "2000Gi", GPU: str(pool.gpus)}
    built = now - 2000 * HOUR
    ready = _condition("Ready", timestamp(built)) | {"lastHeartbeatTime": timestamp(now)}
    status = {"capacity": capacity, "allocatable": capacity, "conditions": [ready]}
    spec: Manifest = {}
    if broken_since:
        fault = _condition("GpuUnhealthy", timestamp(broken_since), reason="XidError79")
        status |= {
            "allocatable": capacity | {GPU: str(pool.gpus - 1)},
            "conditions": [ready, fault],
        }
        cordon = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
        spec = {"unschedulable": True, "taints": [cordon]}
    meta = {"name": name, "labels": labels, "creationTimestamp": timestamp(built)}
    return _object("v1", "Node", meta, spec, status)


def queue(pool: Pool, gpus: int, strategy: str, namespaces: Sequence[str]) -> Iterator[Manifest]:
    meta = {"name": pool.name}
    yield _object(_KUEUE, "ResourceFlavor", meta, {"nodeLabels": {POOL_LABEL: pool.name}}, {})
    quotas = [{"name": name, "nominalQuota": size} for name, size in _requests(gpus).items()]
    group = {"coveredResources": list(_requests(gpus)), "flavors": [meta | {"resources": quotas}]}
    spec = {"namespaceSelector": {}, "queueingStrategy": strategy, "resourceGroups": [group]}
    active = {"conditions": [{"type": "Active", "status": "True", "reason": "Ready"}]}
    yield _object(_KUEUE, "ClusterQueue", meta, spec, active)
    for namespace in namespaces:
        local = meta | {"namespace": namespace}
        yield _object(_KUEUE, "LocalQueue", local, {"clusterQueue": pool.name}, active)


def job(job: Job, now: float) -> Iterator[Manifest]:
    at = timestamp(now - job.hours * HOUR)
    labels = {"owner": job.owner}
    meta = {"name": job.name, "namespace": job.namespace, "creationTimestamp": at, "labels": labels}
    resources = {"requests": _requests(job.gpus), "limits": {GPU: str(job.gpus)}}
    container = {"name": "main", "image": "example.com/trainer:2.4", "resources": resources}
    pod = {"containers": [container], "nodeSelector": {POOL_LABEL: job.pool.name}}
    template: Manifest = {"metadata": {"labels": labels}, "spec": pod | {"restartPolicy": "Never"}}
    admitted = job.state != "queued"

    spec = {"parallelism": job.replicas, "completions": job.replicas, "template": template}
    spec["suspend"] = not admitted
    if job.limit_hours:
        spec["activeDeadlineSeconds"] = round(job.limit_hours * HOUR)
    status = (
        {"startTime": at, "active": job.replicas, "ready": len(job.on)}
        if admitted
        else {"conditions": [_condition("Suspended", at, reason="JobSuspended")]}
    )
    queued = {"labels": labels | {"kueue.x-k8s.io/queue-name": job.pool.name}}
    top = _object("batch/v1", "Job", meta | queued, spec, status)
    yield top

    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": job.name, "controller": True}
    owned = meta | {"ownerReferences": [owner | {"uid": top["metadata"]["uid"]}]}
    yield _workload(job, owned | {"name": f"job-{job.name}"}, template, at, admitted)
    for index in range(job.replicas if admitted else 0):
        where = job.on[index] if job.on else None
        yield _pod(
            owned | {"name": f"{job.name}-{index}"}, template["spec"], at, where, job.message
        )


def _workload(job: Job, meta: Manifest, template: Manifest, at: str, admitted: bool) -> Manifest:
    pod_set = {"name": "main", "count": job.replicas}
    spec = {"queueName": job.pool.name, "podSets": [pod_set | {"template": template}]}
    usage = _requests(job.gpus * job.replicas)
    assigned = pod_set | {"flavors": dict.fromkeys(usage, job.pool.name), "resourceUsage": usage}
    status = {
        "admission": {"clusterQueue": job.pool.name, "podSetAssignments": [assigned]},
        "conditions": [_condition("QuotaReserved", at), _condition("Admitted", at)],
    }
    if not admitted:
        pending = _condition("QuotaReserved", at, status="False", reason="Pending")
        status = {"conditions": [pending | {"message": job.message}]} if job.message else {}
    return _object(_KUEUE, "Workload", meta, spec, status)


def _pod(meta: Manifest, spec: Manifest, at: str, where: str | None, message: str) -> Manifest:
    if where is None:
        waiting = _condition("PodScheduled", at, status="False", reason="Unschedulable")
        waiting["message"] = message
        return _object("v1", "Pod", meta, spec, {"phase": "Pending", "conditions": [waiting]})
    status = {
        "phase": "Running",
        "startTime": at,
        "conditions": [_condition("PodScheduled", at), _condition("Ready", at)],
        "containerStatuses": [
            {"name": "main", "ready": True, "state": {"running": {"startedAt": at}}}
        ],
    }
    return _object("v1", "Pod", meta, spec | {"nodeName": where}, status)


def _requests(gpus: int) -> dict[str, str]:
    return {"cpu": str(gpus * _CPU_PER_GPU), "memory": f"{gpus * _GIB_PER_GPU}Gi", GPU: str(gpus)}


def _condition(kind: str, at: str, status: str = "True", reason: str = "") -> Manifest:
    return {"type": kind, "status": status, "reason": reason or kind, "lastTransitionTime": at}


def _object(version: str, kind: str, meta: Manifest, spec: Manifest, status: Manifest) -> Manifest:
    meta = meta | {"uid": f"{kind}-{meta.get('namespace', '')}-{meta['name']}".lower()}
    return {"apiVersion": version, "kind": kind, "metadata": meta, "spec": spec, "status": status}
