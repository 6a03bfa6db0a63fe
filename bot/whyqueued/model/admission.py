"""Objects that decide whether a pod may be created, changed or evicted."""

from whyqueued.model.quantities import Quantities, Resources
from whyqueued.model.records import Labels, Record, Value
from whyqueued.model.selectors import Requirement, Selector, Toleration


class ResourceQuota(Record, frozen=True, kw_only=True):
    KIND = "ResourceQuota"

    hard: Resources = {}
    used: Resources = {}
    scopes: tuple[Requirement, ...] = ()


class Limit(Value, frozen=True):
    type: str
    min: Quantities = {}
    max: Quantities = {}
    default: Quantities = {}
    default_request: Quantities = {}
    max_ratio: Quantities = {}


class LimitRange(Record, frozen=True, kw_only=True):
    KIND = "LimitRange"

    limits: tuple[Limit, ...] = ()


class PriorityClass(Record, frozen=True, kw_only=True):
    KIND = "PriorityClass"
    GROUP = "scheduling.k8s.io"

    value: int = 0
    is_default: bool = False
    preempts: bool = True


class RuntimeClass(Record, frozen=True, kw_only=True):
    KIND = "RuntimeClass"
    GROUP = "node.k8s.io"

    overhead: Quantities = {}
    node_selector: Labels = {}
    tolerations: tuple[Toleration, ...] = ()


class ServiceAccount(Record, frozen=True, kw_only=True):
    KIND = "ServiceAccount"


class DisruptionBudget(Record, frozen=True, kw_only=True):
    KIND = "PodDisruptionBudget"
    GROUP = "policy"

    selector: Selector | None = None
    allowed: int = 0
