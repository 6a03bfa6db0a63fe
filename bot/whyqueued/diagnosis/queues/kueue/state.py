"""Kueue's view of one snapshot, worked out once for all its Workloads."""

from functools import cached_property

from msgspec.structs import replace

from whyqueued.diagnosis.queues.entries import Entry, larger, largest_first
from whyqueued.diagnosis.queues.kueue.ledger import Ledger
from whyqueued.diagnosis.queues.kueue.messages import cause_given
from whyqueued.diagnosis.queues.kueue.settings import Settings, settings_of
from whyqueued.diagnosis.queues.view import View
from whyqueued.diagnosis.workloads.defaults import as_created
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
from whyqueued.model.quantities import scaled, total
from whyqueued.model.records import Namespace
from whyqueued.model.snapshot import Snapshot

SYSTEM = "Kueue"


class Kueue(View):
    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot)
        self.written_settings = settings_of(snapshot)
        self.settings = self.written_settings or Settings()
        self.holding: dict[str, list[KueueWorkload]] = {}
        self.waiting: dict[str, list[KueueWorkload]] = {}
        """Both by ClusterQueue, in no order."""
        for each in snapshot.all(KueueWorkload):
            if each.holds_quota:
                self.holding.setdefault(each.reserved_in, []).append(each)
            elif not each.finished and (local := self.local_queue(each)):
                self.waiting.setdefault(local.cluster_queue, []).append(each)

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

    def siblings(self, queue: ClusterQueue) -> list[ClusterQueue]:
        """The other queues that it shares quota with."""

        def find() -> list[ClusterQueue]:
            root = self.idle.root(queue.name)
            others = (each for each in self.snapshot.all(ClusterQueue) if each is not queue)
            related = (each for each in others if self.idle.root(each.name) == root)
            return sorted(related, key=lambda each: each.name)

        return self.memo(("siblings", queue.name), find)

    def accepts(self, queue: ClusterQueue, workload: KueueWorkload) -> bool:
        if queue.namespaces is None:
            return False
        if namespace := self.snapshot.get(Namespace, workload.namespace):
            return queue.namespaces.matches(namespace.labels)
        return cause_given(workload) is not Cause.QUEUE_FORBIDDEN

    def asks(self, workload: KueueWorkload) -> tuple[WorkloadPods, ...]:
        """Its pod sets, each with its `requests`."""
        return tuple(self._counted(each, workload.namespace) for each in workload.pod_sets)

    def holders(self, queue: str) -> list[Entry]:
        return self.memo(
            ("holders", queue), lambda: largest_first(map(self.entry, self.holding.get(queue, ())))
        )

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
        shape = pods.shape
        # Holding on to the shape keeps its id from being reused.
        _, each = self.memo(
            ("counted", namespace, id(shape)),
            lambda: (
                shape,
                self.settings.counted(as_created(shape, namespace, self.snapshot).requests),
            ),
        )
        return replace(pods, requests=scaled(each, pods.count))

    def _usage(self, queue: ClusterQueue) -> Usage:
        """The queue's status also counts Workloads that were not read, but it lags."""
        usages = [each.usage for each in self.holding.get(queue.name, ())]
        usage: Usage = {}
        for flavor in {*queue.reserved, *(name for each in usages for name in each)}:
            seen = total(each[flavor] for each in usages if flavor in each)
            usage[flavor] = larger(seen, queue.reserved.get(flavor, {}))
        return usage


def kueue_of(snapshot: Snapshot) -> Kueue:
    return snapshot.memo("kueue", lambda: Kueue(snapshot))
