"""Kueue's queues and what they refer to, v1beta1 and v1beta2."""

from msgspec import field

from whyqueued.kube import wire
from whyqueued.kube.wire import Kind, Object, Wire, WireCondition, WireQuantities, WireSelector
from whyqueued.model.kueue import (
    KUEUE,
    AdmissionCheck,
    ClusterQueue,
    Cohort,
    LocalQueue,
    Preemption,
    Quota,
    ResourceFlavor,
    ResourceGroup,
    Topology,
    WorkloadPriorityClass,
)
from whyqueued.model.quantities import parse_amount, parse_quantity, parse_resources
from whyqueued.model.records import Labels
from whyqueued.model.selectors import Taint

_Quantity = str | int | float


class _Resource(Wire):
    name: str = ""
    nominal_quota: _Quantity = 0
    borrowing_limit: _Quantity | None = None
    lending_limit: _Quantity | None = None
    total: _Quantity = 0


class _Flavor(Wire):
    name: str = ""
    resources: tuple[_Resource, ...] = ()


class _Group(Wire):
    covered_resources: tuple[str, ...] = ()
    flavors: tuple[_Flavor, ...] = ()


class _CheckRule(Wire):
    name: str = ""
    on_flavors: tuple[str, ...] = ()


class _CheckStrategy(Wire):
    admission_checks: tuple[_CheckRule, ...] = ()


class _Borrowing(Wire):
    policy: str = "Never"
    max_priority_threshold: int | None = None


class _Preemption(Wire):
    within_cluster_queue: str = "Never"
    reclaim_within_cohort: str = "Never"
    borrow_within_cohort: _Borrowing = field(default_factory=_Borrowing)


class _Consumed(Wire):
    consumed_resources: WireQuantities = {}


class _FairSharing(Wire):
    weight: _Quantity = 1
    admission_fair_sharing_status: _Consumed = field(default_factory=_Consumed)


class _Level(Wire):
    node_label: str = ""


class _Spec(Wire):
    """The fields of all these kinds; no name means two things."""

    resource_groups: tuple[_Group, ...] = ()
    cohort: str = ""
    cohort_name: str = ""
    parent: str = ""
    parent_name: str = ""
    queueing_strategy: str = ""
    namespace_selector: WireSelector | None = None
    stop_policy: str = "None"
    admission_checks: tuple[str, ...] = ()
    admission_checks_strategy: _CheckStrategy = field(default_factory=_CheckStrategy)
    admission_scope: dict[str, str] = {}
    flavor_fungibility: dict[str, str] = {}
    preemption: _Preemption = field(default_factory=_Preemption)
    cluster_queue: str = ""
    fair_sharing: _FairSharing = field(default_factory=_FairSharing)
    node_labels: Labels = {}
    node_taints: tuple[Taint, ...] = ()
    tolerations: wire.Tolerations = ()
    topology_name: str = ""
    controller_name: str = ""
    levels: tuple[_Level, ...] = ()


class _Status(Wire):
    conditions: tuple[WireCondition, ...] = ()
    flavors_reservation: tuple[_Flavor, ...] = ()
    pending_workloads: int = 0
    fair_sharing: _FairSharing = field(default_factory=_FairSharing)


class _Object(Object):
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)
    value: int = 0


def _quota(written: _Resource) -> Quota:
    def limit(quantity: _Quantity | None) -> int | None:
        return None if quantity is None else parse_amount(written.name, str(quantity))

    nominal = limit(written.nominal_quota) or 0
    return Quota(nominal, limit(written.borrowing_limit), limit(written.lending_limit))


def _quotas(spec: _Spec) -> dict[str, dict[str, Quota]]:
    return {
        flavor.name: {each.name: _quota(each) for each in flavor.resources}
        for group in spec.resource_groups
        for flavor in group.flavors
    }


def _weight(spec: _Spec) -> float:
    return float(parse_quantity(str(spec.fair_sharing.weight)))


