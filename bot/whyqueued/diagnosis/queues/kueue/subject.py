"""The Workload that stands for a piece of work: Kueue's own, or the one it would make."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from whyqueued.diagnosis.queues.assessment import Additions
from whyqueued.diagnosis.queues.gang import members_in, peer_roles
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.diagnosis.queues.settings import whole_number
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.mutations import without_added
from whyqueued.diagnosis.workloads.workload import PodSet, Workload
from whyqueued.model.kueue import (
    KUEUE,
    POD_GROUP_LABEL,
    PRIORITY_LABEL,
    QUEUE_LABEL,
    KueueWorkload,
    LocalQueue,
    ResourceFlavor,
    TopologyRequest,
    WorkloadPods,
    WorkloadPriorityClass,
)
from whyqueued.model.pods import Pod
from whyqueued.model.records import Labels, OwnerRef, Ref

REQUIRED_TOPOLOGY = f"{KUEUE}/podset-required-topology"
PREFERRED_TOPOLOGY = f"{KUEUE}/podset-preferred-topology"
_MAX_ONE_BY_ONE = 64


def label_of(work: Workload, key: str) -> str | None:
    """Kueue reads it from whichever object it manages: the top one, one below, or the pods."""
    carriers = (work.top, *work.controllers, *(pod_set.pod for pod_set in work.pod_sets))
    return next((each.labels[key] for each in carriers if each.labels.get(key)), None)


def workloads_of(case: Case) -> list[KueueWorkload]:
    """As the snapshot has them now, oldest first."""
    work = case.workload
    if case.draft:
        return []
    names = {each.name for each in work.family if isinstance(each, KueueWorkload)}
    names.update(pod.labels.get(POD_GROUP_LABEL, "") for pod in work.pods)
    names.add(work.top.labels.get(f"{KUEUE}/prebuilt-workload-name", ""))
    found = (case.snapshot.get(KueueWorkload, name, work.namespace) for name in names)
    alive = [each for each in found if each and not each.finished]
    return sorted(alive, key=lambda each: (each.created or 0.0, each.uid, each.name))


def subject_of(case: Case, kueue: Kueue) -> KueueWorkload | None:
    """Of several, the first that waits. A what-if must get the last one in too."""
    if case.draft:
        ref = case.workload.ref
        entry = case.snapshot.get(KueueWorkload, _draft_name(ref), ref.namespace)
        if entry:
            return entry
        queue = queue_for_draft(case, kueue)
        return None if queue is None else unsubmitted(case, queue)
    own = workloads_of(case)
    if waiting := [each for each in own if not each.holds_quota]:
        return waiting[-1 if case.simulated else 0]
    return min(own, key=lambda w: (w.is_true("Admitted"), w.is_true("PodsReady")), default=None)


class PodGroup(NamedTuple):
    name: str
    size: int
    members: list[Pod]


def pod_group_of(case: Case) -> PodGroup | None:
    for pod in (pod_set.pod for pod_set in case.workload.pod_sets if pod_set.needed):
        size = whole_number(pod.annotations.get(f"{KUEUE}/pod-group-total-count"))
        if (name := _group_name(pod)) and size:
            groups = members_in(case.snapshot, case.workload.namespace, _group_name)
            return PodGroup(name, size, groups.get(name, []))
    return None


def unsubmitted(case: Case, queue: str) -> KueueWorkload:
    """It has no name, and joins the line after everything of its priority."""
    work = case.workload
    ranked = case.snapshot.get(WorkloadPriorityClass, label_of(work, PRIORITY_LABEL) or "")
    own_priority = next((r.pod.shape.priority for r in work.pod_sets if r.pod.shape.priority), 0)
    least = whole_number(work.top.annotations.get(f"{KUEUE}/job-min-parallelism"))
    return KueueWorkload(
        name="",
        namespace=work.namespace,
        created=math.inf,
        queue=queue,
        priority=ranked.value if ranked else own_priority,
        pod_sets=tuple(
            WorkloadPods(
                name=pod_set.name,
                count=pod_set.wanted,
                min_count=least,
                shape=without_added(pod_set.pod.shape),
                topology=_topology(pod_set.pod.annotations),
            )
            for pod_set in _as_admitted(case)
        ),
    )


def submitted(case: Case, stand_in: KueueWorkload) -> KueueWorkload:
    """The draft's Workload as a record of the snapshot."""
    top = case.workload.top
    return replace(
        stand_in,
        name=_draft_name(top.ref),
        created=case.snapshot.now + 1,
        owners=(OwnerRef(top.ref.kind, top.name, top.ref.group, top.uid),),
        is_draft=True,
    )


