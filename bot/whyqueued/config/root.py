"""The whole configuration file."""

from whyqueued.config.access import AccessConfig
from whyqueued.config.alerts import AlertsConfig
from whyqueued.config.clusters import ClusterConfig
from whyqueued.config.history import HistoryConfig
from whyqueued.config.links import LinkConfig
from whyqueued.config.policy import Policy
from whyqueued.config.prometheus import PrometheusConfig
from whyqueued.config.redis import RedisConfig
from whyqueued.config.section import Duration
from whyqueued.config.slack import SlackConfig
from whyqueued.config.tickets import TicketsConfig


class Config(Policy, frozen=True, kw_only=True):
    clusters: tuple[ClusterConfig, ...] = ()
    slack: SlackConfig = SlackConfig()
    access: AccessConfig = AccessConfig()
    redis: RedisConfig = RedisConfig()
    alerts: AlertsConfig = AlertsConfig()
    tickets: TicketsConfig = TicketsConfig()
    prometheus: PrometheusConfig = PrometheusConfig()
    history: HistoryConfig = HistoryConfig()
    deadline: Duration = "2s"
    """The CPU time after which one diagnosis stops and answers with what it has."""
    links: tuple[LinkConfig, ...] = ()
    templates: str | None = None
    """A folder whose files take the place of the bundled templates of the same path."""

    def __post_init__(self) -> None:
        for what, names in (
            ("cluster", [cluster.name or "" for cluster in self.clusters]),
            ("pool", [f"{pool.cluster or ''}/{pool.name}".lstrip("/") for pool in self.pools]),
        ):
            if repeated := next((name for name in names if names.count(name) > 1), None):
                raise ValueError(f"two {what}s are named {repeated}")
