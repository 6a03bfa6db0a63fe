"""What the API server fills in when it makes a pod from a template."""

from msgspec.structs import replace

from whyqueued.model.admission import Limit, LimitRange, PriorityClass, RuntimeClass
from whyqueued.model.pods import Container, PodShape
from whyqueued.model.requests import with_requests
from whyqueued.model.snapshot import Snapshot


def as_created(template: PodShape, namespace: str, snapshot: Snapshot) -> PodShape:
    limits = [limit for _, limit in limits_in(snapshot, namespace) if limit.type == "Container"]
    shape = replace(template, containers=tuple(_filled(c, limits) for c in template.containers))
    if runtime := snapshot.get(RuntimeClass, shape.runtime_class):
        shape = replace(
            shape,
            overhead=runtime.overhead or shape.overhead,
            node_selector=shape.node_selector | runtime.node_selector,
            tolerations=shape.tolerations + runtime.tolerations,
        )
    if priority := _priority_class(shape.priority_class, snapshot):
        shape = replace(shape, priority=priority.value, priority_class=priority.name)
    return with_requests(shape) if limits or runtime else shape


def limits_in(snapshot: Snapshot, namespace: str) -> list[tuple[LimitRange, Limit]]:
    ranges = sorted(snapshot.all(LimitRange, namespace), key=lambda each: each.name)
    return [(each, limit) for each in ranges for limit in each.limits]


def _filled(container: Container, ranges: list[Limit]) -> Container:
    requests, limits = container.limits | container.requests, container.limits
    for each in ranges:
        limits = each.max | each.default | limits
        requests = each.min | each.max | each.default | each.default_request | requests
    return replace(container, requests=requests, limits=limits)


def _priority_class(name: str, snapshot: Snapshot) -> PriorityClass | None:
    if name:
        return snapshot.get(PriorityClass, name)
    defaults = (each for each in snapshot.all(PriorityClass) if each.is_default)
    return min(defaults, key=lambda each: each.value, default=None)
