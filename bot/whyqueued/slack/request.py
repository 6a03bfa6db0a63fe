"""One command, click, submission or event, whichever way Slack shaped its payload."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from whyqueued.access.audience import Audience
from whyqueued.services.explain import Match

Body = Mapping[str, Any]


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
        elif "event" in body:
            user, channel = body["event"]["user"], None
        else:
            user, channel = body["user"]["id"], (body.get("channel") or {}).get("id")
        return Origin(user, channel, body.get("response_url"), body)

    @property
    def on_home(self) -> bool:
        return "event" in self.body or self._view.get("type") == "home"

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
    def _view(self) -> Body:
        return self.body.get("view") or {}


@dataclass(frozen=True)
class Request(Origin):
    """Exists only once the asker has been admitted. Both audiences raise if they see nothing."""

    audience_for: Callable[[Iterable[Match]], Audience]
    """Enough to answer about these workloads, which spares person mode most of its reviews."""
    words: Sequence[str] = ()
    view_id: str | None = None

    @cached_property
    def audience(self) -> Audience:
        """All that the asker may see."""
        return self.audience_for(())
