"""Pools: declared by label selector, else the cloud's node pools, else one for each GPU model."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, repeat
from typing import NamedTuple

import msgspec

from whyqueued.config.policy import Policy, PoolConfig
from whyqueued.diagnosis.nodes.health import installed_gpus, out_of_service
from whyqueued.model.caches import ByIdentity, cached_on_nodes
from whyqueued.model.node_sets import NodeSet
from whyqueued.model.node_tables import node_partition
from whyqueued.model.nodes import Node, NodeState
from whyqueued.model.quantities import count_gpus, is_accelerator
from whyqueued.model.report import PoolGpus
from whyqueued.model.shared_gpus import registered, replicas_of
from whyqueued.model.snapshot import Snapshot

POOL_LABELS = (
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
    "karpenter.sh/nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "cce.cloud.com/cce-nodepool",
)


class Pool(msgspec.Struct, frozen=True):
    name: str
    members: NodeSet
    declared: PoolConfig | None

    @property
    def nodes(self) -> tuple[str, ...]:
        return self.members.names


class Pools(msgspec.Struct, frozen=True):
    by_name: Mapping[str, Pool]
    of_node: Mapping[str, str]
    """Every node is in exactly one pool."""

    def holding(self, nodes: NodeSet) -> list[Pool]:
        """The pools that any of `nodes` are in, the one with most of them first."""
        counted = [(len(pool.members & nodes), pool) for pool in self.by_name.values()]
        return [pool for count, pool in sorted(counted, key=lambda each: -each[0]) if count]


def pools_of(snapshot: Snapshot, policy: Policy) -> Pools:
    return _pools(snapshot, snapshot.cluster, ByIdentity(policy.pools))


@cached_on_nodes
def _pools(snapshot: Snapshot, cluster: str, configured: ByIdentity[Sequence[PoolConfig]]) -> Pools:
    rules = {each.name: each for each in configured.value if each.cluster in (None, cluster)}
    selectors = tuple(
        (n, frozenset(each.selector.items())) for n, each in rules.items() if each.selector
    )
    members, none = _by_pool(snapshot, selectors).groups, snapshot.index.none
    names = sorted({*members, *rules})
    return Pools(
        {name: Pool(name, members.get(name, none), rules.get(name)) for name in names},
        dict(chain.from_iterable(zip(each.names, repeat(n)) for n, each in members.items())),
    )


def gpus_of(states: Iterable[NodeState]) -> tuple[PoolGpus, dict[str, int]]:
    """The totals, and the unavailable GPUs by reason."""
    return _summed(Counter(map(_node_gpus, states)))


def gpus_on(snapshot: Snapshot, nodes: NodeSet) -> tuple[PoolGpus, dict[str, int]]:
    """`gpus_of` these nodes, without visiting each."""
    return _summed({gpus: len(each & nodes) for gpus, each in _by_gpus(snapshot).groups.items()})


class _NodeGpus(NamedTuple):
    installed: int
    used: int
    unavailable: int
    reason: str


def _node_gpus(state: NodeState) -> _NodeGpus:
    node, used = state.node, state.gpus_used
    installed = max(installed_gpus(node), used)
    if installed > used and (reason := out_of_service(node)):
        return _NodeGpus(installed, used, installed - used, reason)
    lost = installed - max(count_gpus(node.allocatable), used) if installed > used else 0
    return _NodeGpus(installed, used, lost, "unhealthy")


_by_gpus = node_partition(_node_gpus)


def _summed(counts: Mapping[_NodeGpus, int]) -> tuple[PoolGpus, dict[str, int]]:
    total = used = 0
    unavailable: Counter[str] = Counter()
    for each, nodes in counts.items():
        total += each.installed * nodes
        used += each.used * nodes
        if each.unavailable and nodes:
            unavailable[each.reason] += each.unavailable * nodes
    lost = unavailable.total()
    gpus = PoolGpus(total=total, used=used, unavailable=lost, free=total - used - lost)
    return gpus, dict(sorted(unavailable.items()))


def specification(node: Node) -> str:
    """Such as `8 × NVIDIA-H100 (p5.48xlarge)`."""
    shared, replicas = registered(node), replicas_of(node)
    gpus = (shared and len(shared[1])) or (replicas and replicas.cards) or installed_gpus(node)
    size = f"{gpus} × {node.gpu_model or _accelerator(node) or 'GPU'}"
    if not gpus:
        size = f"{node.capacity.get('cpu', 0) // 1000} CPUs"
    return f"{size} ({node.instance_type})" if node.instance_type else size


@node_partition
def _by_pool(
    state: NodeState, selectors: tuple[tuple[str, frozenset[tuple[str, str]]], ...]
) -> str:
    node = state.node
    for name, selector in selectors:
        if node.labels.items() >= selector:
            return name
    named = next((node.labels[key] for key in POOL_LABELS if node.labels.get(key)), None)
    return named or node.gpu_model or _accelerator(node) or "cpu"


def _accelerator(node: Node) -> str | None:
    return min(
        (name for name, n in node.capacity.items() if n and is_accelerator(name)), default=None
    )
