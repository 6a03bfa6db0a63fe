"""A queue system's view of one snapshot, shared by all the work that waits in it."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar, cast

from whyqueued.model.snapshot import Snapshot

P = ParamSpec("P")
T = TypeVar("T")
V = TypeVar("V", bound="View")


class View:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._results: dict[Hashable, object] = {}


def cached_on_view(compute: Callable[Concatenate[V, P], T]) -> Callable[Concatenate[V, P], T]:
    """Unlike the snapshot's own cache it is unbounded, since a long line has many results."""

    @wraps(compute)
    def cached(view: V, /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = (compute, *args, *kwargs.items())
        if key not in view._results:
            view._results[key] = compute(view, *args, **kwargs)
        return cast(T, view._results[key])

    return cached
