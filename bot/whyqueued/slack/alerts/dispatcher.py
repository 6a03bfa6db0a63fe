"""Brings Slack into line with the planned posts: sends each once, then edits it in place."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace
from redis import RedisError

from whyqueued.adapters.lease import Lease, LeaseLost
from whyqueued.config.alerts import AlertsConfig
from whyqueued.config.section import seconds
from whyqueued.errors import UserError
from whyqueued.services.alerts.records import Post, State
from whyqueued.services.alerts.store import Store
from whyqueued.slack.delivery import Delivery, DeliveryError, RateLimited, Refused
from whyqueued.slack.surfaces import Message

log = logging.getLogger(__name__)

# Just inside one post a second in a channel, and fifty calls a minute to the other methods.
POST_SPACING = 1.05
CALL_SPACING = 1.25
_AFTER_REFUSAL = 300
_CLOCK_SKEW = 60
_SHORTEST_ROUND = 10
_GONE = ("message_not_found", "cant_update_message", "edit_window_closed")

Compose = Callable[[Post], Message | None]
"""None if the destination may no longer see any of it."""


class Later(Exception):
    """This post is left for another round, and nothing is wrong."""


class Dispatcher:
    def __init__(
        self,
        slack: Delivery,
        store: Store,
        compose: Compose,
        config: AlertsConfig,
        stopping: threading.Event,
    ) -> None:
        self._slack = slack.with_patience(0)
        self._store, self._compose, self._config = store, compose, config
        self._stopping = stopping
        self._deadline = 0.0

    def deliver(self, state: State, lease: Lease) -> None:
        self._deadline = time.monotonic() + max(seconds(self._config.interval), _SHORTEST_ROUND)
        # News first, then endings, so that a flapping cause cannot starve either.
        for post in sorted(state.posts.values(), key=lambda p: (bool(p.ts), len(state.waiting(p)))):
            try:
                if post.ts is None and post.sent_at is not None:
                    post = self._resolve(post, lease)
                elif post.sent_at is None:
                    self._send(post, state, lease)
                if post.ts and post.shown != state.revision(post):
                    self._edit(post, state, lease)
            except Later:
                continue
            except (DeliveryError, UserError) as error:
                log.warning("auto-post to %s is delayed: %s", post.to.id, error)
            except (LeaseLost, RedisError):
                raise
            except Exception:
                # One odd workload must not silence every post after its own.
                log.exception("auto-post to %s failed", post.to.id)

    def _send(self, post: Post, state: State, lease: Lease) -> None:
        self._wait_for(post.to.id, "chat.postMessage")
        message = self._compose(post)
        if message is None:
            self._store.save_post(lease, replace(post, sent_at=time.time(), ts=""))
            return
        try:
            channel = post.to.id if post.to.kind == "channel" else self._dm_channel(post.to.id)
            # Saved first: if this replica dies now, the next one looks before it posts.
            sent = replace(post, channel=channel, sent_at=time.time(), shown=state.revision(post))
            self._store.save_post(lease, sent)
            with self._calling("chat.postMessage", spaced=post.to.id, by=POST_SPACING):
                ts = self._slack.post(channel, _marked(message, post)).ts
        except (RateLimited, Refused) as failure:
            self._store.save_post(lease, post)
            if isinstance(failure, Refused):
                self._store.pause(post.to.id, _AFTER_REFUSAL)
            raise
        self._store.save_post(lease, replace(sent, ts=ts))

    def _edit(self, post: Post, state: State, lease: Lease) -> None:
        self._wait_for(post.id, "chat.update")
        message = self._compose(post)
        # Unknown until Slack answers: the edit may land even if the cause then changes back.
        self._store.save_post(lease, replace(post, shown=None))
        try:
            if message and post.channel and post.ts:
                with self._calling("chat.update"):
                    self._slack.update(post.channel, post.ts, _marked(message, post))
        except Refused as refusal:
            if refusal.code not in _GONE:
                self._store.pause(post.id, _AFTER_REFUSAL)
                raise
            post = replace(post, ts="")
        self._store.save_post(lease, replace(post, shown=state.revision(post)))

    def _resolve(self, post: Post, lease: Lease) -> Post:
        """Find out what became of a post whose reply was lost. If it failed, plan it afresh."""
        overdue = time.time() > (post.sent_at or 0) + seconds(self._config.send_timeout)
        try:
            ts = self._find(post)
        except Refused as refusal:
            log.warning("cannot read the history of %s: %s", post.to.id, refusal)
            # Nobody asked for an auto-post, so silence is the lesser harm; not so for a notice.
            ts = None if post.kind in ("ended", "reminder") else ""
        if ts is not None:
            post = replace(post, ts=ts)
        elif overdue:
            post = replace(post, sent_at=None)
        self._store.save_post(lease, post)
        return post

    def _find(self, post: Post) -> str | None:
        oldest, cursor = f"{(post.sent_at or 0) - _CLOCK_SKEW:.6f}", None
        while cursor != "":
            self._wait_for("conversations.history")
            with self._calling("conversations.history"):
                page = self._slack.call(
                    "conversations.history",
                    channel=post.channel,
                    oldest=oldest,
                    limit=999,
                    cursor=cursor,
                )
            for message in page["messages"]:
                if any(b.get("block_id") == _mark(post) for b in message.get("blocks", ())):
                    return str(message["ts"])
            cursor = page.get("response_metadata", {}).get("next_cursor") or ""
        return None

    def _dm_channel(self, user: str) -> str:
        self._wait_for("conversations.open")
        with self._calling("conversations.open"):
            return self._slack.dm_channel(user)

    def _wait_for(self, *limits: str) -> None:
        pause = max(map(self._store.pause_left, limits))
        if time.monotonic() + pause > self._deadline or self._stopping.wait(pause):
            raise Later

    @contextmanager
    def _calling(self, method: str, spaced: str | None = None, by: float = 0) -> Iterator[None]:
        try:
            yield
        except RateLimited as limited:
            self._store.pause(method, limited.retry_after)
            raise
        self._store.pause(spaced or method, by or CALL_SPACING)


def _mark(post: Post) -> str:
    return f"whyqueued-{post.id}"


def _marked(message: Message, post: Post) -> Message:
    """In a block ID, since Slack may drop metadata of a type that the manifest does not list."""
    first, *rest = message.blocks
    return Message(message.text, [first | {"block_id": _mark(post)}, *rest])
