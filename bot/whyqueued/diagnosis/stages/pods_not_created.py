"""Why an operator makes no pods, when nothing in the cluster stands in their way."""

from whyqueued.diagnosis.nodes.health import is_down
from whyqueued.diagnosis.stages.admission import held_by_operator
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.pod_set_templates import runtime_of
from whyqueued.model.causes import Basis, Cause
from whyqueued.model.controllers import Controller, Hold
from whyqueued.model.findings import Fact, Finding, finding
from whyqueued.model.records import Ref
from whyqueued.model.runtimes import (
    NO_SERVING_RUNTIME,
    UNSUPPORTED,
    ClusterTrainingRuntime,
    TrainingRuntime,
)


class RuntimeMissing(Fact, frozen=True):
    runtime: Ref
    existing: tuple[str, ...]


class NoServingRuntime(Fact, frozen=True):
    reason: str


class OldPodEnding(Fact, frozen=True):
    pod: Ref
    node: str
    ends_by: float
    node_down: bool


class RolesInOrder(Fact, frozen=True):
    first: tuple[str, ...]
    then: tuple[str, ...]


def pods_not_created(case: Case) -> Finding | None:
    workload = case.workload
    if workload.finished:
        return None
    if isinstance(workload.top, Controller) and (held := _by_its_operator(case, workload.top)):
        return held
    if ending := _awaited_end(case):
        return ending
    first = tuple(pod_set.name for pod_set in workload.pod_sets if pod_set.placed)
    needing = [pod_set for pod_set in workload.pod_sets if pod_set.needed]
    if first and needing and all(pod_set.deferred for pod_set in needing):
        return finding(
            Cause.STARTING, RolesInOrder(first, tuple(pod_set.name for pod_set in needing))
        )
    return None


def _awaited_end(case: Case) -> Finding | None:
    """Many controllers replace a pod only once it has gone, which a dead node never confirms."""
    ending = [pod for pod in case.workload.pods if pod.deleted and pod.node and not pod.finished]
    if not ending or not case.workload.needed or case.workload.top.deleted:
        return None
    pod = min(ending, key=lambda each: each.deleted or 0.0)
    state = case.snapshot.nodes.get(pod.node)
    down = state is not None and is_down(state.node)
    return finding(
        Cause.NODE_UNREACHABLE if down else Cause.STARTING,
        OldPodEnding(pod.ref, pod.node, pod.deleted or 0.0, down),
        nodes=(pod.node,),
        culprit=Ref("Node", "", pod.node) if down else None,
    )


def _by_its_operator(case: Case, top: Controller) -> Finding | None:
    if top.status in NO_SERVING_RUNTIME and case.workload.needed:
        fact = NoServingRuntime(top.status)
        return finding(Cause.REFERENCE_MISSING, fact, basis=Basis.OBSERVED, never=True)
    if top.separate_runs:
        return _run_skipped(case, top)
    return None if case.workload.pod_sets else _runtime_missing(case, top)


def _run_skipped(case: Case, top: Controller) -> Finding | None:
    """A CronJob that forbids overlap says so only in an event."""
    runs = [each for each in case.workload.controllers[1:] if not each.finished]
    for event in case.snapshot.events_about(top) if runs and not case.workload.needed else ():
        if event.reason == "JobAlreadyActive" and event.last >= (runs[-1].created or 0.0):
            return held_by_operator(top, Hold(holders=(runs[-1].ref,), message=event.message))
    return None


def _runtime_missing(case: Case, top: Controller) -> Finding | None:
    snapshot = case.snapshot
    if top.runtime is None or runtime_of(snapshot, top):
        return None
    cls = TrainingRuntime if top.runtime.namespace else ClusterTrainingRuntime
    observed = any(each.reason == UNSUPPORTED for each in top.conditions)
    if not observed and not snapshot.knows(cls):
        return None
    existing = tuple(sorted(each.name for each in snapshot.all(cls, top.runtime.namespace)))
    return finding(
        Cause.REFERENCE_MISSING,
        RuntimeMissing(top.runtime, existing),
        basis=Basis.OBSERVED if observed else Basis.COMPUTED,
        never=True,
    )
