"""Where a disk that already exists can be used: its node affinity and its zone labels."""

from collections.abc import Iterable

from whyqueued.diagnosis.scheduler.filters.check import Rejections
from whyqueued.diagnosis.scheduler.filters.reach import Terms, needed_labels, reach_of
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Rejection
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
    inside = snapshot.node_memo(
        ("in zones", needs),
        lambda: frozenset(n for n, s in snapshot.nodes.items() if _in_zones(s.node.labels, needs)),
    )
    return _elsewhere(pod, claim, needs, inside, snapshot)


def whereabouts(
    pod: Pod, needs: tuple[Requirement, ...], inside: frozenset[str], snapshot: Snapshot
) -> Whereabouts:
    gpus = tuple(name for name in pod.shape.requests if is_accelerator(name))
    if not gpus:
        return Whereabouts(needs)

    def compare() -> Whereabouts:
        able = [
            state.node
            for state in snapshot.nodes.values()
            if all(state.node.allocatable.get(name) for name in gpus)
        ]
        outside = [node for node in able if node.name not in inside]
        key = needs[0].key if needs else ""
        places = {_label(node.labels, key) for node in outside} - {""}
        return Whereabouts(needs, tuple(sorted(places))[:_MOST_PLACES], len(able) - len(outside))

    return snapshot.node_memo(("whereabouts", gpus, needs, inside), compare)


def _elsewhere(
    pod: Pod, claim: str, needs: tuple[Requirement, ...], inside: frozenset[str], snapshot: Snapshot
) -> Rejections:
    if len(inside) == len(snapshot.nodes):
        return {}
    rejection = DiskElsewhere(claim, whereabouts(pod, needs, inside, snapshot))
    return dict.fromkeys(snapshot.nodes.keys() - inside, (rejection,))


def _in_zones(labels: Labels, needs: Iterable[Requirement]) -> bool:
    """A node with no zone or region at all is taken to be in a cluster with just one."""
    if labels.keys().isdisjoint(_CURRENT_NAME):
        return True
    return all(_label(labels, each.key) in each.values for each in needs)


def _label(labels: Labels, key: str) -> str:
    return labels.get(key, labels.get(_CURRENT_NAME.get(key, key), ""))
