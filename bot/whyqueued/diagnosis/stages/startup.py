"""Pods that have a node and are not yet running."""

import re
from collections.abc import Mapping

from whyqueued.diagnosis.nodes.health import is_down
from whyqueued.diagnosis.stages.absent import Absent, absent_in
from whyqueued.diagnosis.stages.compute_domains import awaited_domain
from whyqueued.diagnosis.stages.mounts import mount_failure
from whyqueued.model.causes import Basis, Cause, Trait, Verdict
from whyqueued.model.findings import Fact, Finding, Quote, finding
from whyqueued.model.nodes import Node
from whyqueued.model.pods import ContainerState, Pod
from whyqueued.model.records import Event, Ref
from whyqueued.model.snapshot import Snapshot

_IMAGE_STATES = re.compile(r"Image|Registry|Signature")
_CONFIG_STATES = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")
_HOOK_FAILED = "PostStartHookError"
_RUNTIME_EXITS = ("StartError", "ContainerCannotRun")
_THE_JOBS_OWN_FAULT = re.compile(
    r"executable file not found|exec: |no command specified|runAsNonRoot|exec format error"
)
_PULL_TROUBLE = {
    "rate limit": re.compile(r"toomanyrequests|rate limit|429 Too", re.IGNORECASE),
    "disk": re.compile(r"no space left"),
    "platform": re.compile(r"no match for platform|no matching manifest"),
    "policy": re.compile(r"ErrImageNeverPull"),
    "network": re.compile(r"i/o timeout|no such host|dial tcp|x509|deadline exceeded"),
    "credentials": re.compile(r"authoriz|authenticat|denied|401 |403 ", re.IGNORECASE),
    "name": re.compile(r"not found|manifest unknown|invalid reference|InvalidImageName"),
}
_PULL_VERDICTS = {
    "rate limit": Verdict.WAIT,
    "disk": Verdict.NEEDS_ADMIN,
    "network": Verdict.NEEDS_ADMIN,
}
# The node's runtime reports these, but it is the job that can mend them.
_RUNTIME_TROUBLE = {
    "cuda": re.compile(r"unsatisfied condition: cuda"),
    "shared": re.compile(r"maximum request size for shared resources"),
    "network": re.compile(r"cannot find a network-attachment-definition"),
    "no room": re.compile(r"^OutOf"),
    "numa": re.compile(r"TopologyAffinityError|Topology locality"),
    "whole cores": re.compile(r"SMTAlignmentError"),
    "wrong node": re.compile(r"^Node(Affinity|Ports) "),
}
_NODE_FAULT = re.compile(
    r"NetworkNotReady|cni plugin|cni config|set ?up network|assign an IP|no IP addresses"
    r"|no runtime for|sandbox image|no space left|read-only file system|input/output error"
    r"|nvml|nvidia-container-(cli|runtime)|driver/library|CDI device|fabric ?manager|\bxid\b"
    r"|no healthy devices|unhealthy devices|unregistered device|UnexpectedAdmission|not registered"
    r"|registered DRA plugins|containerd\.sock|crio\.sock|PLEG",
    re.IGNORECASE,
)
_BLOCKING_EVENTS = {
    "FailedMount": Cause.VOLUME_MOUNT_FAILED,
    "FailedAttachVolume": Cause.VOLUME_MOUNT_FAILED,
    "FailedMapVolume": Cause.VOLUME_MOUNT_FAILED,
    "FailedCreatePodSandBox": Cause.RUNTIME_FAILED,
    "FailedCreatePodContainer": Cause.RUNTIME_FAILED,
    "FailedPrepareDynamicResources": Cause.RUNTIME_FAILED,
    "NetworkNotReady": Cause.RUNTIME_FAILED,
}
_PROGRESS_EVENTS = ("Pulled", "Created", "Started", "SuccessfulAttachVolume")
_SLOW_STEPS = ("Pulling", "VolumePermissionChangeInProgress")
_PATIENCE_WITH_INIT = 600
_PULL_SECRETS = re.compile(r"image pull secrets \(([a-z0-9.-]+(?:, [a-z0-9.-]+)*)\)")


class NodeSilent(Fact, frozen=True):
    node: str
    gone: bool
    since: float | None


class ImageNotPulled(Fact, frozen=True):
    container: str
    image: str
    trouble: str | None
    said: Quote
    missing_secret: Quote | None
    secrets: tuple[str, ...] = ()
    """The names in `missing_secret`."""


class BadContainerConfig(Fact, frozen=True):
    container: str
    said: Quote
    absent: Absent | None


class InitBlocked(Fact, frozen=True):
    pod: str
    state: ContainerState
    memory_limit: str | None


class RuntimeFailed(Fact, frozen=True):
    node: str
    said: Quote
    trouble: str | None


class Starting(Fact, frozen=True):
    node: str
    doing: Quote | None


def startup(pod: Pod, snapshot: Snapshot) -> Finding | None:
    """For a placed pod that has not finished."""
    node = snapshot.get(Node, pod.node)
    # A dump may simply leave the node out, so there the pod must show no sign of life either.
    may_be_gone = not snapshot.is_dump or (pod.phase == "Pending" and not pod.states)
    if is_down(node) if node else snapshot.knows(Node) and may_be_gone:
        ready = node.condition("Ready") if node else None
        fact = NodeSilent(pod.node, node is None, ready.since if ready else None)
        return _observed(Cause.NODE_UNREACHABLE, fact, pod)
    if pod.phase == "Running" and not pod.states:
        return None
    events = snapshot.events_about(pod)
    for state in pod.states:
        if found := _of_container(pod, state, events, snapshot.now):
            return found
    return _of_events(pod, events, snapshot) if pod.phase == "Pending" else None


