"""The connection to Redis, and the names of its keys."""

import logging
from urllib.parse import quote

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from whyqueued.config.redis import RedisConfig
from whyqueued.errors import UserError

log = logging.getLogger(__name__)

TIMEOUT = 1.0
NOT_CONFIGURED = (
    "No Redis is configured, so state is kept in this process: it will not survive a restart, "
    "and a second replica would post twice. Set redis.url to keep it."
)


def key(*parts: str) -> str:
    """Parts are quoted, so a name that holds a colon cannot collide with another key."""
    return ":".join(["whyqueued", "v1", *(quote(part, safe="/@") for part in parts)])


def connect(config: RedisConfig) -> Redis:
    """Connects lazily and never retries: an outage must fail fast, and INCR must not run twice."""
    if config.url is None:
        log.warning(NOT_CONFIGURED)
        return in_memory()
    options = {"ssl_ca_certs": config.ca_file} if config.ca_file else {}
    try:
        return Redis.from_url(
            config.url,
            password=config.password.read("redis.password") if config.password else None,
            socket_timeout=TIMEOUT,
            socket_connect_timeout=TIMEOUT,
            retry=Retry(NoBackoff(), 0),
            **options,
        )
    except ValueError as error:
        raise UserError(f"redis.url: {error}") from None


def in_memory() -> Redis:
    from fakeredis import FakeRedis, FakeServer

    return FakeRedis(server=FakeServer(), version=(7, 0))
