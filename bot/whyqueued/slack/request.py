"""One command, click, submission or event, whichever way Slack shaped its payload."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from whyqueued.access.audience import Audience

Body = Mapping[str, Any]


@dataclass(frozen=True)
class Origin:
    """Who asked, and where the answer goes."""

    user: str
    team: str | None
    channel: str | None
    response_url: str | None
    body: Body = field(repr=False)

    @staticmethod
    def of(body: Body) -> "Origin":
        if "command" in body:
            user, team, channel = body["user_id"], body.get("team_id"), body["channel_id"]
        elif "event" in body:
            user, team, channel = body["event"]["user"], body.get("team_id"), None
        else:
            user, team = body["user"]["id"], body["user"].get("team_id")
            channel = (body.get("channel") or {}).get("id")
        return Origin(user, team, channel, body.get("response_url"), body)

    @property
    def on_home(self) -> bool:
        return "event" in self.body or self._view.get("type") == "home"

    @property
    def message_ts(self) -> str | None:
        return self.body.get("container", {}).get("message_ts")  # type: ignore[no-any-return]

    @property
    def on_private_message(self) -> bool:
        """Only such a message may be overwritten with what this one person may see."""
        return bool(self.body.get("container", {}).get("is_ephemeral"))

    @property
    def value(self) -> str:
        for action in self.body.get("actions", ()):
            return str((action.get("selected_option") or action).get("value", ""))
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
    """Exists only once the asker has been authorised."""

    audience: Audience
    words: Sequence[str] = ()
    view_id: str | None = None
