import pytest

from tests.support.processes import wait_until

pytestmark = pytest.mark.live

KUEUE = "kueue.x-k8s.io"
_ANYTHING = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}


def versions(*served):
    return [
        {"name": name, "served": name in served, "storage": name == "v1beta1", "schema": _ANYTHING}
        for name in ("v1beta1", "v1beta2")
    ]


def definition(kind, *served, scope="Namespaced"):
    plural = f"{kind.lower()}s"
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{plural}.{KUEUE}",
            "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"},
        },
        "spec": {
            "group": KUEUE,
            "names": {"kind": kind, "plural": plural},
            "scope": scope,
            "versions": versions(*served),
        },
    }


def queue(kind, name, version, **spec):
    metadata = {"name": name, "namespace": "team-a"}
    return {"apiVersion": f"{KUEUE}/{version}", "kind": kind, "metadata": metadata, "spec": spec}


def holds(live, *names):
    def current():
        snapshot = live.snapshot()
        found = {record.name for record in snapshot.records() if record.ref.group == KUEUE}
        return found == set(names) and not snapshot.unread and snapshot.stale_since is None

    wait_until(current, f"the queues {names}")


def test_queues_are_followed_from_installation_through_upgrade_to_removal(
    control_plane, kube, proxy, service_account_kubeconfig, follow
):
    token = {"token": kube.token("whyqueued", "whyqueued")}
    live = follow(control_plane.kubeconfig_for("bot", credentials=token, url=proxy.url))
    holds(live)

    local = kube.create(definition("LocalQueue", "v1beta1"))
    # The group's preferred version is then one that does not hold LocalQueue.
    kube.create(definition("ClusterQueue", "v1beta1", "v1beta2", scope="Cluster"))
    kube.create(queue("ClusterQueue", "shared", "v1beta2"))
    kube.create(queue("LocalQueue", "first", "v1beta1", clusterQueue="shared"))
    holds(live, "shared", "first")

    before = len(proxy.requests)
    kube.create(queue("LocalQueue", "second", "v1beta1", clusterQueue="shared"))
    holds(live, "shared", "first", "second")
    assert not [path for _, path in proxy.requests[before:] if "localqueues?limit" in path]

    kube.patch(local, {"spec": {"versions": versions("v1beta2")}})
    kube.create(queue("LocalQueue", "third", "v1beta2", clusterQueue="shared"))
    holds(live, "shared", "first", "second", "third")

    kube.delete(local)
    holds(live, "shared")
