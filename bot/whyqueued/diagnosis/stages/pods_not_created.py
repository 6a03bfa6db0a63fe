"""Why an operator makes no pods, when nothing in the cluster stands in their way."""

from whyqueued.diagnosis.nodes.health import is_down
from whyqueued.diagnosis.stages.admission import held_by_operator
from whyqueued.diagnosis.stages.waiting import OVERDUE_SECONDS, YOUNG_SECONDS
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.pod_set_templates import runtime_of
from whyqueued.model.causes import Basis, Cause, Verdict
from whyqueued.model.controllers import Controller, Hold
from whyqueued.model.findings import Fact, Finding, finding
from whyqueued.model.nodes import Node
from whyqueued.model.pods import Pod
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


class KeptByFinalizer(Fact, frozen=True):
    pod: Ref
    finalizers: tuple[str, ...]
    deleted: float


class RolesInOrder(Fact, frozen=True):
    first: tuple[str, ...]
    then: tuple[str, ...]


def pods_not_created(case: Case) -> Finding | None:
    workload = case.workload
    if workload.finished:
        return None
    if isinstance(workload.top, Controller) and (held := _by_its_operator(case, workload.top)):
        return held
    if ending := awaited_end(case):
        return ending
    first = tuple(pod_set.name for pod_set in workload.pod_sets if pod_set.placed)
    needing = [pod_set for pod_set in workload.pod_sets if pod_set.needed]
    if first and needing and all(pod_set.deferred for pod_set in needing):
        return finding(
            Cause.STARTING, RolesInOrder(first, tuple(pod_set.name for pod_set in needing))
        )
    return None


def awaited_end(case: Case) -> Finding | None:
    """Many controllers replace a pod only once it has gone, which a dead node never confirms."""
    workload, now = case.workload, case.snapshot.now
    if not any(each.missing for each in workload.pod_sets) or workload.top.deleted:
        return None
    # A ReplicaSet makes the next pod at once, under another name.
    ending = [p for p in workload.pods if p.deleted and "pod-template-hash" not in p.labels]
    for pod in sorted(ending, key=lambda each: each.deleted or 0.0):
        late = now - (pod.deleted or now)
        if pod.node and not pod.finished:
            node = case.snapshot.get(Node, pod.node)
            down = is_down(node) if node else False
            return finding(
                Cause.NODE_UNREACHABLE if down else Cause.STARTING,
                OldPodEnding(pod.ref, pod.node, pod.deleted or 0.0, down),
                verdict=Verdict.NEEDS_ADMIN if late > OVERDUE_SECONDS else None,
                nodes=(pod.node,),
                culprit=Ref("Node", "", pod.node) if down else None,
            )
        if pod.finalizers and late > YOUNG_SECONDS and _blocks_replacement(case, pod):
            fact = KeptByFinalizer(pod.ref, pod.finalizers, pod.deleted or 0.0)
            return finding(Cause.STARTING, fact, verdict=Verdict.NEEDS_ADMIN)
    return None


def _blocks_replacement(case: Case, pod: Pod) -> bool:
    """A Job's pods have names of their own, but a Job that is being deleted keeps its name."""
    owner = pod.owners[0] if pod.owners else None
    if owner is None or (owner.kind, owner.group) != ("Job", "batch"):
        return True
    return any(each.name == owner.name and each.deleted for each in case.workload.controllers)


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
