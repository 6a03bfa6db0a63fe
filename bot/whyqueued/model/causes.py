"""Stages, causes and verdicts. The values are public: add freely, never rename."""

from enum import StrEnum, auto
from functools import cached_property


class Stage(StrEnum):
    ADMISSION = auto()
    CREATION = auto()
    SCHEDULING = auto()
    STARTUP = auto()
    EXITED = auto()
    NOT_WAITING = auto()

    @property
    def before_node(self) -> bool:
        """No node has been given to it yet."""
        return self in (Stage.ADMISSION, Stage.CREATION, Stage.SCHEDULING)

    @property
    def on_node(self) -> bool:
        return self in (Stage.STARTUP, Stage.EXITED)

    @property
    def waiting(self) -> bool:
        return self not in (Stage.EXITED, Stage.NOT_WAITING)


class Verdict(StrEnum):
    WAIT = auto()
    CHANGE_JOB = auto()
    NEEDS_ADMIN = auto()
    NOT_WAITING = auto()
    UNKNOWN = auto()

    @property
    def needs_someone(self) -> bool:
        return self in (Verdict.CHANGE_JOB, Verdict.NEEDS_ADMIN)


class Basis(StrEnum):
    OBSERVED = auto()
    COMPUTED = auto()
    CONFIGURED = auto()


class Trait(StrEnum):
    """What causes have in common. Logic asks for a trait, and keeps no list of causes."""

    HELD_ON_NODE = auto()
    """Pods on a node hold what is lacking, and give it up when they end."""
    PASSES = auto()
    """The end of other work can clear it, on a node or in a quota."""
    LASTS = auto()
    """The nodes that it rules out stay ruled out until the job or the nodes are changed."""
    NO_ROOM = auto()
    """Suitable nodes lack free GPUs, CPU or memory."""
    SIZE = auto()
    """A smaller pod would pass."""
    FEW_NODES = auto()
    """More nodes like the present ones would clear it."""
    NO_SUCH_NODE = auto()
    """No present node is of the kind that it asks for, though an autoscaler may have one."""
    ANY_NODE = auto()
    """It holds whichever the node, so it comes first and a new node does not help."""
    NODE_FAULT = auto()
    """A node is broken or out of service, or may be."""
    POD_RULE = auto()
    """A rule or a name in the pod's spec excludes the node, and its owner can edit that."""
    QUOTA = auto()
    """Permission is short, whatever room there is."""
    QUEUE_QUOTA = auto()
    """The quota is a queue's."""
    PER_POOL = auto()
    """It may not hold in another pool or flavor."""
    PRIORITY = auto()
    """A higher priority in the queue can clear it."""
    RECURS = auto()
    """We can observe it but not compute it, and a resubmitted job would meet it again."""
    NO_EVENTS = auto()
    """It is inferred from a lack of events, so unread events may overturn it."""
    AWAITS_CONTROLLER = auto()
    """All work is in this state for its first moments, until a controller gets to it."""
    ROOM_ONLY = auto()
    """The node suits the pod in every way, and is only full."""
    OPENED_BY_ASKING = auto()
    """A repair or a toleration would open the node, and leave it the size that it is."""
    ANY_MEMORY = auto()
    """A pod's memory limit has no bearing on it."""
    OUTLOOK = auto()
    """It says whether waiting helps, and is never the main cause."""

    @cached_property
    def causes(self) -> "frozenset[Cause]":
        return frozenset(each for each in Cause if each.has(self))


