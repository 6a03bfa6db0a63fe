"""Pods, and the shape that pods from one template share."""

from whyqueued.model.quantities import Quantities, Resources
from whyqueued.model.records import Labels, Record, Value
from whyqueued.model.selectors import NodeTerm, Selector, Toleration

DEFAULT_SCHEDULER = "default-scheduler"


class Port(Value, frozen=True):
    container: int
    host: int = 0


class Container(Value, frozen=True):
    name: str
    image: str = ""
    requests: Quantities = {}
    limits: Quantities = {}
    init: bool = False
    sidecar: bool = False
    ports: tuple[Port, ...] = ()
    """All of them as written, for patches; none unless one takes a port on the node."""


class HostPort(Value, frozen=True):
    port: int
    protocol: str = "TCP"
    address: str = "0.0.0.0"

    def collides_with(self, other: "HostPort") -> bool:
        if (self.port, self.protocol) != (other.port, other.protocol):
            return False
        return self.address == other.address or "0.0.0.0" in (self.address, other.address)


class AffinityTerm(Value, frozen=True):
    topology_key: str
    selector: Selector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: Selector | None = None
    match_keys: tuple[str, ...] = ()
    mismatch_keys: tuple[str, ...] = ()


class Spread(Value, frozen=True):
    """A `DoNotSchedule` topology spread constraint."""

    topology_key: str
    max_skew: int = 1
    selector: Selector | None = None
    min_domains: int = 1
    honor_affinity: bool = True
    honor_taints: bool = False
    match_keys: tuple[str, ...] = ()


class Volume(Value, frozen=True):
    """A volume that can affect scheduling."""

    name: str
    claim: str = ""
    """The PersistentVolumeClaim it names; empty when each pod gets a claim of its own."""
    per_pod: str = ""
    """`ephemeral` or `statefulset` when the fields below are the template of such a claim."""
    storage_class: str | None = None
    access_modes: tuple[str, ...] = ()
    size: int = 0
    block: bool = False
    selector: Selector | None = None
    inline_disk: str = ""
    """The in-tree plugin, such as `gcePersistentDisk`, of a disk named in the pod itself."""


class DeviceClaim(Value, frozen=True):
    """An entry of `resourceClaims`: either a shared claim or a template."""

    name: str
    claim: str = ""
    template: str = ""


class PodShape(Value, frozen=True, kw_only=True):
    requests: Resources = {}
    """What the scheduler counts; `model.requests.with_requests` derives it from the rest."""
    containers: tuple[Container, ...] = ()
    pod_requests: Quantities = {}
    pod_limits: Quantities = {}
    overhead: Quantities = {}
    node_selector: Labels = {}
    node_affinity: tuple[NodeTerm, ...] | None = None
    tolerations: tuple[Toleration, ...] = ()
    host_ports: tuple[HostPort, ...] = ()
    host_network: bool = False
    affinity: tuple[AffinityTerm, ...] = ()
    anti_affinity: tuple[AffinityTerm, ...] = ()
    spread: tuple[Spread, ...] = ()
    soft_spread: tuple[int, ...] = ()
    """Positions of the `ScheduleAnyway` constraints, which patches must count past."""
    volumes: tuple[Volume, ...] = ()
    has_local_data: bool = False
    device_claims: tuple[DeviceClaim, ...] = ()
    gates: tuple[str, ...] = ()
    scheduler: str = DEFAULT_SCHEDULER
    scheduling_group: str = ""
    priority: int = 0
    priority_class: str = ""
    runtime_class: str = ""
    service_account: str = ""
    time_limit: int | None = None
    preempts: bool = True
    """False under `preemptionPolicy: Never`."""


class CardUse(Value, frozen=True):
    """A share of one card that a scheduler has given to a pod."""

    card: int
    """See `model.shared_gpus.card_number`."""
    memory: int = 0
    """In MiB. KAI records only the card."""
    cores: int = 0


class ContainerState(Value, frozen=True):
    name: str
    init: bool = False
    running: bool = False
    waiting: str = ""
    """The reason it waits, if it does."""
    message: str = ""
    exit_code: int | None = None
    """Of the latest exit, which for a restarted container is in the past."""
    exit_reason: str = ""
    restarts: int = 0
    since: float | None = None


class Pod(Record, frozen=True, kw_only=True):
    """With an empty name it stands for a pod that is yet to be made."""

    KIND = "Pod"

    shape: PodShape
    node: str = ""
    nominated_node: str = ""
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    started: float | None = None
    resized: Resources | None = None
    states: tuple[ContainerState, ...] = ()
    """Only containers that are neither ready nor cleanly done."""
    claim_names: dict[str, str] = {}
    """The ResourceClaim made for each templated device claim."""
    cards: tuple[CardUse, ...] = ()
    ended: float | None = None
    """When its last container ended, if it has finished."""
    finalizers: tuple[str, ...] = ()
    """Only once it is being deleted."""

    @property
    def held(self) -> Resources:
        return self.shape.requests if self.resized is None else self.resized

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def unplaced(self) -> bool:
        return not self.node and self.deleted is None and not self.finished


def is_daemon(pod: Pod) -> bool:
    """It stays on its node whatever else leaves."""
    return bool(pod.owners) and pod.owners[0].kind in ("DaemonSet", "Node")


def one_per_node(pod: Pod) -> bool:
    """A host port or its own anti-affinity keeps its copies apart."""
    selectors = (term.selector for term in pod.shape.anti_affinity if term.selector)
    return bool(pod.shape.host_ports) or any(each.matches(pod.labels) for each in selectors)
