"""What Kueue's administrator can change. The search for fixes simulates each."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.queues.changes import RaiseQueueQuota, ReopenQueue, by_admin, editing
from whyqueued.diagnosis.queues.kueue.ahead import BehindHead
from whyqueued.diagnosis.queues.kueue.eligibility import (
    ChecksPending,
    Deactivated,
    NamespaceRefused,
    QueueBroken,
    QueueStopped,
)
from whyqueued.diagnosis.queues.kueue.flavors import attempt
from whyqueued.diagnosis.queues.kueue.quota import QuotaFull, QuotaTooSmall, ResourceNotCovered
from whyqueued.diagnosis.queues.kueue.remedies import after_preemption
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.diagnosis.queues.kueue.subject import workloads_of
from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Fact, Finding
from whyqueued.model.kueue import (
    ClusterQueue,
    KueueWorkload,
    LocalQueue,
    Quota,
    ResourceFlavor,
    ResourceGroup,
)
from whyqueued.model.quantities import total
from whyqueued.model.selectors import Selector


class ApproveChecks(Fact, frozen=True):
    checks: tuple[str, ...]


class Reactivate(Fact, frozen=True):
    workload: str


class AdmitNamespace(Fact, frozen=True):
    queue: str


class RemoveFlavors(Fact, frozen=True):
    queue: str
    flavors: tuple[str, ...]


class CoverResources(Fact, frozen=True):
    queue: str
    amounts: dict[str, int]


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
            approve = ApproveChecks(tuple(each.name for each in fact.pending))
            yield by_admin(approve, 2, lambda case: case.waiving(Cause.ADMISSION_CHECK_PENDING))
        elif isinstance(fact, Deactivated) and not fact.why:
            yield by_admin(Reactivate(workload.name), 2, _reactivated)
        elif isinstance(fact, QueueStopped):
            stopped = kueue.local_queue(workload) if fact.queue.kind == LocalQueue.KIND else queue
            yield editing(ReopenQueue(fact.queue), 3, stopped, stopped=False)
        elif queue and isinstance(fact, QuotaFull | QuotaTooSmall):
            yield from _raising(kueue, queue, [workload, *peers], fact.short.flavor)
            yield from _reclaiming(queue, fact)
        elif queue:
            yield from _of_queue(kueue, queue, workload, fact)


def _of_queue(
    kueue: Kueue, queue: ClusterQueue, workload: KueueWorkload, fact: Fact
) -> Iterator[Remedy]:
    match fact:
        case NamespaceRefused():
            yield editing(AdmitNamespace(queue.name), 5, queue, namespaces=Selector())
        case QueueBroken():
            yield from _without_absent_flavors(queue, fact)
        case BehindHead():
            strict = kueue.snapshot.get(ClusterQueue, fact.head_queue)
            yield editing(AllowOvertaking(fact.head_queue), 6, strict, strict=False)
        case ResourceNotCovered():
            yield from _covering(kueue, queue, workload, fact.resources)


def _reclaiming(queue: ClusterQueue, fact: Fact) -> Iterator[Remedy]:
    if isinstance(fact, QuotaFull) and fact.lent_to and fact.reclaim != "Any":
        policy = replace(queue.preemption, reclaim="Any")
        reclaim = editing(ReclaimQuota(queue.name), 6, queue, preemption=policy)
        yield replace(reclaim, apply=lambda case: after_preemption(reclaim.apply(case)))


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
        quotas = {name: each for name, each in queue.quotas.items() if name not in absent}
        fact = RemoveFlavors(queue.name, absent)
        yield editing(fact, 3, queue, groups=groups, quotas=quotas, conditions=())


def _raising(
    kueue: Kueue, queue: ClusterQueue, waiting: Sequence[KueueWorkload], flavor: str
) -> Iterator[Remedy]:
    ledger = kueue.ledger
    needs = total(attempt(kueue, queue, each).usage.get(flavor, {}) for each in waiting)
    lacking = {name: n - ledger.free(queue.name, flavor, name) for name, n in needs.items()}
    if more := {name: amount for name, amount in lacking.items() if amount > 0}:
        quotas = queue.quotas | {flavor: _raised(queue.quotas.get(flavor, {}), more)}
        yield editing(RaiseQueueQuota(queue.name, "nominalQuota", more), 6, queue, quotas=quotas)


def _covering(
    kueue: Kueue, queue: ClusterQueue, workload: KueueWorkload, resources: tuple[str, ...]
) -> Iterator[Remedy]:
    asked = total(each.requests or {} for each in kueue.asks(workload))
    more = {name: asked[name] for name in resources}
    for first in queue.groups[:1]:
        groups = (ResourceGroup(first.resources + resources, first.flavors), *queue.groups[1:])
        raised = {name: _raised(queue.quotas.get(name, {}), more) for name in first.flavors}
        fact = CoverResources(queue.name, more)
        yield editing(fact, 6, queue, groups=groups, quotas=queue.quotas | raised)


def _raised(quotas: dict[str, Quota], more: dict[str, int]) -> dict[str, Quota]:
    before = {name: quotas.get(name, Quota()) for name in more}
    return quotas | {name: replace(q, nominal=q.nominal + more[name]) for name, q in before.items()}
