"""What the tests of live clusters create, and how they look for it."""

from tests.support.processes import wait_until
from whyqueued.config.clusters import ClusterConfig
from whyqueued.kube.client import connect
from whyqueued.model.pods import Pod


def pod(name, namespace="team-a"):
    spec = {"schedulerName": "nobody", "containers": [{"name": "main", "image": "trainer"}]}
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def may(*verbs, resources=("pods",)):
    return [{"apiGroups": [""], "resources": list(resources), "verbs": list(verbs)}]


def client_for(kubeconfig, **config):
    return connect(ClusterConfig(kubeconfig=str(kubeconfig), **config))


def pod_names(snapshot):
    return {pod.name for pod in snapshot.all(Pod)}


def shows(live, *names):
    """Wait until the snapshot is current and holds exactly these pods."""

    def current():
        snapshot = live.snapshot()
        return snapshot.stale_since is None and pod_names(snapshot) == set(names) and snapshot

    return wait_until(current, f"a current snapshot of {names}")


def goes_stale(live):
    return wait_until(lambda: (s := live.snapshot()).stale_since and s, "a stale snapshot")
