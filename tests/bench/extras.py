"""Kueue's objects, device claims, volumes and events for the synthetic cluster."""

from tests.bench.manifests import CREATED, GPU, HOST, MODEL, NOW, ZONE, manifest, owned_by

KUEUE = "kueue.x-k8s.io/v1beta2"
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
DRA = "resource.k8s.io/v1"
DEVICES = "gpu.nvidia.com"
DISKS = "disk.example.com"


def _condition(kind, status, reason, message=""):
    fields = {"type": kind, "status": status, "reason": reason, "message": message}
    return fields | {"lastTransitionTime": CREATED}


def flavor(model):
    return manifest(KUEUE, "ResourceFlavor", model.lower(), spec={"nodeLabels": {MODEL: model}})


def queues(team, cohort, gpus_by_model):
    """A team's ClusterQueue, with so many GPUs of each model, and its LocalQueue."""
    plenty = [{"name": "cpu", "nominalQuota": "1M"}, {"name": "memory", "nominalQuota": "8Pi"}]
    flavors = [
        {"name": model.lower(), "resources": [*plenty, {"name": GPU, "nominalQuota": str(gpus)}]}
        for model, gpus in gpus_by_model.items()
    ]
    spec = {
        "cohortName": cohort,
        "namespaceSelector": {},
        "queueingStrategy": "BestEffortFIFO",
        "preemption": {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"},
        "resourceGroups": [{"coveredResources": ["cpu", "memory", GPU], "flavors": flavors}],
    }
    status = {"conditions": [_condition("Active", "True", "Ready")]}
    yield manifest(KUEUE, "ClusterQueue", team, spec=spec, status=status)
    yield manifest(KUEUE, "LocalQueue", "main", team, spec={"clusterQueue": team}, status=status)


def workload(job, model=None):
    """Admitted to the flavor of `model`, or else waiting for quota."""
    metadata, count = job["metadata"], job["spec"]["parallelism"]
    pod_set = {"name": "main", "count": count, "template": job["spec"]["template"]}
    said = f"couldn't assign flavors to pod set main: insufficient unused quota for {GPU}"
    status = {"conditions": [_condition("QuotaReserved", "False", "Pending", said)]}
    if model:
        asked = pod_set["template"]["spec"]["containers"][0]["resources"]["requests"]
        usage = {name: _times(amount, count) for name, amount in asked.items()}
        flavors = dict.fromkeys(usage, model.lower())
        given = {"name": "main", "count": count, "flavors": flavors, "resourceUsage": usage}
        status = {
            "admission": {"clusterQueue": metadata["namespace"], "podSetAssignments": [given]},
            "conditions": [_condition(c, "True", c) for c in ("QuotaReserved", "Admitted")],
        }
    spec = {"active": True, "podSets": [pod_set], "priority": 0, "queueName": "main"}
    name, namespace = f"job-{metadata['name']}", metadata["namespace"]
    made = manifest(KUEUE, "Workload", name, namespace, spec=spec, status=status)
    made["metadata"] |= owned_by(job) | {"creationTimestamp": metadata["creationTimestamp"]}
    return made


def _times(amount, count):
    number = amount.rstrip("mMi")
    return f"{int(number) * count}{amount.removeprefix(number)}"


def device_class():
    selectors = [{"cel": {"expression": f"device.driver == '{DEVICES}'"}}]
    return manifest(DRA, "DeviceClass", DEVICES, spec={"selectors": selectors})


def device_slice(node, model, gpus):
    devices = [
        {
            "name": f"gpu-{index}",
            "attributes": {"productName": {"string": model}, "uuid": {"string": f"{node}-{index}"}},
            "capacity": {"memory": {"value": "80Gi"}},
        }
        for index in range(gpus)
    ]
    pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": DEVICES, "nodeName": node, "pool": pool, "devices": devices}
    return manifest(DRA, "ResourceSlice", f"{node}-gpus", spec=spec)


def _device_request(gpus):
    large = f"device.capacity['{DEVICES}'].memory.compareTo(quantity('40Gi')) >= 0"
    exactly = {"deviceClassName": DEVICES, "count": gpus, "allocationMode": "ExactCount"}
    exactly["selectors"] = [{"cel": {"expression": large}}]
    return {"devices": {"requests": [{"name": "gpu", "exactly": exactly}]}}


def claim_template(team, gpus):
    spec = {"spec": _device_request(gpus)}
    return manifest(DRA, "ResourceClaimTemplate", f"gpus-{gpus}", team, spec=spec)


def claiming(gpus):
    """What a pod's spec needs in order to claim so many GPUs."""
    return {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": f"gpus-{gpus}"}]}


def device_claim(pod, gpus, device=None):
    """The pod's own claim, allocated if a device of its node is given. The pod then names it."""
    metadata, node = pod["metadata"], pod["spec"].get("nodeName")
    name, spec = f"{metadata['name']}-gpu", _device_request(gpus)
    claim = manifest(DRA, "ResourceClaim", name, metadata["namespace"], spec=spec)
    claim["metadata"] |= owned_by(pod)
    named = [{"name": "gpu", "resourceClaimName": name}]
    pod["status"] = pod["status"] | {"resourceClaimStatuses": named}
    if device is not None:
        result = {"request": "gpu", "driver": DEVICES, "pool": node, "device": f"gpu-{device}"}
        here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        where = {"nodeSelectorTerms": [here]}
        claim["status"] = {
            "allocation": {"devices": {"results": [result]}, "nodeSelector": where},
            "reservedFor": [{"resource": "pods", "name": metadata["name"], "uid": metadata["uid"]}],
        }
    return claim


def storage_class():
    fields = {"provisioner": DISKS, "volumeBindingMode": "WaitForFirstConsumer"}
    return manifest("storage.k8s.io/v1", "StorageClass", "standard", **fields)


def csi_node(node):
    driver = {"name": DISKS, "nodeID": node, "topologyKeys": [ZONE, HOST]}
    drivers = [driver | {"allocatable": {"count": 39}}]
    return manifest("storage.k8s.io/v1", "CSINode", node, spec={"drivers": drivers})


def bound_volume(name, team, zone=None):
    """A claim and its disk, which is shared storage unless it has a zone."""
    mode = "ReadWriteOnce" if zone else "ReadWriteMany"
    both, size = {"accessModes": [mode], "storageClassName": "standard"}, {"storage": "500Gi"}
    disk = both | {"capacity": size, "csi": {"driver": DISKS, "volumeHandle": name}}
    disk["claimRef"] = {"namespace": team, "name": name}
    if zone:
        term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
        disk["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    spec, bound = both | {"resources": {"requests": size}, "volumeName": name}, {"phase": "Bound"}
    claim = manifest("v1", "PersistentVolumeClaim", name, team, spec=spec, status=bound)
    claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    return claim, manifest("v1", "PersistentVolume", name, spec=disk, status=bound)


def mounting(name):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}


def event(about, reason, message, source, kind="Normal"):
    metadata = about["metadata"]
    subject = {key: metadata[key] for key in ("name", "namespace", "uid")}
    return manifest(
        "v1",
        "Event",
        f"{metadata['name']}.{reason.lower()}",
        metadata["namespace"],
        involvedObject={"apiVersion": about["apiVersion"], "kind": about["kind"], **subject},
        reason=reason,
        message=message,
        source={"component": source},
        type=kind,
        count=1,
        firstTimestamp=CREATED,
        lastTimestamp=NOW,
    )
