"""Connects the dashboard to the services that the configuration names."""

from redis import Redis

from whyqueued.adapters.history import History
from whyqueued.adapters.ledger import Ledger
from whyqueued.adapters.prometheus import Prometheus
from whyqueued.adapters.redis import connect
from whyqueued.config.root import Config
from whyqueued.config.section import seconds
from whyqueued.services.usage.sources import Usage


def usage_of(config: Config, redis: Redis | None = None) -> Usage:
    if redis is None and config.redis.url:
        redis = connect(config.redis)
    metrics = Prometheus(config.prometheus, len(config.clusters))
    if redis is None:
        return Usage(metrics)
    history = History(redis, seconds(config.history.retention))
    return Usage(metrics, history, Ledger(redis, config.history))
