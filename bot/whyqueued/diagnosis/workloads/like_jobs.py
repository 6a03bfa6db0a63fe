"""Like jobs: those of one sweep, whose names differ only in a number or a generated suffix."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")

_SEPARATOR = re.compile(r"([-._])")
# The alphabet of `generateName`, which has no vowels so that it spells nothing.
_GENERATED = re.compile(r"[bcdfghjklmnpqrstvwxz2456789]{5}")
_HASH = re.compile(r"(?=.*\d)[0-9a-f]{6,}|(?=.*\d)[bcdfghjklmnpqrstvwxz2456789]{8,10}")
# `1e-4` and `0.001` are split at their separators, and leave `*` next to `*`.
_ADJACENT = re.compile(r"\*(?:e?[-._]?\*)+")


class LikeJobs(NamedTuple, Generic[T]):
    name: str
    """`lr-sweep-*` for several, and the job's own name for one."""
    members: list[T]


@lru_cache(maxsize=50_000)
def name_stem(name: str) -> str:
    """The name with `*` for what varies: `lr-sweep-07` and `lr-sweep-x7k2p` give `lr-sweep-*`."""
    parts = _SEPARATOR.split(name)
    for index in range(0, len(parts), 2):
        word = parts[index]
        generated = index and (_GENERATED.fullmatch(word) or _HASH.fullmatch(word))
        parts[index] = "*" if generated else re.sub(r"\d+", "*", word)
    return _ADJACENT.sub("*", "".join(parts))


def name_pattern(names: Sequence[str]) -> str:
    """What the names share, with `*` for the rest: `gpt2-1` and `gpt2-2` give `gpt2-*`."""
    if len(set(names)) == 1:
        return names[0]
    split = [_SEPARATOR.split(name) for name in names]
    stems = {name_stem(name) for name in names}
    if len(stems) == 1 and len({len(parts) for parts in split}) > 1:
        return stems.pop()
    pattern = ""
    for column in zip(*split, strict=False):
        if len(set(column)) == 1:
            pattern += column[0]
        elif len(shapes := {name_stem(word) for word in column}) == 1:
            pattern += shapes.pop()
        else:
            pattern += "*"
    if len({len(parts) for parts in split}) > 1:
        pattern += "*"
    return _ADJACENT.sub("*", pattern)


def like_jobs(
    items: Iterable[T], name: Callable[[T], str], same: Callable[[T], Hashable]
) -> list[LikeJobs[T]]:
    """Groups the items that share a stem and for which `same` is equal, keeping their order.

    `same` should give at least the cluster, the namespace, the kind and the owner.
    """
    groups: dict[Hashable, list[T]] = defaultdict(list)
    for item in items:
        groups[same(item), name_stem(name(item))].append(item)
    return [LikeJobs(name_pattern([*map(name, each)]), each) for each in groups.values()]


def matches(name: str, pattern: str) -> bool:
    """`*` stands for any characters, and nothing else is special."""
    first, *rest = pattern.split("*")
    if not rest or not name.startswith(first):
        return name == pattern
    at = len(first)
    for piece in rest[:-1]:
        if (at := name.find(piece, at)) < 0:
            return False
        at += len(piece)
    return name.endswith(rest[-1]) and len(name) - len(rest[-1]) >= at
