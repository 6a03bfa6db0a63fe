"""A cluster's nodes and quotas as a `Capacity`, and what pods ask of them as a `Shape`."""

from collections.abc import Iterable, Sequence
from math import ceil, inf

from whyqueued.config.policy import Policy
from whyqueued.diagnosis.nodes.health import out_of_service
from whyqueued.diagnosis.nodes.pools import pools_of
from whyqueued.diagnosis.outlook.forecast.line import (
    NONE,
    Capacity,
    Flavor,
    GpuQuota,
    NodeRoom,
    Pods,
    Shape,
)
from whyqueued.diagnosis.outlook.forecast.running import amounts
from whyqueued.diagnosis.queues.quota_tree import QuotaTree
from whyqueued.model.history import JobRecord
from whyqueued.model.node_sets import NodeSet
from whyqueued.model.node_tables import by_label, node_column, node_partition, node_table
from whyqueued.model.nodes import NodeState
from whyqueued.model.quantities import count_gpus
from whyqueued.model.snapshot import Snapshot

_NO_ROOM = NodeRoom(0)


class CapacityBuilder:
    """Gives quotas, queues and shapes their positions as they are first asked for."""

    def __init__(self, snapshot: Snapshot, policy: Policy, trees: Iterable[QuotaTree]) -> None:
        self.snapshot, self._pools = snapshot, pools_of(snapshot, policy).by_name
        self.trees = {name: tree for tree in reversed(list(trees)) for name in tree.entries}
        """By the name of each queue. Of two systems that have one name, the first keeps it."""
        self.places = bool(snapshot.nodes) and snapshot.sees_all_pods
        """Without a full view of the nodes, only quota is played out."""
        self.quotas: list[GpuQuota] = []
        self.shapes: dict[Shape, int] = {}
        self._queues = {name: position for position, name in enumerate(self.trees)}
        self._quotas: dict[tuple[str, str, str, bool], int] = {}
        self.gpu_nodes = usable_gpus(snapshot).at_least(1)

    def free_now(self) -> Capacity:
        rooms = _free_room(self.snapshot)
        return self.capacity([rooms.get(name, _NO_ROOM) for name in self.snapshot.index.names])

    def capacity(self, rooms: Sequence[NodeRoom]) -> Capacity:
        strict = tuple(tree.nodes[name].strict for name, tree in self.trees.items())
        # The scheduler's scoring is not in the API. One that packs leaves some node empty.
        fill = _by_fill(self.snapshot).groups
        spreads = "empty" not in fill and len(fill.get("partly", ())) > 1
        return Capacity(tuple(rooms), tuple(self.quotas), strict, spreads)

    def add_quota(self, quota: GpuQuota) -> int:
        self.quotas.append(quota)
        return len(self.quotas) - 1

    def quota_of(self, tree: QuotaTree, name: str, flavor: str, placed: bool = False) -> int:
        """That of a queue or a cohort, with all above it. What is `placed` is counted apart."""
        if (key := (tree.system, name, flavor, placed)) not in self._quotas:
            node = tree.nodes[name]
            parent = self.quota_of(tree, node.parent, flavor, placed) if node.parent else NONE
            nominal, *limits = node.quotas.get(flavor, (0, None, None))
            borrowing, lending = (inf if each is None else each for each in limits)
            quota = GpuQuota(nominal or 0, parent, borrowing, lending, node.weight or 1)
            self._quotas[key] = self.add_quota(quota)
        return self._quotas[key]

    def quotas_of(self, tree: QuotaTree, queue: str, flavor: str) -> tuple[int, int]:
        """What its work is charged to when admitted and when placed. Either may be `NONE`."""
        places = tree.nodes[queue].weight is not None
        return (
            self.quota_of(tree, queue, flavor) if tree.reserves else NONE,
            self.quota_of(tree, queue, flavor, placed=True) if places else NONE,
        )

    def include_all_quotas(self) -> None:
        """A queue that nobody uses still lends to its cohort."""
        for name, tree in self.trees.items():
            for flavor in tree.nodes[name].quotas:
                self.quota_of(tree, name, flavor)

    def flavor_nodes(self, tree: QuotaTree, flavor: str) -> NodeSet:
        nodes = self.gpu_nodes
        for key, value in tree.flavors.get(flavor, {}).items():
            nodes &= by_label(self.snapshot, key).groups.get(value, ())
        return nodes

    def shape(
        self,
        gpus: float,
        pods: Sequence[Pods],
        queue: str = "",
        flavors: Sequence[str] = (),
        other_quotas: tuple[int, ...] = (),
        gang: bool = False,
    ) -> int:
        """`flavors` are those of `queue` that it may be given."""
        pods = pods if self.places else ()
        if (tree := self.trees.get(queue)) is None:
            shape = Shape(gpus, (Flavor(NONE, tuple(pods)),), NONE, other_quotas, gang)
        elif tree.nodes[queue].weight is not None:
            admitted, placed = self.quotas_of(tree, queue, "")
            anywhere = (Flavor(admitted, tuple(pods)),) if tree.nodes[queue].active else ()
            shape = Shape(gpus, anywhere, self._queues[queue], other_quotas, gang, placed)
        else:
            options = tuple(
                Flavor(
                    self.quota_of(tree, queue, name), _within(pods, self.flavor_nodes(tree, name))
                )
                for name in (flavors if tree.nodes[queue].active else ())
            )
            shape = Shape(gpus, options, self._queues[queue], other_quotas, gang)
        return self.shapes.setdefault(shape, len(self.shapes))

    def nodes_for(self, record: JobRecord) -> NodeSet:
        """Those of its pool or, if no pool has that name, all."""
        pool = self._pools.get(record.pool)
        return (pool.members & self.gpu_nodes if pool else None) or self.gpu_nodes

    def shape_of_record(self, record: JobRecord, nodes: NodeSet, largest_pod: float = inf) -> int:
        """The ledger keeps no selectors, so a job is taken to run on any of `nodes`."""
        largest_pod = min(largest_pod, usable_gpus(self.snapshot).most(nodes) or inf)
        each = ceil(min(record.gpus / max(record.replicas, 1), largest_pod))
        pods = [Pods(ceil(record.gpus / each), nodes.bits, each)]
        tree = self.trees.get(record.queue)
        offered = tree.nodes[record.queue].quotas if tree else {}
        there = [f for f in offered if tree and not nodes.isdisjoint(self.flavor_nodes(tree, f))]
        return self.shape(record.gpus, pods, record.queue, there or list(offered), gang=True)


@node_column
def usable_gpus(state: NodeState) -> int:
    return 0 if out_of_service(state.node) else count_gpus(state.largest)


@node_partition
def _by_fill(state: NodeState) -> str | None:
    if out_of_service(state.node) or count_gpus(state.free) <= 0:
        return None
    return "partly" if state.gpus_used else "empty"


@node_table
def _free_room(state: NodeState) -> NodeRoom:
    return NodeRoom(*amounts(state.free))


def _within(pods: Sequence[Pods], nodes: NodeSet) -> tuple[Pods, ...]:
    return tuple(each._replace(nodes=each.nodes & nodes.bits) for each in pods)
