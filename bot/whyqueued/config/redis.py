"""The `redis` section: the state that replicas share."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from whyqueued.config.secret import Secret
from whyqueued.config.section import Duration, Section

_SCHEMES = ("redis://", "rediss://", "unix://", "redis+sentinel://", "rediss+sentinel://")
_SENTINEL_URL = re.compile(
    r"rediss?\+sentinel://(?:(?P<user>[^@/]+)@)?(?P<hosts>[^/]+)/(?P<name>[^/?]+)(?:/(?P<db>\d+))?/?"
)
_HOST = re.compile(r"(?:\[(?P<ipv6>[\da-fA-F:]+)\]|(?P<name>[\w.-]+))(?::(?P<port>\d{1,5}))?")
_SENTINEL_PORT = 26379
_SENTINEL_FORM = "a Sentinel `url` is redis+sentinel://HOST:PORT,HOST:PORT/MASTER_NAME"


class Sentinels(NamedTuple):
    addresses: list[tuple[str, int]]
    master_name: str
    database: int
    username: str | None


class RedisConfig(Section, frozen=True, kw_only=True):
    url: str | None = None
    """redis://, rediss://, unix://, or redis+sentinel://HOST:PORT,HOST:PORT/MASTER_NAME."""
    password: Secret | None = None
    sentinel_password: Secret | None = None
    """The Sentinels' own password, if they have one."""
    ca_file: str | None = None
    cache_for: Duration = "10s"

    def __post_init__(self) -> None:
        url = self.url or ""
        if self.url is not None and not url.startswith(_SCHEMES):
            raise ValueError(f"`url` must start with {', '.join(_SCHEMES[:-1])} or {_SCHEMES[-1]}")
        if ":" in url.partition("://")[2].rpartition("@")[0] or "password=" in url:
            raise ValueError("take the password out of `url` and name it under `password`")
        if self.ca_file and not self.tls:
            raise ValueError("`ca_file` needs a `url` that starts with rediss://")
        if self.sentinels is None and self.sentinel_password:
            raise ValueError(f"`sentinel_password` needs Sentinel: {_SENTINEL_FORM}")

    @property
    def tls(self) -> bool:
        return (self.url or "").startswith("rediss")

    @property
    def sentinels(self) -> Sentinels | None:
        if self.url is None or not self.url.partition("://")[0].endswith("+sentinel"):
            return None
        if not (url := _SENTINEL_URL.fullmatch(self.url)):
            raise ValueError(_SENTINEL_FORM)
        return Sentinels(
            [_address(each) for each in url["hosts"].split(",")],
            unquote(url["name"]),
            int(url["db"] or 0),
            url["user"] and unquote(url["user"]),
        )


def _address(text: str) -> tuple[str, int]:
    if not (host := _HOST.fullmatch(text.strip())):
        raise ValueError(_SENTINEL_FORM)
    return host["ipv6"] or host["name"], int(host["port"] or _SENTINEL_PORT)
