"""Queues and gangs."""

from whyqueued.kube.kinds.queues import gangs, kueue_queues, kueue_workloads, volcano
from whyqueued.kube.wire import Kind

KINDS: tuple[Kind, ...] = (
    *kueue_workloads.KINDS,
    *kueue_queues.KINDS,
    *volcano.KINDS,
    *gangs.KINDS,
)
