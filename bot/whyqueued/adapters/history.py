"""The bot's own samples in Redis. Every key expires."""

import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar, cast

import msgspec
from msgspec.structs import asdict
from redis import Redis, RedisError, WatchError

from whyqueued.adapters.redis import key
from whyqueued.adapters.redis_errors import as_user_error
from whyqueued.views.filters import DAY, Window
from whyqueued.views.history import Period, Point, Totals, periods_in
from whyqueued.views.journal import Journal
from whyqueued.views.users import Ranking

T = TypeVar("T")

RANKING_SECONDS = 1800


class History:
    """Raises `UserError` with the reason when Redis cannot be read."""

    def __init__(self, redis: Redis, retention: float) -> None:
        self._redis, self.retention = redis, retention

    def sampled_until(self, cluster: str) -> float:
        return self._get([_until(cluster)], float)[0] or 0.0

    def record(
        self, cluster: str, slot: Window, second: Period, advance: Callable[[Journal], Journal]
    ) -> None:
        """Counts `second` for each second of `slot` that no replica has counted yet."""
        with as_user_error(), suppress(WatchError), self._redis.pipeline() as writes:
            writes.watch(_until(cluster))  # type: ignore[no-untyped-call]
            new = Window(max(slot.start, self.sampled_until(cluster)), slot.end)
            if new.seconds <= 0:
                return
            journal = advance(self.journal(cluster))
            points = self.points(cluster, list(periods_in(new)))
            writes.multi()
            for span, period in points:
                period.add(second, min(span.end, new.end) - max(span.start, new.start))
                lasts = round(max(span.end - new.end, 0) + self.retention)
                writes.set(_period(cluster, span), _pack(period), ex=lasts)
            writes.set(_journal(cluster), _pack(journal), ex=round(self.retention))
            writes.set(_until(cluster), _pack(slot.end), ex=2 * DAY)
            writes.execute()

    def points(self, cluster: str, windows: Sequence[Window]) -> list[Point]:
        periods = self._get([_period(cluster, each) for each in windows], Period)
        return [Point(w, period or Period()) for w, period in zip(windows, periods, strict=True)]

    def totals(self, cluster: str, windows: Sequence[Window]) -> list[Point]:
        """As `points`, without who held the GPUs, which is nearly all of the decoding."""
        stored = self._get([_period(cluster, each) for each in windows], Totals)
        periods = (Period(**asdict(each)) if each else Period() for each in stored)
        return list(map(Point, windows, periods))

    def journal(self, cluster: str) -> Journal:
        return self._get([_journal(cluster)], Journal)[0] or Journal()

    def ranking(self, subject: str, compute: Callable[[], Ranking]) -> Ranking:
        name = key("history", "ranking", subject)
        if stored := self._get([name], Ranking)[0]:
            return stored
        ranking = compute()
        if any(ranking.sampled.values()):
            with suppress(RedisError):
                self._redis.set(name, _pack(ranking), ex=RANKING_SECONDS)
        return ranking

    def _get(self, names: Sequence[str], type: type[T]) -> list[T | None]:
        with as_user_error():
            stored = cast("list[bytes | None]", self._redis.mget(names)) if names else []
        return [_unpack(each, type) if each else None for each in stored]


def _period(cluster: str, span: Window) -> str:
    return key("history", cluster, f"{span.seconds:.0f}", f"{span.start:.0f}")


def _journal(cluster: str) -> str:
    return key("history", cluster, "journal")


def _until(cluster: str) -> str:
    return key("history", cluster, "until")


def _pack(value: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(value), 1)


def _unpack(stored: bytes, type: type[T]) -> T | None:
    """What cannot be read is a gap."""
    try:
        return msgspec.msgpack.decode(zlib.decompress(stored), type=type)
    except (zlib.error, msgspec.DecodeError):
        return None
