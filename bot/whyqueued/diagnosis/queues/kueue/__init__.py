"""Kueue, recomputed from its objects."""

from collections.abc import Iterable, Iterator, Sequence

from whyqueued.diagnosis.queues.assessment import Assessment
from whyqueued.diagnosis.queues.entries import HolderIndex
from whyqueued.diagnosis.queues.kueue import admission, admitting, numbers, usage
from whyqueued.diagnosis.queues.kueue.settling import settled_against
from whyqueued.diagnosis.queues.kueue.state import SYSTEM, kueue_of
from whyqueued.diagnosis.queues.kueue.subject import label_of, subject_of, unsubmitted
from whyqueued.diagnosis.queues.overview import Overview
from whyqueued.diagnosis.queues.quota_tree import QuotaTree
from whyqueued.diagnosis.queues.system import (
    Admission,
    NamespaceFilter,
    QueueChoice,
    QueueSystem,
    WasPlaced,
)
from whyqueued.diagnosis.quota.limit import Limit
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model import kueue as objects
from whyqueued.model.pods import Pod
from whyqueued.model.records import Record
from whyqueued.model.report import Patch
from whyqueued.model.snapshot import Snapshot


class KueueSystem(QueueSystem):
    name = SYSTEM
    entry_kinds = (objects.KueueWorkload,)
    annotations = (
        r"kueue\.x-k8s\.io/(workload|role-hash|pod-group-.*|podset-.*|is-group-workload)",
        r"kueue\.x-k8s\.io/(queue-name|job-min-parallelism)",
    )
    writes = (
        r"kueue\.x-k8s\.io/(admission|topology|managed|workload|role-hash|podset)",
        r"kueue\.x-k8s\.io/((cluster|local)-queue-name|workload-slice-name|pod-suspending-parent)",
    )
    places_pods = False

    def assess(self, case: Case) -> Assessment | None:
        return admission.assess(case)

    def overviews(
        self,
        snapshot: Snapshot,
        holders: HolderIndex,
        name: str | None,
        within: NamespaceFilter | None,
    ) -> Iterable[Overview]:
        return usage.overviews(snapshot, holders, name, within)

    def limits(self, case: Case) -> Iterable[Limit]:
        return numbers.limits(case)

    def submit(self, case: Case) -> Snapshot:
        return admitting.submit(case)

    def admit(self, snapshot: Snapshot, was_placed: WasPlaced) -> Iterator[Admission]:
        return admitting.admit(snapshot)

    def wins_every_race(self, snapshot: Snapshot, entries: Sequence[Record]) -> bool:
        ours = [each for each in entries if isinstance(each, objects.KueueWorkload)]
        if not ours:
            return True
        own = {each.ref for each in ours}
        return settled_against(kueue_of(snapshot), ours[0].reserved_in, own).admits(own)

    def holds(self, snapshot: Snapshot, pod: Pod) -> bool:
        return objects.ADMISSION_GATE in pod.shape.gates

    def queue_of(self, case: Case) -> QueueChoice | None:
        kueue = kueue_of(case.snapshot)
        ended = (each for each in case.workload.family if isinstance(each, objects.KueueWorkload))
        workload = subject_of(case, kueue) or next(ended, None)
        if workload is None and (named := label_of(case.workload, objects.QUEUE_LABEL)):
            workload = unsubmitted(case, named)
        if workload is None:
            return None
        local = kueue.local_queue(workload)
        name = workload.reserved_in or (local.cluster_queue if local else workload.queue)
        return QueueChoice(name, workload.priority)

    def release(self, snapshot: Snapshot, ended: Sequence[Record]) -> Snapshot:
        changed = usage.released(snapshot, ended)
        return snapshot.apply(changed) if changed else snapshot

    def reversals(self, case: Case) -> Iterable[Patch]:
        return admitting.reversals(case)

    def quota_tree(self, snapshot: Snapshot) -> QuotaTree | None:
        installed = snapshot.namespaces(objects.ClusterQueue)
        return numbers.quota_tree(kueue_of(snapshot)) if installed else None