def _cluster_queue(source: _Object) -> ClusterQueue:
    spec, status = source.spec, source.status
    preemption, rules = spec.preemption, spec.admission_checks_strategy.admission_checks
    fungibility = spec.flavor_fungibility
    return ClusterQueue(
        **wire.identity(source),
        conditions=wire.conditions(status.conditions),
        cohort=spec.cohort_name or spec.cohort,
        quotas=_quotas(spec),
        groups=tuple(
            ResourceGroup(group.covered_resources, tuple(each.name for each in group.flavors))
            for group in spec.resource_groups
        ),
        strict=spec.queueing_strategy == "StrictFIFO",
        namespaces=wire.selector(spec.namespace_selector),
        stopped=spec.stop_policy.startswith("Hold"),
        checks=dict.fromkeys(spec.admission_checks, ()) | {r.name: r.on_flavors for r in rules},
        preemption=Preemption(
            preemption.within_cluster_queue,
            preemption.reclaim_within_cohort,
            preemption.borrow_within_cohort.policy != "Never",
            preemption.borrow_within_cohort.max_priority_threshold,
        ),
        avoids_borrowing=fungibility.get("whenCanBorrow") == "TryNextFlavor",
        avoids_preempting=fungibility.get("whenCanPreempt", "TryNextFlavor") == "TryNextFlavor",
        preempts_before_borrowing=fungibility.get("preference") == "PreemptionOverBorrowing",
        weight=_weight(spec),
        orders_by_usage=spec.admission_scope.get("admissionMode", "").startswith("UsageBased"),
        reserved={
            flavor.name: parse_resources({each.name: each.total for each in flavor.resources})
            for flavor in status.flavors_reservation
        },
        pending=status.pending_workloads,
    )


def _cohort(source: _Object) -> Cohort:
    spec = source.spec
    parent = spec.parent_name or spec.parent
    return Cohort(
        **wire.identity(source), cohort=parent, quotas=_quotas(spec), weight=_weight(spec)
    )


def _local_queue(source: _Object) -> LocalQueue:
    spec, status = source.spec, source.status
    consumed = status.fair_sharing.admission_fair_sharing_status.consumed_resources
    return LocalQueue(
        **wire.identity(source),
        conditions=wire.conditions(status.conditions),
        cluster_queue=spec.cluster_queue,
        stopped=spec.stop_policy.startswith("Hold"),
        weight=_weight(spec),
        consumed=parse_resources(consumed),
    )


def _flavor(source: _Object) -> ResourceFlavor:
    spec = source.spec
    return ResourceFlavor(
        **wire.identity(source),
        node_labels=spec.node_labels,
        taints=spec.node_taints,
        tolerations=spec.tolerations,
        topology=spec.topology_name,
    )


def _check(source: _Object) -> AdmissionCheck:
    controller = source.spec.controller_name
    return AdmissionCheck(
        **wire.identity(source),
        brings_nodes=controller in (f"{KUEUE}/provisioning-request", f"{KUEUE}/multikueue"),
        conditions=wire.conditions(source.status.conditions),
    )


def _topology(source: _Object) -> Topology:
    return Topology(**wire.identity(source), levels=tuple(x.node_label for x in source.spec.levels))


def _priority_class(source: _Object) -> WorkloadPriorityClass:
    return WorkloadPriorityClass(**wire.identity(source), value=source.value)


KINDS = (
    Kind(KUEUE, "LocalQueue", "localqueues", _Object, _local_queue),
    *(
        Kind(KUEUE, kind, plural, _Object, build, namespaced=False)
        for kind, plural, build in (
            ("ClusterQueue", "clusterqueues", _cluster_queue),
            ("Cohort", "cohorts", _cohort),
            ("ResourceFlavor", "resourceflavors", _flavor),
            ("AdmissionCheck", "admissionchecks", _check),
            ("Topology", "topologies", _topology),
            ("WorkloadPriorityClass", "workloadpriorityclasses", _priority_class),
        )
    ),
)
