"""Per-user rate limits. Kept in the process, so that they hold while Redis is down."""

import threading
import time
from collections.abc import Callable

from cachetools import TTLCache

WINDOW = 60


class RateLimiter:
    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._per_minute, self._clock = per_minute, clock
        self._recent: TTLCache[str, list[float]] = TTLCache(10_000, WINDOW, clock)
        self._lock = threading.Lock()

    def wait(self, user: str) -> float:
        """Counts one request and returns 0, or returns the seconds until one is allowed."""
        with self._lock:
            now = self._clock()
            recent = [at for at in self._recent.get(user, ()) if at > now - WINDOW]
            if len(recent) >= self._per_minute:
                return recent[0] + WINDOW - now
            self._recent[user] = [*recent, now]
            return 0
