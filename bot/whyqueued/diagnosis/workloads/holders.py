"""Running pods, summed up by the workload they belong to."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from whyqueued.config.policy import Policy
from whyqueued.diagnosis.workloads.gpu_counts import indirect_gpus
from whyqueued.diagnosis.workloads.identity import owner_of
from whyqueued.diagnosis.workloads.ownership import by_top_owner, descendants
from whyqueued.model.controllers import Controller
from whyqueued.model.findings import Holder
from whyqueued.model.insights import Insights
from whyqueued.model.pods import Pod, is_daemon
from whyqueued.model.quantities import count_gpus, is_accelerator, total
from whyqueued.model.snapshot import Snapshot

IDLE_BELOW = 0.1
"""Mean GPU utilisation under which work counts as idle."""
# Young work may still be loading its data.
_SETTLING_SECONDS = 3600
_A_GPU = re.compile("gpu|mig-", re.IGNORECASE)


def holders_of(
    snapshot: Snapshot, policy: Policy, pods: Iterable[Pod], short: str = ""
) -> list[Holder]:
    """Largest first, in the resource that is `short`. DaemonSet pods are part of the node."""
    groups = by_top_owner(snapshot, (pod for pod in pods if not is_daemon(pod)))
    holders = []
    for top, members in groups.values():
        found = holder(policy, top, members)
        more = indirect_gpus(((pod, 1) for pod in members), snapshot)
        if short:
            found = sized_in(short, sum(pod.held.get(short, 0) for pod in members), found)
        holders.append(replace(found, gpus=found.gpus + more) if more else found)
    return sorted(
        holders, key=lambda h: (-h.short[1] if h.short else 0, -h.gpus, -h.cpu, -h.memory, h.ref)
    )


def holder(policy: Policy, top: Pod | Controller, pods: Sequence[Pod]) -> Holder:
    held = total([pod.held for pod in pods])
    ends = [_ends_by(top, pod) for pod in pods]
    staying = any(pod.deleted is None and not pod.finished for pod in pods)
    return Holder(
        ref=top.ref,
        gpus=count_gpus(held),
        accelerator=next((r for r in held if is_accelerator(r) and not _A_GPU.search(r)), ""),
        cpu=held.get("cpu", 0),
        memory=held.get("memory", 0),
        pods=len(pods),
        owner=owner_of(policy, top, pods),
        since=min((pod.started or pod.created or 0.0 for pod in pods), default=0.0) or None,
        ends_by=None if None in ends else max(filter(None, ends), default=None),
        ending=bool(pods) and all(pod.deleted is not None for pod in pods),
        abandoned=staying and abandons_pods(top),
    )


def abandons_pods(top: Pod | Controller) -> bool:
    """Such as a RayJob that keeps its cluster, or a training job with `cleanPodPolicy: None`."""
    if not isinstance(top, Controller) or not top.finished or top.deleted is not None:
        return False
    # Kubernetes itself stops the pods of a Job that has ended.
    return top.cleans_up_after is None and top.group != "batch"


def sized_in(resource: str, amount: int, work: Holder) -> Holder:
    """Whoever lacks memory wants to know who holds memory, not how many GPUs they have."""
    return work if is_accelerator(resource) else replace(work, short=(resource, amount))


def with_utilization(workload: Holder, snapshot: Snapshot, insights: Insights) -> Holder:
    """The mean over its GPUs, of the pods that have samples."""
    if not insights.gpu_utilization or not workload.gpus:
        return workload
    top = snapshot.resolve(workload.ref)
    family = [top, *descendants(snapshot, top)] if top else []
    pods = [each for each in family if isinstance(each, Pod) and each.node and not each.finished]
    gpus = {(pod.namespace, pod.name): n for pod in pods if (n := count_gpus(pod.held))}
    gpus = {pod: n for pod, n in gpus.items() if pod in insights.gpu_utilization}
    if not gpus:
        return workload
    busy = sum(insights.gpu_utilization[pod] * n for pod, n in gpus.items())
    return replace(workload, gpu_utilization=busy / sum(gpus.values()))


def is_idle(workload: Holder, now: float) -> bool:
    settled = workload.since is not None and now - workload.since >= _SETTLING_SECONDS
    return (
        settled and workload.gpu_utilization is not None and workload.gpu_utilization < IDLE_BELOW
    )


def _ends_by(top: Pod | Controller, pod: Pod) -> float | None:
    bounds = [pod.deleted]
    if pod.shape.time_limit and pod.started:
        bounds.append(pod.started + pod.shape.time_limit)
    if isinstance(top, Controller) and top.finished:
        if top.ended and top.cleans_up_after is not None:
            bounds.append(top.ended + top.cleans_up_after)
    elif isinstance(top, Controller) and top.time_limit and top.started:
        bounds.append(top.started + top.time_limit)
    return min(filter(None, bounds), default=None)
