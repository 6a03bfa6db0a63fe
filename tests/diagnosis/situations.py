"""A situation is some objects, the first of them asked about, and what the answer must say."""

from dataclasses import dataclass

from tests.operators.manifests import member, replicated
from tests.support.answers import ask, causes
from tests.support.builders import manifest, pod, stamp


@dataclass
class Situation:
    objects: list
    causes: str
    """All of them, the main one first."""
    verdict: str
    says: tuple[str, ...] = ()
    never_says: tuple[str, ...] = ()

    def check(self):
        answer = ask(*self.objects)
        lines = [answer.summary, answer.numbers, answer.way_out, *answer.facts]
        lines += (f"{each.detail} {each.advice}" for each in answer.findings)
        text = " ".join([*lines, *(each.summary for each in answer.fixes)])

        assert (causes(answer), answer.verdict) == (self.causes.split(), self.verdict), text
        assert [each for each in self.says if each not in text] == [], text
        assert [each for each in self.never_says if each in text] == [], text


def changed(written, **parts):
    """A copy with these fields added to its `metadata`, `spec` or `status`."""
    return written | {part: written.get(part, {}) | fields for part, fields in parts.items()}


def terminating(written, seconds_overdue):
    return changed(written, metadata={"deletionTimestamp": stamp(seconds_overdue)})


def container(state, name="main", last=None):
    return {"name": name, "state": state, "lastState": last or {}, "restartCount": 3 * bool(last)}


def waiting(reason, message=""):
    return {"waiting": {"reason": reason, "message": message}}


def ended(code, reason="Error", message=""):
    return {"terminated": {"exitCode": code, "reason": reason, "message": message}}


def status(main, init=None, phase="Pending"):
    inits = [init] if init else []
    return {"phase": phase, "containerStatuses": [main], "initContainerStatuses": inits}


CREATING = status(container(waiting("ContainerCreating")))


def on_node(written_status, **more):
    return pod("x", written_status, nodeName="a", **more)


def resources(requests, limits=None):
    return {"resources": {"requests": requests, "limits": limits or {}}}


def mounting(claim):
    return [{"name": "disk", "persistentVolumeClaim": {"claimName": claim}}]


def claim(name, volume=None, **more):
    spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": "ssd", "volumeName": volume or ""}
    spec["resources"] = {"requests": {"storage": "100Gi"}}
    if volume:
        more["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    return manifest("v1", "PersistentVolumeClaim", name, spec=spec, **more)


def disk(name, only_on=None):
    spec = {"capacity": {"storage": "100Gi"}, "csi": {"driver": "example.com/disk"}}
    if only_on:
        there = {"key": "kubernetes.io/hostname", "operator": "In", "values": [only_on]}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [there]}]}}
    return manifest("v1", "PersistentVolume", name, None, spec=spec)


def rollout(old_on, new_on, **spec):
    """A Deployment of one replica, its old ReplicaSet and pod, and its new ones."""
    objects = [top := replicated("Deployment", "x", 1, **spec)]
    for name, on, age in (("x-old", old_on, 9000), ("x-new", new_on, 600)):
        revision = replicated("ReplicaSet", name, 1, owner=top, age=age, **spec)
        objects += [revision, member(f"{name}-0", on, owner=revision, age=age, **spec)]
    return objects
