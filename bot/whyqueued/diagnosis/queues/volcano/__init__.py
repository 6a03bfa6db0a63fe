"""Volcano, recomputed from its objects."""

from collections.abc import Iterable, Iterator, Sequence

from whyqueued.diagnosis.queues.assessment import Assessment
from whyqueued.diagnosis.queues.entries import HolderIndex
from whyqueued.diagnosis.queues.overview import Overview
from whyqueued.diagnosis.queues.quota_tree import QuotaTree
from whyqueued.diagnosis.queues.system import (
    Admission,
    NamespaceFilter,
    QueueChoice,
    QueueSystem,
    WasPlaced,
)
from whyqueued.diagnosis.queues.volcano import admission, sessions, usage
from whyqueued.diagnosis.queues.volcano.quota_tree import quota_tree_of
from whyqueued.diagnosis.queues.volcano.state import SYSTEM, group_of, volcano_of
from whyqueued.diagnosis.queues.volcano.subject import own_group, unsubmitted, uses_volcano
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.template_edits import pointer
from whyqueued.model.findings import Finding
from whyqueued.model.pods import Pod
from whyqueued.model.records import Record
from whyqueued.model.report import Patch
from whyqueued.model.snapshot import Snapshot
from whyqueued.model.volcano import GROUP_ANNOTATION, VolcanoGroup, VolcanoQueue


class VolcanoSystem(QueueSystem):
    name = SYSTEM
    entry_kinds = (VolcanoGroup,)
    annotations = (
        r"(scheduling\.)?volcano\.sh/(queue-name|task-spec|job-name|group-name|group-min-member)",
        r"scheduling\.k8s\.io/group-name",
    )
    writes = (r"volcano\.sh/(vgpu-(ids-new|node|time)|devices-to-allocate|bind-.*)",)

    def reversals(self, case: Case) -> Iterable[Patch]:
        """A bare pod that names no group is given one, which goes with the pod."""
        top = case.workload.top
        if top.annotations.get(GROUP_ANNOTATION) == f"podgroup-{top.uid}":
            yield ({"op": "remove", "path": pointer("metadata", "annotations", GROUP_ANNOTATION)},)

    def assess(self, case: Case) -> Assessment | None:
        return admission.assess(case)

    def why_ended(self, case: Case) -> list[Finding]:
        return admission.why_ended(case)

    def overviews(
        self,
        snapshot: Snapshot,
        holders: HolderIndex,
        name: str | None,
        within: NamespaceFilter | None,
    ) -> Iterable[Overview]:
        return usage.overviews(snapshot, holders, name, within)

    def submit(self, case: Case) -> Snapshot:
        return sessions.submit(case)

    def admit(self, snapshot: Snapshot, was_placed: WasPlaced) -> Iterator[Admission]:
        return sessions.admit(snapshot, was_placed)

    def holds(self, snapshot: Snapshot, pod: Pod) -> bool:
        group = snapshot.get(VolcanoGroup, group_of(pod) or "", pod.namespace)
        return bool(group and snapshot.get(VolcanoQueue, group.queue))

    def queue_of(self, case: Case) -> QueueChoice | None:
        group = own_group(case)
        if group is None and not uses_volcano(case.workload):
            return None
        group = group or unsubmitted(case.workload)
        return QueueChoice(group.queue, volcano_of(case.snapshot).priority(group))

    def quota_tree(self, snapshot: Snapshot) -> QuotaTree | None:
        installed = snapshot.namespaces(VolcanoQueue)
        return quota_tree_of(volcano_of(snapshot)) if installed else None

    def release(self, snapshot: Snapshot, ended: Sequence[Record]) -> Snapshot:
        changed = usage.released(snapshot, ended)
        return snapshot.apply(changed) if changed else snapshot
