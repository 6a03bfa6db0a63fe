"""One cluster at one moment. Never changed: a watch or a what-if derives a new one."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, TypeVar, cast

from whyqueued.model.controllers import Controller, controller_key
from whyqueued.model.nodes import Node, NodeState
from whyqueued.model.pods import Pod
from whyqueued.model.records import Event, Record, Ref, Unread

R = TypeVar("R", bound=Record)
T = TypeVar("T")

_Shelves = dict[Hashable, dict[Hashable, dict[Hashable, Record]]]
_Place = tuple[Hashable, Hashable, Hashable]


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """Use `dataclasses.replace` for the public fields and `apply` for the objects."""

    cluster: str = ""
    region: str | None = None
    now: float = 0.0
    unread: tuple[Unread, ...] = ()
    stale_since: float | None = None
    """When the cluster was last heard from, if that is too long ago."""
    is_dump: bool = False
    """A dump cannot say whether a kind with no objects is empty or was left out."""
    nodes: Mapping[str, NodeState] = field(default_factory=dict)
    """In order of name."""
    _shelves: _Shelves = field(default_factory=dict)
    _memo: dict[Hashable, Any] = field(default_factory=dict)
    _node_memo: dict[Hashable, Any] = field(default_factory=dict)

    def get(self, cls: type[R], name: str, namespace: str = "") -> R | None:
        return cast("R | None", self._bucket(cls, namespace).get(name))

    def all(self, cls: type[R], namespace: str | None = None) -> Iterable[R]:
        """In no particular order."""
        if namespace is not None:
            return cast("Iterable[R]", self._bucket(cls, namespace).values())
        return cast("Iterable[R]", self._shelf(cls))

    def namespaces(self, cls: type[Record]) -> list[str]:
        return sorted(cast("Iterable[str]", self._shelves.get(cls, ())))

    def classes(self) -> list[type[Record]]:
        return [shelf for shelf in self._shelves if isinstance(shelf, type)]

    def records(self) -> Iterator[Record]:
        return chain.from_iterable(map(self._shelf, self.classes()))

    def resolve(self, ref: Ref) -> Pod | Controller | None:
        if ref.kind == Pod.KIND and not ref.group:
            return self.get(Pod, ref.name, ref.namespace)
        return self.get(Controller, controller_key(ref.kind, ref.group, ref.name), ref.namespace)

    def owned_by(self, owner: Record) -> list[Record]:
        """Leaves out what belonged to an earlier object of the same name."""
        ref = owner.ref
        found = self._bucket(("owned", ref.namespace), (ref.kind, ref.group, ref.name)).values()
        return [
            child
            for child in sorted(found, key=lambda child: child.name)
            if not owner.uid or any(each.uid in ("", owner.uid) for each in child.owners)
        ]

    def events_about(self, record: Record) -> list[Event]:
        """Oldest first."""
        ref = record.ref
        found = self._bucket(("events", ref.namespace), (ref.kind, ref.name)).values()
        events = [
            event
            for event in cast("Iterable[Event]", found)
            # The kubelet gives a node's name as its UID.
            if not record.uid or event.about_uid in ("", record.uid, record.name)
        ]
        return sorted(events, key=lambda event: (event.last, event.name))

    def pods(self, index: str) -> Iterable[Pod]:
        """`unplaced`, `nominated`, `repelling` (has anti-affinity), `ports` or `troubled`."""
        return cast("Iterable[Pod]", self._bucket("pods", index).values())

    def knows(self, cls: type[Record]) -> bool:
        """Whether an object's absence from this snapshot means that it does not exist."""
        if self.is_dump and not self._shelves.get(cls):
            return False
        return not any(each.kind == cls.KIND and each.ref is None for each in self.unread)

    @property
    def sees_all_pods(self) -> bool:
        """Otherwise what looks free may be taken."""
        return self.is_dump or self.knows(Pod)

    def memo(self, key: Hashable, compute: Callable[[], T]) -> T:
        """For results that depend on the objects alone, not on `now`."""
        return _remember(self._memo, key, compute)

    def node_memo(self, key: Hashable, compute: Callable[[], T]) -> T:
        """For results that depend on Node objects alone, which outlive most changes."""
        return _remember(self._node_memo, key, compute)

    def apply(self, put: Iterable[Record] = (), delete: Iterable[Record] = ()) -> "Snapshot":
        """Deletes, then puts. Copies only the buckets it touches."""
        edit = _Edit(self._shelves)
        for record in delete:
            edit.remove(record)
        for record in put:
            edit.add(record)
        changed = replace(self, _shelves=edit.shelves, _memo={})
        if not edit.touched_nodes:
            return changed
        nodes = dict(self.nodes)
        for name in edit.touched_nodes:
            if (node := changed.get(Node, name)) is None:
                nodes.pop(name, None)
            else:
                pods = cast("Iterable[Pod]", changed._bucket("held", name).values())
                nodes[name] = NodeState.of(node, pods)
        if not edit.nodes_changed:
            return replace(changed, nodes=nodes)
        return replace(changed, nodes=dict(sorted(nodes.items())), _node_memo={})

    def _bucket(self, shelf: Hashable, bucket: Hashable) -> Mapping[Hashable, Record]:
        return self._shelves.get(shelf, {}).get(bucket, {})

    def _shelf(self, shelf: Hashable) -> Iterator[Record]:
        return chain.from_iterable(each.values() for each in self._shelves.get(shelf, {}).values())


def _remember(memo: dict[Hashable, Any], key: Hashable, compute: Callable[[], T]) -> T:
    try:
        return cast(T, memo[key])
    except KeyError:
        if len(memo) >= _MEMO_ENTRIES:
            memo.clear()
        value = memo[key] = compute()
        return value


_MEMO_ENTRIES = 512


class _Edit:
    """Copy-on-write over shelves of buckets of records."""

    def __init__(self, shelves: _Shelves) -> None:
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
