"""Storage and device objects, valid enough for a real API server."""

from tests.support.builders import NAMESPACE, manifest

STORAGE = "storage.k8s.io/v1"
DRA = "resource.k8s.io/v1"
DISKS = "disk.example.com"
GPUS = "gpu.example.com"
ZONE = "topology.kubernetes.io/zone"
HOST = "kubernetes.io/hostname"


def within(key, *values):
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}
    return {"nodeSelectorTerms": [term]}


def storage_class(name, *, waits=True, provisioner=DISKS, zones=(), default=False):
    allowed = [{"matchLabelExpressions": [{"key": ZONE, "values": list(zones)}]}] if zones else []
    return manifest(
        STORAGE,
        "StorageClass",
        name,
        None,
        annotations={"storageclass.kubernetes.io/is-default-class": str(default).lower()},
        provisioner=provisioner or "kubernetes.io/no-provisioner",
        volumeBindingMode="WaitForFirstConsumer" if waits else "Immediate",
        allowedTopologies=allowed,
    )


def claim_spec(storage_class=None, size="10Gi", mode="ReadWriteOnce", **more):
    spec = {"accessModes": [mode], "resources": {"requests": {"storage": size}}, **more}
    return spec if storage_class is None else spec | {"storageClassName": storage_class}


def claim(name, storage_class="", *, namespace=NAMESPACE, annotations=None, owner=None, **spec):
    return manifest(
        "v1",
        "PersistentVolumeClaim",
        name,
        namespace,
        owner=owner,
        annotations=annotations or {},
        spec=claim_spec(storage_class, **spec),
        status={"phase": "Pending"},
    )


def disk(name, storage_class="", *, size="10Gi", mode="ReadWriteOnce", on=None, **spec):
    labels = spec.pop("labels", None)
    spec = {"csi": {"driver": DISKS, "volumeHandle": name}} | spec
    spec |= {
        "storageClassName": storage_class,
        "capacity": {"storage": size},
        "accessModes": [mode],
    }
    if on:
        spec["nodeAffinity"] = {"required": on}
    status = {"phase": "Available"}
    return manifest("v1", "PersistentVolume", name, None, labels=labels, spec=spec, status=status)


def bound(name, *, namespace=NAMESPACE, mode="ReadWriteOnce", **of_disk):
    """A claim and its disk."""
    notes = {"pv.kubernetes.io/bind-completed": "yes"}
    volume = f"disk-{name}"
    pair = [
        claim(name, namespace=namespace, mode=mode, annotations=notes, volumeName=volume),
        disk(volume, mode=mode, claimRef={"namespace": namespace, "name": name}, **of_disk),
    ]
    return [each | {"status": {"phase": "Bound"}} for each in pair]


def mounts(*claims):
    return [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]


def scratch(name, storage_class=None, **spec):
    template = {"spec": claim_spec(storage_class, **spec)}
    return {"name": name, "ephemeral": {"volumeClaimTemplate": template}}


def csi_node(name, limit=None, *, driver=DISKS, migrated="", topology=()):
    entry = {"name": driver, "nodeID": name, "topologyKeys": list(topology) or None}
    if limit is not None:
        entry["allocatable"] = {"count": limit}
    notes = {"storage.alpha.kubernetes.io/migrated-plugins": migrated}
    return manifest(STORAGE, "CSINode", name, None, annotations=notes, spec={"drivers": [entry]})


def attachment(volume, node):
    spec = {"attacher": DISKS, "nodeName": node, "source": {"persistentVolumeName": volume}}
    return manifest(STORAGE, "VolumeAttachment", f"{volume}-{node}", None, spec=spec)


def capacity_driver(name=DISKS):
    return manifest(STORAGE, "CSIDriver", name, None, spec={"storageCapacity": True})


def capacity(name, storage_class, labels, size, **more):
    fields = {"storageClassName": storage_class, "nodeTopology": {"matchLabels": labels}}
    return manifest(STORAGE, "CSIStorageCapacity", name, **fields, capacity=size, **more)


