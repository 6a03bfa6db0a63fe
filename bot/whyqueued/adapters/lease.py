"""A lock shared by replicas, whose writes fail once it has passed to someone else."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from redis import Redis, RedisError, WatchError
from redis.client import Pipeline


class LeaseLost(Exception):
    """The holder stalled past its time. Whoever holds the lease next finishes the work."""


class Lease:
    def __init__(self, redis: Redis, name: str, seconds: float) -> None:
        self._redis = redis
        self._name = name
        self._milliseconds = max(1, round(seconds * 1000))
        self._token = secrets.token_hex(16).encode()

    @contextmanager
    def attempt(self) -> Iterator[bool]:
        """Yields whether the lease was free. Losing it ends the block quietly."""
        if not self._redis.set(self._name, self._token, nx=True, px=self._milliseconds):
            yield False
            return
        try:
            with suppress(LeaseLost):
                yield True
        finally:
            with suppress(LeaseLost, RedisError), self.write() as writes:
                writes.delete(self._name)

    @contextmanager
    def write(self) -> Iterator[Pipeline]:
        """Apply the queued writes together and renew the lease, or apply none."""
        with self._redis.pipeline() as writes:
            try:
                writes.watch(self._name)  # type: ignore[no-untyped-call]
                if writes.get(self._name) != self._token:
                    raise LeaseLost
                writes.multi()
                writes.pexpire(self._name, self._milliseconds)
                yield writes
                writes.execute()
            except WatchError:
                raise LeaseLost from None
