"""The objects in the API server: written as they are given, and put back after each trial."""

from dataclasses import replace

from tests.claims.builders import DRA, STORAGE
from tests.support.builders import cluster

KINDS = {
    "Pod": "v1",
    "Node": "v1",
    "PodDisruptionBudget": "policy/v1",
    "PersistentVolumeClaim": "v1",
    "PersistentVolume": "v1",
    "StorageClass": STORAGE,
    "CSIDriver": STORAGE,
    "CSINode": STORAGE,
    "CSIStorageCapacity": STORAGE,
    "VolumeAttachment": STORAGE,
    "DeviceClass": DRA,
    "ResourceSlice": DRA,
    "ResourceClaim": DRA,
    "ResourceClaimTemplate": DRA,
}
_CHANGEABLE = (
    "Pod",
    "Node",
    "PersistentVolumeClaim",
    "PersistentVolume",
    "ResourceClaim",
    "ResourceClaimTemplate",
)
_AT_ONCE = {"gracePeriodSeconds": 0}


def key_of(manifest):
    meta = manifest["metadata"]
    return manifest["kind"], meta.get("namespace"), meta["name"]


def is_waiting(manifest):
    return manifest["kind"] == "Pod" and not manifest["spec"].get("nodeName")


def snapshot_of(objects):
    """As from a live cluster, where a kind with no objects is known to have none."""
    return replace(cluster(*objects), is_dump=False)


class Store:
    def __init__(self, api):
        self.api = api
        self.written, self._kept = {}, {}

    def put(self, manifest):
        """Also writes its status, and starts to delete it if it has a `deletionTimestamp`."""
        kind, namespace, _ = key_of(manifest)
        if kind == "Namespace":
            return self.api.create(manifest)
        meta = manifest["metadata"]
        path = self.api.path(manifest["apiVersion"], kind, None, namespace)
        made = self.api.request("POST", path, json=manifest)
        status = manifest.get("status", {})
        if any(made.get("status", {}).get(field) != value for field, value in status.items()):
            made = self.api.patch(made, {"status": status}, subresource="status")
        if "deletionTimestamp" in meta:
            made = self.api.request("DELETE", f"{path}/{meta['name']}")
        return made

    def delete(self, manifest):
        if manifest["metadata"].get("finalizers"):
            self.api.patch(manifest, {"metadata": {"finalizers": None}})
        self.api.delete(manifest)

    def objects(self, *kinds):
        return [each for kind in kinds or KINDS for each in self.api.list(KINDS[kind], kind)]

    def clear(self):
        for kind, api_version in (KINDS | {"Event": "v1"}).items():
            objects = self.api.list(api_version, kind)
            for each in objects:
                if each["metadata"].get("finalizers"):
                    self.delete(each)
            for namespace in {each["metadata"].get("namespace") for each in objects}:
                path = self.api.path(api_version, kind, None, namespace)
                self.api.request("DELETE", path, json=_AT_ONCE)

    def keep(self, written, stored):
        """Remembers how these objects were written and how they stand, for `restore`."""
        self.written = {key_of(each): each for each in written if each["kind"] in _CHANGEABLE}
        self._kept = {key_of(each): each for each in stored if key_of(each) in self.written}

    def restore(self):
        # Waiting pods go first, or they would take the room that the others leave.
        while True:
            present = self.objects(*_CHANGEABLE)
            if not (changed := [each for each in present if each != self._kept.get(key_of(each))]):
                break
            for each in sorted(changed, key=is_waiting, reverse=True):
                self.delete(each)
        missing = self.written.keys() - set(map(key_of, present))
        for key, each in self.written.items():
            if key in missing:
                self._kept[key] = self.put(each)
