"""Everything inside records, whatever their class."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

from whyqueued.model.caches import ByIdentity

QUANTITY_FIELDS = (
    *("requests", "limits", "pod_requests", "pod_limits", "overhead"),
    *("min", "max", "default", "default_request", "max_ratio"),
)
"""Fields that may hold amounts as they were written."""
TEXT_FIELDS = ("message", "lock")
"""Fields that hold free text."""


def parts_of(values: Iterable[Any]) -> Iterator[Any]:
    """Every struct and string within `values`, free text aside. A shared struct comes once."""
    stack = list(values)
    seen: set[ByIdentity[Any]] = set()
    while stack:
        value = stack.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, tuple | list | frozenset):
            stack += value
        elif value and not isinstance(value, int | float) and ByIdentity(value) not in seen:
            seen.add(ByIdentity(value))
            if isinstance(value, msgspec.Struct):
                yield value
                names = value.__struct_fields__
                stack += (getattr(value, name) for name in names if name not in TEXT_FIELDS)
            elif isinstance(value, Mapping):
                stack += [*value, *value.values()]


def strings_of(values: Iterable[Any]) -> set[str]:
    return {part for part in parts_of(values) if isinstance(part, str)}
