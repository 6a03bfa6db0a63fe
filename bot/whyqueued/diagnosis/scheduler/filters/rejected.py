"""A filter's rejections as sets of nodes, so that nothing need visit every node."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from whyqueued.model.findings import Rejection
from whyqueued.model.node_sets import NodeIndex, NodeSet

# With more sets than this, a table by node is quicker than testing each set.
_FEW_SETS = 16

Rejections = Mapping[str, tuple[Rejection, ...]]
"""By node name; a node that passes is absent. A plain `dict` will do, and `Rejected` is faster."""


class RejectedSet(NamedTuple):
    nodes: NodeSet
    why: Rejection
    exactly: Callable[[str], tuple[Rejection, ...]] | None = None
    """Given where the nodes' reasons differ in their numbers. `why` is then any one of them."""

    def reasons(self, node: str) -> tuple[Rejection, ...]:
        return self.exactly(node) if self.exactly else (self.why,)


def varying(
    nodes: NodeSet, reasons: Callable[[str], tuple[Rejection, ...]]
) -> Iterator[RejectedSet]:
    """For reasons of one class and cause, each worked out only if someone asks for it."""
    if nodes:
        yield RejectedSet(nodes, reasons(nodes.first())[0], reasons)


class Rejected(Mapping[str, tuple[Rejection, ...]]):
    """A node has the reasons of every set that it is in, in the order of the sets."""

    def __init__(self, index: NodeIndex, sets: Iterable[RejectedSet]) -> None:
        self.sets = [each for each in sets if each.nodes.bits]
        bits = 0
        for each in self.sets:
            bits |= each.nodes.bits
        self.nodes = NodeSet(index, bits)

    @classmethod
    def of(cls, index: NodeIndex, rejections: Rejections) -> "Rejected":
        if type(rejections) is cls and rejections.nodes.index is index:
            return rejections
        alike: dict[tuple[Rejection, ...], list[str]] = {}
        last, names = None, []
        for name, reasons in rejections.items():
            if reasons is not last:
                last, names = reasons, alike.setdefault(reasons, [])
            names.append(name)
        groups = ((index.set_of(names) & index.all, reasons) for reasons, names in alike.items())
        return cls(index, (RejectedSet(nodes, why) for nodes, reasons in groups for why in reasons))

    def __getitem__(self, node: str) -> tuple[Rejection, ...]:
        if node not in self.nodes:
            raise KeyError(node)
        if len(self.sets) > _FEW_SETS:
            sets = self._sets_of[node]
        else:
            bit = 1 << self.nodes.index.position[node]
            sets = [each for each in self.sets if each.nodes.bits & bit]
        return tuple([why for each in sets for why in each.reasons(node)])

    def __contains__(self, node: object) -> bool:
        return node in self.nodes

    def __iter__(self) -> Iterator[str]:
        return iter(self.nodes)

    def __len__(self) -> int:
        return len(self.nodes)

    @cached_property
    def _sets_of(self) -> dict[str, list[RejectedSet]]:
        sets_of: dict[str, list[RejectedSet]] = {}
        for each in self.sets:
            for name in each.nodes:
                sets_of.setdefault(name, []).append(each)
        return sets_of
