"""The connection to Redis, and the names of its keys."""

import logging
from typing import Any
from urllib.parse import quote

from redis import ConnectionPool, Redis, RedisError, Sentinel
from redis.backoff import NoBackoff
from redis.exceptions import MasterDownError, ReadOnlyError
from redis.retry import Retry

from whyqueued.config.redis import RedisConfig, Sentinels
from whyqueued.errors import UserError

log = logging.getLogger(__name__)

TIMEOUT = 1.0
NOT_CONFIGURED = (
    "No Redis is configured, so state is kept in this process: it will not survive a restart, "
    "and a second replica would post twice. Set redis.url to keep it."
)


class NotPrimary(RedisError):
    """The server is a replica. Not a ConnectionError, which `transaction` retries for ever."""


def key(*parts: str) -> str:
    """Parts are quoted, so a name that holds a colon cannot collide with another key."""
    return ":".join(["whyqueued", "v1", *(quote(part, safe="/@") for part in parts)])


def connect(config: RedisConfig) -> Redis:
    """Connects lazily and never retries: an outage must fail fast, and INCR must not run twice."""
    if config.url is None:
        log.warning(NOT_CONFIGURED)
        return in_memory()
    options: dict[str, Any] = {
        "password": config.password.read("redis.password") if config.password else None,
        "socket_timeout": TIMEOUT,
        "socket_connect_timeout": TIMEOUT,
        "retry": Retry(NoBackoff(), 0),
    }
    if config.ca_file:
        options["ssl_ca_certs"] = config.ca_file
    try:
        if sentinels := config.sentinels:
            client = _through_sentinel(config, sentinels, options)
        else:
            client = Redis.from_url(config.url, **options)
    except ValueError as error:
        raise UserError(f"redis.url: {error}") from None
    _reconnect_after_failover(client.connection_pool)
    return client


def _through_sentinel(config: RedisConfig, sentinels: Sentinels, options: dict[str, Any]) -> Redis:
    options = options | ({"ssl": True} if config.tls else {})
    secret = config.sentinel_password
    password = secret.read("redis.sentinel_password") if secret else None
    sentinel = Sentinel(sentinels.addresses, sentinel_kwargs=options | {"password": password})
    client: Redis = sentinel.master_for(
        sentinels.master_name, db=sentinels.database, username=sentinels.username, **options
    )
    return client


def _reconnect_after_failover(pool: ConnectionPool) -> None:
    """A demoted server keeps its connections open, while its name moves to the new primary."""

    class Connection(pool.connection_class):  # type: ignore[name-defined,misc]
        def read_response(self, *args: Any, **kwargs: Any) -> Any:
            try:
                return super().read_response(*args, **kwargs)
            except RedisError as error:
                # Sentinel's connection class wraps the refusal in a ConnectionError.
                causes = (error, error.__context__)
                if not any(isinstance(each, ReadOnlyError | MasterDownError) for each in causes):
                    raise
            self.disconnect()
            pool.disconnect(inuse_connections=False)
            raise NotPrimary("Redis answers as a read-only replica.")

    pool.connection_class = Connection


def in_memory() -> Redis:
    from fakeredis import FakeRedis, FakeServer

    return FakeRedis(server=FakeServer(), version=(7, 0))
