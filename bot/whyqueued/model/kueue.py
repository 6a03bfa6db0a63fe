"""Kueue's objects, the same for every API version."""

from collections.abc import Collection

from whyqueued.model.pods import PodShape
from whyqueued.model.quantities import Resources, total
from whyqueued.model.records import Labels, Record, Value
from whyqueued.model.selectors import Selector, Taint, Toleration

KUEUE = "kueue.x-k8s.io"
QUEUE_LABEL = f"{KUEUE}/queue-name"
PRIORITY_LABEL = f"{KUEUE}/priority-class"
POD_GROUP_LABEL = f"{KUEUE}/pod-group-name"
ADMISSION_GATE = f"{KUEUE}/admission"
GATES = frozenset({ADMISSION_GATE, f"{KUEUE}/topology"})

Usage = dict[str, Resources]
"""Amounts by flavor."""


class TopologyRequest(Value, frozen=True):
    """Each level is a node label, such as that of a rack."""

    required: str = ""
    preferred: str = ""
    unconstrained: bool = False
    slice_level: str = ""
    slice_size: int = 1
    group: str = ""
    """Pod sets of one group share a domain."""

    @property
    def levels(self) -> list[str]:
        return [each for each in (self.required, self.preferred, self.slice_level) if each]

    @property
    def explicit(self) -> bool:
        return bool(self.levels) or self.unconstrained


class WorkloadPods(Value, frozen=True, kw_only=True):
    name: str
    count: int
    shape: PodShape
    min_count: int | None = None
    """Set if it may be admitted with fewer pods."""
    topology: TopologyRequest = TopologyRequest()
    requests: Resources | None = None
    """Of all its pods, as Kueue counts them, once Kueue has done so."""
    flavors: dict[str, str] = {}
    """By resource, once it holds quota."""
    hosts: dict[str, int] = {}
    """Pods promised to each host name, under a Topology."""


class CheckState(Value, frozen=True):
    name: str
    state: str = "Pending"
    message: str = ""


class KueueWorkload(Record, frozen=True, kw_only=True, tag="Workload"):
    KIND = "Workload"
    GROUP = KUEUE

    queue: str = ""
    priority: int = 0
    active: bool = True
    pod_sets: tuple[WorkloadPods, ...] = ()
    reserved_in: str = ""
    """The ClusterQueue in which it holds quota."""
    usage: Usage = {}
    checks: tuple[CheckState, ...] = ()
    requeue_at: float | None = None
    run_time_left: int | None = None
    """Seconds that it may run from its latest admission."""
    is_draft: bool = False
    """A simulation made it, for work that has not been submitted."""

    @property
    def finished(self) -> bool:
        return self.is_true("Finished")

    @property
    def holds_quota(self) -> bool:
        return bool(self.reserved_in) and not self.finished

    @property
    def starting(self) -> bool:
        """It holds quota and has yet to run."""
        ready = self.condition("PodsReady")
        unready = not self.is_true("Admitted") or (ready is not None and not ready.true)
        return self.holds_quota and unready and not self.is_true("Evicted")

    @property
    def held(self) -> Resources:
        return total(self.usage.values())


class Quota(Value, frozen=True):
    nominal: int = 0
    borrowing_limit: int | None = None
    lending_limit: int | None = None


class ResourceGroup(Value, frozen=True):
    resources: tuple[str, ...] = ()
    flavors: tuple[str, ...] = ()
    """In the order they are tried."""


class QuotaOwner(Record, frozen=True, kw_only=True):
    GROUP = KUEUE

    cohort: str = ""
    quotas: dict[str, dict[str, Quota]] = {}
    """By flavor and resource."""
    weight: float = 1.0
    """Under fair sharing."""


class Cohort(QuotaOwner, frozen=True, kw_only=True):
    KIND = "Cohort"


class Preemption(Value, frozen=True):
    within: str = "Never"
    reclaim: str = "Never"
    while_borrowing: bool = False
    borrowing_threshold: int | None = None


class ClusterQueue(QuotaOwner, frozen=True, kw_only=True):
    KIND = "ClusterQueue"

    groups: tuple[ResourceGroup, ...] = ()
    strict: bool = False
    namespaces: Selector | None = None
    stopped: bool = False
    checks: dict[str, tuple[str, ...]] = {}
    """Each admission check, with the flavors it is limited to."""
    preemption: Preemption = Preemption()
    avoids_borrowing: bool = False
    avoids_preempting: bool = True
    """It tries every flavor before it evicts."""
    preempts_before_borrowing: bool = False
    orders_by_usage: bool = False
    reserved: Usage = {}
    pending: int = 0

    def checks_for(self, flavors: Collection[str]) -> tuple[str, ...]:
        checks = self.checks.items()
        return tuple(name for name, only in checks if not only or any(f in flavors for f in only))


class LocalQueue(Record, frozen=True, kw_only=True):
    KIND = "LocalQueue"
    GROUP = KUEUE

    cluster_queue: str = ""
    stopped: bool = False
    weight: float = 1.0
    consumed: Resources = {}


class ResourceFlavor(Record, frozen=True, kw_only=True):
    KIND = "ResourceFlavor"
    GROUP = KUEUE

    node_labels: Labels = {}
    taints: tuple[Taint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    topology: str = ""


class AdmissionCheck(Record, frozen=True, kw_only=True):
    KIND = "AdmissionCheck"
    GROUP = KUEUE

    brings_nodes: bool = False
    """It asks an autoscaler for nodes, or sends the work to another cluster."""


class Topology(Record, frozen=True, kw_only=True):
    KIND = "Topology"
    GROUP = KUEUE

    levels: tuple[str, ...] = ()
    """Node labels, widest first."""


class WorkloadPriorityClass(Record, frozen=True, kw_only=True):
    KIND = "WorkloadPriorityClass"
    GROUP = KUEUE

    value: int = 0
