"""Everything inside records, whatever their class."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

QUANTITY_FIELDS = (
    *("requests", "limits", "pod_requests", "pod_limits", "overhead"),
    *("min", "max", "default", "default_request", "max_ratio"),
)
"""Fields that may hold amounts as they were written."""


def parts_of(values: Iterable[Any]) -> Iterator[Any]:
    """Every struct and string within `values`; one that many records share comes once."""
    stack = list(values)
    # Holding each object keeps its id from being used again.
    seen: dict[int, Any] = {}
    while stack:
        value = stack.pop()
        if isinstance(value, str):
            yield value
        elif value and id(value) not in seen:
            seen[id(value)] = value
            if isinstance(value, msgspec.Struct):
                yield value
                stack += msgspec.structs.astuple(value)
            elif isinstance(value, dict):
                stack += [*value, *value.values()]
            elif isinstance(value, tuple | list | frozenset):
                stack += value
