"""Acknowledges, hands off, authorises and always answers, for every feature alike."""

import logging
import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from redis import Redis, RedisError
from slack_bolt import Ack, App

from whyqueued.access.audience import Audience
from whyqueued.adapters.redis import key
from whyqueued.config.slack import SlackConfig
from whyqueued.errors import UserError
from whyqueued.services.audiences import Audiences
from whyqueued.services.audit import Audit
from whyqueued.services.explain import Match
from whyqueued.services.notices import say
from whyqueued.services.recent import Recent
from whyqueued.slack import words
from whyqueued.slack.answering import deliver, deliver_problem
from whyqueued.slack.blocks import ACTION_SUFFIX, section
from whyqueued.slack.delivery import Delivery, DeliveryError
from whyqueued.slack.rate_limit import RateLimiter
from whyqueued.slack.request import Body, Origin, Request
from whyqueued.slack.surfaces import Message, modal
from whyqueued.slack.workers import BoundedPool

log = logging.getLogger(__name__)

Handler = Callable[[Request], Message | None]
IMPLIED = "explain"
_EVENT_RETRIES_END = 600
_WRITTEN_BY_PEOPLE = (None, "file_share", "thread_broadcast", "me_message")


class Subcommand(NamedTuple):
    handler: Handler
    usage: str
    about: str


@dataclass
class _Job:
    name: str
    handler: Handler
    origin: Origin
    words: Sequence[str] = ()
    view_id: str | None = None


