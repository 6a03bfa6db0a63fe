"""A scheduler chose a node for the pod, and the step that ties the two together failed."""

import re

from whyqueued.diagnosis.stages.waiting import is_young
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.causes import Basis, Cause, Verdict
from whyqueued.model.findings import Fact, Finding, Quote, finding
from whyqueued.model.pods import Pod
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot

# KAI's binder and HAMi have reasons of their own; kube-scheduler and Volcano say it in the text.
_REASONS = ("BindingError", "BindingFailed")
_FAILED = re.compile(r"binding rejected|running (Pre)?Bind plugin|failed to bind", re.IGNORECASE)
_REFUSALS = ("FailedScheduling", "Unschedulable", "PodUnschedulable")
_WAITS_FOR_A_DISK = '"VolumeBinding"'
_NODE = re.compile(r'to node "?([\w.-]*\w)')
_SIGNS = {
    "reservation": re.compile(r"reservation pod"),
    "lock": re.compile(r"has been locked|node lock"),
    "refused": re.compile(r"admission webhook|is forbidden"),
}


class BindingFailed(Fact, frozen=True):
    node: str | None
    trouble: str | None
    said: Quote


def failed_binding(case: Case) -> Finding | None:
    """KAI writes `Scheduled` before it binds, so that event proves nothing."""
    snapshot = case.snapshot
    for pod_set in () if case.simulated else case.workload.pod_sets:
        if pod_set.waiting and (said := _failure(pod_set.pod, snapshot)):
            named = _NODE.search(said.text)
            node = named[1] if named else None
            trouble = next((name for name, sign in _SIGNS.items() if sign.search(said.text)), None)
            # HAMi binds one pod at a time on a node, and lets go of its lock after five minutes.
            passing = is_young(case.workload, snapshot.now) or (
                trouble == "lock" and said.count < 2
            )
            return finding(
                Cause.RUNTIME_FAILED,
                BindingFailed(node, trouble, said),
                basis=Basis.OBSERVED,
                verdict=Verdict.UNKNOWN if passing else Verdict.NEEDS_ADMIN,
                role=pod_set.name,
                nodes=(node,) if node and node in snapshot.nodes else (),
                culprit=Ref("Scheduler", "", pod_set.pod.shape.scheduler),
            )
    return None


def _failure(pod: Pod, snapshot: Snapshot) -> Quote | None:
    """The latest word on its scheduling, if that is a failed binding."""
    quotes = [Quote(pod.ref, c.message, c.reason, c.since) for c in pod.conditions if not c.true]
    quotes += (
        Quote(pod.ref, e.message, e.reason, e.last, e.count) for e in snapshot.events_about(pod)
    )
    outcomes = [each for each in quotes if _is_failure(each) or each.reason in _REFUSALS]
    last = max(outcomes, key=lambda each: (each.at or 0.0, _is_failure(each)), default=None)
    return last if last and _is_failure(last) and _WAITS_FOR_A_DISK not in last.text else None


def _is_failure(said: Quote) -> bool:
    return said.reason in _REASONS or bool(_FAILED.search(said.text))
