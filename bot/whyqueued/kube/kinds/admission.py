"""Quotas, limit ranges, classes, service accounts and disruption budgets."""

import msgspec

from whyqueued.kube import wire
from whyqueued.kube.wire import Kind, Object, Wire, WireQuantities, WireSelector
from whyqueued.model.admission import (
    DisruptionBudget,
    Limit,
    LimitRange,
    PriorityClass,
    ResourceQuota,
    RuntimeClass,
    ServiceAccount,
)
from whyqueued.model.quantities import Quantities, parse_resources
from whyqueued.model.records import Labels
from whyqueued.model.selectors import Requirement


class _Scope(Wire):
    scope_name: str = ""
    operator: str = "Exists"
    values: tuple[str, ...] = ()


class _ScopeSelector(Wire):
    match_expressions: tuple[_Scope, ...] = ()


class _QuotaBody(Wire):
    hard: WireQuantities = {}
    used: WireQuantities = {}
    scopes: tuple[str, ...] = ()
    scope_selector: _ScopeSelector = msgspec.field(default_factory=_ScopeSelector)


class _Quota(Object):
    spec: _QuotaBody = msgspec.field(default_factory=_QuotaBody)
    status: _QuotaBody = msgspec.field(default_factory=_QuotaBody)


def _quota(source: _Quota) -> ResourceQuota:
    scopes = (*map(_Scope, source.spec.scopes), *source.spec.scope_selector.match_expressions)
    return ResourceQuota(
        **wire.identity(source),
        hard=parse_resources(source.spec.hard or source.status.hard),
        used=parse_resources(source.status.used),
        scopes=tuple(Requirement(each.scope_name, each.operator, each.values) for each in scopes),
    )


class _Limit(Wire):
    type: str = ""
    min: WireQuantities = {}
    max: WireQuantities = {}
    default: WireQuantities = {}
    default_request: WireQuantities = {}
    max_limit_request_ratio: WireQuantities = {}


class _Limits(Wire):
    limits: tuple[_Limit, ...] = ()


class _LimitRange(Object):
    spec: _Limits = msgspec.field(default_factory=_Limits)


def _checked(quantities: WireQuantities) -> Quantities:
    parse_resources(quantities)
    return wire.as_written(quantities)


def _limit_range(source: _LimitRange) -> LimitRange:
    limits = tuple(
        Limit(
            each.type,
            _checked(each.min),
            _checked(each.max),
            _checked(each.default),
            _checked(each.default_request),
            _checked(each.max_limit_request_ratio),
        )
        for each in source.spec.limits
    )
    return LimitRange(**wire.identity(source), limits=limits)


class _PriorityClass(Object):
    value: int = 0
    global_default: bool = False
    preemption_policy: str | None = None


def _priority_class(source: _PriorityClass) -> PriorityClass:
    return PriorityClass(
        **wire.identity(source),
        value=source.value,
        is_default=source.global_default,
        preempts=source.preemption_policy != "Never",
    )


class _Overhead(Wire):
    pod_fixed: WireQuantities = {}


class _Scheduling(Wire):
    node_selector: Labels = {}
    tolerations: wire.Tolerations = ()


class _RuntimeClass(Object):
    overhead: _Overhead = msgspec.field(default_factory=_Overhead)
    scheduling: _Scheduling = msgspec.field(default_factory=_Scheduling)


def _runtime_class(source: _RuntimeClass) -> RuntimeClass:
    return RuntimeClass(
        **wire.identity(source),
        overhead=_checked(source.overhead.pod_fixed),
        node_selector=source.scheduling.node_selector,
        tolerations=source.scheduling.tolerations,
    )


class _BudgetBody(Wire):
    selector: WireSelector | None = None
    disruptions_allowed: int = 0


class _Budget(Object):
    spec: _BudgetBody = msgspec.field(default_factory=_BudgetBody)
    status: _BudgetBody = msgspec.field(default_factory=_BudgetBody)


def _budget(source: _Budget) -> DisruptionBudget:
    return DisruptionBudget(
        **wire.identity(source),
        selector=wire.selector(source.spec.selector),
        allowed=source.status.disruptions_allowed,
    )


def _service_account(source: Object) -> ServiceAccount:
    return ServiceAccount(name=source.metadata.name, namespace=source.metadata.namespace)


KINDS = (
    Kind("", "ResourceQuota", "resourcequotas", _Quota, _quota),
    Kind("", "LimitRange", "limitranges", _LimitRange, _limit_range),
    Kind("", "ServiceAccount", "serviceaccounts", Object, _service_account),
    Kind("policy", "PodDisruptionBudget", "poddisruptionbudgets", _Budget, _budget),
    Kind("node.k8s.io", "RuntimeClass", "runtimeclasses", _RuntimeClass, _runtime_class, False),
    Kind(
        "scheduling.k8s.io",
        "PriorityClass",
        "priorityclasses",
        _PriorityClass,
        _priority_class,
        namespaced=False,
    ),
)
