"""The work that holds GPUs on the nodes."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import NamedTuple

from whyqueued.config.policy import Policy
from whyqueued.diagnosis.nodes.pools import pools_of
from whyqueued.diagnosis.outlook.forecast.line import Binding
from whyqueued.diagnosis.outlook.job_records import time_limit
from whyqueued.diagnosis.workloads.holders import abandons_pods
from whyqueued.diagnosis.workloads.identity import owner_of
from whyqueued.diagnosis.workloads.ownership import by_top_owner
from whyqueued.model.caches import ByIdentity, cached_on_snapshot
from whyqueued.model.controllers import Controller, WorkType
from whyqueued.model.history import JobRecord
from whyqueued.model.node_tables import node_table
from whyqueued.model.nodes import NodeState
from whyqueued.model.pods import Pod, is_daemon
from whyqueued.model.quantities import count_gpus
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot

# Kubernetes' default grace period.
_TO_TERMINATE = 30.0


class Running(NamedTuple):
    record: JobRecord
    bindings: tuple[Binding, ...]
    time_left: float | None
    """Where the objects settle it. Otherwise it is drawn from like jobs."""


@cached_on_snapshot
def running_work(snapshot: Snapshot, policy: ByIdentity[Policy]) -> Mapping[Ref, Running]:
    on_nodes, position = _gpu_pods(snapshot), snapshot.index.position
    pool_of = pools_of(snapshot, policy.value).of_node
    pods = (pod for name in snapshot.nodes for pod in on_nodes.get(name, ()))
    found = {}
    for ref, (top, members) in by_top_owner(snapshot, pods).items():
        bindings = tuple([(position[pod.node], *amounts(pod.held)) for pod in members])
        started = min([pod.started or pod.created or 0.0 for pod in members])
        record = JobRecord(
            name=ref.name,
            namespace=ref.namespace,
            gpus=sum([each[1] for each in bindings]),
            submitted=min(top.created or started, started),
            started=started,
            pool=pool_of[members[0].node],
            owner=owner_of(policy.value, top, members) or "",
            replicas=len(members),
            limit=time_limit(top, members[:1]),
        )
        found[ref] = Running(record, bindings, settled_run_time(top, members))
    return found


def amounts(requests: Mapping[str, int]) -> tuple[int, int, int]:
    return count_gpus(requests), requests.get("cpu", 0), requests.get("memory", 0)


def settled_run_time(top: Pod | Controller, pods: Sequence[Pod] = ()) -> float | None:
    """A server never finishes, and neither do pods that a finished owner has left behind."""
    if pods and all(pod.deleted is not None for pod in pods):
        return _TO_TERMINATE
    serves = isinstance(top, Controller) and top.work_type is WorkType.INFERENCE
    return inf if serves or abandons_pods(top) else _TO_TERMINATE if top.finished else None


@node_table
def _gpu_pods(state: NodeState) -> list[Pod]:
    pods = state.pods if state.gpus_used else ()
    return [pod for pod in pods if count_gpus(pod.held) and not is_daemon(pod)]
