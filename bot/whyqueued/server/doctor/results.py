"""What a check reports."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Literal, NamedTuple

Level = Literal["ok", "warn", "fail"]
Results = Iterator[tuple[Level, str]]


class Result(NamedTuple):
    part: str
    level: Level
    text: str


def did_you_mean(given: str, known: Iterable[str]) -> str:
    """A sentence to append, or nothing."""
    by_lower = {each.lower(): each for each in sorted(known)}
    near = get_close_matches(given.lower(), by_lower, n=1)
    return f" Did you mean {by_lower[near[0]]}?" if near else ""
