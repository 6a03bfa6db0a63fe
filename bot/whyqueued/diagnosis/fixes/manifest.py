"""Corrections to a manifest that is held or refused whatever the nodes have free."""

from collections.abc import Iterator
from difflib import get_close_matches

from msgspec.structs import replace

from whyqueued.diagnosis.fixes.allowed_amounts import allowed_amounts
from whyqueued.diagnosis.fixes.own import edit, own
from whyqueued.diagnosis.fixes.trial import Trial
from whyqueued.diagnosis.stages.admission import Ignored, Suspended
from whyqueued.diagnosis.stages.creation import NoSuchReference
from whyqueued.diagnosis.stages.scheduling import Gated, SchedulerSilent
from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.diagnosis.workloads.template_edits import edit_pod_sets, edit_top
from whyqueued.model.admission import ServiceAccount
from whyqueued.model.causes import Cause
from whyqueued.model.controllers import Controller
from whyqueued.model.findings import Fact, Finding
from whyqueued.model.pods import DEFAULT_SCHEDULER, Pod, PodShape

_REFERENCES = {
    "ServiceAccount": "service_account",
    "PriorityClass": "priority_class",
    "RuntimeClass": "runtime_class",
}


class Resume(Fact, frozen=True):
    field: str


class RemoveGates(Fact, frozen=True):
    gates: tuple[str, ...]


class LiftGates(Fact, frozen=True):
    gates: tuple[str, ...]


class UseDefaultScheduler(Fact, frozen=True):
    instead_of: str


class DropManagedBy(Fact, frozen=True):
    manager: str


class ChangeReference(Fact, frozen=True):
    kind: str
    before: str
    after: str
    """Empty to name none."""


class CreateServiceAccount(Fact, frozen=True):
    name: str


def manifest_corrections(trial: Trial) -> Iterator[Trial]:
    """Every one of these blockers must go, so their corrections are tried together."""
    steps: list[Remedy] = []
    for each in trial.found.findings:
        step = _correction(trial.case, each)
        if step and not any(step.fact == other.fact for other in steps):
            steps.append(step)
    if steps:
        yield trial.then(*steps)
    yield from (trial.then(_lift(each)) for each in trial.facts(Gated))


def _correction(case: Case, blocker: Finding) -> Remedy | None:
    match fact := blocker.fact:
        case Suspended() if fact.what == case.workload.ref:
            return _resume(case, fact)
        case Gated():
            return _ungate(case, fact)
        case SchedulerSilent():
            return _use_default_scheduler(fact.scheduler)
        case Ignored() if fact.managed_by and fact.kind == "Job":
            return _drop_manager(fact.managed_by)
        case NoSuchReference():
            return _change_reference(case, fact)
    return allowed_amounts(case, blocker)


def _resume(case: Case, paused: Suspended) -> Remedy | None:
    top = case.workload.top
    if not isinstance(top, Controller) or paused.field is None:
        return None
    return Remedy(
        fact=Resume(paused.field),
        who="you",
        apply=lambda case: edit_top(case, suspended=False),
        patch=({"op": "add", "path": top.suspend_path, "value": False},),
        kind="edit",
    )


def _lift(gated: Gated) -> Remedy:
    return Remedy(fact=LiftGates(gated.gates), who="admin", apply=_without_gates, burden=2)


def _ungate(case: Case, gated: Gated) -> Remedy | None:
    """Only gates that the manifest has are the owner's to remove."""
    fact, top = RemoveGates(gated.gates), case.workload.top
    if isinstance(top, Pod):
        gone = [index for index, name in enumerate(top.shape.gates) if name in gated.gates]
        patch = tuple({"op": "remove", "path": f"/spec/schedulingGates/{n}"} for n in gone[::-1])
        return Remedy(
            fact=fact, who="you", apply=_without_gates, patch=patch, burden=3, kind="edit"
        )
    templates = (pod_set.written.shape for pod_set in case.workload.pod_sets if pod_set.written)
    if not {gate for shape in templates if shape for gate in shape.gates} >= set(gated.gates):
        return None

    def change(shape: PodShape) -> PodShape:
        return replace(shape, gates=tuple(g for g in shape.gates if g not in gated.gates))

    return edit(fact, change, 3)


def _without_gates(case: Case) -> Case:
    return case.waiving(Cause.SCHEDULING_GATED)


def _use_default_scheduler(absent: str) -> Remedy:
    def apply(case: Case) -> Case:
        case = edit_pod_sets(case, lambda shape: replace(shape, scheduler=DEFAULT_SCHEDULER))
        asked_for = {pod_set.pod.shape.scheduler for pod_set in case.workload.pod_sets}
        return case if absent in asked_for else case.waiving(Cause.SCHEDULER_ABSENT)

    return own(UseDefaultScheduler(absent), apply, 2)


def _drop_manager(manager: str) -> Remedy:
    def apply(case: Case) -> Case:
        return edit_top(case, managed_by="").waiving(Cause.NOT_PICKED_UP)

    patch = ({"op": "remove", "path": "/spec/managedBy"},)
    return replace(own(DropManagedBy(manager), apply, 2), patch=patch)


def _change_reference(case: Case, missing: NoSuchReference) -> Remedy:
    similar = next(iter(get_close_matches(missing.name, missing.existing, 1, 0.75)), "")
    if missing.kind == ServiceAccount.KIND and not similar:
        account = ServiceAccount(name=missing.name, namespace=case.workload.namespace)
        fact = CreateServiceAccount(missing.name)
        return Remedy(fact=fact, who="you", apply=lambda case: case.with_objects([account]))
    field = _REFERENCES[missing.kind]

    def change(shape: PodShape) -> PodShape:
        return (
            replace(shape, **{field: similar}) if getattr(shape, field) == missing.name else shape
        )

    return edit(ChangeReference(missing.kind, missing.name, similar), change, 1 if similar else 2)
