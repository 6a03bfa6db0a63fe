"""Whose names these are: the cluster's, the asked-about workload's, or another tenant's."""

import re
from collections.abc import Iterable, Set
from functools import cached_property

from whyqueued.access.audience import Audience
from whyqueued.access.record_contents import strings_of
from whyqueued.diagnosis.workloads.ownership import descendants, top_owner
from whyqueued.model.caches import cached_on_nodes, cached_on_snapshot
from whyqueued.model.controllers import Controller
from whyqueued.model.devices import ResourceSlice
from whyqueued.model.nodes import Node
from whyqueued.model.pods import Pod
from whyqueued.model.records import Event, Namespace, Record, Ref
from whyqueued.model.snapshot import Snapshot
from whyqueued.model.storage import CSINode, PersistentVolume, VolumeAttachment

ONE_TENANTS = (Namespace, PersistentVolume, VolumeAttachment)
"""Kinds that have no namespace, yet belong to a tenant."""

# There is one of these for each node, and no message names them.
_PER_NODE = (Node, CSINode, ResourceSlice)
_IMAGE_PARTS = re.compile("[:@]")


class Subject:
    """The workload that was asked about."""

    def __init__(self, ref: Ref, snapshot: Snapshot) -> None:
        self.ref, self._snapshot = ref, snapshot

    def owns(self, source: Ref) -> bool:
        """It is the workload, part of it, or a claim or the like that the workload names."""
        if source.namespace != self.ref.namespace:
            return False
        if source == self.ref:
            return True
        if found := self._snapshot.resolve(source):
            return top_owner(self._snapshot, found).ref == self.ref or found in self._family
        if source.kind == Pod.KIND:
            return source.name.startswith(f"{self.ref.name}-")
        return source.name in self.words

    @cached_property
    def words(self) -> set[str]:
        """Its names, labels, images and the rest of what its records hold."""
        found = strings_of(self._family) | {self.ref.name, self.ref.namespace}
        return found | {part for each in found for part in _IMAGE_PARTS.split(each)}

    @cached_property
    def _family(self) -> list[Record]:
        ref = self.ref
        top = self._snapshot.resolve(ref) or Controller(
            kind=ref.kind, group=ref.group, namespace=ref.namespace, name=ref.name
        )
        return [top, *descendants(self._snapshot, top)]


def is_shared(word: str, snapshot: Snapshot) -> bool:
    """It stands on a node, a queue or another object that serves every tenant."""
    if word in snapshot.nodes or word in _node_words(snapshot):
        return True
    classes = (each for each in snapshot.classes() if each not in (*ONE_TENANTS, *_PER_NODE, Event))
    return any(word in snapshot.digest(each, "", strings_of) for each in classes)


def is_named_in(word: str, namespace: str, snapshot: Snapshot) -> bool:
    """An object of that namespace has it as its name, or, unless a pod, as its UID."""
    if word in snapshot.keys(Pod, namespace):
        return True
    return any(word in each for each in _identifiers_in(snapshot, namespace))


@cached_on_snapshot
def unseen_namespaces(snapshot: Snapshot, audience: Audience) -> frozenset[str]:
    everywhere = {each.name for each in snapshot.all(Namespace)}
    everywhere.update(*map(snapshot.namespaces, snapshot.classes()))
    return frozenset(n for n in everywhere if n and not audience.sees(snapshot.cluster, n))


def is_foreign(word: str, audience: Audience, snapshot: Snapshot) -> bool:
    """It names a namespace that the audience may not see, or an object that is in one now."""
    unseen = unseen_namespaces(snapshot, audience)
    return word in unseen or any(word in each for each in _foreign_names(snapshot, audience))


@cached_on_snapshot
def _foreign_names(snapshot: Snapshot, audience: Audience) -> list[Set[str]]:
    """Holds no copy of the pods' names: that would be 25 MB an audience on the largest clusters."""
    unseen = unseen_namespaces(snapshot, audience)
    pods = [snapshot.keys(Pod, each) for each in unseen]
    others = [names for each in unseen for names in _identifiers_in(snapshot, each)]
    return [names for names in (*pods, *others) if names]


def _identifiers_in(snapshot: Snapshot, namespace: str) -> list[set[str]]:
    classes = (each for each in snapshot.classes() if each not in (Pod, Event))
    return [
        snapshot.digest(each, namespace, _identifiers)
        for each in classes
        if snapshot.keys(each, namespace)
    ]


def _identifiers(records: Iterable[Record]) -> set[str]:
    found: set[str] = set()
    for each in records:
        found.update((each.name, each.uid), (owner.name for owner in each.owners))
    return found


@cached_on_nodes
def _node_words(snapshot: Snapshot) -> set[str]:
    found: set[str] = set()
    for node in snapshot.all(Node):
        found.update(node.labels, node.labels.values(), node.capacity)
        found.update(word for taint in node.taints for word in (taint.key, taint.value))
    return found
