"""Remembers the answers of other services for a short while."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from cachetools import TTLCache

T = TypeVar("T")
_MISSING = object()


class Recent:
    def __init__(self, seconds: float) -> None:
        self._values: TTLCache[Hashable, Any] = TTLCache(50_000, seconds)
        self._lock = threading.Lock()

    def get(self, key: Hashable, ask: Callable[[], T], afresh: bool = False) -> T:
        with self._lock:
            value = _MISSING if afresh else self._values.get(key, _MISSING)
        if value is _MISSING:
            value = ask()
            with self._lock:
                self._values[key] = value
        return cast(T, value)

    def peek(self, key: Hashable) -> object:
        with self._lock:
            return self._values.get(key)
