"""What the findings come to: is it waiting at all, and will waiting help?"""

from collections.abc import Sequence

from whyqueued.diagnosis.queues.assessment import Assessment
from whyqueued.diagnosis.stages.pods_not_created import pods_not_created
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.causes import Basis, Cause, Stage, Trait, Verdict
from whyqueued.model.controllers import Controller
from whyqueued.model.findings import Fact, Finding, Quote, finding
from whyqueued.model.pods import Pod


class NotWaiting(Fact, frozen=True):
    state: str
    """`running`, `finished`, `deleted`, `idle` or `would start`."""
    pods: int = 0
    unready: int = 0


class Unexplained(Fact, frozen=True):
    missing: int
    nodes_known: bool
    pods_known: bool
    said: Quote | None


def without_blockers(case: Case, queue: Assessment) -> Finding:
    if held := pods_not_created(case):
        return held
    workload, top = case.workload, case.workload.top
    running = sum(len(pod_set.placed) for pod_set in workload.pod_sets)
    if case.draft and case.snapshot.nodes and workload.needed:
        return finding(Cause.NONE, NotWaiting("would start", workload.needed))
    if workload.finished or top.deleted is not None:
        state = "finished" if workload.finished else "deleted"
        return finding(Cause.NONE, NotWaiting(state), basis=Basis.OBSERVED)
    opaque = isinstance(top, Controller) and _should_have_pods(top, workload.pod_sets)
    if not (workload.needed or opaque or queue.holding or case.draft):
        unready = sum(bool(pod.states) for pod_set in workload.pod_sets for pod in pod_set.placed)
        fact = NotWaiting("running" if running else "idle", running, unready)
        return finding(Cause.NONE, fact, basis=Basis.OBSERVED)
    warnings = [e for c in workload.controllers for e in case.snapshot.events_about(c) if e.warning]
    last = max(warnings, key=lambda each: each.last, default=None)
    said = Quote(last.about, last.message, last.reason, last.last) if last else None
    if said is None and top.message:
        said = Quote(top.ref, top.message)
    return finding(
        Cause.UNKNOWN,
        Unexplained(workload.needed, bool(case.snapshot.nodes), case.snapshot.knows(Pod), said),
        stage=Stage.ADMISSION if queue.holding else Stage.CREATION,
    )


def _should_have_pods(top: Controller, pod_sets: Sequence[PodSet]) -> bool:
    """Though no template says how many."""
    if top.on_demand:
        return top.status in ("Pending", "Running") and not any(
            pod_set.placed for pod_set in pod_sets
        )
    return not pod_sets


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
