"""Rewrites what containers ask for."""

from collections.abc import Callable, Collection

from msgspec.structs import replace

from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.template_edits import Change, edit_pod_sets
from whyqueued.model.pods import Container, PodShape
from whyqueued.model.quantities import (
    Quantities,
    Resources,
    format_amount,
    is_bytes,
    parse_amount,
)

_CPU_STEPS = (1000, 100)
_BYTE_STEPS = (1 << 30, 1 << 20)


def in_containers(change: Callable[[Container], Container], name: str | None = None) -> Change:
    return lambda shape: replace(
        shape,
        containers=tuple(change(c) if name in (None, c.name) else c for c in shape.containers),
    )


def capped(case: Case, names: Collection[str], most: Resources) -> Case:
    """Lowers the named roles' requests until each pod as a whole asks for no more than this."""
    for name in names:
        for resource, amount in most.items():
            pod_set = next(each for each in case.workload.pod_sets if each.name == name)
            case = edit_pod_sets(case, _capping(pod_set.pod.shape, resource, amount), [name])
    return case


def rounded_down(resource: str, amount: int) -> int:
    """To a figure that a person would write; 0 if there is none."""
    steps: tuple[int, ...] = (
        _CPU_STEPS if resource == "cpu" else _BYTE_STEPS if is_bytes(resource) else (1,)
    )
    if resource.startswith("hugepages-"):
        steps = (parse_amount(resource, resource.removeprefix("hugepages-")),)
    step = next((each for each in steps if amount >= 2 * each), steps[-1])
    return amount - amount % step


def asked(container: Container, resource: str) -> int:
    return parse_amount(resource, (container.limits | container.requests).get(resource, "0"))


def _capping(created: PodShape, resource: str, most: int) -> Change:
    """Sized on the pod as created, because defaults and injected containers count too."""
    most -= parse_amount(resource, created.overhead.get(resource, "0"))
    lasting = [each for each in created.containers if each.sidecar or not each.init]
    excess = sum(asked(each, resource) for each in lasting) - most
    lowered: dict[str, int] = {}
    for each in sorted(lasting, key=lambda each: -asked(each, resource)):
        # No container is left with nothing.
        cut = min(excess, asked(each, resource) - 1)
        if cut > 0:
            left = asked(each, resource) - cut
            left = lowered[each.name] = rounded_down(resource, left) or left
            excess -= asked(each, resource) - left
    sidecars = sum(lowered.get(c.name, asked(c, resource)) for c in lasting if c.sidecar)
    for each in created.containers:
        if each not in lasting and asked(each, resource) > most - sidecars > 0:
            lowered[each.name] = most - sidecars

    def lower(container: Container) -> Container:
        if container.name not in lowered:
            return container
        sides = _set(container.requests, container.limits, resource, lowered[container.name])
        return replace(container, requests=sides[0], limits=sides[1])

    def change(shape: PodShape) -> PodShape:
        whole = (shape.pod_limits | shape.pod_requests).get(resource)
        if whole and parse_amount(resource, whole) > most > 0:
            requests, limits = _set(shape.pod_requests, shape.pod_limits, resource, most)
            shape = replace(shape, pod_requests=requests, pod_limits=limits)
        return in_containers(lower)(shape)

    return change


def _set(
    requests: Quantities, limits: Quantities, resource: str, amount: int
) -> tuple[Quantities, Quantities]:
    """A limit that equalled the request follows it; a higher one stays."""
    new = {resource: format_amount(resource, amount)}
    if resource not in limits:
        return requests | new, limits
    if resource not in requests:
        return requests, limits | new
    equal = parse_amount(resource, requests[resource]) == parse_amount(resource, limits[resource])
    return requests | new, limits | new if equal else limits
