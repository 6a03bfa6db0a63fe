"""What Kueue's administrator can change. The search for fixes simulates each."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.queues.changes import ReopenQueue, editing
from whyqueued.diagnosis.queues.kueue.ahead import BehindHead
from whyqueued.diagnosis.queues.kueue.eligibility import (
    ChecksPending,
    Deactivated,
    NamespaceRefused,
    QueueBroken,
    QueueStopped,
)
from whyqueued.diagnosis.queues.kueue.quota import QuotaFull, QuotaTooSmall, ResourceNotCovered
from whyqueued.diagnosis.queues.kueue.quota_remedies import covering, raising
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.diagnosis.queues.kueue.subject import workloads_of
from whyqueued.diagnosis.workloads import kubectl
from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.diagnosis.workloads.template_edits import pointer
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Fact, Finding
from whyqueued.model.kueue import (
    AdmissionCheck,
    ClusterQueue,
    KueueWorkload,
    LocalQueue,
    ResourceFlavor,
)
from whyqueued.model.records import Labels, Namespace, Record
from whyqueued.model.selectors import Selector


class ApproveChecks(Fact, frozen=True):
    checks: tuple[str, ...]


class Reactivate(Fact, frozen=True):
    workload: str


class AdmitNamespace(Fact, frozen=True):
    queue: str
    labels: Labels
    """To put on the namespace. Empty if the queue has to be opened to every namespace."""


class RemoveFlavors(Fact, frozen=True):
    queue: str
    flavors: tuple[str, ...]


class AllowOvertaking(Fact, frozen=True):
    queue: str


class ReclaimQuota(Fact, frozen=True):
    queue: str


def admin_remedies(
    kueue: Kueue,
    workload: KueueWorkload,
    peers: Sequence[KueueWorkload],
    findings: Sequence[Finding],
) -> Iterator[Remedy]:
    """`peers` are the same work's other Workloads that wait, as a Deployment's pods do."""
    queue = kueue.cluster_queue(workload)
    for fact in (each.fact for each in findings):
        if isinstance(fact, ChecksPending):
            yield _approving(kueue, workload, fact)
        elif isinstance(fact, Deactivated) and not fact.why:
            inactive = [each for each in (workload, *peers) if not each.active]
            yield Remedy(
                fact=Reactivate(workload.name),
                who="admin",
                apply=_reactivated,
                burden=2,
                targets=tuple(each.ref for each in inactive),
                commands=tuple(_setting(each, active=True) for each in inactive),
            )
        elif isinstance(fact, QueueStopped):
            stopped = kueue.local_queue(workload) if fact.queue.kind == LocalQueue.KIND else queue
            for each in filter(None, [stopped]):
                command = _setting(each, stopPolicy="None")
                yield editing(ReopenQueue(fact.queue), 3, each, command, "other", stopped=False)
        elif queue and isinstance(fact, QuotaFull | QuotaTooSmall):
            yield from raising(kueue, queue, [workload, *peers], fact.short.flavor)
            yield from _reclaiming(queue, fact)
        elif queue:
            yield from _of_queue(kueue, queue, workload, fact)


def _of_queue(
    kueue: Kueue, queue: ClusterQueue, workload: KueueWorkload, fact: Fact
) -> Iterator[Remedy]:
    match fact:
        case NamespaceRefused():
            yield _admitting(queue, kueue.snapshot.get(Namespace, workload.namespace), fact)
        case QueueBroken():
            yield from _without_absent_flavors(queue, fact)
        case BehindHead() if strict := kueue.snapshot.get(ClusterQueue, fact.head_queue):
            command = _setting(strict, queueingStrategy="BestEffortFIFO")
            yield editing(AllowOvertaking(strict.name), 6, strict, command, "other", strict=False)
        case ResourceNotCovered():
            yield from covering(kueue, queue, workload, fact.resources)


def _setting(record: Record, **spec: object) -> kubectl.Command:
    return kubectl.patch(record.ref, {"spec": spec})


def _approving(kueue: Kueue, workload: KueueWorkload, fact: ChecksPending) -> Remedy:
    """A check that brings nodes passes when they have come, and not on anybody's word."""
    names = tuple(each.name for each in fact.pending)
    checks = filter(None, (kueue.snapshot.get(AdmissionCheck, name) for name in names))
    patch = [
        {"op": "replace", "path": f"/status/admissionChecks/{index}/state", "value": "Ready"}
        for index, each in enumerate(workload.checks)
        if each.name in names
    ]
    command = (*kubectl.patch(workload.ref, patch), "--subresource", "status")
    if any(each.brings_nodes for each in checks):
        command = kubectl.kubectl("describe", workload.ref)
    return Remedy(
        fact=ApproveChecks(names),
        who="admin",
        apply=lambda case: case.waiving(Cause.ADMISSION_CHECK_PENDING),
        burden=2,
        targets=(workload.ref,),
        commands=(command,),
    )


def _admitting(queue: ClusterQueue, namespace: Namespace | None, fact: NamespaceRefused) -> Remedy:
    """A label lets in this namespace alone. One that it has already may mean something else."""
    labels = {
        each.key: next(iter(each.values), "true")
        for each in fact.unmet
        if each.operator in ("In", "Exists")
    }
    if namespace and labels.keys().isdisjoint(namespace.labels) and queue.namespaces:
        labelled = namespace.labels | labels
        if queue.namespaces.matches(labelled):
            command = kubectl.kubectl("label", namespace.ref, *map("=".join, labels.items()))
            change = AdmitNamespace(queue.name, labels)
            return editing(change, 5, namespace, command, "other", labels=labelled)
    patch = [{"op": "add", "path": "/spec/namespaceSelector", "value": {}}]
    command = kubectl.patch(queue.ref, patch)
    return editing(
        AdmitNamespace(queue.name, {}), 6, queue, command, "other", namespaces=Selector()
    )


def _reclaiming(queue: ClusterQueue, fact: Fact) -> Iterator[Remedy]:
    if isinstance(fact, QuotaFull) and fact.lent_to and fact.reclaim != "Any":
        policy = replace(queue.preemption, reclaim="Any")
        command = _setting(queue, preemption={"reclaimWithinCohort": "Any"})
        yield editing(ReclaimQuota(queue.name), 6, queue, command, "quota", preemption=policy)


def _reactivated(case: Case) -> Case:
    woken = (
        replace(each, active=True, conditions=(), checks=(), requeue_at=None)
        for each in workloads_of(case)
        if not each.active
    )
    return case.with_objects(woken).waiving(Cause.WORKLOAD_DEACTIVATED)


def _without_absent_flavors(queue: ClusterQueue, broken: QueueBroken) -> Iterator[Remedy]:
    absent = tuple(each.name for each in broken.missing if each.kind == ResourceFlavor.KIND)
    groups = tuple(
        replace(group, flavors=tuple(name for name in group.flavors if name not in absent))
        for group in queue.groups
    )
    if absent and all(group.flavors for group in groups):
        patch = [
            {"op": "remove", "path": pointer("spec", "resourceGroups", number, "flavors", index)}
            for number, group in enumerate(queue.groups)
            for index, name in enumerate(group.flavors)
            if name in absent
        ]
        yield editing(
            RemoveFlavors(queue.name, absent),
            3,
            queue,
            kubectl.patch(queue.ref, patch[::-1]),
            "quota",
            groups=groups,
            quotas={name: each for name, each in queue.quotas.items() if name not in absent},
            conditions=(),
        )
