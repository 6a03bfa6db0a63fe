"""Which workloads may be waiting, and since when."""

import re
from collections.abc import Iterable, Iterator

from whyqueued.diagnosis.nodes.health import is_down
from whyqueued.diagnosis.workloads.ownership import by_top_owner, descendants, top_owner
from whyqueued.diagnosis.workloads.workload import Workload
from whyqueued.model.controllers import Controller
from whyqueued.model.pods import Pod, is_daemon
from whyqueued.model.snapshot import Snapshot

# A dump holds many custom objects that never have pods, such as certificates.
_RUNS_PODS = re.compile(r"(Job|Workflow|Workspace|Run)$")
YOUNG_SECONDS = 60
"""Until then, controllers may simply not have got to the work."""
OVERDUE_SECONDS = 600
"""A pod that outstays its grace period by this long is not going to end by itself."""


def waiting_work(
    snapshot: Snapshot, namespaces: Iterable[str] | None = None
) -> list[Pod | Controller]:
    """A quick first pass: only a diagnosis says whether each really waits."""
    among = None if namespaces is None else set(namespaces)
    pods = (pod for pod in _stuck_pods(snapshot) if among is None or pod.namespace in among)
    tops = {ref: top for ref, (top, _) in by_top_owner(snapshot, pods).items()}
    for namespace in snapshot.namespaces(Controller):
        if among is None or namespace in among:
            tops |= {top.ref: top for top in _short_of_pods(snapshot, namespace)}
    return [tops[ref] for ref in sorted(tops) if not tops[ref].finished]


def waiting_since(workload: Workload) -> float | None:
    """The start of this wait, which for a long-lived service is not its creation."""
    pods = [pod for role in workload.pod_sets for pod in (*role.waiting, *role.placed)]
    pending = [pod.created for pod in pods if pod.phase == "Pending" and pod.created]
    earlier = [pod.created for pod in workload.pods if pod.phase != "Pending" and pod.created]
    active = [each.created for each in workload.controllers if not each.finished and each.created]
    if isinstance(workload.top, Controller) and workload.top.separate_runs:
        return min(active[1:], default=workload.top.created)
    if not earlier and not any(each.kind == "ReplicaSet" for each in workload.controllers):
        return workload.top.created or min(pending, default=None)
    return min(pending, default=None) or max([*earlier, *active], default=workload.top.created)


def is_young(workload: Workload, now: float) -> bool:
    since = waiting_since(workload)
    return since is not None and now - since < YOUNG_SECONDS


def _stuck_pods(snapshot: Snapshot) -> Iterator[Pod]:
    yield from snapshot.pods("unplaced")
    yield from (pod for pod in snapshot.pods("troubled") if pod.deleted is None)
    for state in snapshot.nodes.values():
        if state.pods and is_down(state.node):
            yield from (pod for pod in state.pods if not is_daemon(pod))


def _short_of_pods(snapshot: Snapshot, namespace: str) -> Iterator[Pod | Controller]:
    for each in snapshot.all(Controller, namespace):
        if each.finished or each.separate_runs or each.deleted is not None:
            continue
        if each.opaque and not (each.embedded or _RUNS_PODS.search(each.kind)):
            continue
        wanted = sum(pod_set.count for pod_set in each.pod_sets)
        if each.pod_sets and not wanted and not (each.suspended or each.hold):
            continue
        if not each.hold and snapshot.live_pods_of(each) >= max(wanted, 1):
            continue
        below = descendants(snapshot, each)
        alive = sum(isinstance(p, Pod) and not p.finished and p.deleted is None for p in below)
        if each.hold or alive < max(wanted, 1):
            yield top_owner(snapshot, each)
