"""Pods that some node would take, and whose disks have yet to be made."""

from collections.abc import Iterator

from whyqueued.diagnosis.scheduler.filters.volumes.claims import mounts_of
from whyqueued.diagnosis.scheduler.filters.volumes.immediate import unbound
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.causes import Basis, Cause, Verdict
from whyqueued.model.findings import Fact, Finding, Quote, finding
from whyqueued.model.pods import Pod
from whyqueued.model.snapshot import Snapshot
from whyqueued.model.storage import PersistentVolumeClaim

_PATIENCE = 300


class ClaimRefused(Fact, frozen=True):
    said: Quote


def awaited_disks(case: Case) -> Iterator[Finding]:
    """The scheduler has chosen a node, and binds the pod only once its disks exist."""
    snapshot = case.snapshot
    for pod_set in _observed_roles(case):
        for claim in being_made(pod_set.pod, snapshot):
            fact = unbound(claim, snapshot)
            young = snapshot.now - (pod_set.pod.created or 0.0) < _PATIENCE
            verdict = Verdict.WAIT if young and not fact.said else fact.verdict
            yield finding(
                Cause.VOLUME_UNBOUND, fact, basis=Basis.OBSERVED, verdict=verdict, role=pod_set.name
            )


def refused_claims(case: Case) -> Iterator[Finding]:
    """The claim of a scratch volume is made after its pod, and a quota can refuse it."""
    snapshot = case.snapshot
    for pod_set in _observed_roles(case):
        pod = pod_set.pod
        names = (f"{pod.name}-{each.name}" for each in pod.shape.volumes if each.per_pod)
        if all(snapshot.get(PersistentVolumeClaim, name, pod.namespace) for name in names):
            continue
        refusals = [each for each in snapshot.events_about(pod) if each.reason == "FailedBinding"]
        for event in refusals[-1:]:
            fact = ClaimRefused(Quote(pod.ref, event.message, event.reason, event.last))
            yield finding(Cause.VOLUME_UNBOUND, fact, basis=Basis.OBSERVED, role=pod_set.name)


def being_made(pod: Pod, snapshot: Snapshot) -> Iterator[PersistentVolumeClaim]:
    for claim in (each.claim for each in mounts_of(pod, snapshot)[0] if not each.claim.bound):
        # A failed attempt clears the chosen node, for the scheduler to choose again.
        failed = any(each.reason == "ProvisioningFailed" for each in snapshot.events_about(claim))
        if claim.selected_node or failed:
            yield claim


def _observed_roles(case: Case) -> list[PodSet]:
    """Events are history to a simulation."""
    return [] if case.simulated else [each for each in case.workload.pod_sets if each.waiting]
