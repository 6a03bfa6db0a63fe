"""Shows the times in a worded string in the reader's zone."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

from whyqueued.render.phrases import MOMENT

# Text from the cluster stands between backticks, and is left as it is.
_SPAN_OR_TIME = re.compile(r"```.*?```|`[^`]*`|\b(\d{4}-\d\d-\d\d \d\d:\d\d UTC)", re.DOTALL)
_SAME_DAY = 12 * 3600


def with_times(text: str, show: Callable[[datetime], str]) -> str:
    """Replaces each time that `phrases.moment` wrote."""

    def shown(found: re.Match[str]) -> str:
        try:
            return show(datetime.strptime(found[1] or "", MOMENT).replace(tzinfo=UTC))
        except (ValueError, OverflowError):
            return found[0]

    return _SPAN_OR_TIME.sub(shown, text) if " UTC" in text else text


def needs_date(at: datetime, now: float) -> bool:
    return abs(at.timestamp() - now) >= _SAME_DAY


def in_local_zone(text: str, now: float) -> str:
    def show(at: datetime) -> str:
        return at.astimezone().strftime("%Y-%m-%d %H:%M %Z" if needs_date(at, now) else "%H:%M %Z")

    return with_times(text, show)
