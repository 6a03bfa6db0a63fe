"""Asks the real kube-scheduler where pods fit, and how many of them it binds."""

import itertools
import time
from contextlib import contextmanager

from tests.differential.controllers import bind_volumes, make_claims
from tests.differential.extender import MAY_BIND, Extender
from tests.differential.store import Store, is_waiting
from tests.support.control_plane import ControlPlane
from tests.support.processes import wait_until

_GATE = [{"name": "example.com/claims"}]
_PATIENCE_SECONDS = 40


@contextmanager
def real_scheduler(folder):
    with Extender() as extender:
        # This step would free the devices of claims that no pod has reserved.
        plugins = {"postFilter": {"disabled": [{"name": "DynamicResources"}]}}
        config = {
            "percentageOfNodesToScore": 100,
            "extenders": [extender.config],
            "profiles": [{"schedulerName": "default-scheduler", "plugins": plugins}],
        }
        # So that a pod may state its priority and overhead, and a claim can be deleted at once.
        unwanted = "Priority,RuntimeClass,StorageObjectInUseProtection"
        with ControlPlane(
            folder,
            scheduler=False,
            controllers=False,
            scheduler_config=config,
            apiserver_flags=[f"--disable-admission-plugins={unwanted}"],
        ) as plane:
            yield Scheduler(plane, extender)


class Scheduler:
    def __init__(self, plane, extender):
        self.store = Store(plane.api)
        self.version = plane.api.request("GET", "/version")["gitVersion"]
        self._process, self._offered = plane.scheduler, extender.offered
        self._serial = itertools.count()

    def load(self, objects, probes):
        """Returns the nodes that fit each probe, and every object as it then stood."""
        # Started afresh, the scheduler reads everything before it judges anything.
        self._process.stop()
        self.store.clear()
        for each in objects:
            self.store.put(each)
        made = [self.store.put(each) for each in probes]
        for pod in made:
            make_claims(self.store, pod)
        self._process.start()
        waiting = list(filter(is_waiting, self.store.objects("Pod")))
        wait_until(lambda: all(map(_judged, self._unbound(waiting))), "every pod to be judged")
        fitting = {_name(pod): self._offered.get(_uid(pod), set()) for pod in made}
        everything = [*self.store.objects(), *self.store.api.list("v1", "Namespace")]
        self.store.keep(objects, everything)
        self.store.restore()
        return fitting, everything

    @contextmanager
    def stopped(self):
        self._process.stop()
        yield
        self._process.start()

    def binds(self, pods, expected, only_on=""):
        """How many of these pods are bound, given time to reach `expected`."""
        made = [self._submit(each, only_on) for each in pods]
        bound = self._settle(made, expected)
        if bound < expected:
            # It hears of each kind separately, and may have judged before it heard of a change.
            self._process.restart()
            bound = self._settle(made, expected)
        return bound

    def _settle(self, pods, expected):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            unbound = self._unbound(pods)
            binding = [pod for pod in unbound if _uid(pod) in self._offered]
            for pod in binding:
                bind_volumes(self.store, pod)
            bound = len(pods) - len(unbound)
            done = not binding and all(map(_judged, unbound)) and bound >= expected
            if done or time.monotonic() > deadline:
                return bound
            time.sleep(0.05)

    def complaints(self):
        """What the scheduler says of the pods that were meant to be bound."""
        pods = filter(is_waiting, self.store.objects("Pod"))
        meant = (each for each in pods if MAY_BIND in each["metadata"].get("annotations", {}))
        return {c.get("message") for each in meant for c in each["status"].get("conditions", ())}

    def _submit(self, pod, only_on):
        meta = pod["metadata"]
        name = f"{meta['name']}-copy-{next(self._serial)}"
        notes = meta.get("annotations", {}) | {MAY_BIND: only_on}
        copy = pod | {"metadata": meta | {"name": name, "annotations": notes}}
        if not (pod["spec"].get("volumes") or pod["spec"].get("resourceClaims")):
            return self.store.put(copy)
        made = self.store.put(copy | {"spec": pod["spec"] | {"schedulingGates": _GATE}})
        make_claims(self.store, made)
        return self.store.api.patch(made, {"spec": {"schedulingGates": None}})

    def _unbound(self, pods):
        wanted = set(map(_uid, pods))
        unbound = self.store.api.list("v1", "Pod", fieldSelector="spec.nodeName=")
        return [each for each in unbound if _uid(each) in wanted]


def _judged(pod):
    return any(
        each["type"] == "PodScheduled"
        and each["reason"] != "SchedulingGated"
        and "waiting for ephemeral" not in each["message"]
        for each in pod["status"].get("conditions", ())
    )


def _name(manifest):
    return manifest["metadata"]["name"]


def _uid(manifest):
    return manifest["metadata"]["uid"]
