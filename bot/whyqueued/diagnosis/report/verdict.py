"""What the findings come to: is it waiting at all, and will waiting help?"""

import re
from collections.abc import Iterable, Sequence

from whyqueued.diagnosis.queues.assessment import Assessment
from whyqueued.diagnosis.stages.operator_pods import operator_down
from whyqueued.diagnosis.stages.pods_not_created import pods_not_created
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.workload import Workload
from whyqueued.model.causes import Basis, Cause, Stage, Trait, Verdict
from whyqueued.model.controllers import Controller
from whyqueued.model.findings import Fact, Finding, Quote, finding
from whyqueued.model.pods import Pod

_CONDITIONS_QUOTED = 4
_BAD_WHEN_TRUE = re.compile(r"Fail|Error|Pending|Queued|Waiting|Stalled|Degraded|Blocked|Suspend")


class NotWaiting(Fact, frozen=True):
    state: str
    """`running`, `ready`, `finished`, `deleted`, `gone`, `idle` or `would start`."""
    pods: int = 0
    unready: int = 0


class Unexplained(Fact, frozen=True):
    missing: int
    nodes_known: bool
    pods_known: bool
    said: Quote | None
    conditions: tuple[Quote, ...] = ()
    """Those that say that something is amiss, besides `said`."""


class PartlyRead(Fact, frozen=True):
    kind: str
    pods: int


def without_blockers(case: Case, queue: Assessment) -> Finding:
    if held := pods_not_created(case):
        return held
    workload = case.workload
    if case.draft and isinstance(top := workload.top, Controller) and top.partly_read:
        return finding(Cause.UNKNOWN, PartlyRead(top.kind, workload.needed))
    if case.draft and case.snapshot.nodes and workload.needed:
        return finding(Cause.NONE, NotWaiting("would start", workload.needed))
    if settled := _not_waiting(case, queue):
        return finding(Cause.NONE, settled, basis=Basis.OBSERVED)
    if down := operator_down(case, queue, None):
        return down
    quotes = list(_last_words(case))
    fact = Unexplained(
        workload.needed,
        bool(case.snapshot.nodes),
        case.snapshot.knows(Pod),
        next(iter(quotes), None),
        tuple(quotes[1 : 1 + _CONDITIONS_QUOTED]),
    )
    return finding(Cause.UNKNOWN, fact, stage=Stage.ADMISSION if queue.holding else Stage.CREATION)


def _not_waiting(case: Case, queue: Assessment) -> NotWaiting | None:
    """The lack of a pod that waits is no evidence: the work must run, be over or want no pods."""
    workload, top = case.workload, case.workload.top
    if workload.finished or top.deleted is not None:
        return NotWaiting("finished" if workload.finished else "gone" if case.gone else "deleted")
    if workload.needed or queue.holding or case.draft:
        return None
    if placed := [pod for pod_set in workload.pod_sets for pod in pod_set.placed]:
        return NotWaiting("running", len(placed), sum(bool(pod.states) for pod in placed))
    if not isinstance(top, Controller) or _wants_no_pods(top, workload):
        return NotWaiting("idle")
    return NotWaiting("ready") if top.is_ready else None


def _wants_no_pods(top: Controller, workload: Workload) -> bool:
    if top.opaque:
        makers = [top] if top.pod_sets else [c for c in workload.controllers if c.pod_sets]
        return bool(makers) and not any(each.count for c in makers for each in c.pod_sets)
    if top.on_demand:
        return top.separate_runs or top.status not in ("Pending", "Running")
    written = [each.written for each in workload.pod_sets if each.written]
    return bool(written) and not any(each.count for each in written)


def _last_words(case: Case) -> Iterable[Quote]:
    """What its controllers say is wrong, the most telling first."""
    controllers, top = case.workload.controllers, case.workload.top
    warnings = [e for c in controllers for e in case.snapshot.events_about(c) if e.warning]
    last = max(warnings, key=lambda each: each.last, default=None)
    quotes = [Quote(last.about, last.message, last.reason, last.last)] if last else []
    quotes += [Quote(top.ref, top.message)] if top.message else []
    conditions = (
        Quote(
            controller.ref, each.message or f"{each.type}: {each.reason or each.status}", each.type
        )
        for controller in controllers
        for each in controller.conditions
        if each.true == bool(_BAD_WHEN_TRUE.search(each.type))
    )
    # A summary such as `Ready` says less than the condition behind it.
    quotes += sorted(conditions, key=lambda each: -len(each.text))
    return {each.text: each for each in quotes}.values()


def decisive(findings: Sequence[Finding]) -> Finding:
    """The finding that settles the verdict. Waiting ends the main cause, but not one behind it."""
    main = findings[0]
    outlook = {each.cause: each for each in findings if each.cause.has(Trait.OUTLOOK)}
    if Cause.SELF_DEADLOCK in outlook:
        return outlook[Cause.SELF_DEADLOCK]
    rest = [each for each in findings[1:] if _outlasts_waiting(each)]
    if growing := outlook.get(Cause.SCALE_UP_IN_PROGRESS):
        # The new node answers all that the present ones lack.
        rest = [each for each in rest if not each.nodes or each.stage is not Stage.SCHEDULING]
        main = growing if main.stage is Stage.SCHEDULING else main
    elif (blocked := outlook.get(Cause.SCALE_UP_BLOCKED)) and _awaits_new_node(main, blocked):
        return blocked
    if main.verdict.needs_someone:
        return main
    return max(rest, key=lambda each: each.never, default=main)


def _awaits_new_node(main: Finding, blocked: Finding) -> bool:
    """No present node suits it, and the autoscaler would add one that does if it could."""
    could_grow = blocked.verdict is Verdict.NEEDS_ADMIN and not blocked.never
    return could_grow and main.never and main.stage is Stage.SCHEDULING


def _outlasts_waiting(later: Finding) -> bool:
    # A worker often crashes only because its peers are missing, and a scheduler is often silent
    # only because its events have expired.
    passing = (
        later.stage is Stage.EXITED
        or later.cause.has(Trait.OUTLOOK)
        or later.cause is Cause.SCHEDULER_ABSENT
    )
    return later.verdict.needs_someone and not passing
