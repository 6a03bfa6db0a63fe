"""The alert state in Redis. Sweeps write under a lease; clicks write single entries."""

import math
from collections.abc import Callable
from typing import Any, get_args

import msgspec
from redis import Redis

from whyqueued.adapters.lease import Lease
from whyqueued.adapters.redis import key
from whyqueued.services.alerts.records import Post, Snooze, State, Subscription

_REMEMBER_OWNERS_FOR = 3600
_DECODERS = {
    field.name: msgspec.json.Decoder(get_args(field.type)[1])
    for field in msgspec.structs.fields(State)
}


class Store:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def lease(self, seconds: float) -> Lease:
        return Lease(self._redis, key("alerts", "lease"), seconds)

    def load(self) -> State:
        with self._redis.pipeline() as reads:
            for name in _DECODERS:
                reads.hgetall(key("alerts", name))
            hashes = reads.execute()
        return State(
            **{
                name: {entry.decode(): decoder.decode(value) for entry, value in stored.items()}
                for (name, decoder), stored in zip(_DECODERS.items(), hashes, strict=True)
            }
        )

    def save(self, lease: Lease, before: State, after: State) -> None:
        """Writes only what differs, so a click made during the sweep is kept."""
        with lease.write() as writes:
            for name in _DECODERS:
                old: dict[str, Any] = getattr(before, name)
                new: dict[str, Any] = getattr(after, name)
                for entry in old.keys() - new.keys():
                    writes.hdel(key("alerts", name), entry)
                for entry, value in new.items():
                    if old.get(entry) != value:
                        writes.hset(key("alerts", name), entry, msgspec.json.encode(value))

    def save_post(self, lease: Lease, post: Post) -> None:
        with lease.write() as writes:
            writes.hset(key("alerts", "posts"), post.id, msgspec.json.encode(post))

    def subscribe(self, subscription: Subscription) -> None:
        self._put("subscriptions", subscription.id, subscription)

    def snooze(self, post: str, snooze: Snooze) -> None:
        self._put("snoozes", post, snooze)

    def acknowledge(self, post: str, user: str) -> None:
        self._put("acknowledged", post, user)
        self._redis.hdel(key("alerts", "snoozes"), post)

    def remembered_user(self, owner: str, look_up: Callable[[], str | None]) -> str | None:
        """Empty for nobody. `look_up` gives None when it cannot tell, which is not remembered."""
        if isinstance(known := self._redis.get(key("alerts", "owner", owner)), bytes):
            return known.decode()
        if (user := look_up()) is not None:
            self._redis.set(key("alerts", "owner", owner), user, ex=_REMEMBER_OWNERS_FOR)
        return user

    def pause(self, what: str, seconds: float) -> None:
        """Shared by replicas, as Slack's limits are."""
        self._redis.set(key("alerts", "pause", what), 1, px=math.ceil(seconds * 1000))

    def pause_left(self, what: str) -> float:
        return max(self._redis.pttl(key("alerts", "pause", what)), 0) / 1000

    def _put(self, name: str, entry: str, value: object) -> None:
        self._redis.hset(key("alerts", name), entry, msgspec.json.encode(value))