def device(name, memory="80Gi", **attributes):
    def typed(value):
        return value if isinstance(value, dict) else {kinds[type(value)]: value}

    kinds = {str: "string", int: "int", bool: "bool"}
    return {
        "name": name,
        "attributes": {key: typed(value) for key, value in attributes.items()},
        "capacity": {"memory": {"value": memory}},
    }


def cards(count, memory="80Gi", **attributes):
    return [device(f"gpu-{index}", memory, **attributes) for index in range(count)]


def device_slice(pool, devices, *, driver=GPUS, generation=1, **where):
    """By default for the node of the pool's name."""
    pool_spec = {"name": pool, "generation": generation, "resourceSliceCount": 1}
    spec = {
        "driver": driver,
        "pool": pool_spec,
        "devices": devices,
        **(where or {"nodeName": pool}),
    }
    return manifest(DRA, "ResourceSlice", f"{pool}-{driver}-{generation}", None, spec=spec)


def partitioned(node, count=1, parts=None, size=2):
    """A newer pool of cards that can each be had whole, or in parts that take so much of `size`."""

    def drawing(name, card, amount, part):
        drawn = {"counterSet": f"card-{card}", "counters": {"slices": {"value": str(amount)}}}
        return device(name, part=part) | {"consumesCounters": [drawn]}

    devices = []
    for card in range(count):
        devices += [] if parts else [drawing(f"gpu-{card}", card, size, "whole")]
        for name, amount in (parts or {"a": 1, "b": 1}).items():
            devices.append(drawing(f"gpu-{card}-{name}", card, amount, "half"))
    pool = device_slice(node, devices, generation=2)
    counters = {"slices": {"value": str(size)}}
    pool["spec"]["sharedCounters"] = [
        {"name": f"card-{card}", "counters": counters} for card in range(count)
    ]
    return pool


def taint_rule(name="maintenance", **selector):
    spec = {"deviceSelector": selector, "taint": {"key": "closed", "effect": "NoSchedule"}}
    return manifest(DRA, "DeviceTaintRule", name, None, spec=spec)


def selectors(*expressions):
    return [{"cel": {"expression": each}} for each in expressions]


def device_class(name=GPUS):
    spec = {"selectors": selectors(f"device.driver == '{name}'")}
    return manifest(DRA, "DeviceClass", name, None, spec=spec)


def option(count=1, *expressions, of=GPUS, **more):
    amount = {"allocationMode": "All"} if count == "all" else {"count": count}
    return {"deviceClassName": of, "selectors": selectors(*expressions), **amount, **more}


def demand(*requests, same=None, between=()):
    """A request is an option, or a list of them in order of preference."""
    written = [
        {"firstAvailable": [each | {"name": f"o{n}"} for n, each in enumerate(request)]}
        if isinstance(request, list)
        else {"exactly": request}
        for request in requests
    ]
    return {
        "devices": {
            "requests": [each | {"name": f"r{n}"} for n, each in enumerate(written)],
            "constraints": [{"matchAttribute": same, "requests": list(between)}] if same else [],
        }
    }


def device_claim(name, spec, *, namespace=NAMESPACE, owner=None):
    return manifest(DRA, "ResourceClaim", name, namespace, owner=owner, spec=spec)


def device_template(name, spec, *, namespace=NAMESPACE):
    return manifest(DRA, "ResourceClaimTemplate", name, namespace, spec={"spec": spec})


def allocated(name, node, devices, *pods, driver=GPUS):
    """A claim that holds these devices of a node's pool for these pods."""
    results = [{"request": "r0", "driver": driver, "pool": node, "device": d} for d in devices]
    here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    metas = [each["metadata"] for each in pods]
    status = {
        "allocation": {
            "devices": {"results": results},
            "nodeSelector": {"nodeSelectorTerms": [here]},
        },
        "reservedFor": [{"resource": "pods", "name": m["name"], "uid": m["uid"]} for m in metas],
    }
    namespace = metas[0]["namespace"] if metas else NAMESPACE
    spec = demand(option(len(devices), of=driver))
    return device_claim(name, spec, namespace=namespace) | {"status": status}


def sharing(*claims):
    return [{"name": name, "resourceClaimName": name} for name in claims]


def templated(*templates):
    return [{"name": name, "resourceClaimTemplateName": name} for name in templates]
