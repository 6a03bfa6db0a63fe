"""Pods that started and then ended badly."""

import re

from whyqueued.diagnosis.stages.startup import (
    failed_to_start,
    init_blocked,
    memory_limit,
    runtime_failed,
)
from whyqueued.model.causes import Basis, Cause
from whyqueued.model.controllers import Controller
from whyqueued.model.findings import Fact, Finding, Quote, finding
from whyqueued.model.pods import ContainerState, Pod
from whyqueued.model.snapshot import Snapshot

_REFUSED_BY_NODE = re.compile(r"Admission|^OutOf|TopologyAffinity|NodeAffinity|NodePorts")
_ENDED_BY_NODE = ("Evicted", "Terminated", "Shutdown", "NodeShutdown", "Preempting")
_OUT_OF_TIME = "DeadlineExceeded"
_KILLED_BY_PROBE = re.compile(r"Container (\S+) failed (liveness|startup) probe")


class Crashed(Fact, frozen=True):
    pod: str
    state: ContainerState
    probe: str | None
    """The health check for which the node killed it."""


class KilledForMemory(Fact, frozen=True):
    container: str
    limit: str | None


class Evicted(Fact, frozen=True):
    node: str
    said: Quote


class Failed(Fact, frozen=True):
    said: Quote | None
    out_of_time: bool = False


def exited(pod: Pod, snapshot: Snapshot) -> Finding | None:
    said = Quote(pod.ref, pod.message, pod.reason)
    if pod.phase == "Failed":
        if _REFUSED_BY_NODE.search(pod.reason):
            return runtime_failed(pod, said)
        disrupted = pod.condition("DisruptionTarget")
        if pod.reason in _ENDED_BY_NODE or (disrupted and disrupted.true):
            said = Quote(pod.ref, disrupted.message) if disrupted and not pod.message else said
            return _observed(Cause.EVICTED, Evicted(pod.node, said))
    ended = [each for each in pod.states if each.exit_code or each.waiting == "CrashLoopBackOff"]
    for state in sorted(ended, key=lambda each: each.exit_reason != "OOMKilled"):
        if state.exit_reason == "OOMKilled":
            fact = KilledForMemory(state.name, memory_limit(pod, state.name))
            return _observed(Cause.OUT_OF_MEMORY, fact)
        if failure := failed_to_start(pod, state):
            return failure
        if state.init and not any(c.sidecar for c in pod.shape.containers if c.name == state.name):
            return init_blocked(pod, state)
        if pod.reason != _OUT_OF_TIME:
            return _observed(Cause.CRASHED, Crashed(pod.name, state, _probe(pod, state, snapshot)))
    if pod.phase == "Failed":
        failed = Failed(said if pod.reason or pod.message else None, pod.reason == _OUT_OF_TIME)
        return _observed(Cause.CRASHED, failed)
    return None


def failed_without_pods(top: Controller) -> Finding:
    condition = top.condition("Failed") or top.condition("FailureTarget")
    text = condition.message or condition.reason if condition else top.message
    out_of_time = condition is not None and condition.reason == _OUT_OF_TIME
    return _observed(Cause.CRASHED, Failed(Quote(top.ref, text) if text else None, out_of_time))


def _probe(pod: Pod, state: ContainerState, snapshot: Snapshot) -> str | None:
    kills = (_KILLED_BY_PROBE.match(each.message) for each in snapshot.events_about(pod))
    return next((kill[2] for kill in kills if kill and kill[1] == state.name), None)


def _observed(cause: Cause, fact: Fact) -> Finding:
    return finding(cause, fact, basis=Basis.OBSERVED)
