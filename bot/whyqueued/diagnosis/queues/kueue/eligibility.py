"""Why a Workload is not even competing: its queue is at fault, or it has been set aside."""

from collections.abc import Iterable, Iterator

from whyqueued.diagnosis.queues.kueue.messages import cause_given, said
from whyqueued.diagnosis.queues.kueue.provisioning import failing_request
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.diagnosis.queues.view import cached_on_view
from whyqueued.model.causes import Basis, Cause, Verdict
from whyqueued.model.findings import Fact, Finding, Quote, finding
from whyqueued.model.kueue import (
    AdmissionCheck,
    CheckState,
    ClusterQueue,
    KueueWorkload,
    LocalQueue,
    ResourceFlavor,
    Topology,
)
from whyqueued.model.records import Labels, Namespace, Record, Ref
from whyqueued.model.selectors import Requirement
from whyqueued.model.snapshot import Snapshot


class QueueStopped(Fact, frozen=True):
    queue: Ref


class QueueBroken(Fact, frozen=True, kw_only=True):
    queue: str
    missing: tuple[Ref, ...] = ()
    inactive_checks: tuple[str, ...] = ()
    looped: bool = False
    said: Quote | None = None


class NamespaceRefused(Fact, frozen=True):
    queue: str
    unmet: tuple[Requirement, ...]
    """Empty if the queue takes no namespace at all."""


class Deactivated(Fact, frozen=True):
    workload: str
    why: str
    """`AdmissionCheck`, `RequeuingLimitExceeded`, `MaximumExecutionTimeExceeded`, or empty."""
    rejected: tuple[str, ...]
    said: Quote | None


class BackingOff(Fact, frozen=True):
    reason: str
    until: float | None
    said: Quote | None
    checks: tuple[Quote, ...]
    """From the checks that asked for the retry, each with its name as the reason."""


class RequestsRefused(Fact, frozen=True):
    said: Quote | None


class FlavorWithoutNodes(Fact, frozen=True):
    flavor: str
    labels: Labels


class ChecksPending(Fact, frozen=True):
    queue: str
    pending: tuple[CheckState, ...]
    said: tuple[Quote, ...]
    passed: tuple[str, ...]


def is_active(kueue: Kueue, queue: ClusterQueue) -> bool:
    return not queue.stopped and _broken(kueue, queue.name) is None


def competes(kueue: Kueue, queue: ClusterQueue, workload: KueueWorkload) -> bool:
    local = kueue.local_queue(workload)
    if local is None or local.stopped or workload.deleted is not None:
        return False
    return workload.active and not _backs_off(workload) and kueue.accepts(queue, workload)


def queue_faults(
    kueue: Kueue, local: LocalQueue, queue: ClusterQueue, workload: KueueWorkload
) -> Iterator[Finding]:
    for each in (local, queue):
        if each.stopped:
            yield finding(Cause.QUEUE_INACTIVE, QueueStopped(each.ref), culprit=each.ref)
    if broken := _broken(kueue, queue.name):
        yield finding(Cause.QUEUE_INACTIVE, broken, culprit=queue.ref)
    if not kueue.accepts(queue, workload):
        namespace = kueue.snapshot.get(Namespace, workload.namespace)
        required = queue.namespaces.requirements if queue.namespaces else ()
        unmet = tuple(r for r in required if not (namespace and r.matches(namespace.labels)))
        fact = NamespaceRefused(queue.name, unmet)
        yield finding(Cause.QUEUE_FORBIDDEN, fact, never=True, culprit=queue.ref)


def set_aside(workload: KueueWorkload) -> Finding | None:
    evicted = workload.condition("Evicted")
    why = said(workload, "Evicted") if evicted and evicted.true else None
    if not workload.active:
        return _deactivated(workload, why)
    if not _backs_off(workload) and not (why and workload.holds_quota):
        return None
    requeued = workload.condition("Requeued")
    reason = why.reason if why else requeued.reason if requeued else ""
    stuck = reason.startswith("Deactivated") and workload.requeue_at is None
    return finding(
        Cause.WORKLOAD_DEACTIVATED,
        BackingOff(
            reason,
            workload.requeue_at,
            why,
            tuple(Quote(workload.ref, c.message, c.name) for c in _checks_in(workload, "Retry")),
        ),
        basis=Basis.OBSERVED,
        verdict=Verdict.CHANGE_JOB if stuck else Verdict.WAIT,
    )


