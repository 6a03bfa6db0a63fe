"""A date as people write it, turned into ISO 8601 unless it could mean two days."""

import re
import warnings
from contextlib import suppress
from datetime import datetime

_HINT = "Write it like 2027-06-30"
# They differ in every part, so a part that the text lacks shows as a difference.
_DEFAULTS = (datetime(2000, 1, 1, 0), datetime(2004, 3, 2, 1))
_LONGEST = 100


def to_iso(text: str) -> str:
    """A date alone stays a date. Raises `ValueError` with the cause."""
    text = text.strip()
    with suppress(ValueError):
        datetime.fromisoformat(text)
        return text
    first, second = (_parse(text, default) for default in _DEFAULTS)
    if first.date() != second.date():
        raise ValueError(f"{text!r} needs a day, a month and a year. {_HINT}")
    # A date that opens with its whole year goes on with the month, everywhere.
    if not re.match(r"\d{4}", text):
        for order in ("dayfirst", "yearfirst"):
            if (other := _parse(text, _DEFAULTS[0], **{order: True})) != first:
                days = f"{first:%d %b %Y} or {other:%d %b %Y}"
                raise ValueError(f"{text!r} could be {days}. {_HINT}")
    return first.isoformat() if first == second else first.date().isoformat()


def _parse(
    text: str, default: datetime, dayfirst: bool = False, yearfirst: bool = False
) -> datetime:
    from dateutil import parser

    # dateutil takes UTC+2 to be two hours behind UTC, as POSIX does and people do not.
    plain = re.sub(r"(?i)(?:UTC|GMT)(?=[+-]\d)", "", text.upper()[:_LONGEST])
    with warnings.catch_warnings():
        warnings.simplefilter("error", parser.UnknownTimezoneWarning)
        try:
            return parser.parse(plain, default=default, dayfirst=dayfirst, yearfirst=yearfirst)
        except parser.UnknownTimezoneWarning:
            raise ValueError(f"{text!r} needs its time zone as an offset, like +02:00") from None
        except (ValueError, OverflowError):
            raise ValueError(f"{text[:_LONGEST]!r} is not a date. {_HINT}") from None
