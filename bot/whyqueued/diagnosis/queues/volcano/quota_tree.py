"""Volcano's queues as the tree that a forecast steps over."""

from math import inf

from whyqueued.diagnosis.queues.queue_limits import GpuPodGroup, LimitedQueue, tree_of_limits
from whyqueued.diagnosis.queues.quota_tree import QuotaTree
from whyqueued.diagnosis.queues.view import cached_on_view
from whyqueued.diagnosis.queues.volcano.state import SYSTEM, Gang, Volcano
from whyqueued.model.quantities import is_accelerator
from whyqueued.model.shared_gpus import NVIDIA_GPU
from whyqueued.model.volcano import VolcanoQueue


@cached_on_view
def quota_tree_of(volcano: Volcano) -> QuotaTree:
    """Of several kinds of GPU, the one that the cluster has most of."""
    kinds = sorted(filter(is_accelerator, volcano.total))
    resource = max(kinds, key=volcano.total.__getitem__, default=NVIDIA_GPU)
    queues = {name: _limited(volcano, each, resource) for name, each in volcano.queues.items()}
    reserves = volcano.settings.limits_at_enqueue
    return tree_of_limits(volcano.snapshot, SYSTEM, queues, resource, reserves=reserves)


def _limited(volcano: Volcano, queue: VolcanoQueue, resource: str) -> LimitedQueue:
    ceiling, settings = volcano.ceiling(queue, resource), volcano.settings
    gangs = sorted(volcano.gangs.get(queue.name, ()), key=volcano.rank)
    return LimitedQueue(
        ancestors=[each.name for each in volcano.ancestry(queue)[1:]],
        # The cluster's size is for the nodes to enforce, since a what-if may add some.
        limit=ceiling.amount if settings.limits_queues and ceiling.setting != "cluster" else inf,
        allocated=volcano.load(queue).allocated.get(resource, 0),
        groups=[_group(volcano, each, resource) for each in gangs],
        weight=queue.weight,
        active=queue.state == "Open" or settings.ignores_closed_queues,
    )


def _group(volcano: Volcano, gang: Gang, resource: str) -> GpuPodGroup:
    group = gang.group
    priority = volcano.priority(group) if "priority" in volcano.settings.job_order else 0
    minimum = group.min_resources.get(resource, 0) if gang.waits else 0
    return GpuPodGroup(group, gang.members, priority, minimum)
