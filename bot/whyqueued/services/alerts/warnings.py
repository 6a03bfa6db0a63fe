"""Keeps each wait's first warnings for its bundle, since events expire after an hour."""

from collections.abc import Iterable, Iterator
from typing import cast

import msgspec
from redis import Redis, RedisError

from whyqueued.access.audience import EVERYTHING
from whyqueued.access.filter import restrict
from whyqueued.adapters.redis import key
from whyqueued.bundle.events import first_warnings
from whyqueued.errors import UserError
from whyqueued.model.answer import Answer
from whyqueued.model.records import Event
from whyqueued.services.alerts.records import Episode, Workload
from whyqueued.services.explain import Explainer

_KEY = key("alerts", "warnings")
_COLLECT_FOR = 3600
_MOST = 20


def keep(redis: Redis, explainer: Explainer, episodes: Iterable[Episode], now: float) -> None:
    """Forgets the warnings of every workload that is not among `episodes`."""
    current = {episode.workload.id: episode for episode in episodes}
    stored = {entry.decode() for entry in cast(list[bytes], redis.hkeys(_KEY))}
    if over := stored - current.keys():
        redis.hdel(_KEY, *over)
    found = {
        entry: events
        for entry, episode in current.items()
        if not episode.outcome and (entry not in stored or now < episode.since + _COLLECT_FOR)
        if (events := list(_warnings(explainer, episode.workload)))
    }
    if not found:
        return
    earlier = cast(list[bytes | None], redis.hmget(_KEY, list(found)))
    with redis.pipeline(transaction=False) as writes:
        for (entry, events), before in zip(found.items(), earlier, strict=True):
            merged = {event.name: event for event in (*_decode(before), *events)}
            if (after := msgspec.json.encode(list(merged.values())[:_MOST])) != before:
                writes.hset(_KEY, entry, after)
        writes.execute()


def kept(redis: Redis, answer: Answer) -> tuple[Event, ...]:
    try:
        return _decode(cast(bytes | None, redis.hget(_KEY, Workload.of(answer).id)))
    except RedisError:
        return ()


def _warnings(explainer: Explainer, workload: Workload) -> Iterator[Event]:
    """Filtered now, while the other teams' work that they may name still exists."""
    try:
        case = explainer.locate(workload.query, EVERYTHING)
    except UserError:
        return
    if case.workload.top.uid == workload.uid:
        yield from restrict(
            first_warnings(case), workload.own_team, case.snapshot, workload.ref
        ).value


def _decode(stored: bytes | None) -> tuple[Event, ...]:
    return msgspec.json.decode(stored or b"[]", type=tuple[Event, ...])
