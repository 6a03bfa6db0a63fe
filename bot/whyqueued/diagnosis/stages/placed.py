"""What is wrong with the pods that have had a node, causes before their effects."""

from collections.abc import Iterator

from msgspec.structs import replace

from whyqueued.diagnosis import queues
from whyqueued.diagnosis.stages.exited import exited, failed_without_pods
from whyqueued.diagnosis.stages.refusals import refusals
from whyqueued.diagnosis.stages.startup import InitBlocked, startup
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.suspicious_requests import tiny_memory
from whyqueued.model.causes import Cause, Stage, Verdict
from whyqueued.model.controllers import Controller, Progress
from whyqueued.model.findings import Finding

# Operators add these, and some give up and try again while their peer is away.
_WAIT_FOR_A_PEER = ("init-pytorch", "wait-gcs-ready")


def on_their_nodes(case: Case) -> list[Finding]:
    workload = case.workload
    found = [
        tiny_memory(pod, replace(each, role=pod_set.name))
        for pod_set in workload.pod_sets
        for pod in pod_set.placed
        if (each := startup(pod, case.snapshot) or exited(pod, case.snapshot))
    ]
    # A failed pod is history once another has taken its place.
    if all(map(_awaits_peers, found)) and not any(pod_set.waiting for pod_set in workload.pod_sets):
        alive = any(pod_set.placed for pod_set in workload.pod_sets)
        if not alive or any(pod_set.missing for pod_set in workload.pod_sets):
            found += list(_failures(case))[:1]
    if workload.needed or not all(map(_awaits_peers, found)):
        found = [replace(f, verdict=Verdict.WAIT) if _awaits_peers(f) else f for f in found]
    order = list(Stage)
    found.sort(key=lambda f: (_awaits_peers(f), f.verdict is Verdict.WAIT, order.index(f.stage)))
    by_cause: dict[Cause, Finding] = {}
    for each in found:
        by_cause.setdefault(each.cause, each)
    return list(by_cause.values())


def why_ended(case: Case) -> list[Finding]:
    """Nothing, for work that succeeded."""
    top = case.workload.top
    if isinstance(top, Controller) and top.progress is not Progress.FAILED:
        return []
    found = queues.why_ended(case) or list(_failures(case))[:1] or refusals(case)
    return found or ([failed_without_pods(top)] if isinstance(top, Controller) else [])


def _awaits_peers(found: Finding) -> bool:
    """An init container that merely runs on may be waiting for the job's other pods."""
    if not isinstance(found.fact, InitBlocked):
        return False
    state = found.fact.state
    is_waiter = state.name in _WAIT_FOR_A_PEER and state.exit_reason != "OOMKilled"
    return is_waiter or not state.exit_code


def _failures(case: Case) -> Iterator[Finding]:
    for pod in sorted(case.workload.pods, key=lambda pod: pod.created or 0.0, reverse=True):
        if pod.phase == "Failed" and pod.deleted is None and (found := exited(pod, case.snapshot)):
            yield tiny_memory(pod, found)
