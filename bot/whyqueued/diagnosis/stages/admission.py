"""Work that its own controller has not started on. Queues are in `diagnosis.queues`."""

from collections.abc import Iterator

from whyqueued.diagnosis.queues.assessment import Assessment
from whyqueued.diagnosis.stages.waiting import YOUNG_SECONDS
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.causes import Basis, Cause, Stage, Verdict
from whyqueued.model.controllers import Controller, Hold, Progress
from whyqueued.model.findings import Fact, Finding, Quote, finding
from whyqueued.model.kueue import KueueWorkload
from whyqueued.model.records import Ref
from whyqueued.model.runtimes import ClusterTrainingRuntime

_RUNS_ELSEWHERE = "got reservation on"


class Suspended(Fact, frozen=True):
    what: Ref
    field: str | None
    """The field that says so, where one does."""


class Ignored(Fact, frozen=True):
    kind: str
    managed_by: str


class HeldByOperator(Fact, frozen=True):
    lock: str
    holders: tuple[Ref, ...]
    said: Quote | None


class NotResumed(Fact, frozen=True, kw_only=True):
    what: Ref
    queue: str
    admitted: float | None
    overdue: bool
    said: Quote | None


def admission(case: Case, queue: Assessment) -> Iterator[Finding]:
    workload, top = case.workload, case.workload.top
    if not queue.findings and (stuck := _not_resumed(case, queue)):
        yield stuck
    if not isinstance(top, Controller) or workload.finished:
        return
    if top.hold and not case.draft:
        yield held_by_operator(top, top.hold)
    queued = queue.holding or any(each.stage is Stage.ADMISSION for each in queue.findings)
    if queued or (case.simulated and queue.line):
        return
    if (paused := _suspended(case, top)) and not (case.draft and queue.line):
        field = paused.suspend_path and paused.suspend_path[1:].replace("/", ".")
        fact = Suspended(paused.ref, field)
        yield finding(Cause.SUSPENDED, fact, basis=Basis.OBSERVED, never=True)
    elif _ignored(case, top):
        yield finding(
            Cause.NOT_PICKED_UP,
            Ignored(top.kind, top.managed_by),
            basis=Basis.OBSERVED,
            verdict=Verdict.NEEDS_ADMIN,
            culprit=Ref("Controller", "", top.managed_by or top.kind),
        )


def held_by_operator(top: Controller, hold: Hold) -> Finding:
    said = Quote(top.ref, hold.message) if hold.message else None
    return finding(
        Cause.CONCURRENCY_LIMIT,
        HeldByOperator(hold.lock, hold.holders, said),
        basis=Basis.OBSERVED,
        culprit=next(iter(hold.holders), None),
    )


def _not_resumed(case: Case, queue: Assessment) -> Finding | None:
    """Kueue has admitted it, and has failed to lift its own suspension or gate."""
    if not queue.holding or queue.other_nodes or case.draft or case.simulated:
        return None
    workload, snapshot = case.workload, case.snapshot
    entries = [e for e in workload.family if isinstance(e, KueueWorkload) and not e.finished]
    if not entries or not all(e.is_true("Admitted") and not e.is_true("Evicted") for e in entries):
        return None
    # Under MultiKueue the job runs in another cluster, and its copy here may stay suspended.
    if any(_RUNS_ELSEWHERE in check.message for each in entries for check in each.checks):
        return None
    admitted = max((c.since or 0.0 for e in entries if (c := e.condition("Admitted"))), default=0.0)
    warnings = [e for r in (workload.top, *entries) for e in snapshot.events_about(r) if e.warning]
    last = max((e for e in warnings if e.last >= admitted), key=lambda e: e.last, default=None)
    fact = NotResumed(
        what=next((each.ref for each in workload.controllers if each.suspended), workload.ref),
        queue=entries[0].reserved_in,
        admitted=admitted or None,
        overdue=snapshot.now - admitted >= YOUNG_SECONDS,
        said=Quote(last.about, last.message, last.reason, last.last) if last else None,
    )
    return finding(
        Cause.SUSPENDED,
        fact,
        basis=Basis.OBSERVED,
        verdict=Verdict.NEEDS_ADMIN if fact.overdue else Verdict.WAIT,
        culprit=Ref("Controller", "", "Kueue"),
    )


def _suspended(case: Case, top: Controller) -> Controller | None:
    if any(pod_set.placed or pod_set.waiting for pod_set in case.workload.pod_sets):
        return None
    active = [each for each in case.workload.controllers if not each.finished]
    if top.separate_runs and len(active) > 1:
        # Suspending a schedule does not stop the run under way.
        active = active[1:]
    return next((each for each in active if each.suspended), None)


def _ignored(case: Case, top: Controller) -> bool:
    if case.draft or case.simulated or len(case.workload.family) > 1:
        return False
    if top.runtime and not case.workload.pod_sets and case.snapshot.knows(ClusterTrainingRuntime):
        # Its runtime is missing, which says more.
        return False
    wants_pods = bool(case.workload.needed) or top.on_demand or not case.workload.pod_sets
    unseen = top.progress is Progress.UNSEEN and wants_pods
    return unseen and not case.snapshot.events_about(top)
