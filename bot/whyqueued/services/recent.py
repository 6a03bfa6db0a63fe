"""Remembers slow answers for a short while."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from cachetools import TTLCache, cached

T = TypeVar("T")


class Recent:
    """Threads that want the same key at once share one call."""

    def __init__(self, seconds: float) -> None:
        self._values: TTLCache[Hashable, Any] = TTLCache(50_000, seconds)
        self._lock = threading.Condition()
        remembered = cached(self._values, key=lambda key, ask: key, condition=self._lock)
        self._once = remembered(lambda key, ask: ask())

    def get(self, key: Hashable, ask: Callable[[], T], afresh: bool = False) -> T:
        if afresh:
            self.forget(key)
        return cast(T, self._once(key, ask))

    def peek(self, key: Hashable) -> object:
        with self._lock:
            return self._values.get(key)

    def forget(self, key: Hashable) -> None:
        with self._lock:
            self._values.pop(key, None)
