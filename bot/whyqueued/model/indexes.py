"""How a snapshot stores and indexes its records: indexes of buckets."""

from collections.abc import Hashable

from whyqueued.model.nodes import Node
from whyqueued.model.pods import Pod
from whyqueued.model.records import Event, Record

Indexes = dict[Hashable, dict[Hashable, dict[Hashable, Record]]]
_Place = tuple[Hashable, Hashable, Hashable]


class IndexWriter:
    """Copies an index or a bucket when it first writes to it."""

    def __init__(self, indexes: Indexes) -> None:
        self.indexes = dict(indexes)
        self.touched_nodes: set[str] = set()
        self.nodes_changed = False
        self._copied: dict[Hashable, dict[Hashable, dict[Hashable, Record]]] = {}

    def add(self, record: Record) -> None:
        old = self._stored(record)
        if old is not None:
            if old == record:
                return
            self.remove(old)
        for index, bucket, key in self._places(record):
            self._writable(index, bucket)[key] = record

    def remove(self, record: Record) -> None:
        if (old := self._stored(record)) is None:
            return
        for index, bucket, key in self._places(old):
            records = self._writable(index, bucket)
            records.pop(key, None)
            if not records:
                del self.indexes[index][bucket], self._copied[index][bucket]

    def _stored(self, record: Record) -> Record | None:
        bucket = self.indexes.get(type(record), {}).get(record.namespace)
        return bucket.get(record.key) if bucket else None

    def _writable(self, index: Hashable, bucket: Hashable) -> dict[Hashable, Record]:
        copied = self._copied.get(index)
        if copied is None:
            copied = self._copied[index] = {}
            self.indexes[index] = dict(self.indexes.get(index, ()))
        records = copied.get(bucket)
        if records is None:
            buckets = self.indexes[index]
            records = copied[bucket] = buckets[bucket] = dict(buckets.get(bucket, ()))
        return records

    def _places(self, record: Record) -> list[_Place]:
        cls, namespace, key = type(record), record.namespace, record.key
        places: list[_Place] = [(cls, namespace, key)]
        for owner in record.owners:
            child = key if cls is Pod else (cls, key)
            places.append((("owned", namespace), (owner.kind, owner.group, owner.name), child))
        if isinstance(record, Pod):
            self._place_pod(record, places)
        elif isinstance(record, Event):
            about = record.about
            places.append((("events", about.namespace), (about.kind, about.name), key))
        elif isinstance(record, Node):
            self.touched_nodes.add(key)
            self.nodes_changed = True
        return places

    def _place_pod(self, pod: Pod, places: list[_Place]) -> None:
        key = (pod.namespace, pod.name)
        if pod.finished:
            places.append(("pods", "finished", key))
            return
        if pod.node:
            self.touched_nodes.add(pod.node)
            places.append(("held", pod.node, key))
            if pod.shape.anti_affinity:
                places.append(("repelling", pod.namespace, key))
            if pod.shape.host_ports:
                places.append(("pods", "ports", key))
            if pod.states or pod.phase != "Running":
                places.append(("pods", "troubled", key))
        elif pod.deleted is None:
            places.append(("pods", "unplaced", key))
            if pod.nominated_node:
                places.append(("pods", "nominated", key))
