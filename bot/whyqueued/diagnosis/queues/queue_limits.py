"""The `QuotaTree` of a scheduler whose queues have upper limits, and whose work is in PodGroups."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from math import inf
from typing import NamedTuple

from whyqueued.diagnosis.queues.entries import owners_of
from whyqueued.diagnosis.queues.quota_tree import GpuQuota, QueueEntry, QuotaNode, QuotaTree
from whyqueued.diagnosis.workloads.ownership import by_top_owner
from whyqueued.model.pods import Pod
from whyqueued.model.records import Record
from whyqueued.model.snapshot import Snapshot

_TOP = QuotaNode("/", None, {"": GpuQuota(inf, lending_limit=0)})


class GpuPodGroup(NamedTuple):
    record: Record
    pods: Sequence[Pod]
    priority: int
    minimum: int = 0
    """The GPUs that it waits for even while it has no pods."""


class LimitedQueue(NamedTuple):
    ancestors: Sequence[str]
    """The nearest first."""
    limit: float
    allocated: float
    """By its own account, which counts shares of a card and pods that were not read."""
    groups: Sequence[GpuPodGroup]
    weight: float
    active: bool = True


def tree_of_limits(
    snapshot: Snapshot,
    system: str,
    queues: Mapping[str, LimitedQueue],
    resource: str,
    *,
    reserves: bool,
) -> QuotaTree:
    """No queue owns any GPUs here: each borrows from above, up to its limit."""
    entries, held = {}, dict.fromkeys(queues, 0)
    for name, queue in queues.items():
        most = min(queues[each].limit for each in (name, *queue.ancestors))
        entries[name] = tuple(_entries(snapshot, queue.groups, resource, most))
        for each in (name, *queue.ancestors):
            held[each] += sum(entry.gpus for entry in entries[name] if entry.admitted)
    nodes = {_TOP.name: _TOP}
    for name, queue in queues.items():
        # Nothing is known of when the rest is given back.
        limit = max(queue.limit - max(queue.allocated - held[name], 0), 0)
        parent = next(iter(queue.ancestors), _TOP.name)
        if parent != _TOP.name and name in queues[parent].ancestors:
            parent = _TOP.name  # Queues may name one another as parents.
        quotas, weight = {"": GpuQuota(0, limit)}, max(queue.weight, 1)
        nodes[name] = QuotaNode(name, parent, quotas, active=queue.active, weight=weight)
    return QuotaTree(system, nodes, {}, entries, reserves)


def _entries(
    snapshot: Snapshot, groups: Iterable[GpuPodGroup], resource: str, most: float
) -> Iterator[QueueEntry]:
    for record, members, priority, minimum in groups:
        by_owner = {ref: pods for ref, (_, pods) in by_top_owner(snapshot, members).items()}
        for owner, pods in (by_owner or {owners_of(snapshot, record)[0]: []}).items():
            gpus = [(pod, pod.held.get(resource, 0)) for pod in pods if not pod.finished]
            held = sum(each for pod, each in gpus if pod.node)
            pending = sum(each for pod, each in gpus if pod.unplaced)
            # Pods above a group's minimum take turns within the limit.
            asked = int(min(pending, max(most, minimum))) if minimum else pending
            if len(by_owner) < 2:
                asked = max(asked, minimum - held)
            entry = partial(
                QueueEntry, owner, priority=priority, flavors=("",), queued=record.created
            )
            if held:
                yield entry(held, admitted=True, flavor="")
            if asked > 0:
                yield entry(asked, admitted=False)
