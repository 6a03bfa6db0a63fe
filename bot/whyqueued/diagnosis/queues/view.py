"""A queue system's view of one snapshot, shared by all the work that waits in it."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from whyqueued.model.snapshot import Snapshot

T = TypeVar("T")


class View:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._memo: dict[Hashable, Any] = {}

    def memo(self, key: Hashable, compute: Callable[[], T]) -> T:
        """A long line has more results than the snapshot's own memo keeps."""
        if key not in self._memo:
            self._memo[key] = compute()
        return cast(T, self._memo[key])
