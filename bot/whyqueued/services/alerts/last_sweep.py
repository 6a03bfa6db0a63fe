"""When a replica last finished a sweep, for the metric that shows auto-posts to have stopped."""

import time

from redis import Redis

from whyqueued.adapters.redis import key

_KEY = key("alerts", "swept")


def record(redis: Redis) -> None:
    redis.set(_KEY, time.time())


def read(redis: Redis) -> float | None:
    stored = redis.get(_KEY)
    return float(stored) if isinstance(stored, bytes) else None
