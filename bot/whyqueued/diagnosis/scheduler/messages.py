"""What the scheduler said. It names each node's first failure only, so it is the last resort."""

import re

from whyqueued.model.causes import Cause
from whyqueued.model.findings import Quote
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import Resources, is_extended
from whyqueued.model.snapshot import Snapshot

_MAX_LENGTH = 4000
# Nodes that fail a later filter passed the earlier ones, so they are the nearer.
_LATEST_FILTER_FIRST = tuple(
    (re.compile(pattern, re.IGNORECASE), cause)
    for pattern, cause in (
        (
            r"persistentvolumeclaim .{0,260} (not found|deleted)|unbound immediate",
            Cause.VOLUME_UNBOUND,
        ),
        (r"cannot allocate all claims|resourceclaim|device class", Cause.DEVICE_CLAIM_UNSATISFIED),
        (r"anti-affinity", Cause.POD_ANTI_AFFINITY_CONFLICT),
        (r"pod affinity", Cause.POD_AFFINITY_UNSATISFIED),
        (r"topology spread", Cause.TOPOLOGY_SPREAD_UNSATISFIED),
        (
            r"volume node affinity|volume's node affinity|volume zone",
            Cause.VOLUME_TOPOLOGY_CONFLICT,
        ),
        (r"persistent volumes to bind|binding volumes|enough free storage", Cause.VOLUME_UNBOUND),
        (r"max volume count|ReadWriteOncePod|no available disk", Cause.VOLUME_UNAVAILABLE),
        (r"too many pods", Cause.POD_LIMIT_REACHED),
        (r"free ports", Cause.HOST_PORT_CONFLICT),
        # Nodes marked as having GPUs are nearer than those that lack them.
        (r"taint \{[^}]{0,200}gpu", Cause.TAINT_NOT_TOLERATED),
        (r"insufficient|resource fit failed", Cause.CAPACITY_FULL),
        (r"node affinity|node selector", Cause.NODE_SELECTOR_MISMATCH),
        (r"taint \{node\.kubernetes\.io/", Cause.NODES_UNAVAILABLE),
        (r"taint", Cause.TAINT_NOT_TOLERATED),
        (r"were unschedulable|no nodes available", Cause.NODES_UNAVAILABLE),
        (r"enough resources", Cause.CAPACITY_FULL),
        (r"tasks in gang unschedulable|can possibly be assigned", Cause.GANG_INCOMPLETE),
    )
)
# Evicting helps on any node that is only full, so none of them would hold it even when empty.
_NO_NODE_ONLY_FULL = re.compile(
    r"preemption: 0/(\d+) nodes are available: \1 Preemption is not help"
)
_SCHEDULER_REASONS = ("FailedScheduling", "Unschedulable", "PodUnschedulable", "Scheduled")


def scheduler_said(pod: Pod, snapshot: Snapshot) -> Quote | None:
    """`None` if no scheduler has looked at the pod."""
    events = [
        each
        for each in snapshot.events_about(pod)
        if each.reason in _SCHEDULER_REASONS and "karpenter" not in each.source
    ]
    condition = pod.condition("PodScheduled")
    if condition and condition.reason == "SchedulingGated":
        condition = None
    if condition and (condition.message or not events):
        return Quote(pod.ref, condition.message, condition.reason, condition.since)
    return (
        Quote(pod.ref, events[-1].message, events[-1].reason, events[-1].last) if events else None
    )


def likeliest_cause(message: str, requests: Resources) -> Cause:
    about_nodes = message[:_MAX_LENGTH].partition("preemption:")[0]
    matching = (cause for pattern, cause in _LATEST_FILTER_FIRST if pattern.search(about_nodes))
    cause = next(matching, Cause.UNKNOWN)
    if cause is not Cause.CAPACITY_FULL or not _NO_NODE_ONLY_FULL.search(message):
        return cause
    if "were unschedulable" in about_nodes:
        return Cause.NODES_UNAVAILABLE
    if "taint" in about_nodes:
        return Cause.TAINT_NOT_TOLERATED
    # A node that is too small for one device has none.
    single = (name for name, n in requests.items() if n == 1 and is_extended(name))
    nodes = about_nodes.partition(" nodes")[0].rpartition("/")[2]
    absent = any(f" {nodes} Insufficient {name}" in about_nodes for name in single)
    return Cause.RESOURCE_NOT_ADVERTISED if absent else Cause.LARGER_THAN_ANY_NODE
