"""One cluster at one moment. Never changed: a watch or a what-if derives a new one."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Literal, TypeVar, cast

from whyqueued.model.controllers import Controller, controller_key
from whyqueued.model.indexes import Indexes, IndexWriter
from whyqueued.model.nodes import Node, NodeState
from whyqueued.model.pods import Pod
from whyqueued.model.records import Event, Record, Ref, Unread

R = TypeVar("R", bound=Record)
T = TypeVar("T")

_MEMO_ENTRIES = 512
# Once more nodes than this differ, starting afresh is as cheap, and lets old records go.
_DRIFT_ONE_IN = 8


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
    _indexes: Indexes = field(default_factory=dict)
    _memo: dict[Hashable, Any] = field(default_factory=dict)
    _node_memo: dict[Hashable, Any] = field(default_factory=dict)
    _inherited: dict[Hashable, Any] = field(default_factory=dict)
    """Shared with an ancestor and all that derives from it."""
    _drift: frozenset[str] = frozenset()
    """The nodes that may differ from that ancestor's."""

    def get(self, cls: type[R], name: str, namespace: str = "") -> R | None:
        return cast("R | None", self._bucket(cls, namespace).get(name))

    def all(self, cls: type[R], namespace: str | None = None) -> Iterable[R]:
        """In no particular order."""
        if namespace is not None:
            return cast("Iterable[R]", self._bucket(cls, namespace).values())
        return cast("Iterable[R]", self._index(cls))

    def keys(self, cls: type[Record], namespace: str) -> Set[str]:
        return cast("Set[str]", self._bucket(cls, namespace).keys())

    def namespaces(self, cls: type[Record]) -> list[str]:
        return sorted(cast("Iterable[str]", self._indexes.get(cls, ())))

    def classes(self) -> list[type[Record]]:
        return [index for index in self._indexes if isinstance(index, type)]

    def records(self) -> Iterator[Record]:
        return chain.from_iterable(map(self._index, self.classes()))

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
        if self.is_dump and not self._indexes.get(cls):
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

    def per_node(
        self, key: Hashable, judge: Callable[[Mapping[str, NodeState]], dict[str, T]]
    ) -> Mapping[str, T]:
        """For a table, in no order, whose entry for a node depends on that node's state alone.

        A related snapshot has only the nodes that differ judged again.
        """

        def compute() -> dict[str, T]:
            table, drift = _remember(self._inherited, key, lambda: (judge(self.nodes), self._drift))
            if drift is self._drift:
                return table
            table, differing = dict(table), drift | self._drift
            for name in differing:
                table.pop(name, None)
            table.update(judge({n: self.nodes[n] for n in sorted(differing) if n in self.nodes}))
            return table

        return self.memo(key, compute)

    def digest(
        self, index: type[Record] | Literal["pods"], part: str, build: Callable[[Iterable[Any]], T]
    ) -> T:
        """`build` of `all(cls, part)` or of `pods(part)`, kept until those records change."""
        key, records = (build, index, part), self._bucket(index, part)
        # One entry for all of them, or a cluster of many namespaces would crowd out the rest.
        digests: dict[Hashable, tuple[object, T]] = _remember(self._inherited, "digests", dict)
        known = digests.get(key)
        if known is None or known[0] is not records:
            known = digests[key] = records, build(records.values())
        return known[1]

    def apply(self, put: Iterable[Record] = (), delete: Iterable[Record] = ()) -> "Snapshot":
        """Deletes, then puts. Copies only the buckets it touches."""
        writer = IndexWriter(self._indexes)
        for record in delete:
            writer.remove(record)
        for record in put:
            writer.add(record)
        changed = replace(self, _indexes=writer.indexes, _memo={})
        if not writer.touched_nodes:
            return changed
        nodes = dict(self.nodes)
        for name in writer.touched_nodes:
            if (node := changed.get(Node, name)) is None:
                nodes.pop(name, None)
            else:
                pods = cast("Iterable[Pod]", changed._bucket("held", name).values())
                nodes[name] = NodeState.of(node, pods)
        changed = replace(changed, nodes=nodes, _drift=self._drift | writer.touched_nodes)
        if len(changed._drift) * _DRIFT_ONE_IN > len(nodes):
            changed = replace(changed, _inherited={}, _drift=frozenset())
        if not writer.nodes_changed:
            return changed
        return replace(changed, nodes=dict(sorted(nodes.items())), _node_memo={})

    def _bucket(self, index: Hashable, bucket: Hashable) -> Mapping[Hashable, Record]:
        return self._indexes.get(index, {}).get(bucket, {})

    def _index(self, index: Hashable) -> Iterator[Record]:
        return chain.from_iterable(each.values() for each in self._indexes.get(index, {}).values())


def _remember(memo: dict[Hashable, Any], key: Hashable, compute: Callable[[], T]) -> T:
    try:
        return cast(T, memo[key])
    except KeyError:
        if len(memo) >= _MEMO_ENTRIES:
            memo.clear()
        value = memo[key] = compute()
        return value
