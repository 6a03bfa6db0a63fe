"""Stages, causes and verdicts. The values are public: add freely, never rename."""

from enum import StrEnum, auto


class Stage(StrEnum):
    ADMISSION = auto()
    CREATION = auto()
    SCHEDULING = auto()
    STARTUP = auto()
    EXITED = auto()
    NOT_WAITING = auto()


class Verdict(StrEnum):
    WAIT = auto()
    CHANGE_JOB = auto()
    NEEDS_ADMIN = auto()
    NOT_WAITING = auto()
    UNKNOWN = auto()


class Basis(StrEnum):
    OBSERVED = auto()
    COMPUTED = auto()
    CONFIGURED = auto()


class Cause(StrEnum):
    """Each has the stage it belongs to and the verdict it usually brings."""

    stage: Stage
    verdict: Verdict

    def __new__(cls, code: str, stage: str = "", verdict: str = "") -> "Cause":
        member = str.__new__(cls, code)
        member._value_ = code
        member.stage = Stage(stage)
        member.verdict = Verdict(verdict)
        return member

    SUSPENDED = "suspended", "admission", "change_job"
    NOT_PICKED_UP = "not_picked_up", "admission", "needs_admin"
    QUEUE_MISSING = "queue_missing", "admission", "change_job"
    QUEUE_INACTIVE = "queue_inactive", "admission", "needs_admin"
    QUEUE_FORBIDDEN = "queue_forbidden", "admission", "needs_admin"
    QUEUE_QUOTA_FULL = "queue_quota_full", "admission", "wait"
    QUEUE_QUOTA_TOO_SMALL = "queue_quota_too_small", "admission", "change_job"
    QUEUE_FLAVOR_MISMATCH = "queue_flavor_mismatch", "admission", "change_job"
    QUEUE_HEAD_OF_LINE = "queue_head_of_line", "admission", "wait"
    QUEUE_TOPOLOGY = "queue_topology", "admission", "wait"
    ADMISSION_CHECK_PENDING = "admission_check_pending", "admission", "wait"
    WORKLOAD_DEACTIVATED = "workload_deactivated", "admission", "needs_admin"
    CONCURRENCY_LIMIT = "concurrency_limit", "admission", "wait"
    POOL_USER_NOT_AUTHORIZED = "pool_user_not_authorized", "admission", "needs_admin"
    POOL_WORKLOAD_TYPE_NOT_ALLOWED = "pool_workload_type_not_allowed", "admission", "change_job"
    PERSONAL_QUOTA_EXCEEDED = "personal_quota_exceeded", "admission", "wait"
    ORDER_EXPIRED = "order_expired", "admission", "needs_admin"
    NAMESPACE_QUOTA_EXCEEDED = "namespace_quota_exceeded", "creation", "wait"
    REQUESTS_NOT_ALLOWED = "requests_not_allowed", "creation", "change_job"
    ADMISSION_DENIED = "admission_denied", "creation", "change_job"
    REFERENCE_MISSING = "reference_missing", "creation", "change_job"
    REQUEST_INVALID = "request_invalid", "creation", "change_job"
    SCHEDULING_GATED = "scheduling_gated", "scheduling", "needs_admin"
    SCHEDULER_ABSENT = "scheduler_absent", "scheduling", "change_job"
    GANG_INCOMPLETE = "gang_incomplete", "scheduling", "wait"
    CAPACITY_FULL = "capacity_full", "scheduling", "wait"
    FRAGMENTED = "fragmented", "scheduling", "wait"
    LARGER_THAN_ANY_NODE = "larger_than_any_node", "scheduling", "change_job"
    RESOURCE_NOT_ADVERTISED = "resource_not_advertised", "scheduling", "needs_admin"
    NODE_SELECTOR_MISMATCH = "node_selector_mismatch", "scheduling", "change_job"
    TAINT_NOT_TOLERATED = "taint_not_tolerated", "scheduling", "change_job"
    NODES_UNAVAILABLE = "nodes_unavailable", "scheduling", "needs_admin"
    POD_LIMIT_REACHED = "pod_limit_reached", "scheduling", "wait"
    HOST_PORT_CONFLICT = "host_port_conflict", "scheduling", "wait"
    POD_AFFINITY_UNSATISFIED = "pod_affinity_unsatisfied", "scheduling", "change_job"
    POD_ANTI_AFFINITY_CONFLICT = "pod_anti_affinity_conflict", "scheduling", "change_job"
    TOPOLOGY_SPREAD_UNSATISFIED = "topology_spread_unsatisfied", "scheduling", "change_job"
    VOLUME_UNBOUND = "volume_unbound", "scheduling", "change_job"
    VOLUME_TOPOLOGY_CONFLICT = "volume_topology_conflict", "scheduling", "change_job"
    VOLUME_UNAVAILABLE = "volume_unavailable", "scheduling", "wait"
    DEVICE_CLAIM_UNSATISFIED = "device_claim_unsatisfied", "scheduling", "change_job"
    PREEMPTION_IN_PROGRESS = "preemption_in_progress", "scheduling", "wait"
    SCALE_UP_IN_PROGRESS = "scale_up_in_progress", "scheduling", "wait"
    SCALE_UP_BLOCKED = "scale_up_blocked", "scheduling", "needs_admin"
    SELF_DEADLOCK = "self_deadlock", "scheduling", "change_job"
    UNKNOWN = "unknown", "scheduling", "unknown"
    IMAGE_PULL_FAILED = "image_pull_failed", "startup", "change_job"
    VOLUME_MOUNT_FAILED = "volume_mount_failed", "startup", "change_job"
    CONTAINER_CONFIG_ERROR = "container_config_error", "startup", "change_job"
    INIT_CONTAINER_BLOCKED = "init_container_blocked", "startup", "change_job"
    RUNTIME_FAILED = "runtime_failed", "startup", "needs_admin"
    NODE_UNREACHABLE = "node_unreachable", "startup", "needs_admin"
    STARTING = "starting", "startup", "wait"
    CRASHED = "crashed", "exited", "change_job"
    OUT_OF_MEMORY = "out_of_memory", "exited", "change_job"
    EVICTED = "evicted", "exited", "change_job"
    NONE = "none", "not_waiting", "not_waiting"


OUTLOOKS = frozenset({Cause.SCALE_UP_IN_PROGRESS, Cause.SCALE_UP_BLOCKED, Cause.SELF_DEADLOCK})
"""These say whether waiting helps, and are never the main cause."""
