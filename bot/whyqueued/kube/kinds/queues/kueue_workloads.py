"""Kueue's Workload, v1beta1 and v1beta2."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import field

from whyqueued.kube import wire
from whyqueued.kube.pod_spec import PodTemplate, shape_of
from whyqueued.kube.wire import Kind, Object, Wire, WireCondition, WireQuantities
from whyqueued.model.kueue import (
    KUEUE,
    CheckState,
    KueueWorkload,
    TopologyRequest,
    Usage,
    WorkloadPods,
)
from whyqueued.model.quantities import parse_resources


class _TopologyRequest(Wire):
    required: str = ""
    preferred: str = ""
    unconstrained: bool = False
    pod_set_slice_required_topology: str = ""
    pod_set_slice_size: int = 1
    pod_set_group_name: str = ""


class _PodSet(Wire):
    name: str = "main"
    count: int = 1
    min_count: int | None = None
    template: PodTemplate = field(default_factory=PodTemplate)
    topology_request: _TopologyRequest = field(default_factory=_TopologyRequest)


class _Spec(Wire):
    queue_name: str = ""
    priority: int = 0
    active: bool = True
    pod_sets: tuple[_PodSet, ...] = ()
    maximum_execution_time_seconds: int | None = None


class _Domain(Wire):
    values: tuple[str, ...] = ()
    count: int = 0


class _Affixed(Wire):
    prefix: str = ""
    suffix: str = ""
    roots: tuple[str, ...] = ()


class _Values(Wire):
    universal: str = ""
    individual: _Affixed | None = None


class _Counts(Wire):
    universal: int = 0
    individual: tuple[int, ...] = ()


class _Slice(Wire):
    values_per_level: tuple[_Values, ...] = ()
    pod_counts: _Counts = field(default_factory=_Counts)


class _TopologyAssignment(Wire):
    levels: tuple[str, ...] = ()
    domains: tuple[_Domain, ...] = ()
    slices: tuple[_Slice, ...] = ()


class _Assignment(Wire):
    name: str = "main"
    count: int | None = None
    flavors: dict[str, str] = {}
    resource_usage: WireQuantities = {}
    topology_assignment: _TopologyAssignment = field(default_factory=_TopologyAssignment)


class _Admission(Wire):
    cluster_queue: str = ""
    pod_set_assignments: tuple[_Assignment, ...] = ()


class _PerPodSet(Wire):
    name: str = "main"
    count: int = 0
    resources: WireQuantities = {}


class _Requeue(Wire):
    requeue_at: datetime | None = None


class _Status(Wire):
    conditions: tuple[WireCondition, ...] = ()
    admission: _Admission = field(default_factory=_Admission)
    admission_checks: tuple[CheckState, ...] = ()
    resource_requests: tuple[_PerPodSet, ...] = ()
    reclaimable_pods: tuple[_PerPodSet, ...] = ()
    requeue_state: _Requeue = field(default_factory=_Requeue)
    accumulated_past_execution_time_seconds: int = 0


class _Workload(Object):
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


def _workload(source: _Workload) -> KueueWorkload:
    spec, status = source.spec, source.status
    limit = spec.maximum_execution_time_seconds
    return KueueWorkload(
        **wire.identity(source),
        conditions=wire.conditions(status.conditions),
        queue=spec.queue_name,
        priority=spec.priority,
        active=spec.active,
        pod_sets=tuple(_pods(each, status) for each in spec.pod_sets),
        reserved_in=status.admission.cluster_queue,
        usage=_usage(spec, status),
        checks=status.admission_checks,
        requeue_at=wire.epoch(status.requeue_state.requeue_at),
        run_time_left=limit and limit - status.accumulated_past_execution_time_seconds,
    )


def _pods(written: _PodSet, status: _Status) -> WorkloadPods:
    name, asked = written.name, written.topology_request
    assignments = status.admission.pod_set_assignments
    assigned = next((each for each in assignments if each.name == name), _Assignment())
    counted = next((each for each in status.resource_requests if each.name == name), None)
    return WorkloadPods(
        name=name,
        count=_unfinished(written, status),
        min_count=written.min_count,
        shape=shape_of(written.template.spec),
        topology=TopologyRequest(
            asked.required,
            asked.preferred,
            asked.unconstrained,
            asked.pod_set_slice_required_topology,
            max(asked.pod_set_slice_size, 1),
            asked.pod_set_group_name,
        ),
        requests=None if counted is None else parse_resources(counted.resources),
        flavors=assigned.flavors,
        hosts=dict(_hosts(assigned.topology_assignment)),
    )


def _unfinished(written: _PodSet, status: _Status) -> int:
    done = sum(each.count for each in status.reclaimable_pods if each.name == written.name)
    return max(written.count - done, 0)


def _usage(spec: _Spec, status: _Status) -> Usage:
    """Pods that have finished for good give their part back."""
    written = {each.name: each for each in spec.pod_sets}
    usage: Usage = {}
    for assigned in status.admission.pod_set_assignments:
        pods = written.get(assigned.name)
        admitted = max(assigned.count or (pods.count if pods else 1), 1)
        left = min(admitted, _unfinished(pods, status)) if pods else admitted
        for resource, amount in parse_resources(assigned.resource_usage).items():
            held = usage.setdefault(assigned.flavors.get(resource, ""), {})
            held[resource] = held.get(resource, 0) + amount * left // admitted
    return usage


def _hosts(assignment: _TopologyAssignment) -> Iterator[tuple[str, int]]:
    if assignment.levels[-1:] != ("kubernetes.io/hostname",):
        return
    yield from ((each.values[-1], each.count) for each in assignment.domains if each.values)
    for part in assignment.slices:
        for lowest in part.values_per_level[-1:]:
            names = lowest.individual or _Affixed(roots=(lowest.universal,))
            counts = part.pod_counts.individual or (part.pod_counts.universal,) * len(names.roots)
            for root, count in zip(names.roots, counts, strict=False):
                yield names.prefix + root + names.suffix, count


KINDS = (Kind(KUEUE, "Workload", "workloads", _Workload, _workload),)
