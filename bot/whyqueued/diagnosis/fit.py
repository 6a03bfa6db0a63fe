"""The scheduler's verdict on one pod for every node, and how many copies the nodes could take."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property

from msgspec.structs import replace

from whyqueued.diagnosis.filters import devices, volumes
from whyqueued.diagnosis.filters.check import Check, Filter
from whyqueued.diagnosis.filters.host_ports import host_ports
from whyqueued.diagnosis.filters.node_affinity import node_affinity
from whyqueued.diagnosis.filters.pod_affinity import (
    others_anti_affinity,
    own_anti_affinity,
    pod_affinity,
)
from whyqueued.diagnosis.filters.resources import resources, unseen_pods
from whyqueued.diagnosis.filters.spread import fixed_spread, own_spread
from whyqueued.diagnosis.filters.taints import taints
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Rejection
from whyqueued.model.pods import Pod
from whyqueued.model.snapshot import Snapshot

FILTERS: dict[str, Filter] = {
    "node selector": node_affinity,
    "taints and node health": taints,
    **volumes.FILTERS,
    **devices.FILTERS,
    "pod affinity": pod_affinity,
    "pod anti-affinity": own_anti_affinity,
    "other pods' anti-affinity": others_anti_affinity,
    "topology labels": fixed_spread,
    "topology spread": own_spread,
    "host ports": host_ports,
    "free resources": resources,
    "unreadable pods": unseen_pods,
}
_PROMISED = "room promised to other pods"


class Fit:
    def __init__(self, snapshot: Snapshot, checks: Mapping[str, Check]) -> None:
        self.checks = checks
        self._names = snapshot.nodes.keys()
        self._every_pod_read = all(each.kind != Pod.KIND for each in snapshot.unread)

    def reasons(self, node: str) -> tuple[Rejection, ...]:
        found: tuple[Rejection, ...] = ()
        for check in self.checks.values():
            found += check.rejected.get(node, ())
        return found

    @cached_property
    def fitting(self) -> list[str]:
        return self._passing(self.checks.values())

    @cached_property
    def unknown(self) -> list[str]:
        """Nodes that nothing we model rejects, and that still cannot be called a fit."""
        doubted = {
            name
            for check in self.checks.values()
            if any(why[0].cause is Cause.UNKNOWN for why in set(check.rejected.values()))
            for name in check.rejected
        }
        return sorted(n for n in doubted if all(r.cause is Cause.UNKNOWN for r in self.reasons(n)))

    @cached_property
    def replicas(self) -> int | None:
        return self.replicas_on(self._names) if self._names else None

    @property
    def exact(self) -> bool:
        """Otherwise `replicas` is an upper bound: the order of placement matters."""
        checks = self.checks.values()
        if not self.fitting:
            return True
        limits = sum(each.limit is not None for each in checks)
        return self._every_pod_read and limits < 2 and all(each.exact for each in checks)

    def replicas_on(self, nodes: Iterable[str]) -> int | None:
        among = set(nodes)
        if not among.isdisjoint(self.unknown):
            return None
        if among.isdisjoint(self.fitting):
            return 0
        room = {name: copies for name, copies in self._room.items() if name in among}
        limits = (each.limit(room) for each in self.checks.values() if each.limit)
        return min([sum(room.values()), *limits])

    def room_on(self, node: str) -> int:
        return min(each.room(node) for each in self.checks.values() if each.room)

    def funnel(self) -> Iterator[tuple[str, int]]:
        """How many nodes survive each constraint that removes any."""
        left = set(self._names)
        yield "in the cluster", len(left)
        for constraint, check in self.checks.items():
            if not left.isdisjoint(check.rejected):
                left -= check.rejected.keys()
                yield constraint, len(left)

    @cached_property
    def _room(self) -> dict[str, int]:
        lasting = (each for each in self.checks.values() if not each.reopens)
        return {name: self.room_on(name) for name in self._passing(lasting)}

    def _passing(self, checks: Iterable[Check]) -> list[str]:
        return sorted(set(self._names).difference(*(each.rejected for each in checks)))


def fit_of(pod: Pod, snapshot: Snapshot) -> Fit:
    return snapshot.memo(("fit", id(pod)), lambda: (pod, _fit(pod, snapshot)))[1]


def _fit(pod: Pod, snapshot: Snapshot) -> Fit:
    checks = _checks(pod, snapshot)
    if promised := _promised_room(pod, snapshot, checks):
        checks[_PROMISED] = promised
    # Filters remember their checks, so pods that differ only in name or labels share a fit.
    return snapshot.memo(("fit", *map(id, checks.values())), lambda: Fit(snapshot, checks))


def _checks(pod: Pod, snapshot: Snapshot) -> dict[str, Check]:
    return {name: check for name, each in FILTERS.items() if (check := each(pod, snapshot))}


def _promised_room(pod: Pod, snapshot: Snapshot, plain: Mapping[str, Check]) -> Check | None:
    """A node must also fit with the pods nominated for it, of equal or higher priority, in place."""
    nominees = sorted(
        (
            replace(other, node=other.nominated_node)
            for other in snapshot.pods("nominated")
            if other.shape.priority >= pod.shape.priority
            and other.nominated_node in snapshot.nodes
            and other.ref != pod.ref
        ),
        key=lambda other: other.ref,
    )
    if not nominees:
        return None
    shape = pod.shape
    reaches_other_nodes = bool(shape.affinity or shape.anti_affinity or shape.spread) or any(
        each.shape.anti_affinity for each in nominees
    )
    rejected: dict[str, tuple[Rejection, ...]] = {}
    fits: dict[str, Fit] = {}
    for node in dict.fromkeys(each.node for each in nominees):
        placed = [each for each in nominees if each.node == node or not reaches_other_nodes]
        changed = snapshot.memo(("with", *(p.ref for p in placed)), _applying(snapshot, placed))
        fits[node] = Fit(changed, _checks(pod, changed))
        already = {type(why) for check in plain.values() for why in check.rejected.get(node, ())}
        if more := tuple(why for why in fits[node].reasons(node) if type(why) not in already):
            rejected[node] = more
    unchanged = Fit(snapshot, dict(plain))
    return Check(
        rejected=rejected,
        room=lambda name: fits.get(name, unchanged).room_on(name),
        exact=not reaches_other_nodes,
    )


def _applying(snapshot: Snapshot, pods: list[Pod]) -> Callable[[], Snapshot]:
    return lambda: snapshot.apply(pods)
