"""Where a disk that already exists can be used: its node affinity and its zone labels."""

from collections.abc import Iterable
from itertools import islice

from whyqueued.diagnosis.scheduler.filters.reach import Terms, needed_labels, reach_of
from whyqueued.diagnosis.scheduler.filters.rejected import Rejected, RejectedSet, Rejections
from whyqueued.model.caches import cached_on_nodes
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Rejection
from whyqueued.model.node_sets import NodeSet
from whyqueued.model.node_tables import allocatable_column, node_partition
from whyqueued.model.nodes import NodeState
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import is_accelerator
from whyqueued.model.records import Labels, Value
from whyqueued.model.selectors import Requirement
from whyqueued.model.snapshot import Snapshot
from whyqueued.model.storage import PersistentVolume

_CURRENT_NAME = {
    f"{prefix}/{place}": f"topology.kubernetes.io/{place}"
    for prefix in ("topology.kubernetes.io", "failure-domain.beta.kubernetes.io")
    for place in ("zone", "region")
}
_MOST_PLACES = 6


class Whereabouts(Value, frozen=True):
    """Where a disk is or can be, against where the nodes with the pod's GPUs are."""

    needs: tuple[Requirement, ...] = ()
    gpu_places: tuple[str, ...] = ()
    """The values that the excluded GPU nodes have for the first of `needs`."""
    gpu_nodes_there: int | None = None
    """`None` for a pod that asks for no GPU."""

    @property
    def scope(self) -> str:
        """`zone`, `region`, `node`, or empty for any other label."""
        key = self.needs[0].key.lower() if self.needs else ""
        words = {"zone": "zone", "region": "region", "hostname": "node", "node": "node"}
        return next((scope for end, scope in words.items() if key.endswith(end)), "")


class DiskElsewhere(Rejection, frozen=True):
    CAUSE = Cause.VOLUME_TOPOLOGY_CONFLICT

    claim: str
    where: Whereabouts

    @property
    def needs(self) -> tuple[Requirement, ...]:
        return self.where.needs


def outside_affinity(pod: Pod, claim: str, terms: Terms, snapshot: Snapshot) -> Rejections:
    inside = reach_of(snapshot, terms)
    return _elsewhere(pod, claim, needed_labels(terms), inside, snapshot)


def outside_zones(pod: Pod, claim: str, disk: PersistentVolume, snapshot: Snapshot) -> Rejections:
    """Match kube-scheduler's VolumeZone plugin, which reads the labels of older disks."""
    zones = ((key, disk.labels.get(key, "").split("__")) for key in _CURRENT_NAME)
    needs = tuple(Requirement(key, "In", tuple(values)) for key, values in zones if all(values))
    if not needs:
        return {}
    return _elsewhere(pod, claim, needs, _nodes_in_zones(snapshot, needs), snapshot)


def whereabouts(
    pod: Pod, needs: tuple[Requirement, ...], inside: frozenset[str], snapshot: Snapshot
) -> Whereabouts:
    gpus = tuple(name for name in pod.shape.requests if is_accelerator(name))
    return _compared(snapshot, gpus, needs, inside) if gpus else Whereabouts(needs)


@cached_on_nodes
def _compared(
    snapshot: Snapshot,
    gpus: tuple[str, ...],
    needs: tuple[Requirement, ...],
    inside: frozenset[str],
) -> Whereabouts:
    able = snapshot.index.all
    for name in gpus:
        able &= allocatable_column(snapshot, name).at_least(1)
    outside = able & _others(snapshot, inside)
    by_place = _by_place(snapshot, needs[0].key if needs else "").groups
    places = (place for place in sorted(by_place) if not outside.isdisjoint(by_place[place]))
    return Whereabouts(needs, tuple(islice(places, _MOST_PLACES)), len(able) - len(outside))


@node_partition
def _by_place(state: NodeState, key: str) -> str | None:
    return _label(state.node.labels, key) or None


@cached_on_nodes
def _others(snapshot: Snapshot, inside: frozenset[str]) -> NodeSet:
    return snapshot.index.all - inside


def _elsewhere(
    pod: Pod, claim: str, needs: tuple[Requirement, ...], inside: frozenset[str], snapshot: Snapshot
) -> Rejections:
    if len(inside) == len(snapshot.nodes):
        return {}
    rejection = DiskElsewhere(claim, whereabouts(pod, needs, inside, snapshot))
    return Rejected(snapshot.index, [RejectedSet(_others(snapshot, inside), rejection)])


@cached_on_nodes
def _nodes_in_zones(snapshot: Snapshot, needs: tuple[Requirement, ...]) -> frozenset[str]:
    return frozenset(
        n for n, state in snapshot.nodes.items() if _in_zones(state.node.labels, needs)
    )


def _in_zones(labels: Labels, needs: Iterable[Requirement]) -> bool:
    """A node with no zone or region at all is taken to be in a cluster with just one."""
    if labels.keys().isdisjoint(_CURRENT_NAME):
        return True
    return all(_label(labels, each.key) in each.values for each in needs)


def _label(labels: Labels, key: str) -> str:
    return labels.get(key, labels.get(_CURRENT_NAME.get(key, key), ""))
