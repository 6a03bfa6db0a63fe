"""One cluster at one moment. Never changed: a watch or a what-if derives a new one."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import chain, compress, count
from operator import is_not
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar, cast

from whyqueued.model.controllers import Controller, controller_key
from whyqueued.model.indexes import Indexes, IndexWriter
from whyqueued.model.node_sets import NodeIndex
from whyqueued.model.nodes import Node, NodeState
from whyqueued.model.pods import Pod
from whyqueued.model.records import Event, Record, Ref, Unread

R = TypeVar("R", bound=Record)
T = TypeVar("T")
P = ParamSpec("P")

CACHE_ENTRIES = 1024
"""For each cached function, so that one with many results does not push out the others'."""
_EMPTY: dict[Hashable, Any] = {}
# Once one node in so many differs, building a table afresh is as cheap as updating it.
_REBUILD_ONE_IN = 4
_RESULTS_REUSED = 12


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
    index: NodeIndex = field(default_factory=NodeIndex)
    """`index.all` is the same nodes as a `NodeSet`."""
    _indexes: Indexes = field(default_factory=dict)
    _memo: dict[Hashable, Any] = field(default_factory=dict)
    _node_memo: dict[Hashable, Any] = field(default_factory=dict)
    _inherited: dict[Hashable, Any] = field(default_factory=dict)
    """Shared with an ancestor and all that derives from it."""
    _versions: Sequence[object] = ()
    """For each position of `index`, a token that is replaced whenever that node's state is."""

    def get(self, cls: type[R], name: str, namespace: str = "") -> R | None:
        return cast("R | None", self._bucket(cls, namespace).get(name))

    def all(self, cls: type[R], namespace: str | None = None) -> Iterable[R]:
        """In no particular order."""
        if namespace is not None:
            return cast("Iterable[R]", self._bucket(cls, namespace).values())
        return cast("Iterable[R]", self._index(cls))

    def keys(self, cls: type[Record], namespace: str) -> Set[str]:
        return cast("Set[str]", self._bucket(cls, namespace).keys())

    def namespaces(self, cls: type[Record] | Literal["repelling"]) -> list[str]:
        """`repelling` stands for the running pods that have an anti-affinity."""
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

    def live_pods_of(self, owner: Record) -> int:
        """How many of `owned_by` are pods that have not ended, without sorting them."""
        ref, count = owner.ref, 0
        for each in self._bucket(
            ("owned", ref.namespace), (ref.kind, ref.group, ref.name)
        ).values():
            if type(each) is Pod and each.deleted is None and not each.finished:
                count += each.owners[0].uid == owner.uid
        return count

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
        """`unplaced`, `nominated`, `ports`, `troubled` or `finished`."""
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
        return remember(self._memo.setdefault(_kind(key), {}), key, compute)

    def node_memo(self, key: Hashable, compute: Callable[[], T]) -> T:
        """For results that depend on Node objects alone, which outlive most changes."""
        return remember(self._node_memo.setdefault(_kind(key), {}), key, compute)

    def inherit(
        self, key: Hashable, build: Callable[[], T], update: Callable[[T, dict[int, str]], T]
    ) -> T:
        """The table that a related snapshot last kept under `key`, brought up to date.

        `update` gets the positions in `index` that differ, with the name that each had before.
        """
        tables: dict[Hashable, tuple[Sequence[object], NodeIndex, T]]
        tables = self._inherited.setdefault(Snapshot.inherit, {})
        versions, index, table = remember(
            tables, key, lambda: (self._versions, self.index, build())
        )
        if versions is self._versions:
            return table
        differences = self._memo.setdefault(Snapshot.inherit, [])
        changed = next((known for other, known in differences if other is versions), None)
        if changed is None:
            changed = _differing(versions, self._versions, index)
            differences.append((versions, changed))
        few = len(changed) * _REBUILD_ONE_IN <= len(self.nodes)
        table = update(table, changed) if few else build()
        tables[key] = self._versions, self.index, table
        return table

    def digest(
        self,
        index: type[Record] | Literal["pods", "repelling"],
        part: str,
        build: Callable[Concatenate[Iterable[Any], P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """`build` of `all(cls, part)` or of `pods(part)`, kept until those records change."""
        records = self._bucket(index, part)
        known = self._inherited.setdefault((build, index, part), {})
        versions: list[tuple[object, T]] = remember(known, (*args, *kwargs.items()), list)
        for source, built in versions:
            if source is records:
                return built
        built = build(records.values(), *args, **kwargs)
        # Two are kept, since a what-if and the snapshot that it came from take turns.
        versions[:] = [*versions[:1], (records, built)]
        return built

    def reuse(self, key: Hashable, inputs: object, compute: Callable[[], T]) -> T:
        """What a related snapshot has worked out from equal `inputs`, if one did so lately.

        Records that have not changed are the same objects, so comparing lists of them is quick.
        """
        recent: list[tuple[object, T]] = self._inherited.setdefault((Snapshot.reuse, key), [])
        found = next((each for each in recent if each[0] == inputs), None) or (inputs, compute())
        recent[:] = [found, *(each for each in recent if each is not found)][:_RESULTS_REUSED]
        return found[1]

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
        nodes, index = dict(self.nodes), self.index
        for name in writer.touched_nodes:
            if (node := changed.get(Node, name)) is None:
                nodes.pop(name, None)
            else:
                pods = cast("Iterable[Pod]", changed._bucket("held", name).values())
                nodes[name] = NodeState.of(node, pods)
        if writer.nodes_changed and nodes.keys() != self.nodes.keys():
            nodes, index = (
                {name: nodes[name] for name in sorted(nodes)},
                index.following(nodes.keys()),
            )
        versions, token = [*self._versions, *index.names[len(self._versions) :]], object()
        for name in writer.touched_nodes & index.position.keys():
            versions[index.position[name]] = token
        node_memo = {} if writer.nodes_changed else self._node_memo
        return replace(changed, nodes=nodes, index=index, _versions=versions, _node_memo=node_memo)

    def with_states(self, states: Sequence[NodeState]) -> "Snapshot":
        """For counting nodes' resources only: `all` and `get` still give the old objects."""
        versions, token = list(self._versions), object()
        for each in states:
            versions[self.index.position[each.node.name]] = token
        nodes = {**self.nodes, **{each.node.name: each for each in states}}
        return replace(self, nodes=nodes, _versions=versions, _memo={}, _node_memo={})

    def compacted(self) -> "Snapshot":
        """The same, holding on to nothing of earlier snapshots: no record, and no node's bit."""
        index, versions = NodeIndex(list(self.nodes)), [object()] * len(self.nodes)
        return replace(
            self, index=index, _versions=versions, _memo={}, _node_memo={}, _inherited={}
        )

    def _bucket(self, index: Hashable, bucket: Hashable) -> Mapping[Hashable, Record]:
        return self._indexes.get(index, _EMPTY).get(bucket, _EMPTY)

    def _index(self, index: Hashable) -> Iterator[Record]:
        return chain.from_iterable(each.values() for each in self._indexes.get(index, {}).values())


def _kind(key: Hashable) -> Hashable:
    return key[0] if isinstance(key, tuple) else key


def _differing(old: Sequence[object], new: Sequence[object], index: NodeIndex) -> dict[int, str]:
    shorter, longer = sorted((len(old), len(new)))
    positions = chain(compress(count(), map(is_not, old, new)), range(shorter, longer))
    return {each: index.names[each] if each < len(old) else "" for each in positions}


def remember(table: dict[Hashable, Any], key: Hashable, compute: Callable[[], T]) -> T:
    try:
        return cast(T, table[key])
    except KeyError:
        pass
    value = compute()
    if len(table) >= CACHE_ENTRIES:
        table.clear()
    table[key] = value
    return value
