"""Every filter, by the name of its constraint, in the order in which a report counts them."""

from collections.abc import Callable

from whyqueued.diagnosis.scheduler.filters import devices, volumes
from whyqueued.diagnosis.scheduler.filters.check import Filter
from whyqueued.diagnosis.scheduler.filters.host_ports import host_ports
from whyqueued.diagnosis.scheduler.filters.node_affinity import node_affinity
from whyqueued.diagnosis.scheduler.filters.pod_affinity import (
    others_anti_affinity,
    own_anti_affinity,
    pod_affinity,
    unseen_namespaces,
)
from whyqueued.diagnosis.scheduler.filters.resources import resources, shared_cards, unseen_pods
from whyqueued.diagnosis.scheduler.filters.spread import fixed_spread, own_spread
from whyqueued.diagnosis.scheduler.filters.taints import taints

RESOURCES = "free resources"
REPELLED = "other pods' anti-affinity"

FILTERS: dict[str, Filter] = {
    "node selector": node_affinity,
    "taints and node health": taints,
    **volumes.FILTERS,
    **devices.FILTERS,
    "pod affinity": pod_affinity,
    "pod anti-affinity": own_anti_affinity,
    REPELLED: others_anti_affinity,
    "topology labels": fixed_spread,
    "topology spread": own_spread,
    "host ports": host_ports,
    RESOURCES: resources,
    "shares of a GPU": shared_cards,
    "unreadable pods": unseen_pods,
    "unreadable namespaces": unseen_namespaces,
}


def register_filter(constraint: str, check: Filter) -> Callable[[], object]:
    """Call it before any snapshot is judged. Returns a function that removes the filter again."""
    if constraint in FILTERS:
        raise ValueError(f"there is already a filter named {constraint!r}")
    FILTERS[constraint] = check
    return lambda: FILTERS.pop(constraint)
