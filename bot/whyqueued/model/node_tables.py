"""Tables with an entry for each node, which related snapshots hand on to one another.

An entry must depend on that node's state alone. A snapshot takes the table from whichever
relative used it last, and works out again only the nodes in which the two differ.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

from whyqueued.model.caches import cached_on_snapshot
from whyqueued.model.node_sets import Column, NodeSet, Partition, split_by_count
from whyqueued.model.nodes import NodeState
from whyqueued.model.quantities import Resources
from whyqueued.model.snapshot import Snapshot

P = ParamSpec("P")
T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


def node_column(
    amount: Callable[Concatenate[NodeState, P], int],
) -> Callable[Concatenate[Snapshot, P], Column]:
    """Turns a function of one node into one that gives the column of all."""

    def column(snapshot: Snapshot, /, *args: P.args, **kwargs: P.kwargs) -> Column:
        def of(name: str) -> int:
            state = snapshot.nodes.get(name)
            return 0 if state is None else amount(state, *args, **kwargs)

        index = snapshot.index
        return snapshot.inherit(
            (amount, *args, *kwargs.items()),
            lambda: Column.of(index, list(map(of, index.names))),
            lambda old, changed: old.updated(index, _by_position(snapshot, changed, of, 0)),
        )

    return cached_on_snapshot(column)


def node_partition(
    classify: Callable[Concatenate[NodeState, P], K | None],
) -> Callable[Concatenate[Snapshot, P], Partition[K]]:
    """Turns a function of one node into one that groups all nodes by its result."""

    def partition(snapshot: Snapshot, /, *args: P.args, **kwargs: P.kwargs) -> Partition[K]:
        def of(name: str) -> K | None:
            state = snapshot.nodes.get(name)
            return None if state is None else classify(state, *args, **kwargs)

        index = snapshot.index
        return snapshot.inherit(
            (classify, *args, *kwargs.items()),
            lambda: Partition.of(index, list(map(of, index.names))),
            lambda old, changed: old.updated(index, _by_position(snapshot, changed, of, None)),
        )

    return cached_on_snapshot(partition)


def node_table(
    entry: Callable[Concatenate[NodeState, P], T | None],
) -> Callable[Concatenate[Snapshot, P], Mapping[str, T]]:
    """Turns a function of one node into one that gives its results by name, `None` left out."""

    def table(snapshot: Snapshot, /, *args: P.args, **kwargs: P.kwargs) -> Mapping[str, T]:
        def entries(names: Iterable[str]) -> dict[str, T]:
            nodes = snapshot.nodes
            found = ((n, entry(nodes[n], *args, **kwargs)) for n in names if n in nodes)
            return {name: value for name, value in found if value is not None}

        def update(old: dict[str, T], changed: dict[int, str]) -> dict[str, T]:
            kept, names = dict(old), snapshot.index.names
            for name in changed.values():
                kept.pop(name, None)
            kept.update(entries(names[each] for each in changed if each < len(names)))
            return kept

        key = (entry, *args, *kwargs.items())
        return snapshot.inherit(key, lambda: entries(snapshot.nodes), update)

    return cached_on_snapshot(table)


def _by_position(
    snapshot: Snapshot, changed: dict[int, str], of: Callable[[str], K], absent: K
) -> dict[int, K]:
    names = snapshot.index.names
    return {n: of(names[n]) if n < len(names) else absent for n in changed}


@node_column
def free_column(state: NodeState, resource: str) -> int:
    return state.free.get(resource, 0)


@node_column
def largest_column(state: NodeState, resource: str) -> int:
    """What would be free with only DaemonSet pods left."""
    return state.largest.get(resource, 0)


@node_column
def allocatable_column(state: NodeState, resource: str) -> int:
    return state.node.allocatable.get(resource, 0)


@node_column
def capacity_column(state: NodeState, resource: str) -> int:
    return state.node.capacity.get(resource, 0)


@node_partition
def by_label(state: NodeState, key: str) -> str | None:
    return state.node.labels.get(key)


def room_for(
    snapshot: Snapshot, column: Callable[[Snapshot, str], Column], requests: Resources, copies: int
) -> NodeSet:
    """The nodes whose amounts in `column` hold so many pods with these requests."""
    nodes = column(snapshot, "pods").at_least(copies)
    for resource, wanted in requests.items():
        nodes &= column(snapshot, resource).at_least(wanted * copies)
    return nodes


def copies_on(
    snapshot: Snapshot,
    column: Callable[[Snapshot, str], Column],
    requests: Resources,
    among: NodeSet,
) -> int:
    """How many pods with these requests the nodes' amounts in `column` hold in all."""
    by_count = split_by_count(among, partial(room_for, snapshot, column, requests))
    return sum(copies * len(nodes) for copies, nodes in by_count.items())
