"""The `access` section: who in Slack may see whose work."""

import itertools
import re
from typing import Literal

from whyqueued.config.section import Duration, Section

_CHANNEL_ID = re.compile(r"[CG][A-Z0-9]+")
_GRANT = re.compile(r"(.+/)?(\*|[a-z0-9]([a-z0-9-]*[a-z0-9])?)")
_USER_ID = re.compile(r"[UW][A-Z0-9]+")


def check_channel(channel: str) -> None:
    if not _CHANNEL_ID.fullmatch(channel):
        raise ValueError(
            f"give a channel ID such as C0123ABCD, not {channel!r}: anyone can rename a channel. "
            "The ID is at the foot of the channel's About tab"
        )


class Person(Section, frozen=True, kw_only=True):
    """What cannot be worked out from someone's Slack email."""

    owners: tuple[str, ...] = ()
    """The values that the owner label takes on their work. These route; they grant nothing."""
    username: str | None = None
    groups: tuple[str, ...] = ()


class AccessConfig(Section, frozen=True, kw_only=True):
    mode: Literal["channels", "open", "person"] | None = None
    """Until the operator chooses one, nothing is shown."""
    channels: dict[str, tuple[str, ...]] = {}
    """Channel ID to namespaces: `NAMESPACE`, `CLUSTER/NAMESPACE`, or `*` for all."""
    guests: tuple[str, ...] = ()
    """IDs of guests, Slack Connect users and Slack Connect channels that are let in."""
    people: dict[str, Person] = {}
    """Keyed by Slack user ID or email."""
    email_domain: str | None = None
    """Turns an owner label such as `user-a` into an address to look up in Slack."""
    username: str = "{email}"
    """The Kubernetes user name in `person` mode, from `{email}`, `{local}` and `{id}`."""
    groups: tuple[str, ...] = ()
    """The Kubernetes groups of every full member."""
    recheck_after: Duration = "1m"

    def __post_init__(self) -> None:
        self._check_names()
        self._check_username()
        if self.mode == "channels" and not self.channels:
            raise ValueError("`mode: channels` needs at least one entry under `channels`")

    def _check_names(self) -> None:
        for channel in self.channels:
            check_channel(channel)
        for grant in itertools.chain(*self.channels.values()):
            if not _GRANT.fullmatch(grant):
                raise ValueError(f"{grant!r} is not NAMESPACE, CLUSTER/NAMESPACE, CLUSTER/* or *")
        guests = (guest for guest in self.guests if not _CHANNEL_ID.fullmatch(guest))
        for user in (*guests, *(key for key in self.people if "@" not in key)):
            if not _USER_ID.fullmatch(user):
                raise ValueError(f"{user!r} is not a Slack user ID such as U0123ABCD")

    def _check_username(self) -> None:
        if re.search("[{}]", re.sub("{(email|local|id)}", "", self.username)):
            raise ValueError("`username` may hold only {email}, {local} and {id} in braces")
        if "{" not in self.username:
            raise ValueError("`username` needs {email}, {local} or {id}, or all are one user")
        if "{local}" in self.username and self.email_domain is None:
            raise ValueError("`username` holds {local}, so set `email_domain` to say whose")