class Router:
    def __init__(
        self, config: SlackConfig, slack: Delivery, redis: Redis, audiences: Audiences, audit: Audit
    ) -> None:
        self._slack, self._redis, self._audiences, self._audit = slack, redis, audiences, audit
        self._rate_limiter = RateLimiter(config.requests_per_minute)
        self.workers = BoundedPool(config.workers, config.backlog)
        # Refusals and modals, whose trigger lasts 3 s, cannot queue behind answers.
        self._prompt = BoundedPool(config.workers, config.backlog)
        self.subcommands: dict[str, Subcommand] = {}
        self.events: dict[str, Handler] = {}
        self._buttons: dict[str, tuple[Handler, str | None]] = {}
        self._submissions: dict[str, Handler] = {}
        self.shortcuts: dict[str, Handler] = {}
        self._seen_events = Recent(_EVENT_RETRIES_END)
        self.observe: Callable[[str, str, float], None] = lambda name, outcome, seconds: None

    def subcommand(self, name: str, handler: Handler, *, usage: str, about: str) -> None:
        self.subcommands[name] = Subcommand(handler, usage, about)

    def button(self, action: str, handler: Handler, *, modal: str | None = None) -> None:
        self._buttons[action] = (handler, modal)

    def submission(self, action: str, handler: Handler) -> None:
        self._submissions[action] = handler

    def event(self, kind: str, handler: Handler) -> None:
        self.events[kind] = handler

    def shortcut(self, callback: str, handler: Handler) -> None:
        """On a message, whose text becomes the request's words."""
        self.shortcuts[callback] = handler

    def listen(self, app: App) -> None:
        anything = re.compile("")
        app.command(anything)(self._on_command)
        app.action(anything)(self._on_click)
        app.view(anything)(self._on_submission)
        app.message_shortcut(anything)(self._on_shortcut)
        app.event(anything)(self._on_event)

    def drain(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        return self._prompt.drain(timeout) and self.workers.drain(deadline - time.monotonic())

    def _on_command(self, ack: Ack, body: dict[str, Any]) -> None:
        ack()
        origin = Origin.of(body)
        try:
            typed = words.split(body.get("text", ""))
        except UserError as error:
            self._refuse(_Job(IMPLIED, _outdated, origin), "refused", str(error))
            return
        self._accept_words(origin, typed)

    def _on_shortcut(self, ack: Ack, body: dict[str, Any]) -> None:
        ack()
        handler = self.shortcuts.get(body.get("callback_id", ""), _outdated)
        self._accept(_Job("shortcut", handler, Origin.of(body), words.of_message(body["message"])))

    def _on_click(self, ack: Ack, body: dict[str, Any]) -> None:
        ack()
        action = body["actions"][0]["action_id"].partition(ACTION_SUFFIX)[0]
        handler, title = self._buttons.get(action, (_outdated, None))
        name = action if action in self._buttons else "outdated"
        self._accept(_Job(name, handler, Origin.of(body)), title)

    def _on_submission(self, ack: Ack, body: dict[str, Any]) -> None:
        ack()
        action = body["view"].get("callback_id", "")
        name = action if action in self._submissions else "outdated"
        self._accept(_Job(name, self._submissions.get(action, _outdated), Origin.of(body)))

    def _on_event(self, ack: Ack, body: dict[str, Any]) -> None:
        ack()
        event = body["event"]
        kind = event["type"]
        if _is_question(event):
            self._accept_words(Origin.of(body), words.of_message(event))
        elif kind in self.events and event.get("tab", "home") == "home":
            self._accept(_Job(kind, self.events[kind], Origin.of(body)))

    def _accept_words(self, origin: Origin, typed: Sequence[str]) -> None:
        name, rest = words.command_in(typed, self.subcommands)
        self._accept(_Job(name or IMPLIED, self.subcommands[name or IMPLIED].handler, origin, rest))

    def _accept(self, job: _Job, modal_title: str | None = None) -> None:
        if wait := self._rate_limiter.wait(job.origin.user):
            self._refuse(job, "rate_limited", say("slow_down", seconds=math.ceil(wait)))
        elif modal_title is None:
            self._hand_off(job)
        elif not self._prompt.try_submit(lambda: self._open_modal(job, modal_title)):
            self._refuse(job, "busy", say("busy"))

    def _open_modal(self, job: _Job, title: str) -> None:
        view = modal(title, section(say("loading")))
        try:
            opened = self._slack.with_patience(0).call(
                "views.open", trigger_id=job.origin.body["trigger_id"], view=view
            )
        except DeliveryError as error:
            self._refuse(job, "failed", say("slack_failed", reason=str(error)))
            return
        job.view_id = opened["view"]["id"]
        self._hand_off(job)

    def _hand_off(self, job: _Job) -> None:
        accepted = time.monotonic()

        def work() -> None:
            outcome = self._answer(job)
            self.observe(job.name, outcome, time.monotonic() - accepted)

        if not self.workers.try_submit(work):
            self._refuse(job, "busy", say("busy"))

    def _refuse(self, job: _Job, outcome: str, text: str) -> None:
        self.observe(job.name, outcome, 0)
        if not self._prompt.try_submit(lambda: self._tell(job, text)):
            log.error("too busy even to refuse", extra={"user": job.origin.user})

    def _answer(self, job: _Job) -> str:
        origin = job.origin
        try:
            if self._is_repeat(origin):
                return "repeated"
            request = self._authorised(job)
            if reply := job.handler(request):
                public = request.readers is not None and not reply.private
                deliver(self._slack, origin, reply, public)
        except UserError as error:
            self._tell(job, str(error))
            return "refused"
        except DeliveryError as error:
            log.warning("Slack failed: %s", error, extra={"request": job.name})
            self._tell(job, say("slack_failed", reason=str(error)))
            return "failed"
        except Exception:
            # Nothing above this thread would log the failure or tell the asker.
            log.exception("request failed", extra={"request": job.name, "user": origin.user})
            self._tell(job, say("internal_error"))
            return "failed"
        return "answered"

    def _authorised(self, job: _Job) -> Request:
        origin = job.origin
        clicked = origin.clicked
        private = origin.in_group_dm and not self._audiences.assigned_to(origin.channel)
        channel = None if private else origin.channel
        with self._auditing_refusal(job):
            member = self._audiences.admit(origin.user, afresh=clicked)

        def audience_for(about: Iterable[Match]) -> Audience:
            with self._auditing_refusal(job):
                return self._audiences.of_asker(member, channel, clicked, about)

        return Request(
            **vars(origin),
            askers_audience=audience_for,
            readers=self._readers(origin),
            words=job.words,
            view_id=job.view_id,
        )

    def _readers(self, origin: Origin) -> Audience | None:
        """A mention is answered in its thread, or privately where nothing may be posted."""
        if not origin.wrote or origin.channel is None or origin.in_dm or origin.in_group_dm:
            return None
        try:
            return self._audiences.of_channel(origin.channel, afresh=True)
        except UserError:
            return None

    @contextmanager
    def _auditing_refusal(self, job: _Job) -> Iterator[None]:
        try:
            yield
        except UserError:
            user, channel = job.origin.user, job.origin.channel
            self._audit.record("refused", user=user, channel=channel, request=job.name)
            raise

    def _tell(self, job: _Job, text: str) -> None:
        try:
            deliver_problem(self._slack, job.origin, text, job.view_id)
        except DeliveryError as error:
            log.error("could not answer: %s", error, extra={"user": job.origin.user})

    def _is_repeat(self, origin: Origin) -> bool:
        event = origin.body.get("event_id")
        if event is None:
            return False
        # This replica's own memory holds while Redis is down.
        if self._seen_events.get(event, lambda: origin) is not origin:
            return True
        try:
            return not self._redis.set(key("event", event), 1, nx=True, ex=_EVENT_RETRIES_END)
        except RedisError:
            return False


def _is_question(event: Body) -> bool:
    """A person's new mention or DM. Answering other bots, or our own posts, would never end."""
    if "user" not in event or "bot_id" in event or event.get("subtype") not in _WRITTEN_BY_PEOPLE:
        return False
    in_dm = str(event.get("channel")).startswith("D")
    return bool(event["type"] == ("message" if in_dm else "app_mention"))


def _outdated(request: Request) -> Message:
    raise UserError(say("outdated"))
