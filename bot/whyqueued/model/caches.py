"""Typed caches for what is worked out from a snapshot."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Concatenate, Generic, ParamSpec, TypeVar

from whyqueued.model.snapshot import Snapshot, remember

P = ParamSpec("P")
T = TypeVar("T")


class ByIdentity(Generic[T]):
    """A key for a value that is unhashable or slow to hash.

    It holds the value, so the value's address cannot pass to another object while the key lives.
    """

    __slots__ = ("value",)

    def __init__(self, value: T) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ByIdentity) and other.value is self.value


def cached_on_snapshot(
    compute: Callable[Concatenate[Snapshot, P], T],
) -> Callable[Concatenate[Snapshot, P], T]:
    """Kept until any object changes. The result must not depend on `snapshot.now`."""

    @wraps(compute)
    def cached(snapshot: Snapshot, /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = (*args, *kwargs.items()) if kwargs else args
        try:
            found: T = snapshot._memo[compute][key]
        except KeyError:
            pass
        else:
            return found
        table: dict[Hashable, T] = snapshot._memo.setdefault(compute, {})
        return remember(table, key, lambda: compute(snapshot, *args, **kwargs))

    return cached


def cached_on_nodes(
    compute: Callable[Concatenate[Snapshot, P], T],
) -> Callable[Concatenate[Snapshot, P], T]:
    """Kept until a Node object changes. The result must not depend on any other object."""

    @wraps(compute)
    def cached(snapshot: Snapshot, /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = (*args, *kwargs.items()) if kwargs else args
        try:
            found: T = snapshot._node_memo[compute][key]
        except KeyError:
            pass
        else:
            return found
        table: dict[Hashable, T] = snapshot._node_memo.setdefault(compute, {})
        return remember(table, key, lambda: compute(snapshot, *args, **kwargs))

    return cached