class Cause(StrEnum):
    """Each row is a code, its stage, the verdict it usually brings, its traits and its distance."""

    stage: Stage
    verdict: Verdict
    traits: frozenset[Trait]
    distance: int
    """How far from fitting a node is that rejects a pod for this cause.

    A node with room and one obstacle is nearer than a full one. A node that the job itself rules
    out is farther than any that it accepts.
    """

    def __new__(
        cls, code: str, stage: str = "", verdict: str = "", traits: str = "", distance: int = 0
    ) -> "Cause":
        member = str.__new__(cls, code)
        member._value_ = code
        member.stage = Stage(stage)
        member.verdict = Verdict(verdict)
        member.traits = frozenset(map(Trait, traits.split()))
        member.distance = distance
        return member

    def has(self, *traits: Trait) -> bool:
        """Whether it has any of them."""
        return not self.traits.isdisjoint(traits)

    SUSPENDED = "suspended", "admission", "change_job"
    NOT_PICKED_UP = "not_picked_up", "admission", "needs_admin", "no_events awaits_controller"
    QUEUE_MISSING = "queue_missing", "admission", "change_job"
    QUEUE_INACTIVE = "queue_inactive", "admission", "needs_admin"
    QUEUE_FORBIDDEN = "queue_forbidden", "admission", "needs_admin"
    QUEUE_QUOTA_FULL = (
        "queue_quota_full",
        "admission",
        "wait",
        "passes quota queue_quota per_pool priority",
    )
    QUEUE_QUOTA_TOO_SMALL = (
        "queue_quota_too_small",
        "admission",
        "change_job",
        "quota queue_quota per_pool",
    )
    QUEUE_FLAVOR_MISMATCH = "queue_flavor_mismatch", "admission", "change_job", "per_pool"
    QUEUE_HEAD_OF_LINE = "queue_head_of_line", "admission", "wait", "passes priority"
    QUEUE_TOPOLOGY = "queue_topology", "admission", "wait", "passes"
    ADMISSION_CHECK_PENDING = "admission_check_pending", "admission", "wait", "recurs"
    WORKLOAD_DEACTIVATED = "workload_deactivated", "admission", "needs_admin"
    CONCURRENCY_LIMIT = "concurrency_limit", "admission", "wait", "recurs"
    POOL_USER_NOT_AUTHORIZED = "pool_user_not_authorized", "admission", "needs_admin", "per_pool"
    POOL_WORKLOAD_TYPE_NOT_ALLOWED = (
        "pool_workload_type_not_allowed",
        "admission",
        "change_job",
        "per_pool",
    )
    PERSONAL_QUOTA_EXCEEDED = (
        "personal_quota_exceeded",
        "admission",
        "wait",
        "passes quota per_pool",
    )
    ORDER_EXPIRED = "order_expired", "admission", "needs_admin", "quota per_pool"
    NAMESPACE_QUOTA_EXCEEDED = "namespace_quota_exceeded", "creation", "wait", "passes quota"
    REQUESTS_NOT_ALLOWED = "requests_not_allowed", "creation", "change_job"
    ADMISSION_DENIED = "admission_denied", "creation", "change_job"
    REFERENCE_MISSING = "reference_missing", "creation", "change_job"
    REQUEST_INVALID = "request_invalid", "creation", "change_job"
    SCHEDULING_GATED = "scheduling_gated", "scheduling", "needs_admin", "any_node awaits_controller"
    SCHEDULER_ABSENT = (
        "scheduler_absent",
        "scheduling",
        "change_job",
        "any_node no_events awaits_controller",
    )
    GANG_INCOMPLETE = "gang_incomplete", "scheduling", "wait", "passes no_room few_nodes"
    FRAGMENTED = "fragmented", "scheduling", "wait", "passes no_room few_nodes"
    # The scheduler's filters, in the order in which one node's causes are reported.
    VOLUME_UNBOUND = "volume_unbound", "scheduling", "change_job", "any_node pod_rule recurs", 1
    NODE_SELECTOR_MISMATCH = (
        "node_selector_mismatch",
        "scheduling",
        "change_job",
        "lasts no_such_node pod_rule",
        10,
    )
    VOLUME_TOPOLOGY_CONFLICT = (
        "volume_topology_conflict",
        "scheduling",
        "change_job",
        "lasts few_nodes pod_rule",
        10,
    )
    POD_AFFINITY_UNSATISFIED = (
        "pod_affinity_unsatisfied",
        "scheduling",
        "change_job",
        "pod_rule",
        10,
    )
    RESOURCE_NOT_ADVERTISED = (
        "resource_not_advertised",
        "scheduling",
        "needs_admin",
        "lasts no_such_node node_fault pod_rule",
        30,
    )
    LARGER_THAN_ANY_NODE = (
        "larger_than_any_node",
        "scheduling",
        "change_job",
        "lasts size no_such_node",
        12,
    )
    NODES_UNAVAILABLE = (
        "nodes_unavailable",
        "scheduling",
        "needs_admin",
        "node_fault opened_by_asking",
        2,
    )
    TAINT_NOT_TOLERATED = (
        "taint_not_tolerated",
        "scheduling",
        "change_job",
        "lasts pod_rule opened_by_asking",
        3,
    )
    VOLUME_UNAVAILABLE = (
        "volume_unavailable",
        "scheduling",
        "wait",
        "held_on_node passes few_nodes",
        2,
    )
    DEVICE_CLAIM_UNSATISFIED = (
        "device_claim_unsatisfied",
        "scheduling",
        "change_job",
        "passes pod_rule",
        4,
    )
    CAPACITY_FULL = (
        "capacity_full",
        "scheduling",
        "wait",
        "held_on_node passes no_room size few_nodes room_only",
        4,
    )
    POD_LIMIT_REACHED = (
        "pod_limit_reached",
        "scheduling",
        "wait",
        "held_on_node passes few_nodes room_only",
        2,
    )
    HOST_PORT_CONFLICT = (
        "host_port_conflict",
        "scheduling",
        "wait",
        "held_on_node passes few_nodes pod_rule",
        2,
    )
    POD_ANTI_AFFINITY_CONFLICT = (
        "pod_anti_affinity_conflict",
        "scheduling",
        "change_job",
        "held_on_node passes few_nodes pod_rule",
        2,
    )
    TOPOLOGY_SPREAD_UNSATISFIED = (
        "topology_spread_unsatisfied",
        "scheduling",
        "change_job",
        "passes few_nodes pod_rule",
        2,
    )
    PREEMPTION_IN_PROGRESS = "preemption_in_progress", "scheduling", "wait", "passes any_node"
    SCALE_UP_IN_PROGRESS = "scale_up_in_progress", "scheduling", "wait", "outlook"
    SCALE_UP_BLOCKED = "scale_up_blocked", "scheduling", "needs_admin", "outlook"
    SELF_DEADLOCK = "self_deadlock", "scheduling", "change_job", "outlook"
    UNKNOWN = "unknown", "scheduling", "unknown", "no_events"
    IMAGE_PULL_FAILED = "image_pull_failed", "startup", "change_job", "any_memory"
    VOLUME_MOUNT_FAILED = "volume_mount_failed", "startup", "change_job"
    CONTAINER_CONFIG_ERROR = "container_config_error", "startup", "change_job"
    INIT_CONTAINER_BLOCKED = "init_container_blocked", "startup", "change_job"
    RUNTIME_FAILED = "runtime_failed", "startup", "needs_admin", "node_fault"
    NODE_UNREACHABLE = "node_unreachable", "startup", "needs_admin", "node_fault any_memory"
    STARTING = "starting", "startup", "wait", "no_events"
    CRASHED = "crashed", "exited", "change_job"
    OUT_OF_MEMORY = "out_of_memory", "exited", "change_job"
    EVICTED = "evicted", "exited", "change_job", "any_memory"
    NONE = "none", "not_waiting", "not_waiting"
