"""What would make the API server refuse the pods that are still missing."""

from collections.abc import Iterator
from fractions import Fraction

from msgspec.structs import replace

from whyqueued.diagnosis.quota.resource_quota import namespace_quota
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.defaults import as_created, limits_in
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.admission import Limit, PriorityClass, RuntimeClass, ServiceAccount
from whyqueued.model.causes import Cause
from whyqueued.model.controllers import Controller
from whyqueued.model.findings import Fact, Finding, finding
from whyqueued.model.pods import Container, Pod, PodShape
from whyqueued.model.quantities import (
    Quantities,
    count_gpus,
    format_amount,
    is_extended,
    parse_quantity,
)
from whyqueued.model.records import Record
from whyqueued.model.requests import effective_limits


class NoSuchReference(Fact, frozen=True):
    kind: str
    name: str
    existing: tuple[str, ...]


class IllegalRequest(Fact, frozen=True, kw_only=True):
    problem: str
    """`fraction`, `unequal` (to its limit) or `over` (its limit)."""
    container: str
    resource: str
    request: str
    limit: str | None
    limit_range: str | None = None
    """Where the limit came from, if nobody wrote it."""


class OutsideLimitRange(Fact, frozen=True, kw_only=True):
    limit_range: str
    bound: str
    """`min`, `max` or `ratio`."""
    container: str | None
    resource: str
    allowed: str
    asked: str | None


def creation(case: Case) -> list[Finding]:
    case = _with_embedded_requests(case)
    findings: list[Finding] = []
    for pod_set in case.workload.pod_sets:
        if pod_set.missing:
            findings += _references(case, pod_set.pod.shape)
            findings += (
                f for each in pod_set.pod.shape.containers for f in _illegal(case, pod_set, each)
            )
            findings += _limit_ranges(case, pod_set.pod.shape)
    return list(dict.fromkeys(findings)) + list(namespace_quota(case))


def _with_embedded_requests(case: Case) -> Case:
    """An opaque owner without pods is tested with the largest request that it holds."""
    workload, top = case.workload, case.workload.top
    if not isinstance(top, Controller) or not top.embedded or top.is_ready:
        return case
    if top.pod_sets or any(each.wanted for each in workload.pod_sets):
        return case
    shape = max(top.embedded, key=lambda s: (count_gpus(s.requests), s.requests.get("cpu", 0)))
    pod = Pod(
        name="", namespace=top.namespace, shape=as_created(shape, top.namespace, case.snapshot)
    )
    pod_sets = (PodSet(name="main", pod=pod, missing=1),)
    return replace(case, workload=replace(workload, pod_sets=pod_sets))


def references(shape: PodShape, namespace: str) -> Iterator[tuple[type[Record], str, str]]:
    """The class, name and namespace of each object that the pod names."""
    if shape.service_account not in ("", "default"):
        yield ServiceAccount, shape.service_account, namespace
    if shape.priority_class:
        yield PriorityClass, shape.priority_class, ""
    if shape.runtime_class:
        yield RuntimeClass, shape.runtime_class, ""


def _references(case: Case, shape: PodShape) -> Iterator[Finding]:
    snapshot = case.snapshot
    for cls, name, namespace in references(shape, case.workload.namespace):
        if snapshot.knows(cls) and snapshot.get(cls, name, namespace) is None:
            names = (each.name for each in snapshot.all(cls, namespace))
            existing = tuple(sorted(each for each in names if not each.startswith("system-")))
            fact = NoSuchReference(cls.KIND, name, existing)
            yield finding(Cause.REFERENCE_MISSING, fact, never=True)


def _illegal(case: Case, pod_set: PodSet, container: Container) -> Iterator[Finding]:
    for resource, request in (container.limits | container.requests).items():
        limit = container.limits.get(resource)
        problem = _problem(resource, request, limit)
        if problem is None:
            continue
        source = _default_from(case, pod_set, container, resource) if problem == "over" else None
        fact = IllegalRequest(
            problem=problem,
            container=container.name,
            resource=resource,
            request=request,
            limit=limit,
            limit_range=source,
        )
        cause = Cause.REQUESTS_NOT_ALLOWED if source else Cause.REQUEST_INVALID
        yield finding(cause, fact, never=True)


def _problem(resource: str, request: str, limit: str | None) -> str | None:
    wanted, most = parse_quantity(request), parse_quantity(limit) if limit else None
    if is_extended(resource) and (wanted.denominator != 1 or wanted < 0):
        return "fraction"
    if (is_extended(resource) or resource.startswith("hugepages-")) and wanted != most:
        return "unequal"
    return "over" if most is not None and wanted > most else None


def _default_from(case: Case, pod_set: PodSet, container: Container, resource: str) -> str | None:
    written = pod_set.written.shape.containers if pod_set.written and pod_set.written.shape else ()
    if any(each.name == container.name and resource in each.limits for each in written):
        return None
    for source, limit in limits_in(case.snapshot, case.workload.namespace):
        if (limit.max | limit.default).get(resource) == container.limits[resource]:
            return source.name
    return None


def _limit_ranges(case: Case, shape: PodShape) -> Iterator[Finding]:
    for source, limit in limits_in(case.snapshot, case.workload.namespace):
        subjects: list[tuple[str | None, Quantities, Quantities]] = []
        if limit.type == "Container":
            subjects = [(each.name, each.requests, each.limits) for each in shape.containers]
        elif limit.type == "Pod":
            requests = {name: format_amount(name, n) for name, n in shape.requests.items()}
            limits = {name: format_amount(name, n) for name, n in effective_limits(shape).items()}
            subjects = [(None, requests, limits)]
        for container, requests, limits in subjects:
            for bound, resource, allowed, asked in _breaches(limit, requests, limits):
                fact = OutsideLimitRange(
                    limit_range=source.name,
                    bound=bound,
                    container=container,
                    resource=resource,
                    allowed=allowed,
                    asked=asked,
                )
                yield finding(Cause.REQUESTS_NOT_ALLOWED, fact, never=True)


def _breaches(
    limit: Limit, requests: Quantities, limits: Quantities
) -> Iterator[tuple[str, str, str, str | None]]:
    for resource, allowed in limit.max.items():
        asked = limits.get(resource)
        if asked is None or parse_quantity(asked) > parse_quantity(allowed):
            yield "max", resource, allowed, asked
    for resource, allowed in limit.min.items():
        asked = requests.get(resource)
        if asked is None or parse_quantity(asked) < parse_quantity(allowed):
            yield "min", resource, allowed, asked
    for resource, allowed in limit.max_ratio.items():
        request = parse_quantity(requests.get(resource, "0"))
        ratio = parse_quantity(limits.get(resource, "0")) / request if request else Fraction(0)
        if not 0 < ratio <= parse_quantity(allowed):
            yield "ratio", resource, allowed, f"{float(ratio):.3g}" if ratio else None
