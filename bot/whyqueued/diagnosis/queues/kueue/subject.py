"""The Workload that stands for a piece of work: Kueue's own, or the one it would make."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from whyqueued.diagnosis.case import Case
from whyqueued.diagnosis.queues.assessment import Additions
from whyqueued.diagnosis.queues.gang import members_in, peer_roles
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.diagnosis.queues.settings import whole_number
from whyqueued.diagnosis.work import Role, Work
from whyqueued.model.kueue import (
    KUEUE,
    POD_GROUP_LABEL,
    PRIORITY_LABEL,
    QUEUE_LABEL,
    LocalQueue,
    ResourceFlavor,
    TopologyRequest,
    Workload,
    WorkloadPods,
    WorkloadPriorityClass,
)
from whyqueued.model.pods import Pod
from whyqueued.model.records import Labels

REQUIRED_TOPOLOGY = f"{KUEUE}/podset-required-topology"
PREFERRED_TOPOLOGY = f"{KUEUE}/podset-preferred-topology"
_MAX_ONE_BY_ONE = 64


def label_of(work: Work, key: str) -> str | None:
    """Kueue reads it from whichever object it manages: the top one, one below, or the pods."""
    carriers = (work.top, *work.controllers, *(role.pod for role in work.roles))
    return next((each.labels[key] for each in carriers if each.labels.get(key)), None)


def workloads_of(case: Case) -> list[Workload]:
    """As the snapshot has them now, oldest first."""
    work = case.work
    if case.draft:
        return []
    names = {each.name for each in work.family if isinstance(each, Workload)}
    names.update(pod.labels.get(POD_GROUP_LABEL, "") for pod in work.pods)
    names.add(work.top.labels.get(f"{KUEUE}/prebuilt-workload-name", ""))
    found = (case.snapshot.get(Workload, name, work.namespace) for name in names)
    alive = [each for each in found if each and not each.finished]
    return sorted(alive, key=lambda each: (each.created or 0.0, each.uid, each.name))


def subject_of(case: Case, kueue: Kueue) -> Workload | None:
    """Of several, the first that waits. A what-if must get the last one in too."""
    if case.draft:
        queue = _queue_for_draft(case, kueue)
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
    for pod in (role.pod for role in case.work.roles if role.needed):
        size = whole_number(pod.annotations.get(f"{KUEUE}/pod-group-total-count"))
        if (name := _group_name(pod)) and size:
            groups = members_in(case.snapshot, case.work.namespace, _group_name)
            return PodGroup(name, size, groups.get(name, []))
    return None


def unsubmitted(case: Case, queue: str) -> Workload:
    """It has no name, and joins the line after everything of its priority."""
    work = case.work
    ranked = case.snapshot.get(WorkloadPriorityClass, label_of(work, PRIORITY_LABEL) or "")
    own_priority = next((r.pod.shape.priority for r in work.roles if r.pod.shape.priority), 0)
    least = whole_number(work.top.annotations.get(f"{KUEUE}/job-min-parallelism"))
    return Workload(
        name="",
        namespace=work.namespace,
        created=math.inf,
        queue=queue,
        priority=ranked.value if ranked else own_priority,
        pod_sets=tuple(
            WorkloadPods(
                name=role.name,
                count=role.wanted,
                min_count=least,
                shape=role.pod.shape,
                topology=_topology(role.pod.annotations),
            )
            for role in _as_admitted(case)
        ),
    )


def additions(
    roles: Sequence[Role], workload: Workload, flavors: dict[str, list[ResourceFlavor]]
) -> dict[str, Additions]:
    added = {}
    for role in roles:
        chosen = flavors.get(_pod_set_for(role, workload), ())
        labels = {key: value for each in chosen for key, value in each.node_labels.items()}
        tolerations = tuple(toleration for each in chosen for toleration in each.tolerations)
        if labels or tolerations:
            added[role.name] = Additions(labels, tolerations)
    return added


def _as_admitted(case: Case) -> list[Role]:
    """A pod group asks as one. Members that do not exist yet are taken to be like this one."""
    roles, group = list(case.work.roles), pod_group_of(case)
    if case.work.ref.kind == "Deployment" and case.work.needed <= _MAX_ONE_BY_ONE:
        # Each pod gets a Workload, and so a flavor, of its own.
        return [
            Role(name=f"{r.name}/{n}", pod=r.pod, missing=1) for r in roles for n in range(r.wanted)
        ]
    if group is None:
        return roles
    first, *rest = roles + peer_roles(case, group.members)
    absent = max(group.size - sum(role.wanted for role in (first, *rest)), 0)
    return [replace(first, missing=first.missing + absent), *rest]


def _group_name(pod: Pod) -> str | None:
    return pod.labels.get(POD_GROUP_LABEL)


def _pod_set_for(role: Role, workload: Workload) -> str:
    def unlikeness(pods: WorkloadPods) -> tuple[bool, bool, bool]:
        return (
            pods.name != role.pod.annotations.get(f"{KUEUE}/role-hash", role.name.lower()),
            pods.shape.requests != role.pod.shape.requests,
            pods.shape.node_selector != role.pod.shape.node_selector,
        )

    return min(workload.pod_sets, key=unlikeness).name if workload.pod_sets else ""


def _queue_for_draft(case: Case, kueue: Kueue) -> str | None:
    if named := label_of(case.work, QUEUE_LABEL):
        return named
    if case.snapshot.get(LocalQueue, "default", case.work.namespace):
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
