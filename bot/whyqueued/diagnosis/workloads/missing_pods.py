"""How many of a role's pods are wanted and do not exist."""

from collections.abc import Sequence

from msgspec.structs import replace

from whyqueued.model.controllers import Controller, PodSetTemplate
from whyqueued.model.pods import Pod
from whyqueued.model.records import Record
from whyqueued.model.snapshot import Snapshot


def as_run(written: PodSetTemplate, below: Sequence[Controller]) -> PodSetTemplate:
    """A RayJob's cluster scales by itself, and a RayService has two while it upgrades."""
    copies = [
        each
        for child in sorted(filter(is_live, below), key=lambda child: child.created or 0.0)
        for each in child.pod_sets
        if written.selects and each.selects == written.selects
    ]
    return replace(copies[-1], count=sum(each.count for each in copies)) if copies else written


def shortfall(
    snapshot: Snapshot,
    owner: Controller,
    pod_set: PodSetTemplate,
    makers: Sequence[Controller],
    members: Sequence[Pod],
) -> tuple[int, PodSetTemplate]:
    """How many pods are missing, and the template that they would be made from."""
    gaps = [
        (each.pod_sets[0].count - _present(snapshot.owned_by(each)), each.pod_sets[0])
        for each in sorted(filter(is_live, makers), key=lambda each: -(each.created or 0.0))
    ]
    below = sum(max(gap, 0) for gap, _ in gaps)
    # A template with no place in the manifest is only our guess at what the operator makes.
    guessed = pod_set.path is None
    template = next((each for gap, each in gaps if each.shape and (gap > 0 or guessed)), pod_set)
    # Jobs count their own completions, which the object above them does not know of.
    restarting = any(each.deleted is not None for each in makers)
    if owner.separate_runs or (any(each.kind == "Job" for each in makers) and not restarting):
        return below, template
    if owner.on_demand:
        return below + pod_set.count, template
    return max(below, pod_set.count - _present(members)), template


def settled_size(owner: Controller, pod_set: PodSetTemplate, below: Sequence[Controller]) -> int:
    """How many pods a role that is rolled out has afterwards; 0 for any other role."""
    if owner.kind == "Deployment" or owner.keeps_old_pods:
        return pod_set.count
    # Knative has a Deployment for each revision.
    deployed = (
        each.count
        for child in sorted(below, key=lambda child: -(child.created or 0.0))
        if child.kind == "Deployment"
        for each in child.pod_sets
        if pod_set.selects.items() <= each.labels.items()
    )
    return next(deployed, 0)


def is_live(controller: Controller) -> bool:
    return not controller.finished and controller.deleted is None


def _present(records: Sequence[Record]) -> int:
    """A Job's count leaves out what has succeeded; other kinds never replace such a pod."""
    return sum(
        pod.deleted is None
        and pod.phase != "Failed"
        and not (pod.finished and pod.owners and pod.owners[0].kind == "Job")
        for pod in records
        if isinstance(pod, Pod)
    )
