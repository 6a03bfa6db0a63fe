"""The `redis` section: the state that replicas share."""

from whyqueued.config.secret import Secret
from whyqueued.config.section import Duration, Section


class RedisConfig(Section, frozen=True, kw_only=True):
    url: str | None = None
    password: Secret | None = None
    ca_file: str | None = None
    cache_for: Duration = "10s"

    def __post_init__(self) -> None:
        url = self.url or ""
        if self.url is not None and not url.startswith(("redis://", "rediss://", "unix://")):
            raise ValueError("`url` must start with redis://, rediss:// or unix://")
        if ":" in url.partition("://")[2].rpartition("@")[0] or "password=" in url:
            raise ValueError("take the password out of `url` and name it under `password`")
        if self.ca_file and not url.startswith("rediss://"):
            raise ValueError("`ca_file` needs a `url` that starts with rediss://")
