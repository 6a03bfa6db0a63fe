"""Sets of nodes as the bits of one integer, and one number for each node as a few such sets.

An operation on 5,000 nodes then takes a microsecond, where a loop takes a millisecond.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, Set
from itertools import compress, islice, pairwise
from typing import Any, Generic, TypeVar

K = TypeVar("K", bound=Hashable)

# Up to so many members, handling bits one by one beats a pass over all of them.
_FEW = 24
_TUPLES_KEPT = 256
_AMOUNTS_KEPT = 1024
_DIGIT_TO_BYTE = bytes.maketrans(b"01", b"\0\1")


class NodeIndex:
    """Gives each node a bit. A node keeps its bit while others come and go."""

    def __init__(self, names: Sequence[str] = (), present: Iterable[str] | None = None) -> None:
        self.names = tuple(names)
        self.position = {name: index for index, name in enumerate(self.names)}
        self.is_sorted = list(self.names) == sorted(self.names)
        self.tuples: dict[int, tuple[str, ...]] = {}
        self.none = NodeSet(self, 0)
        whole = NodeSet(self, (1 << len(self.names)) - 1)
        self.all = whole if present is None else self.set_of(present)

    def following(self, present: Set[str]) -> "NodeIndex":
        """For a cluster that now has these nodes."""
        return NodeIndex([*self.names, *sorted(present - self.position.keys())], present)

    def set_of(self, names: Iterable[str]) -> "NodeSet":
        """Ignores names that it does not know."""
        if isinstance(names, NodeSet) and names.index is self:
            return names
        return self.at([n for n in map(self.position.get, names) if n is not None])

    def at(self, positions: Sequence[int]) -> "NodeSet":
        if len(positions) <= _FEW:
            return NodeSet(self, sum(1 << each for each in set(positions)))
        digits = bytearray(b"0") * len(self.names)
        for each in positions:
            digits[each] = ord("1")
        return NodeSet(self, int(digits[::-1], 2))


class NodeSet(Set[str]):
    """Node names, in order of name."""

    __slots__ = ("bits", "index")

    def __init__(self, index: NodeIndex, bits: int) -> None:
        self.index, self.bits = index, bits

    def __len__(self) -> int:
        return self.bits.bit_count()

    def __bool__(self) -> bool:
        return self.bits != 0

    def __contains__(self, name: object) -> bool:
        position = self.index.position.get(name) if isinstance(name, str) else None
        return position is not None and bool(self.bits >> position & 1)

    def __iter__(self) -> Iterator[str]:
        names = self._by_position()
        return names if self.index.is_sorted else iter(sorted(names))

    def __and__(self, other: Iterable[Any]) -> "NodeSet":
        return NodeSet(self.index, self.bits & self._bits_of(other))

    def __or__(self, other: Iterable[Any]) -> "NodeSet":
        return NodeSet(self.index, self.bits | self._bits_of(other))

    def __sub__(self, other: Iterable[Any]) -> "NodeSet":
        return NodeSet(self.index, self.bits ^ (self.bits & self._bits_of(other)))

    def isdisjoint(self, other: Iterable[Any]) -> bool:
        return not self.bits & self._bits_of(other)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, NodeSet) and other.index is self.index:
            return self.bits == other.bits
        return super().__eq__(other)

    def __hash__(self) -> int:
        return len(self)

    def __repr__(self) -> str:
        return f"NodeSet({list(self)})"

    @classmethod
    def _from_iterable(cls, names: Iterable[Any]) -> frozenset[Any]:
        return frozenset(names)

    @property
    def names(self) -> tuple[str, ...]:
        """Equal sets share one tuple, since a thousand findings may name the same nodes."""
        known = self.index.tuples
        if (names := known.get(self.bits)) is None:
            if len(known) > _TUPLES_KEPT:
                known.clear()
            names = known[self.bits] = tuple(self)
        return names

    def first(self) -> str:
        if not self.bits or not self.index.is_sorted:
            return min(self._by_position())
        return self.index.names[(self.bits & -self.bits).bit_length() - 1]

    def _bits_of(self, other: Iterable[str]) -> int:
        if type(other) is NodeSet and other.index is self.index:
            return other.bits
        return self.index.set_of(other).bits

    def _by_position(self) -> Iterator[str]:
        bits, names = self.bits, self.index.names
        if bits.bit_count() > _FEW:
            return compress(names, f"{bits:b}".encode()[::-1].translate(_DIGIT_TO_BYTE))
        found = []
        while bits:
            found.append(names[position := bits.bit_length() - 1])
            bits ^= 1 << position
        return reversed(found)


class Column:
    """A whole number for each node, never below zero. Set N has the nodes whose bit N is 1."""

    def __init__(self, index: NodeIndex, planes: Sequence[int]) -> None:
        self._index, self._planes = index, planes
        self._at_least: dict[int, NodeSet] = {}
        self._highest_first = [(1 << n, bits) for n, bits in enumerate(planes) if bits][::-1]

    @classmethod
    def of(cls, index: NodeIndex, values: Sequence[int]) -> "Column":
        """`values` are by position."""
        width = max(max(values, default=0), 0).bit_length()
        binary = {value: f"{max(value, 0):0{width}b}" for value in set(values)}
        digits = "".join(map(binary.__getitem__, values))[::-1]
        return cls(index, [int(digits[n::width], 2) for n in range(width)])

    def updated(self, index: NodeIndex, values: Mapping[int, int]) -> "Column":
        kept = index.all.bits & ~index.at([n for n in values if n < len(index.names)]).bits
        planes = [bits & kept for bits in self._planes]
        alike: dict[int, list[int]] = {}
        for position, value in values.items():
            if value > 0:
                alike.setdefault(value, []).append(position)
        for value, positions in alike.items():
            bits = index.at(positions).bits
            planes += [0] * (value.bit_length() - len(planes))
            while value:
                planes[top := value.bit_length() - 1] |= bits
                value ^= 1 << top
        return Column(index, planes)

    def at_least(self, amount: int) -> NodeSet:
        if (known := self._at_least.get(amount)) is None:
            if len(self._at_least) > _AMOUNTS_KEPT:
                self._at_least.clear()
            known = self._at_least[amount] = self._compared(amount)
        return known

    def _compared(self, amount: int) -> NodeSet:
        above, level = 0, self._index.all.bits
        # `level` has the nodes whose higher bits, taken away from the amount, leave `amount`.
        for weight, bits in self._highest_first:
            if amount <= 0 or amount >= 2 * weight:
                break
            if amount > weight:
                level &= bits
                amount -= weight
            else:
                above |= level & bits
                level &= ~bits
        return NodeSet(self._index, above | level if amount <= 0 else above)

    def total(self, among: NodeSet) -> int:
        chosen = among.bits
        return sum([weight * (bits & chosen).bit_count() for weight, bits in self._highest_first])

    def values(self, among: NodeSet) -> Iterator[tuple[int, NodeSet]]:
        """Each value with the nodes that have it, the largest first."""
        planes = self._highest_first
        stack = [(0, 0, among.bits)] if among else []
        while stack:
            start, value, nodes = stack.pop()
            for depth in range(start, len(planes)):
                weight, bits = planes[depth]
                if ones := nodes & bits:
                    if ones != nodes:
                        stack.append((depth + 1, value, nodes ^ ones))
                    value, nodes = value + weight, ones
            yield value, NodeSet(self._index, nodes)

    def most(self, among: NodeSet) -> int:
        return next((value for value, _ in self.values(among)), 0)

    def largest(self, among: NodeSet, count: int) -> list[str]:
        """The nodes with the largest values; among equals, in order of name."""
        return list(islice((name for _, nodes in self.values(among) for name in nodes), count))


class Partition(Generic[K]):
    """The nodes grouped by some value. One whose value is `None` is in no group."""

    def __init__(self, index: NodeIndex, values: list[K | None], bits: dict[K, int]) -> None:
        self._index, self._values, self._bits = index, values, bits
        self.groups: Mapping[K, NodeSet] = {k: NodeSet(index, each) for k, each in bits.items()}

    @classmethod
    def of(cls, index: NodeIndex, values: list[K | None]) -> "Partition[K]":
        """`values` are by position."""
        alike: dict[K, list[int]] = {}
        for position, value in enumerate(values):
            if value is not None:
                alike.setdefault(value, []).append(position)
        return cls(index, values, {value: index.at(each).bits for value, each in alike.items()})

    def updated(self, index: NodeIndex, changes: Mapping[int, K | None]) -> "Partition[K]":
        if index is self._index and all(self._values[n] == new for n, new in changes.items()):
            return self
        values, bits = self._values + [None] * len(index.names), dict(self._bits)
        for position, new in changes.items():
            if (old := values[position]) is not None:
                bits[old] ^= 1 << position
            if new is not None:
                bits[new] = bits.get(new, 0) | 1 << position
            values[position] = new
        return Partition(index, values[: len(index.names)], {k: n for k, n in bits.items() if n})


def in_fewest(sets: Iterable[NodeSet]) -> NodeSet:
    """Of the nodes in any of one or more sets, those that are in the fewest."""
    more_than: list[int] = []
    for each in sets:
        carried = each.bits
        for count, bits in enumerate(more_than):
            more_than[count], carried = bits | carried, bits & carried
        more_than += [carried] if carried else []
    exactly = (bits ^ more for bits, more in pairwise([*more_than, 0]))
    return NodeSet(each.index, next(filter(None, exactly), 0))


def split_by_count(among: NodeSet, at_least: Callable[[int], NodeSet]) -> dict[int, NodeSet]:
    """The nodes by their count, given a test for "at least N" that some finite N makes all fail."""
    found: dict[int, NodeSet] = {}
    ranges: list[tuple[NodeSet, int, int | None]] = [(among, 0, None)]
    while ranges:
        nodes, low, high = ranges.pop()
        if nodes and low == high:
            found[low] = nodes
        elif nodes:
            middle = max(2 * low, 1) if high is None else (low + high + 1) // 2
            more = nodes & at_least(middle)
            ranges += (more, middle, high), (nodes - more, low, middle - 1)
    return found
