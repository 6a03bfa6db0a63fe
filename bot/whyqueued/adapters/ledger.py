"""The ledger in Redis, format 1.

Records that may still change are in one hash, by UID. The rest are in a hash for each day of
submission, which expires as a whole.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import blake2b
from typing import cast

import msgspec
from redis import Redis
from redis.client import Pipeline

from whyqueued.adapters.redis import key
from whyqueued.adapters.redis_errors import as_user_error
from whyqueued.config.history import HistoryConfig
from whyqueued.config.section import seconds
from whyqueued.model.history import JobRecord

_FORMAT = "1"
_DAY = 86400
_BATCH = 5000
# Stored as an array, in this order: a field's name would take more room than its value.
_FIELDS = JobRecord.__struct_fields__


class Ledger:
    """Raises `UserError` with the reason when Redis cannot be read."""

    def __init__(self, redis: Redis, config: HistoryConfig) -> None:
        self._redis = redis
        self._retention, self._most = seconds(config.job_retention), config.max_jobs

    def unfinished(self, cluster: str, uids: Sequence[str] | None = None) -> dict[str, JobRecord]:
        """All of them, or those with these UIDs."""
        if uids is None:
            return {each.uid: each for each in self._read(_unfinished(cluster))}
        with as_user_error():
            stored = self._redis.hmget(_unfinished(cluster), uids) if uids else []
        return {each.uid: each for each in _decoded(cast("list[bytes | None]", stored))}

    def submitted_between(self, cluster: str, start: float, end: float) -> list[JobRecord]:
        days = self._days(start, end)
        found = [*self._read(_unfinished(cluster))]
        found += (each for day in days for each in self._read(_finished(cluster, day)))
        return _in_order(each for each in found if start <= each.submitted <= end)

    def newest(self, cluster: str, most: int, now: float) -> tuple[JobRecord, ...]:
        """Every unfinished record, and about so many of the others."""
        found: list[JobRecord] = []
        for day, size in reversed(self._sizes(cluster, now)):
            if size and len(found) < most:
                found += self._read(_finished(cluster, day))
        return tuple(_in_order([*_in_order(found)[-most:], *self._read(_unfinished(cluster))]))

    def has_finished(self, records: Sequence[JobRecord]) -> list[bool]:
        with self._redis.pipeline(transaction=False) as reads:
            for record in records:
                reads.hexists(*_place(record))
            return cast("list[bool]", reads.execute())

    def save(self, writes: Pipeline, records: Iterable[JobRecord]) -> None:
        for record in records:
            name = _unfinished(record.cluster)
            if record.ended is None:
                writes.hset(name, record.uid, _encoded(record))
                writes.expire(name, round(self._retention))
            else:
                writes.hdel(name, record.uid)
                self.add_finished(writes, record)

    def add_finished(self, writes: Pipeline, record: JobRecord) -> None:
        """The first word on a workload stands, so repeating this changes nothing."""
        name, field = _place(record)
        writes.hsetnx(name, field, _encoded(record))
        writes.expireat(name, round((record.submitted // _DAY + 1) * _DAY + self._retention))

    def keeps(self, record: JobRecord, now: float) -> bool:
        return record.submitted >= now - self._retention

    def add_all(self, finished: Sequence[JobRecord]) -> int:
        """Returns how many were new."""
        added = 0
        for first in range(0, len(finished), _BATCH):
            with as_user_error(), self._redis.pipeline(transaction=False) as writes:
                for record in finished[first : first + _BATCH]:
                    self.add_finished(writes, record)
                added += sum(writes.execute()[::2])
        return added

    def trim(self, cluster: str, now: float) -> int:
        """Drops the oldest days until the rest are within the limit; returns how many records."""
        sizes, dropped = self._sizes(cluster, now), 0
        total = sum(size for _, size in sizes)
        for day, size in sizes:
            if size and total - dropped > self._most:
                self._redis.unlink(_finished(cluster, day))
                dropped += size
        return dropped

    def _sizes(self, cluster: str, now: float) -> list[tuple[int, int]]:
        days = self._days(0, now)
        with as_user_error(), self._redis.pipeline(transaction=False) as reads:
            for day in days:
                reads.hlen(_finished(cluster, day))
            return list(zip(days, reads.execute(), strict=True))

    def _days(self, start: float, end: float) -> range:
        return range(int(max(start, end - self._retention) // _DAY), int(end // _DAY) + 1)

    def _read(self, name: str) -> Iterator[JobRecord]:
        with as_user_error():
            stored = dict(self._redis.hscan_iter(name, count=_BATCH))
        return _decoded(stored.values())


def _unfinished(cluster: str) -> str:
    return key("ledger", _FORMAT, cluster, "unfinished")


def _finished(cluster: str, day: int) -> str:
    return key("ledger", _FORMAT, cluster, str(day))


def _place(record: JobRecord) -> tuple[str, str]:
    """Not by UID, so that an imported row and the bot's own record of it are one."""
    identity = (record.namespace, record.name or record.pool, record.gpus * (not record.name))
    text = f"{identity[0]}/{identity[1]}/{identity[2]:g}/{record.submitted:.0f}"
    field = blake2b(text.encode(), digest_size=8).hexdigest()
    return _finished(record.cluster, int(record.submitted // _DAY)), field


def _encoded(record: JobRecord) -> bytes:
    return msgspec.msgpack.encode(msgspec.structs.astuple(record))


def _decoded(stored: Iterable[bytes | None]) -> Iterator[JobRecord]:
    """What cannot be read is a gap."""
    for each in filter(None, stored):
        with suppress(msgspec.MsgspecError, TypeError):
            values = dict(zip(_FIELDS, msgspec.msgpack.decode(each), strict=False))
            yield msgspec.convert(values, JobRecord)


def _in_order(records: Iterable[JobRecord]) -> list[JobRecord]:
    return sorted(records, key=lambda each: (each.submitted, each.namespace, each.name))
