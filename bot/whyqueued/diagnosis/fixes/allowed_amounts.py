"""The nearest requests and limits that the API server, and the container runtime, accept."""

from math import ceil

from msgspec.structs import replace

from whyqueued.diagnosis.fixes.amounts import capped, in_containers
from whyqueued.diagnosis.fixes.own import edit, own
from whyqueued.diagnosis.quota.resource_quota import QuotaNeedsRequests
from whyqueued.diagnosis.stages.creation import IllegalRequest, OutsideLimitRange
from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.diagnosis.workloads.suspicious_requests import TinyMemory
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Fact, Finding
from whyqueued.model.pods import Container
from whyqueued.model.quantities import (
    Quantities,
    Resources,
    format_amount,
    parse_amount,
    parse_quantity,
    parse_resources,
)

_STARTING_POINTS = {"cpu": 1000, "memory": 2 << 30}
_MEANT_AS_GIGABYTES = 512


class SetAmounts(Fact, frozen=True):
    container: str | None
    """`None` for the pod as a whole."""
    requests: Resources
    limits: Resources
    guessed: bool = False


def allowed_amounts(case: Case, blocker: Finding) -> Remedy | None:
    match fact := blocker.fact:
        case IllegalRequest():
            both = {fact.resource: max(parse_amount(fact.resource, fact.request), 1)}
            return _set(SetAmounts(fact.container, both, both))
        case OutsideLimitRange(container=str(name)):
            return _within_range(_container(case, name), fact)
        case OutsideLimitRange(bound="max"):
            most = parse_resources({fact.resource: fact.allowed})
            names = [pod_set.name for pod_set in case.workload.pod_sets]
            return own(SetAmounts(None, most, most), lambda case: capped(case, names, most), 2)
        case QuotaNeedsRequests():
            return _stated(_container(case, fact.container), fact)
        case TinyMemory():
            return _as_meant(fact, blocker.cause)
    return None


def _within_range(container: Container, breach: OutsideLimitRange) -> Remedy | None:
    resource = breach.resource
    allowed = parse_amount(resource, breach.allowed)
    request = parse_amount(resource, container.requests.get(resource, "0"))
    limit = parse_amount(resource, container.limits.get(resource, "0"))
    bound = {resource: allowed}
    if breach.bound == "max":
        return _set(SetAmounts(container.name, bound if request > allowed else {}, bound))
    if breach.bound == "min":
        return _set(SetAmounts(container.name, bound, bound if 0 < limit < allowed else {}))
    if limit:
        # Raising the request keeps what the container may use.
        least = {resource: ceil(limit / parse_quantity(breach.allowed))}
        return _set(SetAmounts(container.name, least, {}))
    return _set(SetAmounts(container.name, {}, {resource: request})) if request else None


def _stated(container: Container, unstated: QuotaNeedsRequests) -> Remedy:
    known = parse_resources(container.limits | container.requests)
    sides: dict[str, Resources] = {"requests": {}, "limits": {}}
    for side, _, resource in (each.partition(".") for each in unstated.missing):
        sides[side][resource] = (_STARTING_POINTS | known)[resource]
    requests, limits = sides.values()
    guessed = not known.keys() >= (requests | limits).keys()
    return _set(SetAmounts(container.name, requests, limits, guessed))


def _as_meant(tiny: TinyMemory, cause: Cause) -> Remedy:
    """`4096m` was meant as `4096Mi`, and `16` as `16Gi`."""
    number = tiny.written.removesuffix("m")
    gigabytes = number == tiny.written and tiny.bytes <= _MEANT_AS_GIGABYTES
    both = {tiny.resource: ceil(parse_quantity(number) * (1 << (30 if gigabytes else 20)))}
    step = _set(SetAmounts(tiny.container, both, both))
    return replace(step, apply=lambda case: step.apply(case).waiving(cause))


def _set(fact: SetAmounts) -> Remedy:
    def written(amounts: Resources) -> Quantities:
        return {name: format_amount(name, amount) for name, amount in amounts.items()}

    def change(container: Container) -> Container:
        return replace(
            container,
            requests=container.requests | written(fact.requests),
            limits=container.limits | written(fact.limits),
        )

    return edit(fact, in_containers(change, fact.container), 1)


def _container(case: Case, name: str) -> Container:
    return next(
        c
        for pod_set in case.workload.pod_sets
        for c in pod_set.pod.shape.containers
        if c.name == name
    )
