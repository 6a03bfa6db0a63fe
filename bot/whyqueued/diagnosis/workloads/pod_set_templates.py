"""Which pod sets a controller has, and which of them a pod belongs to."""

from collections.abc import Sequence

from msgspec.structs import replace

from whyqueued.model.controllers import Controller, PodSetTemplate
from whyqueued.model.pods import Container, PodShape
from whyqueued.model.records import Labels
from whyqueued.model.requests import with_requests
from whyqueued.model.runtimes import (
    LAUNCHER_ROLE,
    TRAINER_ROLE,
    ClusterTrainingRuntime,
    TrainingRuntime,
)
from whyqueued.model.snapshot import Snapshot

_PATCHED = ("tolerations", "node_affinity", "affinity", "anti_affinity", "gates", "service_account")


def templates_of(
    snapshot: Snapshot, owner: Controller, below: Sequence[Controller]
) -> list[PodSetTemplate]:
    """A TrainJob's are those of its JobSet, else its runtime's under its own overrides."""
    if getattr(owner, "runtime", None) is None:
        return list(owner.pod_sets)
    if made := next((each for each in below if each.kind == "JobSet"), None):
        return [replace(each, path=None, count_paths=()) for each in made.pod_sets]
    runtime = runtime_of(snapshot, owner)
    if runtime is None:
        return [replace(each, shape=None) for each in owner.pod_sets]
    overrides = {each.name: each for each in owner.pod_sets}
    sets, trainer = list(runtime.pod_sets), overrides[TRAINER_ROLE]
    if runtime.launcher_is_node and trainer.shape:
        workers = trainer.count and max(trainer.count - 1, 1)
        overrides[TRAINER_ROLE] = replace(trainer, count=workers)
        size = replace(trainer, count=0, shape=PodShape(containers=trainer.shape.containers))
        sets = [_overridden(each, size) if each.name == LAUNCHER_ROLE else each for each in sets]
    return [_overridden(each, overrides.get(each.name)) for each in sets]


def runtime_of(snapshot: Snapshot, owner: Controller) -> TrainingRuntime | None:
    if owner.runtime is None:
        return None
    if owner.runtime.kind == TrainingRuntime.KIND:
        return snapshot.get(TrainingRuntime, owner.runtime.name, owner.namespace)
    return snapshot.get(ClusterTrainingRuntime, owner.runtime.name)


def template_for(
    owner: Controller,
    sets: Sequence[PodSetTemplate],
    name: str,
    labels: Labels,
    shape: PodShape | None,
) -> PodSetTemplate | None:
    """The pod set of a pod, or of a controller that makes pods, with this name and template."""
    selecting = [each for each in sets if each.selects and each.selects.items() <= labels.items()]
    if selecting:
        return max(selecting, key=lambda each: len(each.selects))
    if len(sets) == 1 and not sets[0].selects and (owner.separate_runs or not owner.on_demand):
        return sets[0]
    # Older operators label roles in other ways, and a workflow's steps have no label at all.
    unsaid = [each for each in sets if labels.keys().isdisjoint(each.selects)]
    suffix = f"{name.removeprefix(owner.name)}-"
    named = (each for each in unsaid if f"-{each.name}-" in suffix)
    alike = (each for each in unsaid if _made_from(shape, each.shape))
    return next(named, None) or next(alike, None)


def _made_from(shape: PodShape | None, template: PodShape | None) -> bool:
    if shape is None or template is None:
        return False
    made = {(each.name, each.image) for each in shape.containers}
    return (
        all((each.name, each.image) in made for each in template.containers)
        and all(shape.requests.get(name, 0) >= n for name, n in template.requests.items())
        and template.node_selector.items() <= shape.node_selector.items()
    )


def _overridden(template: PodSetTemplate, override: PodSetTemplate | None) -> PodSetTemplate:
    if override is None or override.shape is None or template.shape is None:
        return template
    written = override.shape.containers[0]
    containers = tuple(
        _merged(each, written) if each.name == written.name else each
        for each in template.shape.containers
    )
    old, new = template.shape, override.shape
    patches = {name: value for name in _PATCHED if (value := getattr(new, name))}
    patches |= {"node_selector": old.node_selector | new.node_selector}
    patches |= {"volumes": tuple({each.name: each for each in old.volumes + new.volumes}.values())}
    shape = with_requests(replace(old, containers=containers, **patches))
    return replace(template, shape=shape, count=override.count or template.count)


def _merged(template: Container, override: Container) -> Container:
    resources = override if override.requests or override.limits else template
    image = override.image or template.image
    return replace(template, image=image, requests=resources.requests, limits=resources.limits)