def runtime_failed(pod: Pod, said: Quote) -> Finding:
    trouble = _trouble(_RUNTIME_TROUBLE, said)
    verdict = Verdict.CHANGE_JOB if trouble else None
    if not trouble and not _NODE_FAULT.search(f"{said.reason} {said.text}"):
        trouble, verdict = "unknown", Verdict.UNKNOWN
    return _observed(Cause.RUNTIME_FAILED, RuntimeFailed(pod.node, said, trouble), pod, verdict)


def failed_to_start(pod: Pod, state: ContainerState) -> Finding | None:
    """The container's own program never ran."""
    refused = state.waiting in (*_CONFIG_STATES, _HOOK_FAILED)
    if not refused and state.exit_reason not in _RUNTIME_EXITS:
        return None
    said = Quote(pod.ref, state.message, state.waiting or state.exit_reason)
    if state.waiting in (_CONFIG_STATES[0], _HOOK_FAILED) or _THE_JOBS_OWN_FAULT.search(
        state.message
    ):
        fact = BadContainerConfig(state.name, said, absent_in(state.message))
        return _observed(Cause.CONTAINER_CONFIG_ERROR, fact, pod)
    return runtime_failed(pod, said)


def init_blocked(pod: Pod, state: ContainerState, verdict: Verdict | None = None) -> Finding:
    fact = InitBlocked(pod.name, state, memory_limit(pod, state.name))
    return _observed(Cause.INIT_CONTAINER_BLOCKED, fact, pod, verdict)


def memory_limit(pod: Pod, container: str) -> str | None:
    limits = next((each.limits for each in pod.shape.containers if each.name == container), {})
    return (pod.shape.pod_limits | limits).get("memory")


def _trouble(signs: Mapping[str, re.Pattern[str]], said: Quote) -> str | None:
    text = f"{said.reason} {said.text}"
    return next((name for name, sign in signs.items() if sign.search(text)), None)


def _of_container(
    pod: Pod, state: ContainerState, events: list[Event], now: float
) -> Finding | None:
    if _IMAGE_STATES.search(state.waiting):
        return _image(pod, state, events)
    if failure := failed_to_start(pod, state):
        return failure
    if state.init and pod.phase == "Pending" and (state.running or state.exit_code):
        young = not state.exit_code and now - (state.since or now) < _PATIENCE_WITH_INIT
        return init_blocked(pod, state, Verdict.WAIT if young else None)
    return None


def _image(pod: Pod, state: ContainerState, events: list[Event]) -> Finding:
    image = next((each.image for each in pod.shape.containers if each.name == state.name), "")
    failures = [e for e in events if e.message.startswith("Failed to pull") and image in e.message]
    secrets = [each for each in events if each.reason == "FailedToRetrieveImagePullSecret"]
    said = _quote(pod, failures[-1]) if failures else Quote(pod.ref, state.message, state.waiting)
    trouble = _trouble(_PULL_TROUBLE, said)
    missing = _quote(pod, secrets[-1]) if secrets else None
    named = _PULL_SECRETS.search(missing.text) if missing else None
    fact = ImageNotPulled(
        state.name, image, trouble, said, missing, tuple(named[1].split(", ")) if named else ()
    )
    return _observed(Cause.IMAGE_PULL_FAILED, fact, pod, _PULL_VERDICTS.get(trouble or ""))


def _of_events(pod: Pod, events: list[Event], snapshot: Snapshot) -> Finding:
    progress = [each for each in events if each.reason in (*_PROGRESS_EVENTS, *_SLOW_STEPS)]
    since = progress[-1].last if progress else 0.0
    # A failure that something has succeeded after is history.
    failures = [each for each in events if each.reason in _BLOCKING_EVENTS and each.last >= since]
    if not failures:
        under_way = progress and progress[-1].reason in _SLOW_STEPS
        doing = _quote(pod, progress[-1]) if under_way else None
        return _observed(Cause.STARTING, Starting(pod.node, doing), pod)
    # The kubelet's "timed out waiting" says less than the failure behind it.
    telling = [each for each in failures if "timed out waiting" not in each.message] or failures
    said = _quote(pod, telling[-1])
    if _BLOCKING_EVENTS[said.reason] is Cause.RUNTIME_FAILED:
        return awaited_domain(pod, snapshot) or runtime_failed(pod, said)
    fact, verdict = mount_failure(pod, [_quote(pod, each) for each in telling], snapshot)
    return _observed(Cause.VOLUME_MOUNT_FAILED, fact, pod, verdict)


def _quote(pod: Pod, event: Event) -> Quote:
    return Quote(pod.ref, event.message, event.reason, event.last, event.count)


def _observed(cause: Cause, fact: Fact, pod: Pod, verdict: Verdict | None = None) -> Finding:
    nodes_fault = cause.has(Trait.NODE_FAULT) and verdict is None
    return finding(
        cause,
        fact,
        basis=Basis.OBSERVED,
        verdict=verdict,
        nodes=(pod.node,),
        culprit=Ref("Node", "", pod.node) if nodes_fault else None,
    )
