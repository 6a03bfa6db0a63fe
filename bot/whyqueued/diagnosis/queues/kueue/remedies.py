"""What a Workload's owner can change. The search for fixes simulates each."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from whyqueued.diagnosis.queues.changes import UseQueue
from whyqueued.diagnosis.queues.facts import QueueMissing, by_likeness
from whyqueued.diagnosis.queues.kueue.flavors import Misfit, Shortage
from whyqueued.diagnosis.queues.kueue.quota import (
    NoFlavor,
    QuotaFull,
    QuotaTooSmall,
    ResourceNotCovered,
)
from whyqueued.diagnosis.queues.kueue.subject import (
    PREFERRED_TOPOLOGY,
    REQUIRED_TOPOLOGY,
    workloads_of,
)
from whyqueued.diagnosis.queues.kueue.topology import NoDomain
from whyqueued.diagnosis.queues.kueue.unmanaged import LabelOnTemplate, PriorityUnknown
from whyqueued.diagnosis.workloads import kubectl
from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.diagnosis.workloads.template_edits import Change, edit_pod_sets, edit_top, pointer
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.causes import Trait
from whyqueued.model.findings import Fact, Finding
from whyqueued.model.kueue import (
    PRIORITY_LABEL,
    QUEUE_LABEL,
    KueueWorkload,
    LocalQueue,
    WorkloadPriorityClass,
)
from whyqueued.model.pods import Pod, PodShape
from whyqueued.model.quantities import Quantities, is_extended
from whyqueued.model.records import Labels
from whyqueued.model.report import Patch
from whyqueued.model.selectors import Taint, Toleration


class RaisePriority(Fact, frozen=True):
    priority_class: str


class UsePriority(Fact, frozen=True):
    priority_class: str


class LabelTheJob(Fact, frozen=True):
    queue: str


class TolerateFlavor(Fact, frozen=True):
    flavor: str
    taint: Taint


class DropRequests(Fact, frozen=True):
    resources: tuple[str, ...]


class PreferTopology(Fact, frozen=True):
    level: str


def owner_remedies(
    case: Case, workload: KueueWorkload, findings: Sequence[Finding]
) -> Iterator[Remedy]:
    if workload.holds_quota or not findings:
        return
    yield from _other_queues(case, workload, findings[0])
    if findings[0].cause.has(Trait.PRIORITY):
        yield from _higher_priorities(case, workload)
    for fact in (each.fact for each in findings):
        if isinstance(fact, NoDomain) and fact.level and fact.fitting_anywhere >= fact.needed:
            yield _preferring(case, fact.level)
        elif isinstance(fact, NoFlavor):
            yield from _tolerating(fact.misfits)
        elif isinstance(fact, QuotaFull | QuotaTooSmall):
            yield from _tolerating(fact.others)
        elif isinstance(fact, ResourceNotCovered) and not any(map(is_extended, fact.resources)):
            yield _rewriting(DropRequests(fact.resources), partial(_without, fact.resources))


def labelling_remedies(case: Case, findings: Sequence[Finding]) -> Iterator[Remedy]:
    """For work that has no Workload because of its own labels."""
    top = case.workload.top
    for fact in (each.fact for each in findings):
        if isinstance(fact, LabelOnTemplate):
            change: Fact = LabelTheJob(fact.queue)
            labels = {QUEUE_LABEL: fact.queue}
        elif isinstance(fact, PriorityUnknown) and fact.existing and PRIORITY_LABEL in top.labels:
            change, labels = UsePriority(fact.existing[0]), {PRIORITY_LABEL: fact.existing[0]}
        else:
            continue
        apply = partial(edit_top, labels=top.labels | labels)
        patch = _label_patch(top.labels, labels)
        yield Remedy(fact=change, who="you", apply=apply, patch=patch, resubmit=True, kind="edit")


def _other_queues(case: Case, workload: KueueWorkload, main: Finding) -> Iterator[Remedy]:
    names = {each.name for each in case.snapshot.all(LocalQueue, workload.namespace)}
    meant = main.fact.existing if isinstance(main.fact, QueueMissing) else ()
    for rank, name in enumerate(meant or by_likeness(workload.queue, names - {workload.queue})):
        burden = 1 if meant and not rank else 3
        yield _relabelling(case, UseQueue(name), burden, {QUEUE_LABEL: name}, queue=name)


def _higher_priorities(case: Case, workload: KueueWorkload) -> Iterator[Remedy]:
    classes = case.snapshot.all(WorkloadPriorityClass)
    higher = sorted((c for c in classes if c.value > workload.priority), key=lambda c: c.value)
    for each in higher[:3]:
        label = {PRIORITY_LABEL: each.name}
        yield _relabelling(case, RaisePriority(each.name), 7, label, priority=each.value)


def _relabelling(case: Case, fact: Fact, burden: int, labels: Labels, **fields: Any) -> Remedy:
    """`fields` are what the labels change in the Workload."""

    def apply(case: Case) -> Case:
        # Kueue tries a changed Workload again at once, whatever it last said of it.
        entries = (replace(each, conditions=(), **fields) for each in workloads_of(case))
        changed = case.with_objects(entries)
        return edit_top(changed, labels=case.workload.top.labels | labels)

    top = case.workload.top
    evicted = any(each.is_true("Evicted") for each in workloads_of(case))
    # A label that Kueue reads further down is not in the top object's own metadata.
    patch = _label_patch(top.labels, labels) if QUEUE_LABEL in top.labels or case.draft else None
    # Only a job's queue can be changed while it waits, and not once it has been evicted.
    resubmit = isinstance(top, Pod) or not top.suspended or PRIORITY_LABEL in labels or evicted
    relabel = kubectl.kubectl("label", top.ref, *map("=".join, labels.items()), "--overwrite")
    return Remedy(
        fact=fact,
        who="you",
        apply=apply,
        patch=patch,
        resubmit=resubmit,
        burden=burden,
        kind="edit",
        commands=(relabel,) if patch and not (resubmit or case.draft) else (),
    )


def _tolerating(obstacles: Sequence[Misfit | Shortage]) -> Iterator[Remedy]:
    for each in obstacles:
        if isinstance(each, Misfit) and (taint := each.taint):
            yield _rewriting(TolerateFlavor(each.flavor, taint), partial(_with_toleration, taint))


def _rewriting(fact: Fact, change: Change) -> Remedy:
    apply = partial(edit_pod_sets, change=change)
    return Remedy(fact=fact, who="you", apply=apply, patch=(), resubmit=True, burden=3, kind="edit")


def _without(resources: tuple[str, ...], shape: PodShape) -> PodShape:
    def rest(side: Quantities) -> Quantities:
        return {name: amount for name, amount in side.items() if name not in resources}

    stripped = (
        replace(c, requests=rest(c.requests), limits=rest(c.limits)) for c in shape.containers
    )
    return replace(shape, containers=tuple(stripped))


def _with_toleration(taint: Taint, shape: PodShape) -> PodShape:
    added = Toleration(taint.key, "Equal" if taint.value else "Exists", taint.value, taint.effect)
    return replace(shape, tolerations=(*shape.tolerations, added))


def _preferring(case: Case, level: str) -> Remedy:
    def relaxed(pod_set: PodSet) -> PodSet:
        annotations = {
            PREFERRED_TOPOLOGY if key == REQUIRED_TOPOLOGY else key: value
            for key, value in pod_set.pod.annotations.items()
        }
        return replace(pod_set, pod=replace(pod_set.pod, annotations=annotations))

    def apply(case: Case) -> Case:
        return replace(
            case,
            workload=replace(case.workload, pod_sets=tuple(map(relaxed, case.workload.pod_sets))),
        )

    patch = _topology_patch(
        [r for r in case.workload.pod_sets if REQUIRED_TOPOLOGY in r.pod.annotations]
    )
    fact = PreferTopology(level)
    return Remedy(
        fact=fact, who="you", apply=apply, patch=patch, resubmit=True, burden=3, kind="edit"
    )


def _topology_patch(pod_sets: Sequence[PodSet]) -> Patch | None:
    templates = [pod_set.written and pod_set.written.path for pod_set in pod_sets]
    if not all(templates):
        return None
    places = {f"{path.removesuffix('/spec')}/metadata/annotations" for path in templates if path}
    return tuple(
        {
            "op": "move",
            "from": at + pointer(REQUIRED_TOPOLOGY),
            "path": at + pointer(PREFERRED_TOPOLOGY),
        }
        for at in sorted(places)
    )


def _label_patch(present: Labels, wanted: Labels) -> Patch:
    if not present:
        return ({"op": "add", "path": "/metadata/labels", "value": wanted},)
    return tuple(
        {"op": "add", "path": pointer("metadata", "labels", key), "value": value}
        for key, value in wanted.items()
    )
