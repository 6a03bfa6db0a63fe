"""Kueue's part in a simulation: a draft's Workload, and the changes that admissions make."""

from collections.abc import Iterator, Mapping
from functools import partial

from msgspec.structs import replace

from whyqueued.diagnosis.queues.assessment import Additions
from whyqueued.diagnosis.queues.entries import owners_of, tops_of
from whyqueued.diagnosis.queues.kueue import unmanaged
from whyqueued.diagnosis.queues.kueue.cycles import Grant
from whyqueued.diagnosis.queues.kueue.preemption import pods_of
from whyqueued.diagnosis.queues.kueue.reserving import requeued
from whyqueued.diagnosis.queues.kueue.settling import all_grants, unready
from whyqueued.diagnosis.queues.kueue.state import Kueue, kueue_of, summed
from whyqueued.diagnosis.queues.kueue.subject import (
    additions,
    flavors_of,
    pod_set_for,
    queue_for_draft,
    submitted,
    unsubmitted,
    workloads_of,
)
from whyqueued.diagnosis.queues.kueue.usage import released
from whyqueued.diagnosis.queues.system import Admission, PodSetAdmission
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.template_edits import pointer
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.controllers import Controller
from whyqueued.model.kueue import ClusterQueue, KueueWorkload, LocalQueue, Topology
from whyqueued.model.quantities import total
from whyqueued.model.report import Patch
from whyqueued.model.snapshot import Snapshot

_REMOVE = {"op": "remove"}


def submit(case: Case) -> Snapshot:
    snapshot, top = case.snapshot, case.workload.top
    if not case.draft or not snapshot.namespaces(LocalQueue):
        return snapshot
    kueue = kueue_of(snapshot)
    queue = queue_for_draft(case, kueue)
    if queue is None or unmanaged.ignored(case, kueue, queue):
        return snapshot
    family = (each for each in snapshot.owned_by(top) if isinstance(each, KueueWorkload))
    earlier = [each for each in family if top.uid or each.is_draft]
    entry = submitted(case, unsubmitted(case, queue))
    return snapshot.apply([entry, *released(snapshot, earlier)], earlier)


def admit(snapshot: Snapshot) -> Iterator[Admission]:
    if not snapshot.namespaces(KueueWorkload) or unready(kueue := kueue_of(snapshot)):
        return
    for grant in all_grants(kueue):
        victims = (ref for each in grant.victims for ref in owners_of(snapshot, each))
        yield Admission(
            entry=grant.admitted,
            owners=tuple(each.ref for each in tops_of(snapshot, grant.waiting)),
            apply=partial(_applied, grant),
            for_pod_set=partial(_for_pod_set, kueue, grant),
            victims=tuple(dict.fromkeys(victims)),
            evicted=grant.evicted,
            evicted_pods=tuple(pod for each in grant.evicted for pod in pods_of(snapshot, each)),
            pods=tuple(pod for pod in pods_of(snapshot, grant.waiting) if pod.unplaced),
            awaits_checks=bool(grant.admitted.checks),
        )


def reversals(case: Case) -> Iterator[Patch]:
    """Admission unsuspends a job, ties it to its flavors' nodes, and may lower its count."""
    top, kueue = case.workload.top, kueue_of(case.snapshot)
    entry = next((each for each in workloads_of(case) if each.holds_quota), None)
    if entry is None:
        return
    if isinstance(top, Controller) and top.suspend_path:
        yield _testing(top.suspend_path, False, {"op": "replace", "value": True})
    asks, flavors = {each.name: each for each in entry.pod_sets}, flavors_of(kueue, entry.pod_sets)
    for pod_set in case.workload.pod_sets:
        written, asked = pod_set.written, asks.get(pod_set_for(pod_set, entry))
        if not (written and written.path and written.shape and asked):
            continue
        given = flavors[asked.name]
        levels = (case.snapshot.get(Topology, each.topology) for each in given)
        keys = {key for each in given for key in each.node_labels}
        keys.update(*(each.levels for each in levels if each))
        for key, value in written.shape.node_selector.items():
            if key in keys and key not in asked.shape.node_selector:
                yield _testing(written.path + pointer("nodeSelector", key), value, _REMOVE)
        for index, each in reversed(list(enumerate(written.shape.tolerations))):
            if each not in asked.shape.tolerations and any(each in f.tolerations for f in given):
                path = written.path + pointer("tolerations", index)
                yield (
                    {"op": "test", "path": f"{path}/key", "value": each.key},
                    _REMOVE | {"path": path},
                )
        if asked.min_count and written.count < asked.count:
            restore = {"op": "replace", "value": asked.count}
            yield from (_testing(path, written.count, restore) for path in written.count_paths)


def _testing(path: str, value: object, operation: Mapping[str, object]) -> Patch:
    return {"op": "test", "path": path, "value": value}, {"path": path, **operation}


def _applied(grant: Grant, snapshot: Snapshot) -> Snapshot:
    """A queue's status counts Workloads that were not read too, so it is kept in step."""
    queues = {each.name: each for each in released(snapshot, grant.evicted)}
    name = grant.admitted.reserved_in
    if (queue := queues.get(name) or snapshot.get(ClusterQueue, name)) and queue.reserved:
        queues[name] = replace(queue, reserved=summed([queue.reserved, grant.admitted.usage]))
    return snapshot.apply([*queues.values(), *map(requeued, grant.evicted), grant.admitted])


def _for_pod_set(kueue: Kueue, grant: Grant, pod_set: PodSet) -> PodSetAdmission:
    entry, given = grant.admitted, grant.nomination.pod_sets
    flavors = flavors_of(kueue, given)
    added = additions([pod_set], entry, flavors, given).get(pod_set.name, Additions())
    name = pod_set_for(pod_set, entry)
    # A draft of a Deployment has a pod set for each pod.
    own = [p for p in entry.pod_sets if p.name == name or p.name.startswith(f"{pod_set.name}/")]
    hosts = total(each.hosts for each in own)
    return PodSetAdmission(added, tuple(f.name for f in flavors.get(name, ())), hosts)
