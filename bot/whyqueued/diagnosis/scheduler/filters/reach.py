"""Which nodes a disk or a device can be used from, without testing each against each."""

from collections.abc import Iterable

from whyqueued.model.selectors import NodeTerm, Requirement
from whyqueued.model.snapshot import Snapshot

Terms = tuple[NodeTerm, ...] | None
"""`None` reaches every node."""


def reach_of(snapshot: Snapshot, terms: Terms) -> frozenset[str]:
    # One entry holds them all: a cluster may have a local disk for every node.
    known: dict[Terms, frozenset[str]] = snapshot.node_memo("reach", dict)
    if terms not in known:
        known[terms] = frozenset(snapshot.nodes if terms is None else _matching(snapshot, terms))
    return known[terms]


def needed_labels(terms: Terms) -> tuple[Requirement, ...]:
    """The values that one of the terms wants, as in "zone is a or b"."""
    wanted = [[each for each in term.labels if each.operator == "In"] for term in terms or ()]
    if wanted and all(len(each) == 1 and each[0].key == wanted[0][0].key for each in wanted):
        values = sorted({value for (each,) in wanted for value in each.values})
        return (Requirement(wanted[0][0].key, "In", tuple(values)),)
    return tuple(wanted[0]) if wanted else ()


def _matching(snapshot: Snapshot, terms: Iterable[NodeTerm]) -> Iterable[str]:
    for term in terms:
        for name in _candidates(snapshot, term):
            state = snapshot.nodes.get(name)
            if state is not None and term.matches(name, state.node.labels):
                yield name


def _candidates(snapshot: Snapshot, term: NodeTerm) -> Iterable[str]:
    for each in term.fields:
        if each.operator == "In":
            return each.values
    for each in term.labels:
        if each.operator == "In":
            by_value = _by_value(snapshot, each.key)
            return [name for value in each.values for name in by_value.get(value, ())]
    return snapshot.nodes


def _by_value(snapshot: Snapshot, key: str) -> dict[str, list[str]]:
    def index() -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name, state in snapshot.nodes.items():
            if (value := state.node.labels.get(key)) is not None:
                names.setdefault(value, []).append(name)
        return names

    return snapshot.node_memo(("nodes by label", key), index)