def requests_refused(workload: KueueWorkload) -> Finding | None:
    """Kueue holds requests against their limits and the LimitRanges before it looks at quota."""
    if cause_given(workload) is not Cause.REQUESTS_NOT_ALLOWED:
        return None
    fact = RequestsRefused(said(workload))
    return finding(Cause.REQUESTS_NOT_ALLOWED, fact, basis=Basis.OBSERVED, never=True)


def pending_checks(workload: KueueWorkload, snapshot: Snapshot) -> Finding | None:
    pending = [each for each in workload.checks if each.state != "Ready"]
    if not pending or workload.is_true("Admitted"):
        return None
    if failing := failing_request(workload, pending[0], snapshot):
        return failing
    fact = ChecksPending(
        workload.reserved_in,
        tuple(CheckState(each.name, each.state) for each in pending),
        tuple(Quote(workload.ref, each.message, each.name) for each in pending if each.message),
        tuple(each.name for each in workload.checks if each.state == "Ready"),
    )
    rejected = any(each.state == "Rejected" for each in pending)
    return finding(
        Cause.ADMISSION_CHECK_PENDING,
        fact,
        basis=Basis.OBSERVED,
        verdict=Verdict.NEEDS_ADMIN if rejected else None,
        culprit=AdmissionCheck(name=pending[0].name).ref,
    )


def flavor_without_nodes(kueue: Kueue, flavors: Iterable[ResourceFlavor]) -> Finding | None:
    """Admission put the flavor's labels in its pods' selector, so the job is not at fault."""
    nodes = kueue.snapshot.nodes.values()
    for flavor in flavors if nodes else ():
        if not any(flavor.node_labels.items() <= each.node.labels.items() for each in nodes):
            return finding(
                Cause.NODE_SELECTOR_MISMATCH,
                FlavorWithoutNodes(flavor.name, flavor.node_labels),
                verdict=Verdict.NEEDS_ADMIN,
                never=True,
                culprit=flavor.ref,
            )
    return None


def _deactivated(workload: KueueWorkload, evicted: Quote | None) -> Finding:
    why = evicted.reason.partition("DueTo")[2] if evicted else ""
    rejected = tuple(each.name for each in _checks_in(workload, "Rejected"))
    fact = Deactivated(
        workload.name, why or ("AdmissionCheck" if rejected else ""), rejected, evicted
    )
    own_doing = why in ("RequeuingLimitExceeded", "MaximumExecutionTimeExceeded")
    return finding(
        Cause.WORKLOAD_DEACTIVATED,
        fact,
        basis=Basis.OBSERVED,
        verdict=Verdict.CHANGE_JOB if own_doing else None,
        never=True,
    )


def _checks_in(workload: KueueWorkload, state: str) -> list[CheckState]:
    """An eviction resets every check, and leaves its former state in the message."""
    return [c for c in workload.checks if c.state == state or f"Previously: {state}" in c.message]


def _backs_off(workload: KueueWorkload) -> bool:
    """One that was evicted because its queue stopped is requeued with the queue."""
    requeued = workload.condition("Requeued")
    return requeued is not None and not requeued.true and not requeued.reason.endswith("Stopped")


@cached_on_view
def _broken(kueue: Kueue, name: str) -> QueueBroken | None:
    snapshot = kueue.snapshot
    queue = snapshot.get(ClusterQueue, name) or ClusterQueue(name=name)
    active = queue.condition("Active")
    needs: list[tuple[type[Record], str]] = [(ResourceFlavor, name) for name in queue.quotas]
    needs += [(Topology, t) for name in queue.quotas if (t := kueue.flavor(name).topology)]
    needs += [(AdmissionCheck, name) for name in queue.checks]
    absent = [(cls, name) for cls, name in dict.fromkeys(needs) if not snapshot.get(cls, name)]
    # Kueue's word settles whether an object is absent or was only left out of a dump.
    if active and active.true:
        absent = []
    reason = active.reason if active else ""
    missing = [
        cls(name=name).ref
        for cls, name in absent
        if snapshot.knows(cls) or f"{cls.KIND}NotFound".removeprefix("Resource") == reason
    ]
    checks = (snapshot.get(AdmissionCheck, name) for name in queue.checks)
    inactive = [
        each.name for each in checks if each and each.conditions and not each.is_true("Active")
    ]
    looped = queue.name in kueue.idle.looped
    complaint = None
    if active and not active.true and active.reason != "Stopped":
        complaint = Quote(queue.ref, active.message, active.reason, active.since)
    if not (missing or inactive or looped or complaint):
        return None
    return QueueBroken(
        queue=queue.name,
        missing=tuple(missing),
        inactive_checks=tuple(inactive),
        looped=looped,
        said=complaint,
    )
