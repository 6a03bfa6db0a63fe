"""The Secret, ConfigMap or key that a kubelet says it cannot find."""

import re

from whyqueued.model.records import Value

_PATTERNS = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r'(?P<kind>secret|configmap) "(?P<name>[\w.-]{1,253})" not found',
        r"find key (?P<key>[\w.-]{1,253}) in (?P<kind>secret|configmap) [\w-]+/(?P<name>[\w.-]+)",
        r"non-existent (?P<kind>secret|config) key: (?P<key>[\w.-]{1,253})",
    )
)


class Absent(Value, frozen=True):
    kind: str
    name: str | None
    key: str | None


def absent_in(message: str) -> Absent | None:
    for pattern in _PATTERNS:
        if match := pattern.search(message):
            found = match.groupdict()
            kind = "Secret" if found["kind"].lower() == "secret" else "ConfigMap"
            return Absent(kind, found.get("name"), found.get("key"))
    return None
