"""What is wrong with a node, and which taints no job should tolerate."""

import re

from whyqueued.model.nodes import Node, NodeState
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import count_gpus
from whyqueued.model.records import Condition
from whyqueued.model.selectors import Taint

CORDON = Taint("node.kubernetes.io/unschedulable")

_TAINT_STATES = {
    CORDON.key: "cordoned",
    "node.kubernetes.io/not-ready": "not ready",
    "node.kubernetes.io/unreachable": "unreachable",
    "node.kubernetes.io/memory-pressure": "short of memory",
    "node.kubernetes.io/disk-pressure": "short of disk",
    "node.kubernetes.io/pid-pressure": "short of process IDs",
    "node.kubernetes.io/network-unavailable": "without a network",
    "node.kubernetes.io/out-of-service": "out of service",
    "node.cloudprovider.kubernetes.io/shutdown": "shut down",
    "karpenter.sh/disrupted": "being removed",
    "karpenter.sh/disruption": "being removed",
    "ToBeDeletedByClusterAutoscaler": "being removed",
    "cloud.google.com/impending-node-termination": "being removed",
}
# An agent on the node removes each of these once it is ready.
_STARTUP_TAINT = re.compile(
    r".*/(agent-not-ready|uninitialized)|karpenter\.sh/unregistered|cni\.istio\.io/not-ready"
    r"|(startup|ignore|status)-taint\.cluster-autoscaler\.kubernetes\.io/.*|readiness\.k8s\.io/.*"
    r"|(.*[./-])?start-?up([./-].*)?|skyhook\.nvidia\.com"
)
_FAULT_WORDS = re.compile(
    r"unhealthy|not-?ready|(?<![a-z])(fault|faulty|broken|xid|ecc|drain|draining)(?![a-z])"
    r"|maintenance|repair|quarantine|gpu-error|driver-upgrade",
    re.IGNORECASE,
)
_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
_BAD_WHEN_TRUE = re.compile(
    r"Pressure|Unavailable|Deadlock|Readonly|Unhealthy|Frequent|Error|Missing|Throttling|Problem"
)
_DEVICE_PLUGIN = re.compile(r"device-?plugin|gpu-plugin|nvidia-driver")

LIFECYCLE_STATES = ("still starting", "being removed")
"""States that pass by themselves."""


def taint_state(taint: Taint) -> str | None:
    """The node's state in plain words, if this taint marks a fault or a passing state."""
    if taint.key in _TAINT_STATES:
        return _TAINT_STATES[taint.key]
    if is_startup_taint(taint.key):
        return "still starting"
    return "marked as faulty" if _FAULT_WORDS.search(f"{taint.key} {taint.value}") else None


def is_startup_taint(key: str) -> bool:
    return _STARTUP_TAINT.fullmatch(key) is not None


def is_control_plane(taint: Taint) -> bool:
    return taint.key in _CONTROL_PLANE or taint.key == "CriticalAddonsOnly"


def blocking_taints(node: Node) -> tuple[Taint, ...]:
    taints = tuple(each for each in node.taints if each.blocks)
    return (*taints, CORDON) if node.cordoned and CORDON not in taints else taints


def out_of_service(node: Node) -> str | None:
    """Why no ordinary pod can start on it."""
    if node.cordoned and (upgrade := driver_upgrade(node)):
        return "failed driver upgrade" if upgrade == "upgrade-failed" else "driver upgrade"
    if state := next(filter(None, map(taint_state, blocking_taints(node))), None):
        return state
    return "not ready" if is_down(node) else None


def driver_upgrade(node: Node) -> str | None:
    """The state of an upgrade by NVIDIA's GPU operator, from when it takes the node out of use."""
    state = node.labels.get("nvidia.com/gpu-driver-upgrade-state", "")
    return None if state in ("", "upgrade-required", "upgrade-done") else state


def is_down(node: Node) -> bool:
    ready = node.condition("Ready")
    return ready is not None and not ready.true


def bad_conditions(node: Node) -> list[Condition]:
    """Conditions named `…Ready` are bad when not true; problem detectors' are bad when true."""
    return [
        each
        for each in node.conditions
        if (not each.true if each.type.endswith("Ready") else _is_problem(each))
    ]


def installed_gpus(node: Node) -> int:
    """With its device plugin down a node offers none, but its labels still say how many it has."""
    labelled = node.labels.get("nvidia.com/gpu.count", "")
    offered = max(count_gpus(node.capacity), count_gpus(node.allocatable))
    return offered or (int(labelled) if labelled.isdecimal() and len(labelled) < 6 else 0)


def has_device_plugin(state: NodeState) -> bool:
    return any(_DEVICE_PLUGIN.search(pod.name) for pod in state.pods)


def broken_device_plugin(state: NodeState) -> Pod | None:
    """The plugin waits for the driver, so a broken driver comes first."""
    unwell = (pod for pod in state.pods if pod.states or pod.phase != "Running")
    broken = (pod for pod in unwell if _DEVICE_PLUGIN.search(pod.name))
    return min(broken, key=lambda pod: "driver" not in pod.name, default=None)


def _is_problem(condition: Condition) -> bool:
    return condition.true and _BAD_WHEN_TRUE.search(condition.type) is not None
