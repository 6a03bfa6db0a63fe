"""Keeps answers and lists briefly, under keys that hold what the audience may see."""

import logging
import time
from collections.abc import Callable

import msgspec
from redis import Redis, RedisError

from whyqueued.access.audience import Audience
from whyqueued.adapters.redis import key
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.model.answer import Answer
from whyqueued.services.explain import Explainer, Listing
from whyqueued.services.recent import Recent

log = logging.getLogger(__name__)

_REST_AFTER_FAILURE = 5
_WORTH_KEEPING = 30


class AnswerCache:
    def __init__(self, explainer: Explainer, redis: Redis, seconds: float) -> None:
        self._explainer, self._listings = explainer, Recent(seconds)
        self._redis, self._milliseconds = redis, int(seconds * 1000)
        self._resume_at = 0.0

    def answer(self, query: Query, audience: Audience, afresh: bool) -> Answer:
        case = self._explainer.locate(query, audience)
        # The UID keeps a job that was submitted again from getting its predecessor's answer.
        subject = (
            case.snapshot.cluster,
            *msgspec.structs.astuple(case.workload.ref),
            case.workload.top.uid,
        )
        name = key("answer", audience.key, *subject)
        if not afresh and isinstance(stored := self._try(lambda: self._redis.get(name)), bytes):
            try:
                return msgspec.json.decode(stored, type=Answer)
            except msgspec.DecodeError:
                log.info("ignoring an answer cached by another version")
        answer = self._explainer.answer(case, audience)
        self._try(lambda: self._redis.set(name, msgspec.json.encode(answer), px=self._milliseconds))
        return answer

    def waiting(
        self, audience: Audience, namespace: str | None, owners: frozenset[str] | None
    ) -> Listing:
        """Kept in the process, not in Redis: a long list is megabytes."""
        asked, namespaces = (audience, namespace, owners), [namespace] if namespace else None
        found = self._listings.get(
            asked, lambda: self._explainer.waiting(audience, namespaces, owners=owners)
        )
        if len(found.answers) < _WORTH_KEEPING:
            # It cost little, and a list has no Refresh.
            self._listings.forget(asked)
        return found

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
