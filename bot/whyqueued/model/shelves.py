"""How a snapshot stores and indexes its records: shelves of buckets."""

from collections.abc import Hashable

from whyqueued.model.nodes import Node
from whyqueued.model.pods import Pod
from whyqueued.model.records import Event, Record

Shelves = dict[Hashable, dict[Hashable, dict[Hashable, Record]]]
_Place = tuple[Hashable, Hashable, Hashable]


class Edit:
    """Copies a shelf or a bucket when it first writes to it."""

    def __init__(self, shelves: Shelves) -> None:
        self.shelves = dict(shelves)
        self.touched_nodes: set[str] = set()
        self.nodes_changed = False
        self._copied: dict[Hashable, dict[Hashable, dict[Hashable, Record]]] = {}

    def add(self, record: Record) -> None:
        old = self._stored(record)
        if old is not None:
            if old == record:
                return
            self.remove(old)
        for shelf, bucket, key in self._places(record):
            self._writable(shelf, bucket)[key] = record

    def remove(self, record: Record) -> None:
        if (old := self._stored(record)) is None:
            return
        for shelf, bucket, key in self._places(old):
            records = self._writable(shelf, bucket)
            records.pop(key, None)
            if not records:
                del self.shelves[shelf][bucket], self._copied[shelf][bucket]

    def _stored(self, record: Record) -> Record | None:
        bucket = self.shelves.get(type(record), {}).get(record.namespace)
        return bucket.get(record.key) if bucket else None

    def _writable(self, shelf: Hashable, bucket: Hashable) -> dict[Hashable, Record]:
        copied = self._copied.get(shelf)
        if copied is None:
            copied = self._copied[shelf] = {}
            self.shelves[shelf] = dict(self.shelves.get(shelf, ()))
        records = copied.get(bucket)
        if records is None:
            buckets = self.shelves[shelf]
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
            return
        if pod.node:
            self.touched_nodes.add(pod.node)
            places.append(("held", pod.node, key))
            if pod.shape.anti_affinity:
                places.append(("pods", "repelling", key))
            if pod.shape.host_ports:
                places.append(("pods", "ports", key))
            if pod.states or pod.phase != "Running":
                places.append(("pods", "troubled", key))
        elif pod.deleted is None:
            places.append(("pods", "unplaced", key))
            if pod.nominated_node:
                places.append(("pods", "nominated", key))
