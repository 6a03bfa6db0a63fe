"""Kueue's view of one snapshot, worked out once for all its Workloads."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from whyqueued.diagnosis.queues.entries import Entry, larger, largest_first
from whyqueued.diagnosis.queues.kueue.ledger import Ledger
from whyqueued.diagnosis.queues.kueue.messages import cause_given, passed_taints
from whyqueued.diagnosis.queues.kueue.settings import Settings, settings_of
from whyqueued.diagnosis.queues.view import View, cached_on_view
from whyqueued.diagnosis.workloads.defaults import as_created
from whyqueued.model.caches import ByIdentity, cached_on_snapshot
from whyqueued.model.causes import Cause
from whyqueued.model.kueue import (
    ClusterQueue,
    Cohort,
    KueueWorkload,
    LocalQueue,
    ResourceFlavor,
    Usage,
    WorkloadPods,
)
from whyqueued.model.pods import PodShape
from whyqueued.model.quantities import Resources, is_extended, scaled, total
from whyqueued.model.records import Namespace
from whyqueued.model.selectors import Toleration
from whyqueued.model.snapshot import Snapshot

SYSTEM = "Kueue"


class _Namespace(NamedTuple):
    holding: dict[str, list[KueueWorkload]]
    usage: dict[str, Usage]
    """Both by ClusterQueue."""
    waiting: dict[str, list[KueueWorkload]]
    """By LocalQueue."""


def _by_queue(workloads: Iterable[KueueWorkload]) -> _Namespace:
    found = _Namespace({}, {}, {})
    for each in workloads:
        if each.holds_quota:
            found.holding.setdefault(each.reserved_in, []).append(each)
        elif not each.finished:
            found.waiting.setdefault(each.queue, []).append(each)
    for name, holding in found.holding.items():
        found.usage[name] = summed([each.usage for each in holding])
    return found


def summed(usages: Sequence[Usage]) -> Usage:
    flavors = dict.fromkeys(name for each in usages for name in each)
    return {name: total(each[name] for each in usages if name in each) for name in flavors}


class Kueue(View):
    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot)
        self.written_settings = settings_of(snapshot)
        self.settings = self.written_settings or Settings()
        self.holding: dict[str, list[KueueWorkload]] = {}
        self.waiting: dict[str, list[KueueWorkload]] = {}
        """Both by ClusterQueue, in no order."""
        self._usages: dict[str, list[Usage]] = {}
        for namespace in snapshot.namespaces(KueueWorkload):
            part = snapshot.digest(KueueWorkload, namespace, _by_queue)
            for name, holding in part.holding.items():
                self.holding.setdefault(name, []).extend(holding)
                self._usages.setdefault(name, []).append(part.usage[name])
            for name, waiting in part.waiting.items():
                if local := snapshot.get(LocalQueue, name, namespace):
                    self.waiting.setdefault(local.cluster_queue, []).extend(waiting)

    @cached_property
    def idle(self) -> Ledger:
        return Ledger([*self.snapshot.all(ClusterQueue), *self.snapshot.all(Cohort)])

    @cached_property
    def ledger(self) -> Ledger:
        queues = self.snapshot.all(ClusterQueue)
        return self.idle.charged((queue.name, self._usage(queue)) for queue in queues)

    def local_queue(self, workload: KueueWorkload) -> LocalQueue | None:
        return self.snapshot.get(LocalQueue, workload.queue, workload.namespace)

    def cluster_queue(self, workload: KueueWorkload) -> ClusterQueue | None:
        local = self.local_queue(workload)
        return self.snapshot.get(ClusterQueue, local.cluster_queue) if local else None

    def flavor(self, name: str) -> ResourceFlavor:
        """One that was not read restricts nothing."""
        return self.snapshot.get(ResourceFlavor, name) or ResourceFlavor(name=name)

    @cached_on_view
    def siblings(self, queue: str) -> list[ClusterQueue]:
        """The other queues that it shares quota with."""
        root = self.idle.root(queue)
        others = (each for each in self.snapshot.all(ClusterQueue) if each.name != queue)
        related = (each for each in others if self.idle.root(each.name) == root)
        return sorted(related, key=lambda each: each.name)

    def accepts(self, queue: ClusterQueue, workload: KueueWorkload) -> bool:
        if queue.namespaces is None:
            return False
        if namespace := self.snapshot.get(Namespace, workload.namespace):
            return queue.namespaces.matches(namespace.labels)
        return cause_given(workload) is not Cause.QUEUE_FORBIDDEN

    def asks(self, workload: KueueWorkload) -> tuple[WorkloadPods, ...]:
        """Its pod sets, each with its `requests`."""
        asked = (self._counted(each, workload.namespace) for each in workload.pod_sets)
        return tuple(map(_tolerant, asked) if passed_taints(workload) else asked)

    @cached_on_view
    def holders(self, queue: str) -> list[Entry]:
        return largest_first(map(self.entry, self.holding.get(queue, ())))

    def age(self, workload: KueueWorkload) -> float:
        """When it joined the line, which some evictions reset."""
        evicted = workload.condition("Evicted")
        if evicted and evicted.true and evicted.since:
            resets = self.settings.wait_for_pods_ready.requeuing_strategy.timestamp == "Eviction"
            timed_out = evicted.reason == "PodsReadyTimeout"
            if evicted.reason == "AdmissionCheck" or (timed_out and resets):
                return evicted.since
        return workload.created or 0.0

    def entry(self, workload: KueueWorkload) -> Entry:
        pods = sum(each.count for each in workload.pod_sets)
        if not workload.holds_quota:
            asked = total(each.requests or {} for each in self.asks(workload))
            return Entry(workload, asked, pods, workload.created)
        reserved, admitted = workload.condition("QuotaReserved"), workload.condition("Admitted")
        began = admitted.since if admitted and admitted.true else None
        return Entry(
            workload,
            workload.held,
            pods,
            since=reserved.since if reserved else None,
            ends_by=began and workload.run_time_left and began + workload.run_time_left,
            ending=workload.is_true("Evicted"),
        )

    def _counted(self, pods: WorkloadPods, namespace: str) -> WorkloadPods:
        if pods.requests is not None:
            return pods
        each = self._per_pod(ByIdentity(pods.shape), namespace)
        return replace(pods, requests=scaled(each, pods.count))

    @cached_on_view
    def _per_pod(self, shape: ByIdentity[PodShape], namespace: str) -> Resources:
        return self.settings.counted(as_created(shape.value, namespace, self.snapshot).requests)

    def _usage(self, queue: ClusterQueue) -> Usage:
        """The queue's status also counts Workloads that were not read, but it lags."""
        seen = summed(self._usages.get(queue.name, ()))
        flavors = seen.keys() | queue.reserved.keys()
        return {name: larger(seen.get(name, {}), queue.reserved.get(name, {})) for name in flavors}


def _tolerant(pods: WorkloadPods) -> WorkloadPods:
    """Of the taints that only keep other work off GPU nodes."""
    added = (Toleration(name, "Exists") for name in pods.shape.requests if is_extended(name))
    return replace(pods, shape=replace(pods.shape, tolerations=(*pods.shape.tolerations, *added)))


@cached_on_snapshot
def kueue_of(snapshot: Snapshot) -> Kueue:
    return Kueue(snapshot)