def flavors_of(kueue: Kueue, pod_sets: Sequence[WorkloadPods]) -> dict[str, list[ResourceFlavor]]:
    return {p.name: list(map(kueue.flavor, dict.fromkeys(p.flavors.values()))) for p in pod_sets}


def additions(
    pod_sets: Sequence[PodSet],
    workload: KueueWorkload,
    flavors: dict[str, list[ResourceFlavor]],
    given: Sequence[WorkloadPods] = (),
) -> dict[str, Additions]:
    """`given` are the Workload's pod sets with the counts that Kueue admits."""
    pairs = zip(workload.pod_sets, given, strict=False)
    fewer = {asked.name: pods.count for asked, pods in pairs if pods.count < asked.count}
    added = {}
    for pod_set in pod_sets:
        name = pod_set_for(pod_set, workload)
        chosen = flavors.get(name, ())
        labels = {key: value for each in chosen for key, value in each.node_labels.items()}
        tolerations = tuple(toleration for each in chosen for toleration in each.tolerations)
        if labels or tolerations or name in fewer:
            added[pod_set.name] = Additions(labels, tolerations, fewer.get(name))
    return added


def _draft_name(top: Ref) -> str:
    """No real Workload's name holds a slash."""
    return f"{top.kind}/{top.name}"


def _as_admitted(case: Case) -> list[PodSet]:
    """A pod group asks as one. Members that do not exist yet are taken to be like this one."""
    pod_sets, group = list(case.workload.pod_sets), pod_group_of(case)
    if case.workload.ref.kind == "Deployment" and case.workload.needed <= _MAX_ONE_BY_ONE:
        # Each pod gets a Workload, and so a flavor, of its own.
        return [
            PodSet(name=f"{r.name}/{n}", pod=r.pod, missing=1)
            for r in pod_sets
            for n in range(r.wanted)
        ]
    if group is None:
        return pod_sets
    first, *rest = pod_sets + peer_roles(case, group.members)
    absent = max(group.size - sum(pod_set.wanted for pod_set in (first, *rest)), 0)
    return [replace(first, missing=first.missing + absent), *rest]


def _group_name(pod: Pod) -> str | None:
    return pod.labels.get(POD_GROUP_LABEL)


def pod_set_for(pod_set: PodSet, workload: KueueWorkload) -> str:
    def unlikeness(pods: WorkloadPods) -> tuple[bool, bool, bool]:
        return (
            pods.name != pod_set.pod.annotations.get(f"{KUEUE}/role-hash", pod_set.name.lower()),
            pods.shape.requests != pod_set.pod.shape.requests,
            pods.shape.node_selector != pod_set.pod.shape.node_selector,
        )

    return min(workload.pod_sets, key=unlikeness).name if workload.pod_sets else ""


def queue_for_draft(case: Case, kueue: Kueue) -> str | None:
    if named := label_of(case.workload, QUEUE_LABEL):
        return named
    if case.snapshot.get(LocalQueue, "default", case.workload.namespace):
        return "default"
    return "" if kueue.settings.manage_jobs_without_queue_name else None


def _topology(annotations: Labels) -> TopologyRequest:
    return TopologyRequest(
        annotations.get(REQUIRED_TOPOLOGY, ""),
        annotations.get(PREFERRED_TOPOLOGY, ""),
        annotations.get(f"{KUEUE}/podset-unconstrained-topology") == "true",
        annotations.get(f"{KUEUE}/podset-slice-required-topology", ""),
        whole_number(annotations.get(f"{KUEUE}/podset-slice-size")) or 1,
        annotations.get(f"{KUEUE}/podset-group-name", ""),
    )
