"""Ticket requests, kept in Redis until they are filed and everyone who asked has been told."""

import logging
import math
from collections.abc import Callable, Iterator
from typing import cast

import msgspec
from redis import Redis
from redis.client import Pipeline

from whyqueued.adapters.lease import Lease
from whyqueued.adapters.redis import key
from whyqueued.adapters.tickets.base import TicketSystem, Unavailable
from whyqueued.config.section import seconds
from whyqueued.services.tickets.filing import Request, advance
from whyqueued.services.tickets.followed import FOLLOWED, FollowedTicket

log = logging.getLogger(__name__)

_DUE = key("tickets", "due")
_PAUSE = key("tickets", "pause")
_REMEMBER_FOR = 30 * 86400
# A crash loop restarts the wait every few minutes, and is still one problem.
_SAME_PROBLEM_FOR = 3600
_LONGEST_BACKOFF = 900
_RETRIES_PER_ROUND = 10
_LEASE = 10

Tell = Callable[[str, Request], bool]
"""Gives a user the outcome of a request; false means try again later."""


class TicketOutbox:
    def __init__(self, redis: Redis, system: TicketSystem, clock: Callable[[], float]) -> None:
        self._redis = redis
        self._system = system
        self._clock = clock
        self._retry_after = seconds(system.config.retry_after)

    def accept(
        self,
        workload: str,
        waiting_since: float | None,
        request: Request,
        follow: FollowedTicket | None = None,
    ) -> Request:
        """Keep the request, unless this wait has one already. Returns the one that stands."""
        standing = request

        def keep(writes: Pipeline) -> None:
            nonlocal standing
            earlier = _decode(writes.get(_record(workload)))
            writes.multi()
            standing = earlier if earlier and self._covers(earlier, waiting_since) else request
            if standing is request:
                writes.set(_record(workload), msgspec.msgpack.encode(request))
                writes.zadd(_DUE, {workload: self._clock() + self._retry_after})
                if follow:
                    writes.hset(FOLLOWED, request.draft.key, msgspec.json.encode(follow))
            if not standing.finished:
                writes.sadd(_askers(workload), request.filed_by)

        self._redis.transaction(keep, _record(workload))
        return standing

    def attempt(self, workload: str, tell: Tell | None = None) -> Request | None:
        """Try to file now, unless someone else is. Returns the request as it then stands."""
        lease = Lease(self._redis, key("tickets", "lease", workload), _LEASE)
        with lease.attempt() as held:
            if held and (request := self.load(workload)):
                if not request.finished:
                    self._file(workload, request, lease)
                if tell and (request.ticket or request.finished):
                    self._tell(workload, request, lease, tell)
                return request
            if held:
                self._redis.zrem(_DUE, workload)
        return self.load(workload)

    def told(self, workload: str, user: str) -> None:
        self._redis.srem(_askers(workload), user)

    def retry_due(self, tell: Tell) -> None:
        due = self._redis.zrangebyscore(_DUE, 0, self._clock(), start=0, num=_RETRIES_PER_ROUND)
        for workload in cast(list[bytes], due):
            self.attempt(workload.decode(), tell)

    def load(self, workload: str) -> Request | None:
        return _decode(self._redis.get(_record(workload)))

    def requests(self) -> Iterator[tuple[str, Request]]:
        """Every request that is remembered, with its workload's ID. Scans the whole database."""
        for name in self._redis.scan_iter(_record("") + "*", count=1000):
            workload = name.decode().rpartition(":")[2]
            if request := self.load(workload):
                yield workload, request

    def paused_for(self) -> float:
        """How much longer the system has asked all replicas to wait."""
        return max(0, float(cast(bytes, self._redis.get(_PAUSE) or 0)) - self._clock())

    def retry_time(self, failures: int, asked_for: float) -> float:
        """When to try again. A pause that the system asked for is shared with other replicas."""
        if asked_for:
            self._redis.set(_PAUSE, self._clock() + asked_for, ex=math.ceil(asked_for))
        backoff: float = min(self._retry_after * 2 ** min(failures, 16), _LONGEST_BACKOFF)
        return self._clock() + max(backoff, asked_for)

    def _covers(self, standing: Request, waiting_since: float | None) -> bool:
        if standing.refused:
            return False
        created = standing.draft.created
        same_wait = waiting_since is not None and waiting_since <= created
        return not standing.finished or same_wait or self._clock() < created + _SAME_PROBLEM_FOR

    def _file(self, workload: str, request: Request, lease: Lease) -> None:
        def save() -> None:
            with lease.write() as writes:
                writes.set(_record(workload), msgspec.msgpack.encode(request))

        try:
            if pause := self.paused_for():
                raise Unavailable(f"{self._system.title} is limiting requests.", retry_after=pause)
            advance(request, self._system, save, self._clock)
        except Unavailable as failure:
            request.problem = str(failure)
            self._postpone(workload, request.failures, failure.retry_after)
            request.failures += 1
        if request.problem:
            log.warning("ticket %s: %s", request.draft.key, request.problem)
        save()

    def _postpone(self, workload: str, failures: int, asked_for: float) -> None:
        self._redis.zadd(_DUE, {workload: self.retry_time(failures, asked_for)})

    def _tell(self, workload: str, request: Request, lease: Lease, tell: Tell) -> None:
        for user in cast(set[bytes], self._redis.smembers(_askers(workload))):
            if not tell(user.decode(), request):
                self._postpone(workload, 0, 0)
                return
            with lease.write() as writes:
                writes.srem(_askers(workload), user)
        if request.finished:
            self._close(workload, request)

    def _close(self, workload: str, request: Request) -> None:
        """Keep only enough to answer a later click with the link."""
        draft = msgspec.structs.replace(request.draft, body="", bundle=b"")
        stub = msgspec.msgpack.encode(msgspec.structs.replace(request, draft=draft))

        def close(writes: Pipeline) -> None:
            standing = _decode(writes.get(_record(workload)))
            if standing and standing.draft.key == draft.key:  # Not replaced by a new click.
                writes.multi()
                writes.set(_record(workload), stub, ex=_REMEMBER_FOR)
                writes.zrem(_DUE, workload)

        self._redis.transaction(close, _record(workload))


def _record(workload: str) -> str:
    return key("tickets", "request", workload)


def _askers(workload: str) -> str:
    return key("tickets", "askers", workload)


def _decode(stored: object) -> Request | None:
    return msgspec.msgpack.decode(stored, type=Request) if isinstance(stored, bytes) else None
