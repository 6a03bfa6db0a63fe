"""Binds many workloads' pods one at a time, as kube-scheduler does, on copies of the snapshot."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from whyqueued.diagnosis.scheduler.filters.devices.inventory import nodes_with_devices
from whyqueued.diagnosis.scheduler.filters.node_affinity import node_affinity
from whyqueued.diagnosis.scheduler.filters.taints import taints
from whyqueued.diagnosis.scheduler.fit import fit_of
from whyqueued.diagnosis.scheduler.placement import with_bound
from whyqueued.diagnosis.scheduler.preemption import lowest_priority, may_preempt, preemption
from whyqueued.model.devices import ResourceSlice
from whyqueued.model.node_sets import NodeSet
from whyqueued.model.node_tables import allocatable_column, free_column
from whyqueued.model.nodes import NodeState
from whyqueued.model.pods import Pod
from whyqueued.model.snapshot import Snapshot

# The scheduler too scores only some of the nodes that fit, and never fewer than this.
_NODES_SCORED = 100

Score = Callable[[Pod, NodeState], tuple[float, ...]]
"""The node with the highest gets the pod."""


class Binding(NamedTuple):
    pod: Pod
    victims: tuple[Pod, ...] = ()


def least_allocated(pod: Pod, state: NodeState) -> tuple[float]:
    """The default profile's two scores for resources, which look at CPU and memory alone."""
    cpu, memory = (
        (state.free.get(name, 0) - pod.shape.requests.get(name, 0))
        / (state.node.allocatable.get(name) or 1)
        for name in ("cpu", "memory")
    )
    return ((cpu + memory) / 2 + 1 - abs(cpu - memory) / 2,)


class Scheduler:
    """`among` limits the nodes that it binds to. `snapshot` has all that it has bound so far."""

    def __init__(
        self, snapshot: Snapshot, among: Iterable[str] | None = None, score: Score = least_allocated
    ) -> None:
        self.snapshot, self._score = snapshot, score
        self._among = snapshot.index.all if among is None else snapshot.index.all & among
        self._lowest_priority = lowest_priority(snapshot)
        self._with_free: dict[tuple[str, int], int] = {}

    def might_bind(self, pod: Pod) -> bool:
        """A quick test for the many pods that have no chance. Only a no is certain."""
        if self._might_fit(pod):
            return True
        return pod.shape.priority > self._lowest_priority and may_preempt(pod, self.snapshot)

    def schedule(self, pod: Pod) -> Binding | None:
        """Binds the pod, evicting lower priorities if it must and may."""
        snapshot, victims = self.snapshot, tuple[Pod, ...]()
        if nodes := fit_of(pod, snapshot).passing & self._among:
            node = pod.nominated_node if pod.nominated_node in nodes else self._best(pod, nodes)
        elif choice := preemption(pod, snapshot, self._among):
            node, victims = choice.node, choice.victims
            snapshot = snapshot.apply(delete=victims)
        else:
            return None
        bound = replace(pod, node=node, nominated_node="")
        self.snapshot = with_bound(snapshot, fit_of(pod, snapshot), [bound])
        self._with_free.clear()
        return Binding(bound, victims)

    def _might_fit(self, pod: Pod) -> bool:
        """By its size, selectors and tolerations alone."""
        snapshot, bits = self.snapshot, self._among.bits
        if pod.shape.device_claims and snapshot.knows(ResourceSlice):
            bits &= nodes_with_devices(snapshot).bits
        for request in pod.shape.requests.items():
            if (roomy := self._with_free.get(request)) is None:
                roomy = self._with_free[request] = self._nodes_with_free(*request).bits
            if not (bits := bits & roomy):
                return False
        for check in filter(None, (node_affinity(pod, snapshot), taints(pod, snapshot))):
            bits &= ~check.rejected_sets(snapshot.index).nodes.bits
        return bool(bits)

    def _nodes_with_free(self, resource: str, amount: int) -> NodeSet:
        """A device class or a GPU-sharing scheduler may serve a resource that no node lists."""
        if not allocatable_column(self.snapshot, resource).at_least(1):
            return self._among
        return free_column(self.snapshot, resource).at_least(amount)

    def _best(self, pod: Pod, nodes: NodeSet) -> str:
        states = self.snapshot.nodes
        return max(islice(nodes, _NODES_SCORED), key=lambda name: self._score(pod, states[name]))
