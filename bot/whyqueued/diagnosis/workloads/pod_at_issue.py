"""The one pod of a workload that is worth describing, or reading the log of."""

from whyqueued.diagnosis.workloads.workload import Workload
from whyqueued.model.pods import Pod
from whyqueued.model.report import PodAtIssue


def pod_at_issue(workload: Workload) -> PodAtIssue | None:
    pod = min((each for each in workload.pods if each.name), key=_rank, default=None)
    if pod is None:
        return None
    failing = next((each for each in pod.states if each.exit_code), None)
    state = failing or next((each for each in pod.states if each.running), None)
    return PodAtIssue(
        name=pod.name,
        has_node=bool(pod.node),
        container=state.name if state else None,
        restarted=bool(failing and failing.restarts and (failing.waiting or failing.running)),
    )


def _rank(pod: Pod) -> tuple[bool, bool, bool, float]:
    """Live pods in trouble, then those with no node, then failed ones; the newest of each."""
    troubled = bool(pod.node and pod.states and not pod.finished)
    return not troubled, not pod.unplaced, pod.phase != "Failed", -(pod.created or 0)
