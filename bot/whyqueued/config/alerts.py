"""The `alerts` section: which waits are posted, when, and where."""

import re
from typing import Annotated, Literal, get_args

import msgspec

from whyqueued.config.access import check_channel
from whyqueued.config.section import Duration, Section, seconds


class Rule(Section, frozen=True, kw_only=True):
    """Every condition that is given must hold. Values may use `*` and `?`."""

    clusters: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    queues: tuple[str, ...] = ()
    pools: tuple[str, ...] = ()
    labels: dict[str, str] = {}
    after: Duration = "30m"
    channel: str | None = None
    owner: bool = False
    """Send the owner a direct message."""
    mute: bool = False
    """Post nothing about this work, not even to the on-call channel."""

    def __post_init__(self) -> None:
        if self.channel is not None:
            check_channel(self.channel)
        if self.mute == bool(self.channel or self.owner):
            raise ValueError(
                "a rule needs a `channel`, `owner: true` or both; or only `mute: true`"
            )


class OnCall(Section, frozen=True, kw_only=True):
    channel: str
    mention: str | None = None
    """The ID of a user group or a user."""

    def __post_init__(self) -> None:
        check_channel(self.channel)
        if self.mention is not None and not re.fullmatch(r"[SUW][A-Z0-9]+", self.mention):
            raise ValueError("`mention` takes the ID of a user group (S0123ABCD) or a user")


Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_DAY = 86400
# 5 January 1970.
_FIRST_MONDAY = 4 * _DAY


class Weekly(Section, frozen=True, kw_only=True):
    channel: str
    day: Weekday = "monday"
    hour: Annotated[int, msgspec.Meta(ge=0, le=23)] = 9
    """In UTC."""

    def __post_init__(self) -> None:
        check_channel(self.channel)

    def last_due(self, now: float) -> float:
        first = _FIRST_MONDAY + get_args(Weekday).index(self.day) * _DAY + self.hour * 3600
        return now - (now - first) % (7 * _DAY)


class AlertsConfig(Section, frozen=True, kw_only=True):
    rules: tuple[Rule, ...] = ()
    """The first rule that matches decides."""
    on_call: OnCall | None = None
    weekly: tuple[Weekly, ...] = ()
    """Channels that get the week's `waits`, each of the work that it may see."""
    early_after: Duration = "5m"
    """The threshold for work that waiting will not help."""
    idle_note_after: Duration | None = None
    """Once others have waited this long for a pool, its idle holders get one private note."""
    interval: Duration = "30s"
    digest_over: Annotated[int, msgspec.Meta(ge=1)] = 5
    snooze_for: Duration = "4h"
    send_timeout: Duration = "1m"
    """After this long, a post that Slack's history does not show is taken to have failed."""

    def __post_init__(self) -> None:
        if not seconds(self.interval) or not seconds(self.send_timeout):
            raise ValueError("`interval` and `send_timeout` must be longer than zero")
