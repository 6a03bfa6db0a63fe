"""Pools: declared by label selector, else the cloud's node pools, else one for each GPU model."""

from collections import Counter
from collections.abc import Iterable, Mapping

import msgspec

from whyqueued.config.policy import Policy, PoolConfig
from whyqueued.diagnosis.nodes.health import installed_gpus, out_of_service
from whyqueued.model.nodes import Node, NodeState
from whyqueued.model.quantities import count_gpus, is_accelerator
from whyqueued.model.report import PoolGpus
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
    nodes: tuple[str, ...]
    declared: PoolConfig | None


class Pools(msgspec.Struct, frozen=True):
    by_name: Mapping[str, Pool]
    of_node: Mapping[str, str]
    """Every node is in exactly one pool."""


def pools_of(snapshot: Snapshot, policy: Policy) -> Pools:
    declared = [each for each in policy.pools if each.cluster in (None, snapshot.cluster)]
    selecting = [each for each in declared if each.selector]
    key = ("pools", *((each.name, *each.selector.items()) for each in selecting))
    members, of_node = snapshot.node_memo(key, lambda: _members(snapshot, selecting))
    rules = {each.name: each for each in declared}
    names = sorted({*members, *rules})
    return Pools({n: Pool(n, members.get(n, ()), rules.get(n)) for n in names}, of_node)


def gpus_of(states: Iterable[NodeState]) -> tuple[PoolGpus, dict[str, int]]:
    """The totals, and the unavailable GPUs by reason."""
    total = used = 0
    unavailable: Counter[str] = Counter()
    for state in states:
        installed = max(installed_gpus(state.node), state.gpus_used)
        total += installed
        used += state.gpus_used
        if installed == state.gpus_used:
            continue
        if reason := out_of_service(state.node):
            unavailable[reason] += installed - state.gpus_used
        elif lost := installed - max(count_gpus(state.node.allocatable), state.gpus_used):
            unavailable["unhealthy"] += lost
    lost = unavailable.total()
    gpus = PoolGpus(total=total, used=used, unavailable=lost, free=total - used - lost)
    return gpus, dict(sorted(unavailable.items()))


def specification(node: Node) -> str:
    """Such as `8 × NVIDIA-H100 (p5.48xlarge)`."""
    gpus = installed_gpus(node)
    size = f"{gpus} × {node.gpu_model or _accelerator(node) or 'GPU'}"
    if not gpus:
        size = f"{node.capacity.get('cpu', 0) // 1000} CPUs"
    return f"{size} ({node.instance_type})" if node.instance_type else size


def _members(
    snapshot: Snapshot, declared: list[PoolConfig]
) -> tuple[dict[str, tuple[str, ...]], dict[str, str]]:
    of_node = {name: _pool_name(state.node, declared) for name, state in snapshot.nodes.items()}
    members: dict[str, list[str]] = {}
    for node, pool in of_node.items():
        members.setdefault(pool, []).append(node)
    return {pool: tuple(nodes) for pool, nodes in members.items()}, of_node


def _pool_name(node: Node, declared: list[PoolConfig]) -> str:
    for pool in declared:
        if pool.selector.items() <= node.labels.items():
            return pool.name
    named = next((node.labels[key] for key in POOL_LABELS if node.labels.get(key)), None)
    return named or node.gpu_model or _accelerator(node) or "cpu"


def _accelerator(node: Node) -> str | None:
    return min(
        (name for name, n in node.capacity.items() if n and is_accelerator(name)), default=None
    )
