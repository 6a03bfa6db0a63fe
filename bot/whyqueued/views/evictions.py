"""Pods that a node threw out because it ran short."""

import re

from whyqueued.diagnosis.workloads.identity import owner_of, type_of
from whyqueued.diagnosis.workloads.ownership import top_owner
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import count_gpus
from whyqueued.model.records import Event, Value
from whyqueued.views.filters import Sort
from whyqueued.views.site import Site

_CAUSES = {
    "disk": re.compile(r"ephemeral|emptydir|diskpressure|inodes|nodefs|imagefs", re.IGNORECASE),
    "memory": re.compile("memory", re.IGNORECASE),
}


class Eviction(Value, frozen=True, array_like=True):
    id: str
    """The same each time that it is seen."""
    at: float | None
    node: str
    pod: str
    work: Sort
    cause: str


def evictions_in(site: Site) -> list[Eviction]:
    """Those that the cluster still remembers, by the pod or by its event."""
    snapshot = site.snapshot
    found: dict[str, Eviction] = {}
    for event in snapshot.all(Event):
        about = event.about
        if event.reason == "Evicted" and about.kind == "Pod" and event.host:
            # With the pod gone, only its namespace is known.
            work = Sort(about.namespace, None, None, 0)
            key = event.about_uid or f"{about.namespace}/{about.name}"
            cause = _cause(event.message)
            found[key] = Eviction(key, event.first, event.host, about.name, work, cause)
    for pod in snapshot.all(Pod):
        if pod.reason == "Evicted" and pod.node:
            key = pod.uid or f"{pod.namespace}/{pod.name}"
            top = top_owner(snapshot, pod)
            owner, type = owner_of(site.policy, top, [pod]), type_of(site.policy, top, [pod])
            work = Sort(pod.namespace, owner, type, count_gpus(pod.held))
            at = found[key].at if key in found else _evicted_at(pod)
            found[key] = Eviction(key, at, pod.node, pod.name, work, _cause(pod.message))
    return list(found.values())


def _evicted_at(pod: Pod) -> float | None:
    if marked := pod.condition("DisruptionTarget"):
        return marked.since
    changes = [each.since for each in pod.conditions] + [each.since for each in pod.states]
    # A pod that a node turns away on arrival has no conditions at all.
    return max(filter(None, changes), default=pod.started)


def _cause(message: str) -> str:
    return next((name for name, words in _CAUSES.items() if words.search(message)), "other")
