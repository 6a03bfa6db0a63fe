"""Time ranges as people type them. Dates and times are in UTC unless they say otherwise."""

import re
from datetime import UTC, datetime

from whyqueued.errors import UserError
from whyqueued.views.filters import DAY, HOUR, Window

LONGEST = 400 * DAY

_UNITS = {
    "m|mins?|minutes?": 60,
    "h|hrs?|hours?": HOUR,
    "d|days?": DAY,
    "w|wks?|weeks?": 7 * DAY,
    "mo|months?": 30 * DAY,
}
UNIT = "|".join(_UNITS)
_PART = re.compile(rf"(\d{{1,9}}(?:\.\d{{1,9}})?)({UNIT})(?![a-z])")
_DATE = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(t\d.*)?")
_DATE_LIKE = re.compile(r"\d+[-/.]\d+[-/.]\d")
_DAYS_AGO = {"today": 0, "yesterday": 1}


def looks_like_time(word: str) -> bool:
    first = word.partition("..")[0]
    return bool(length_of(first) is not None or first in _DAYS_AGO or _DATE_LIKE.match(first))


def length_of(word: str) -> float | None:
    """Such as `7d` or `1h30m`."""
    if not word or _PART.sub("", word):
        return None
    return sum(
        float(number) * next(size for name, size in _UNITS.items() if re.fullmatch(name, unit))
        for number, unit in _PART.findall(word)
    )


def span_of(word: str, now: float) -> Window:
    """A date is its whole day; a time, or a length of time ago, is one moment."""
    if (length := length_of(word)) is not None or word == "now":
        return Window(now - (length or 0), now - (length or 0))
    if word in _DAYS_AGO:
        start = now - now % DAY - _DAYS_AGO[word] * DAY
        return Window(start, start + DAY)
    try:
        if not (date := _DATE.fullmatch(word)):
            raise ValueError(word)
        year, month, day, time = date.groups("")
        moment = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}{time.upper()}")
        start = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError:
        raise UserError(
            f"`{word}` is not a time I can read. Try `7d`, `24h`, `yesterday`, `2026-01-31` "
            "or `2026-01-01..2026-01-31`."
        ) from None
    return Window(start, start if time else start + DAY)


def check(window: Window, now: float, any_length: bool = False) -> None:
    if window.start > now:
        raise UserError("That time range is in the future.")
    if window.seconds <= 0:
        raise UserError("That time range ends before it starts.")
    if window.seconds > LONGEST and not any_length:
        raise UserError(f"A time range may be at most {LONGEST // DAY} days long.")
