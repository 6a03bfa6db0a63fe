"""Which nodes a disk or a device can be used from, without testing each against each."""

from collections.abc import Iterable

from whyqueued.diagnosis.scheduler.filters.topology import nodes_in
from whyqueued.model.caches import cached_on_nodes
from whyqueued.model.selectors import NodeTerm, Requirement
from whyqueued.model.snapshot import Snapshot

Terms = tuple[NodeTerm, ...] | None
"""`None` reaches every node."""


def reach_of(snapshot: Snapshot, terms: Terms) -> frozenset[str]:
    known = _known(snapshot)
    if terms not in known:
        known[terms] = frozenset(snapshot.nodes if terms is None else _matching(snapshot, terms))
    return known[terms]


@cached_on_nodes
def _known(snapshot: Snapshot) -> dict[Terms, frozenset[str]]:
    """One cache entry holds them all: a cluster may have a local disk for every node."""
    return {}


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
            by_value = nodes_in(snapshot, each.key)
            return [name for value in each.values for name in by_value.get(value, ())]
    return snapshot.nodes
