"""What every section of the configuration file shares."""

import re
from typing import Annotated

import msgspec

_DURATION_PART = r"(\d+(?:\.\d+)?)\s*([smhdw])"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}

DURATION_PATTERN = rf"^(?:{_DURATION_PART}\s*)+$"
Duration = Annotated[str, msgspec.Meta(pattern=DURATION_PATTERN)]
"""Such as `90s`, `30m` or `1h30m`."""

DATE = {"date": True}
Date = Annotated[str, msgspec.Meta(extra=DATE)]
"""A date or a time in ISO 8601. In the file, any unambiguous way of writing one."""


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A misspelt key is an error, never a silent default."""


def seconds(duration: Duration) -> float:
    parts = re.findall(_DURATION_PART, duration)
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)
