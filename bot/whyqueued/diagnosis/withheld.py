"""Why an operator makes no pods, when nothing in the cluster stands in their way."""

from whyqueued.diagnosis.case import Case
from whyqueued.diagnosis.pod_sets import runtime_of
from whyqueued.model.causes import Basis, Cause
from whyqueued.model.controllers import Controller
from whyqueued.model.findings import Fact, Finding, finding
from whyqueued.model.records import Ref
from whyqueued.model.runtimes import UNSUPPORTED, ClusterTrainingRuntime, TrainingRuntime


class RuntimeMissing(Fact, frozen=True):
    runtime: Ref
    existing: tuple[str, ...]


class RolesInOrder(Fact, frozen=True):
    first: tuple[str, ...]
    then: tuple[str, ...]


def withheld(case: Case) -> Finding | None:
    work = case.work
    if work.finished:
        return None
    if isinstance(work.top, Controller) and not work.roles:
        return _runtime_missing(case, work.top)
    first = tuple(role.name for role in work.roles if role.placed)
    needing = [role for role in work.roles if role.needed]
    if first and needing and all(role.deferred for role in needing):
        return finding(Cause.STARTING, RolesInOrder(first, tuple(role.name for role in needing)))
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
