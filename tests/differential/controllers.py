"""Stands in for the controllers that a pod waits on. The real ones would race with a trial."""

from tests.claims import builders as b
from tests.support.builders import manifest

_BOUND = {"pv.kubernetes.io/bind-completed": "yes"}
_SELECTED = "volume.kubernetes.io/selected-node"


def make_claims(store, pod):
    """The claims that a pod gets for itself: ephemeral volumes and templated devices."""
    name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
    for volume in pod["spec"].get("volumes", ()):
        if "ephemeral" in volume:
            spec = volume["ephemeral"]["volumeClaimTemplate"]["spec"]
            kind, claim = "PersistentVolumeClaim", f"{name}-{volume['name']}"
            store.put(manifest("v1", kind, claim, namespace, owner=pod, spec=spec))
    made = []
    for entry in pod["spec"].get("resourceClaims", ()):
        if template := entry.get("resourceClaimTemplateName"):
            spec = store.api.get(b.DRA, "ResourceClaimTemplate", template, namespace)["spec"]
            claim = f"{name}-{entry['name']}"
            store.put(b.device_claim(claim, spec["spec"], namespace=namespace, owner=pod))
            made.append({"name": entry["name"], "resourceClaimName": claim})
    if made:
        store.api.patch(pod, {"status": {"resourceClaimStatuses": made}}, subresource="status")


def release_claims(store, pod):
    """Gives back the devices of a pod that has ended."""
    meta = pod["metadata"]
    for entry in pod["spec"].get("resourceClaims", ()):
        claim = store.api.get(b.DRA, "ResourceClaim", entry["resourceClaimName"], meta["namespace"])
        freed = {"allocation": None, "reservedFor": None}
        store.api.patch(claim, {"status": freed}, subresource="status")


def bind_volumes(store, pod):
    """Completes what the scheduler has begun: it picks a disk, or a node to make one for."""
    name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
    for volume in pod["spec"].get("volumes", ()):
        shared = volume.get("persistentVolumeClaim", {}).get("claimName")
        wanted = shared or f"{name}-{volume['name']}"
        claim = store.api.get("v1", "PersistentVolumeClaim", wanted, namespace)
        if claim and not claim["spec"].get("volumeName") and (disk := _disk_for(store, claim)):
            binding = {"volumeName": disk["metadata"]["name"]}
            store.api.patch(claim, {"metadata": {"annotations": _BOUND}, "spec": binding})


def _disk_for(store, claim):
    meta = claim["metadata"]
    reference = {key: meta[key] for key in ("namespace", "name", "uid")}
    if node := meta.get("annotations", {}).get(_SELECTED):
        place = b.within(b.HOST, node)
        offer = claim["spec"]["storageClassName"]
        return store.put(b.disk(f"pvc-{meta['uid']}", offer, on=place, claimRef=reference))
    for disk in store.objects("PersistentVolume"):
        promise = disk["spec"].get("claimRef", {})
        if (promise.get("namespace"), promise.get("name")) == (meta["namespace"], meta["name"]):
            return disk
    return None
