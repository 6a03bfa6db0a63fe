"""Running pods, summed up by the workload they belong to."""

from collections.abc import Iterable, Sequence

from whyqueued.config.policy import Policy
from whyqueued.diagnosis.identity import owner_of
from whyqueued.diagnosis.ownership import by_top_owner, is_daemon
from whyqueued.model.controllers import Controller
from whyqueued.model.findings import Holder
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import count_gpus, total
from whyqueued.model.snapshot import Snapshot


def holders_of(snapshot: Snapshot, policy: Policy, pods: Iterable[Pod]) -> list[Holder]:
    """Largest first. DaemonSet pods are part of the node, not work."""
    groups = by_top_owner(snapshot, (pod for pod in pods if not is_daemon(pod)))
    holders = [holder(policy, top, members) for top, members in groups.values()]
    return sorted(holders, key=lambda each: (-each.gpus, -each.cpu, -each.memory, each.ref))


def holder(policy: Policy, top: Pod | Controller, pods: Sequence[Pod]) -> Holder:
    held = total([pod.held for pod in pods])
    ends = [_ends_by(top, pod) for pod in pods]
    return Holder(
        ref=top.ref,
        gpus=count_gpus(held),
        cpu=held.get("cpu", 0),
        memory=held.get("memory", 0),
        pods=len(pods),
        owner=owner_of(policy, top, pods),
        since=min((pod.started or pod.created or 0.0 for pod in pods), default=0.0) or None,
        ends_by=None if None in ends else max(filter(None, ends), default=None),
        ending=bool(pods) and all(pod.deleted is not None for pod in pods),
    )


def _ends_by(top: Pod | Controller, pod: Pod) -> float | None:
    bounds = [pod.deleted]
    if pod.shape.time_limit and pod.started:
        bounds.append(pod.started + pod.shape.time_limit)
    if isinstance(top, Controller) and top.time_limit and top.started:
        bounds.append(top.started + top.time_limit)
    return min(filter(None, bounds), default=None)
