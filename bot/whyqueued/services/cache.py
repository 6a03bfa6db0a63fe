"""Keeps answers briefly in Redis, under a key that holds what the audience may see."""

import logging
import time
from collections.abc import Callable

import msgspec
from redis import Redis, RedisError

from whyqueued.access.audience import Audience
from whyqueued.adapters.redis import key
from whyqueued.model.answer import Answer

log = logging.getLogger(__name__)

_REST_AFTER_FAILURE = 5


class AnswerCache:
    def __init__(self, redis: Redis, seconds: float) -> None:
        self._redis, self._milliseconds = redis, int(seconds * 1000)
        self._resume_at = 0.0

    def get(
        self, subject: str, audience: Audience, compute: Callable[[], Answer], afresh: bool
    ) -> Answer:
        name = key("answer", audience.key, subject)
        if not afresh and isinstance(stored := self._try(lambda: self._redis.get(name)), bytes):
            try:
                return msgspec.json.decode(stored, type=Answer)
            except msgspec.DecodeError:
                log.info("ignoring an answer cached by another version")
        answer = compute()
        self._try(lambda: self._redis.set(name, msgspec.json.encode(answer), px=self._milliseconds))
        return answer

    def _try(self, command: Callable[[], object]) -> object:
        """A hung Redis costs one timeout every few seconds, not two for every answer."""
        if not self._milliseconds or time.monotonic() < self._resume_at:
            return None
        try:
            return command()
        except RedisError as error:
            log.warning("answering without the cache: %s", type(error).__name__)
            self._resume_at = time.monotonic() + _REST_AFTER_FAILURE
            return None
