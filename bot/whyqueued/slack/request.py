"""One command, click, submission, message or event, whichever way Slack shaped its payload."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from whyqueued.access.audience import Audience
from whyqueued.services.explain import Match

Body = Mapping[str, Any]

MESSAGE_EVENTS = ("app_mention", "message")


@dataclass(frozen=True)
class Origin:
    """Who asked, and where the answer goes."""

    user: str
    channel: str | None
    response_url: str | None
    body: Body = field(repr=False)

    @staticmethod
    def of(body: Body) -> "Origin":
        if "command" in body:
            user, channel = body["user_id"], body["channel_id"]
        elif event := body.get("event"):
            user = event["user"]
            channel = event["channel"] if event["type"] in MESSAGE_EVENTS else None
        else:
            user, channel = body["user"]["id"], (body.get("channel") or {}).get("id")
        return Origin(user, channel, body.get("response_url"), body)

    @property
    def on_home(self) -> bool:
        return self.opened_home or self._view.get("type") == "home"

    @property
    def opened_home(self) -> bool:
        return "event" in self.body and not self.wrote

    @property
    def wrote(self) -> bool:
        """They mentioned the bot, or sent it a DM."""
        return self.body.get("event", {}).get("type") in MESSAGE_EVENTS

    @property
    def in_dm(self) -> bool:
        return self.channel is not None and self.channel.startswith("D")

    @property
    def in_group_dm(self) -> bool:
        """Its ID looks like a channel's, so only its name or its type tells."""
        body = self.body
        name = body.get("channel_name") or (body.get("channel") or {}).get("name") or ""
        return name.startswith("mpdm-") or body.get("event", {}).get("channel_type") == "mpim"

    @property
    def clicked(self) -> bool:
        """A button, a form or a shortcut. None of them shows that they are still in the channel."""
        return self.body.get("type") in ("block_actions", "view_submission", "message_action")

    @property
    def message_ts(self) -> str | None:
        """Of the message that they wrote, clicked or used the shortcut on."""
        ts: str | None = self._message.get("ts") or self._message.get("message_ts")
        return ts

    @property
    def thread(self) -> str | None:
        """The thread that they are in. Its first message is read in the channel."""
        thread: str | None = self._message.get("thread_ts")
        return None if thread == self.message_ts else thread

    @property
    def on_private_message(self) -> bool:
        """Only such a message may be overwritten with what this one person may see."""
        return bool(self.body.get("container", {}).get("is_ephemeral"))

    @property
    def value(self) -> str:
        for action in self.body.get("actions", ()):
            return str(action.get("value", ""))
        return str(self._view.get("private_metadata", ""))

    @property
    def inputs(self) -> dict[str, str]:
        blocks = self._view.get("state", {}).get("values", {}).values()
        return {name: given.get("value") or "" for row in blocks for name, given in row.items()}

    @property
    def _message(self) -> Body:
        body = self.body
        return body.get("event") or body.get("message") or body.get("container") or {}

    @property
    def _view(self) -> Body:
        return self.body.get("view") or {}


@dataclass(frozen=True)
class Request(Origin):
    """Exists only once the asker has been admitted. Its audiences raise if they see nothing."""

    askers_audience: Callable[[Iterable[Match]], Audience]
    readers: Audience | None = None
    """The channel's, where the reply is posted for all of it to read."""
    words: Sequence[str] = ()
    view_id: str | None = None

    def audience_for(self, about: Iterable[Match]) -> Audience:
        """Enough to answer about these workloads, which spares person mode most of its reviews."""
        asker = self.askers_audience(about)
        return asker if self.readers is None else asker & self.readers

    @cached_property
    def audience(self) -> Audience:
        """All that the reply may show."""
        return self.audience_for(())

    def privately(self) -> "Request":
        """A reply made from this must be marked `private`."""
        return self if self.readers is None else replace(self, readers=None)
