"""Pods that started and then ended badly."""

import re

from whyqueued.diagnosis.stages.startup import InitBlocked, runtime_failed
from whyqueued.model.causes import Basis, Cause
from whyqueued.model.controllers import Controller
from whyqueued.model.findings import Fact, Finding, Quote, finding
from whyqueued.model.pods import ContainerState, Pod

_REFUSED_BY_NODE = re.compile(r"Admission|^OutOf|TopologyAffinity|NodeAffinity|NodePorts")


class Crashed(Fact, frozen=True):
    pod: str
    state: ContainerState


class KilledForMemory(Fact, frozen=True):
    container: str
    limit: str | None


class Evicted(Fact, frozen=True):
    node: str
    said: Quote


class Failed(Fact, frozen=True):
    said: Quote | None


def exited(pod: Pod) -> Finding | None:
    said = Quote(pod.ref, pod.message, pod.reason)
    if pod.phase == "Failed":
        if _REFUSED_BY_NODE.search(pod.reason):
            return runtime_failed(pod, said)
        disrupted = pod.condition("DisruptionTarget")
        if pod.reason == "Evicted" or (disrupted and disrupted.true):
            said = Quote(pod.ref, disrupted.message) if disrupted and not pod.message else said
            return _observed(Cause.EVICTED, Evicted(pod.node, said))
    ended = [each for each in pod.states if each.exit_code or each.waiting == "CrashLoopBackOff"]
    for state in sorted(ended, key=lambda each: each.exit_reason != "OOMKilled"):
        if state.exit_reason == "OOMKilled":
            limits = next((c.limits for c in pod.shape.containers if c.name == state.name), {})
            limit = (pod.shape.pod_limits | limits).get("memory")
            return _observed(Cause.OUT_OF_MEMORY, KilledForMemory(state.name, limit))
        if state.exit_reason in ("StartError", "ContainerCannotRun"):
            return runtime_failed(pod, Quote(pod.ref, state.message, state.exit_reason))
        if state.init and not any(c.sidecar for c in pod.shape.containers if c.name == state.name):
            return _observed(Cause.INIT_CONTAINER_BLOCKED, InitBlocked(pod.name, state))
        if pod.reason != "DeadlineExceeded":
            return _observed(Cause.CRASHED, Crashed(pod.name, state))
    if pod.phase == "Failed":
        return _observed(Cause.CRASHED, Failed(said if pod.reason or pod.message else None))
    return None


def failed_without_pods(top: Controller) -> Finding:
    condition = top.condition("Failed") or top.condition("FailureTarget")
    text = condition.message or condition.reason if condition else top.message
    return _observed(Cause.CRASHED, Failed(Quote(top.ref, text) if text else None))


def _observed(cause: Cause, fact: Fact) -> Finding:
    return finding(cause, fact, basis=Basis.OBSERVED)
