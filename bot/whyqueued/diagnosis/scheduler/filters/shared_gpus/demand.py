"""Which scheme, if any, decides on a pod's GPUs, and on which nodes."""

from whyqueued.diagnosis.scheduler.filters.shared_gpus.ledger import Wishes
from whyqueued.model.caches import cached_on_nodes, cached_on_snapshot
from whyqueued.model.gangs import KaiQueue
from whyqueued.model.node_tables import node_column
from whyqueued.model.nodes import NodeState
from whyqueued.model.pods import DEFAULT_SCHEDULER, Pod
from whyqueued.model.records import Value
from whyqueued.model.shared_gpus import (
    KAI_SCHEDULERS,
    NVIDIA_GPU,
    RESOURCE_NAMES,
    Scheme,
    Share,
    kai_share,
    registered,
    shares_asked,
)
from whyqueued.model.snapshot import Snapshot

_HAMI_PRIORITY = "nvidia.com/priority"


class Demand(Value, frozen=True):
    scheme: Scheme
    shares: tuple[Share, ...]
    wishes: Wishes
    nodes: frozenset[str]
    """Where it is judged card by card. Elsewhere it needs plain `resource`."""
    exclusive: bool = False
    """The scheme refuses every other node."""

    @property
    def resource(self) -> str:
        names = RESOURCE_NAMES.get(self.scheme)
        return names.cards if names else NVIDIA_GPU

    @property
    def parts(self) -> tuple[str, ...]:
        """Resource names that describe a share, and that no node need offer."""
        names = RESOURCE_NAMES.get(self.scheme)
        return (*names.parts, _HAMI_PRIORITY) if names else ()


def demand_of(pod: Pod, snapshot: Snapshot) -> Demand | None:
    requests, scheduler = pod.shape.requests, pod.shape.scheduler
    if scheduler in KAI_SCHEDULERS and (share := kai_share(pod)):
        return Demand("KAI", (share,), Wishes(), _nodes_of(snapshot)["KAI"])
    for scheme, names in RESOURCE_NAMES.items():
        if (nodes := _nodes_of(snapshot)[scheme]) and (shares := shares_asked(pod, scheme)):
            # HAMi's webhook takes over pods that name no scheduler, so a template need not.
            exclusive = "hami" in scheduler or any(name in requests for name in names.parts)
            if scheme != "HAMi" or exclusive or scheduler == DEFAULT_SCHEDULER:
                return Demand(scheme, shares, Wishes.of(pod, scheme), nodes, exclusive)
    if NVIDIA_GPU in requests and (nodes := _misreserved(snapshot)):
        return Demand("KAI", (Share(requests[NVIDIA_GPU]),), Wishes(), nodes)
    return None


@cached_on_nodes
def _nodes_of(snapshot: Snapshot) -> dict[Scheme, frozenset[str]]:
    """A node whose device plugin offers nothing is left to the filter for plain resources."""
    found: dict[Scheme, set[str]] = {"HAMi": set(), "Volcano vGPU": set(), "KAI": set()}
    for name, state in snapshot.nodes.items():
        scheme: Scheme = each[0] if (each := registered(state.node)) else "KAI"
        names = RESOURCE_NAMES.get(scheme)
        if state.node.allocatable.get(names.cards if names else NVIDIA_GPU):
            found[scheme].add(name)
    return {scheme: frozenset(names) for scheme, names in found.items()}


@cached_on_snapshot
def _misreserved(snapshot: Snapshot) -> frozenset[str]:
    """Nodes whose free GPUs mislead, as after a simulation has placed or stopped a fraction.

    KAI keeps one reservation pod on each shared card, for as long as a fraction is on it.
    """
    if next(iter(snapshot.all(KaiQueue)), None) is None:
        return frozenset()
    return _nodes_of(snapshot)["KAI"].intersection(_reservations_differ(snapshot).at_least(1))


@node_column
def _reservations_differ(state: NodeState) -> int:
    shared: set[int | None] = set()
    reserved: set[int] = set()
    for pod in state.pods:
        if pod.annotations and kai_share(pod):
            shared.update([use.card for use in pod.cards] or [None])
        elif pod.cards:
            reserved.update(use.card for use in pod.cards)
    return int(shared != reserved)
