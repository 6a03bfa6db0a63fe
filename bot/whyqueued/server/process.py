"""One replica: wires the parts together, serves, and finishes its answers when told to stop."""

import logging
import signal
import sys
import time
from collections.abc import Sequence
from wsgiref.types import WSGIApplication

from prometheus_client import make_wsgi_app
from slack_sdk.errors import SlackApiError

from whyqueued.adapters import redis
from whyqueued.adapters.redis_health import RedisMonitor
from whyqueued.config.clusters import ClusterConfig
from whyqueued.config.root import Config
from whyqueued.config.section import seconds
from whyqueued.kube.client import connect
from whyqueued.kube.heap import tune_memory
from whyqueued.kube.live import LiveCluster
from whyqueued.server import routes
from whyqueued.server.metrics import Metrics
from whyqueued.server.mismatches import mismatches
from whyqueued.server.reload import ConfigReloader
from whyqueued.server.tokens import raise_if_refused
from whyqueued.server.transports import Http, SocketMode, Transport
from whyqueued.services.audit import Audit
from whyqueued.services.explain import Explainer
from whyqueued.slack.app import create_app
from whyqueued.slack.delivery import Delivery, web_client
from whyqueued.slack.deps import Deps

log = logging.getLogger(__name__)

# Kubernetes kills a pod 30 s after SIGTERM.
DRAIN_SECONDS = 22
RELOAD_SECONDS = 2
REDIS_CHECK_SECONDS = 60


class Server:
    def __init__(self, config: Config, clusters: Sequence[ClusterConfig], path: str | None) -> None:
        settings = config.slack
        client = web_client(settings.bot_token.read("slack.bot_token"), settings.api_url)
        over_http = settings.transport == "http"
        secret = (
            settings.signing_secret.read("slack.signing_secret")
            if over_http
            else settings.app_token.read("slack.app_token")
        )
        self._clusters = [LiveCluster(connect(cluster)) for cluster in clusters]
        self._deps = deps = Deps(
            config,
            Explainer(self._clusters, config),
            redis.connect(config.redis),
            Delivery(client),
            Audit(sys.stdout),
            self._clusters,
        )
        metrics = Metrics(deps, self._clusters)
        deps.router.observe = metrics.observe
        deps.recorder.on_start = metrics.observe_wait
        for cluster in self._clusters:
            cluster.on_change = deps.recorder.watch(cluster.name).note
        self._redis_monitor = RedisMonitor(deps.redis) if config.redis.url else None
        if self._redis_monitor:
            deps.every("redis", REDIS_CHECK_SECONDS, self._redis_monitor.log_changes)
        if path:
            deps.every(
                "reload", RELOAD_SECONDS, ConfigReloader(path, config, deps.reconfigure).check
            )
        self._routes: dict[str, WSGIApplication] = {
            "/healthz": routes.probe(self._why_not_alive),
            "/readyz": routes.probe(self._why_not_ready),
            "/metrics": make_wsgi_app(metrics.registry),
        }
        self._transport: Transport = (
            Http(create_app(deps, secret), self._routes)
            if over_http
            else SocketMode(create_app(deps, signing_secret=""), secret, client)
        )

    def run(self) -> None:
        tune_memory()
        stopping = self._deps.stopping
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stopping.set())
        if self._deps.config.access.mode is None:
            log.warning("access.mode is not set, so nothing will be shown to anyone")
        for mismatch in mismatches(self._deps.config):
            log.warning(mismatch)
        if self._redis_monitor:
            self._redis_monitor.refuse_if_unusable()
        self._try_bot_token()
        routes.listen(self._deps.config.slack, self._routes)
        try:
            self._read_clusters()
            self._deps.loops.start()
            self._transport.open(stopping)
            log.info("serving")
            # With a timeout, since a signal that reaches another thread does not end a wait.
            while not stopping.wait(1):
                pass
        finally:
            self._stop()

    def _try_bot_token(self) -> None:
        try:
            self._deps.slack.client.auth_test()
        except (SlackApiError, OSError) as error:
            raise_if_refused(error, "bot_token")
            log.warning("cannot reach Slack yet: %s", type(error).__name__)

    def _read_clusters(self) -> None:
        """A new replica should not take questions from one that can already answer them."""
        for cluster in self._clusters:
            cluster.start()
        while any(each.loading for each in self._clusters) and not self._deps.stopping.wait(0.1):
            pass

    def _why_not_alive(self) -> str | None:
        """A stuck sweep keeps renewing its lease, so no replica posts until this one restarts.

        A sweep that fails is not stuck: restarting would not mend Redis, Slack or a cluster.
        """
        alerts, busy = self._deps.config.alerts, self._deps.loops.busy_for("alerts")
        limit = max(10 * seconds(alerts.interval), 5 * seconds(alerts.send_timeout))
        return f"the sweep has been stuck for {busy:.0f} s" if busy > limit else None

    def _why_not_ready(self) -> str | None:
        if self._deps.stopping.is_set():
            return "stopping"
        if not any(cluster.ready for cluster in self._clusters):
            return "no cluster has been read yet"
        return None if self._transport.connected else "not connected to Slack"

    def _stop(self) -> None:
        log.info("stopping")
        deadline = time.monotonic() + DRAIN_SECONDS
        self._deps.stopping.set()
        self._transport.close()
        if not self._deps.router.drain(deadline - time.monotonic()):
            log.error("stopping with requests unanswered")
        self._deps.loops.join(deadline - time.monotonic())
        for cluster in self._clusters:
            cluster.stop()
