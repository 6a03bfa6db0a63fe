"""What Prometheus can scrape. No label holds a tenant's text."""

import time
from collections import Counter as Tally
from collections.abc import Iterator, Sequence
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from redis import RedisError

from whyqueued.kube.live import LiveCluster
from whyqueued.model.history import Category, JobRecord
from whyqueued.services.alerts import last_sweep
from whyqueued.services.alerts.store import Store
from whyqueued.slack.deps import Deps

_WAIT_BUCKETS = (10, 60, 300, 900, 1800, *(hours * 3600 for hours in (1, 2, 4, 8, 24, 72)))


class Metrics(Collector):
    def __init__(self, deps: Deps, clusters: Sequence[LiveCluster]) -> None:
        self._deps, self._clusters = deps, clusters
        self._swept_at = time.time()
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self._requests = Counter(
            "whyqueued_requests",
            "Commands, clicks and events, by outcome.",
            ["request", "outcome"],
            registry=self.registry,
        )
        self._seconds = Histogram(
            "whyqueued_answer_seconds",
            "From acknowledging a request to having answered it.",
            ["request"],
            registry=self.registry,
        )
        self._waits = Histogram(
            "whyqueued_wait_seconds",
            "From a GPU workload's submission to its start, by what took up most of that time.",
            ["cluster", "category"],
            buckets=_WAIT_BUCKETS,
            registry=self.registry,
        )

    def observe_wait(self, job: JobRecord) -> None:
        """Only the replica that records a start sees it, so sum over replicas."""
        stretches = job.wait_until(job.started or job.submitted)
        longest = max(stretches, key=lambda each: each.seconds, default=None)
        category = longest.category if longest else Category.UNKNOWN
        self._waits.labels(job.cluster, category).observe(sum(each.seconds for each in stretches))

    def observe(self, request: str, outcome: str, seconds: float) -> None:
        self._requests.labels(request, outcome).inc()
        if outcome == "answered":
            self._seconds.labels(request).observe(seconds)

    def _waiting(self) -> Tally[tuple[str, str]]:
        """As the last auto-post sweep of any replica found it."""
        known = {cluster.name for cluster in self._clusters}
        return Tally(
            (each.workload.cluster, each.reason.cause.value)
            for each in Store(self._deps.redis).load().episodes.values()
            if each.left_at is None and each.workload.cluster in known
        )

    def collect(self) -> Iterator[GaugeMetricFamily]:
        waiting = GaugeMetricFamily(
            "whyqueued_waiting_workloads", "By main cause.", labels=["cluster", "cause"]
        )
        with suppress(RedisError):
            for labels, count in self._waiting().items():
                waiting.add_metric(labels, count)
        yield waiting
        # The last time seen is kept, so that the age goes on growing while Redis is down.
        with suppress(RedisError):
            self._swept_at = last_sweep.read(self._deps.redis) or self._swept_at
        yield GaugeMetricFamily(
            "whyqueued_last_sweep_age_seconds",
            "Since any replica finished a sweep, or since this one started if none is known.",
            value=max(0, time.time() - self._swept_at),
        )
        current = GaugeMetricFamily(
            "whyqueued_cluster_current", "0 while unread or stale.", labels=["cluster"]
        )
        for cluster in self._clusters:
            fresh = cluster.ready and cluster.snapshot().stale_since is None
            current.add_metric([cluster.name], fresh)
        yield current
        yield GaugeMetricFamily(
            "whyqueued_requests_pending",
            "Accepted and not yet answered.",
            value=self._deps.router.workers.pending,
        )
