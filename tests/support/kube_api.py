"""Changes a test cluster as its administrator, and plays the part of its kubelets."""

import time
from datetime import UTC, datetime

import requests

from tests.support.processes import wait_until

RBAC = "rbac.authorization.k8s.io"
_MADE_BY_CONTROLLERS = [
    ("batch/v1", "Job"),
    ("apps/v1", "ReplicaSet"),
    ("v1", "Pod"),
    ("v1", "PersistentVolumeClaim"),
    ("v1", "Event"),
]


def _now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _address(manifest):
    meta = manifest["metadata"]
    return manifest["apiVersion"], manifest["kind"], meta["name"], meta.get("namespace")


class KubeApi:
    def __init__(self, url, ca, token):
        self._url = url
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.verify = ca
        self._session.headers["Authorization"] = f"Bearer {token}"
        self._resources = {}
        self._created = []
        self._namespaces = set()

    def request(self, method, path, *, allow=(), **options):
        """The reply's JSON, or None when its status is in `allow`."""
        for _ in range(20):
            reply = self._session.request(method, self._url + path, timeout=120, **options)
            # Admission learns of a new class a moment after it is made.
            if reply.status_code != 403 or "no PriorityClass with name" not in reply.text:
                break
            time.sleep(0.1)
        if reply.status_code in allow:
            return None
        if not reply.ok:
            raise RuntimeError(f"{method} {path}: {reply.status_code} {reply.text}")
        return reply.json()

    def path(self, api_version, kind, name=None, namespace=None):
        root = "/api/v1" if api_version == "v1" else f"/apis/{api_version}"
        if (root, kind) not in self._resources:
            self._resources[root, kind] = wait_until(lambda: self._discover(root, kind), kind)
        resource = self._resources[root, kind]
        if resource["namespaced"] and (namespace or name):
            root += f"/namespaces/{namespace or 'default'}"
        return f"{root}/{resource['name']}" + (f"/{name}" if name else "")

    def _discover(self, root, kind):
        served = (self.request("GET", root, allow=[404]) or {}).get("resources", [])
        return next((r for r in served if r["kind"] == kind and "/" not in r["name"]), None)

    def get(self, api_version, kind, name, namespace=None):
        return self.request("GET", self.path(api_version, kind, name, namespace), allow=[404])

    def list(self, api_version, kind, namespace=None, **params):
        items = self.request("GET", self.path(api_version, kind, None, namespace), params=params)
        return [{"apiVersion": api_version, "kind": kind} | item for item in items["items"]]

    def create(self, manifest):
        """Also creates its namespace if need be, and writes its `status` if it has one."""
        api_version, kind, _, namespace = _address(manifest)
        if kind == "Namespace":
            self.namespace(manifest["metadata"]["name"])
            return self.patch(
                manifest, {"metadata": {"labels": manifest["metadata"].get("labels")}}
            )
        self.namespace(namespace or "default")
        path = self.path(api_version, kind, None, namespace or "default")
        created = self.request("POST", path, json=manifest)
        self._created.append(created)
        if manifest.get("status") and kind != "Node":
            return self.patch(created, {"status": manifest["status"]}, subresource="status")
        return created

    def patch(self, manifest, patch, subresource=None):
        """A dict is a merge patch and a list is RFC 6902."""
        style = "json" if isinstance(patch, list) else "merge"
        path = self.path(*_address(manifest)) + (f"/{subresource}" if subresource else "")
        headers = {"Content-Type": f"application/{style}-patch+json"}
        return self.request("PATCH", path, json=patch, headers=headers)

    def delete(self, manifest):
        self._delete(self.path(*_address(manifest)))

    def _delete(self, path):
        options = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
        self.request("DELETE", path, json=options, allow=[404])

    def namespace(self, name):
        if name not in self._namespaces:
            self.request(
                "POST", "/api/v1/namespaces", json={"metadata": {"name": name}}, allow=[409]
            )
            self._namespaces.add(name)

    def node(self, name, *, gpus=8, cpu="96", memory="1000Gi", labels=None, taints=()):
        room = {"cpu": cpu, "memory": memory, "pods": "110", "nvidia.com/gpu": str(gpus)}
        ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": _now()}
        labels = {"kubernetes.io/hostname": name} | (labels or {})
        return self.create(
            {
                "apiVersion": "v1",
                "kind": "Node",
                "metadata": {"name": name, "labels": labels},
                "spec": {"taints": list(taints)},
                "status": {"capacity": room, "allocatable": room, "conditions": [ready]},
            }
        )

    def run(self, pod):
        """Wait for the pod to have a node, then report it running, as a kubelet would."""
        wait_until(lambda: self.get(*_address(pod))["spec"].get("nodeName"), "the pod to be bound")
        state = {"running": {"startedAt": _now()}}
        running = {"ready": True, "started": True, "restartCount": 0, "imageID": "", "state": state}
        status = {
            "phase": "Running",
            "startTime": _now(),
            "conditions": [
                {"type": name, "status": "True", "lastTransitionTime": _now()}
                for name in ("PodScheduled", "Initialized", "ContainersReady", "Ready")
            ],
            "containerStatuses": [
                running | {"name": c["name"], "image": c["image"]}
                for c in pod["spec"]["containers"]
            ],
        }
        return self.patch(pod, {"status": status}, subresource="status")

    def grant(self, subject, rules, namespace=None):
        """Give RBAC rules to a user name or a subject. Delete the returned binding to withdraw."""
        subject = {"kind": "User", "name": subject} if isinstance(subject, str) else subject
        role = "Role" if namespace else "ClusterRole"
        name = f"grant-{len(self._created)}"
        common = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": name, "namespace": namespace}}
        self.create(common | {"kind": role, "rules": rules})
        reference = {"apiGroup": RBAC, "kind": role, "name": name}
        return self.create(
            common | {"kind": f"{role}Binding", "roleRef": reference, "subjects": [subject]}
        )

    def wait_for_right(self, user, verb, resource, namespace=None, *, allowed=True):
        """The authoriser learns of a new binding a moment after it is stored."""
        asked = {"verb": verb, "resource": resource, "namespace": namespace}
        review = {"spec": {"user": user, "resourceAttributes": asked}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        wait_until(
            lambda: self.request("POST", path, json=review)["status"]["allowed"] == allowed,
            f"{user}'s right to {verb} {resource}",
        )

    def token(self, namespace, service_account):
        path = self.path("v1", "ServiceAccount", service_account, namespace) + "/token"
        return self.request("POST", path, json={"spec": {}})["status"]["token"]

    def reset(self):
        """Remove what was created. Namespaces stay, empty: deleting one takes many seconds."""
        created, self._created = self._created, []
        for manifest in reversed(created):
            self.delete(manifest)
        wait_until(self._emptied, "controllers' leftovers to go")
        wait_until(lambda: not any(self.get(*_address(m)) for m in created), "objects to go")

    def _emptied(self):
        left = [
            item
            for api_version, kind in _MADE_BY_CONTROLLERS
            for item in self.list(api_version, kind)
            if item["metadata"]["namespace"] in self._namespaces
        ]
        for item in left:
            self.delete(item)
        return not left
