"""Asks Slack who someone is and who reads a channel."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from whyqueued.services.audiences import Unverified
from whyqueued.services.notices import say
from whyqueued.services.people import Member
from whyqueued.slack.delivery import Delivery, DeliveryError, Refused

_ABSENT = {"user_not_found", "user_not_visible", "users_not_found", "channel_not_found"}
_NOT_FULL = ("is_restricted", "is_ultra_restricted", "is_stranger", "is_bot")


class SlackDirectory:
    def __init__(self, slack: Delivery) -> None:
        self._slack = slack

    def member(self, user: str) -> Member | None:
        found = self._look_up("users.info", user=user).get("user")
        if not found or found.get("deleted"):
            return None
        enterprise = (found.get("enterprise_user") or {}).get("enterprise_id")
        ours = found.get("team_id") == self._install["team_id"] or (
            enterprise is not None and enterprise == self._install.get("enterprise_id")
        )
        # Another organisation decides what its own people's addresses are.
        email = found.get("profile", {}).get("email") if ours else None
        full = ours and not any(found.get(flag) for flag in _NOT_FULL)
        return Member(user, email.lower() if email else None, full)

    def user_with_email(self, email: str) -> str | None:
        found = self._look_up("users.lookupByEmail", email=email).get("user")
        return str(found["id"]) if found else None

    def has_outsiders(self, channel: str) -> bool | None:
        found = None if channel.startswith("D") else self.channel(channel)
        if not found:
            return None
        return bool(found.get("is_ext_shared") or found.get("is_pending_ext_shared"))

    def channels_of(self, user: str) -> Iterator[str]:
        kinds, cursor = "public_channel,private_channel", None
        while cursor != "":
            page = self._look_up(
                "users.conversations", user=user, types=kinds, limit=999, cursor=cursor
            )
            yield from (channel["id"] for channel in page.get("channels", ()))
            cursor = page.get("response_metadata", {}).get("next_cursor") or ""

    def channel(self, channel: str) -> dict[str, Any] | None:
        return self._look_up("conversations.info", channel=channel).get("channel")

    @cached_property
    def _install(self) -> dict[str, Any]:
        return self._look_up("auth.test")

    def _look_up(self, method: str, **arguments: Any) -> dict[str, Any]:
        try:
            return self._slack.call(method, **arguments)
        except DeliveryError as error:
            if isinstance(error, Refused) and error.code in _ABSENT:
                return {}
            raise Unverified(say("unverified", reason=str(error))) from None
