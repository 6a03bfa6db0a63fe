"""Every view of the production cluster, from a Slack command to its reply.

Prometheus and Redis are real. The trace has no metrics and one moment, so the readings are
random and the 30 days of history repeat that moment.
"""

from dataclasses import replace
from random import Random

from tests.bench.measure import Row, cost_of, median
from tests.bench.production import production_cluster
from tests.support.builders import cluster
from tests.support.prometheus_server import PrometheusServer
from tests.support.redis_server import RedisServer
from tests.support.slack_bot import serve_in_process
from tests.support.slack_standin import SlackStandIn, text_of
from whyqueued.config.access import AccessConfig
from whyqueued.config.prometheus import PrometheusConfig
from whyqueued.config.root import Config
from whyqueued.config.slack import SlackConfig
from whyqueued.model.quantities import count_gpus
from whyqueued.services.explain import FixedSource
from whyqueued.views.demand import waiting_in
from whyqueued.views.filters import DAY, HOUR, Window
from whyqueued.views.history import one_second_of
from whyqueued.views.site import Site

QUESTIONS = (
    "pools",
    "pools map",
    "pools trend 30d",
    "tasks",
    "users",
    "users user-1 user-2 30d",
    "users trend 30d",
    "disk",
    "faults",
    "tasks csv",
)
REPEATS = 5


class _AlwaysChanged(FixedSource):
    """As on a busy cluster, where some pod changes between any two questions."""

    def snapshot(self):
        return super().snapshot().apply()


def readings(snapshot):
    chance = Random(0)
    for name, state in snapshot.nodes.items():
        disk = {"node": name, "mountpoint": "/"}
        yield {"__name__": "node_filesystem_size_bytes", **disk}, snapshot.now, 1e12
        yield (
            {"__name__": "node_filesystem_avail_bytes", **disk},
            snapshot.now,
            chance.random() * 1e12,
        )
        for pod in state.pods:
            work, busy = (
                {"namespace": pod.namespace, "pod": pod.name, "container": "main"},
                chance.random(),
            )
            yield {"__name__": "container_fs_usage_bytes", **work}, snapshot.now, busy * 1e11
            for ago in range(0, HOUR, 240):
                at = snapshot.now - ago
                yield (
                    {"__name__": "container_cpu_usage_seconds_total", **work},
                    at,
                    (HOUR - ago) * busy,
                )
                for index in range(count_gpus(pod.held)):
                    card = {"gpu": str(index), "Hostname": name}
                    yield {"__name__": "DCGM_FI_DEV_GPU_UTIL", **work, **card}, at, busy * 100


def fill_history(bot, snapshot):
    site = Site(snapshot, bot.config)
    month = Window(snapshot.now - 30 * DAY, snapshot.now - 60)
    second = one_second_of(site, waiting_in(site))
    bot.usage.history.record(snapshot.cluster, month, second, lambda journal: journal)


def run(folder, options):
    if not options.traces:
        yield Row("dashboard", "skipped: give --traces")
        return
    snapshot = replace(cluster(*production_cluster(options.traces)), cluster="trace", is_dump=False)
    with (
        PrometheusServer(folder) as prometheus,
        RedisServer(folder) as redis,
        SlackStandIn() as slack,
    ):
        prometheus.write(readings(snapshot))
        config = Config(
            access=AccessConfig(mode="open"),
            slack=SlackConfig(requests_per_minute=1000),
            prometheus=PrometheusConfig(url=prometheus.url, timeout="2m"),
        )
        slack.rate_limits = False
        slack.add_user("U1", "user-199@example.com")
        slack.add_channel("C1")
        bot = serve_in_process(slack, [_AlwaysChanged(snapshot)], config, redis.client)
        fill_history(bot, snapshot)
        yield Row("reading the last hour's utilisation", str(cost_of(bot.loops.steps["insights"])))
        yield Row("taking the first sample", str(cost_of(bot.loops.steps["history"])))
        yield Row("30 days of history in Redis", redis.client.info()["used_memory_human"])
        yield from _answers(slack)


def _answers(slack):
    def command(words):
        text = text_of(slack.command(words).reply())
        assert "As of" in text or "I sent you" in text, text
        assert not any(words in text for words in ("Cut to fit", " is —:")), text

    def open_home(_):
        slack.homes.clear()
        slack.event({"type": "app_home_opened", "user": "U1", "tab": "home"})
        assert "My pools" in text_of(slack.wait_for(lambda: slack.homes.get("U1")))

    for words, ask in (*((each, command) for each in QUESTIONS), ("Home", open_home)):
        first, *warm = (cost_of(ask, words) for _ in range(1 + REPEATS))
        result = f"median {median(warm)}, slowest {max(warm).wall:.2f} s, first {first.wall:.2f} s"
        yield Row(f"`{words}`", result, ratio="aim: under 1 s", met=median(warm).wall < 1)
