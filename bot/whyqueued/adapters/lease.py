"""A lock shared by replicas, whose writes fail once it has passed to someone else."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from redis import Redis, RedisError, WatchError
from redis.client import Pipeline


class LeaseLost(Exception):
    """The holder stalled past its time. Whoever holds the lease next finishes the work."""


class Lease:
    """Renews itself while held, so `seconds` is only how long a dead holder delays others."""

    def __init__(self, redis: Redis, name: str, seconds: float) -> None:
        self._redis = redis
        self._name = name
        self._seconds = max(seconds, 1)
        self._milliseconds = round(self._seconds * 1000)
        self._token = secrets.token_hex(16).encode()
        self._one_writer = threading.Lock()

    @contextmanager
    def attempt(self) -> Iterator[bool]:
        """Yields whether the lease was free. Losing it ends the block quietly."""
        if not self._redis.set(self._name, self._token, nx=True, px=self._milliseconds):
            yield False
            return
        done = threading.Event()
        threading.Thread(target=self._renew, args=(done,), daemon=True).start()
        try:
            with suppress(LeaseLost):
                yield True
        finally:
            done.set()
            with suppress(LeaseLost, RedisError), self.write() as writes:
                writes.delete(self._name)

    @contextmanager
    def write(self) -> Iterator[Pipeline]:
        """Apply the queued writes together, or raise `LeaseLost`."""
        with self._one_writer, self._redis.pipeline() as writes:
            try:
                writes.watch(self._name)  # type: ignore[no-untyped-call]
                if writes.get(self._name) != self._token:
                    raise LeaseLost
                writes.multi()
                yield writes
                writes.execute()
            except WatchError:
                raise LeaseLost from None

    def _renew(self, done: threading.Event) -> None:
        while not done.wait(self._seconds / 3):
            with suppress(LeaseLost, RedisError), self.write() as writes:
                writes.pexpire(self._name, self._milliseconds)
