"""The scheduler's verdict on one pod for every node, and how many copies the nodes could take."""

from collections.abc import Container, Iterable, Iterator, Mapping
from functools import cached_property, partial
from itertools import filterfalse

from msgspec.structs import replace

from whyqueued.diagnosis.scheduler.filters import devices, volumes
from whyqueued.diagnosis.scheduler.filters.check import UNLIMITED, Check, Filter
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
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Rejection
from whyqueued.model.pods import Pod
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot

_RESOURCES = "free resources"
_REPELLED = "other pods' anti-affinity"
_PROMISED = "room promised to other pods"
_GIVEN_UP = "errors in the scheduler"

FILTERS: dict[str, Filter] = {
    "node selector": node_affinity,
    "taints and node health": taints,
    **volumes.FILTERS,
    **devices.FILTERS,
    "pod affinity": pod_affinity,
    "pod anti-affinity": own_anti_affinity,
    _REPELLED: others_anti_affinity,
    "topology labels": fixed_spread,
    "topology spread": own_spread,
    "host ports": host_ports,
    _RESOURCES: resources,
    "shares of a GPU": shared_cards,
    "unreadable pods": unseen_pods,
    "unreadable namespaces": unseen_namespaces,
}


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
        in_any_order = limits < 2 and all(each.exact for each in checks)
        return self._every_pod_read and (in_any_order or self.replicas == 1)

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
        """Copies that it could take, once those on other nodes have evened out any spread."""
        checks = self.checks.values()
        if any(node in each.rejected and not each.reopens for each in checks):
            return 0
        return min(each.room(node) for each in checks if each.room)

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
        names = self._passing(lasting)
        rooms = zip(*(map(c.room, names) for c in self.checks.values() if c.room), strict=True)
        return {name: n for name, n in zip(names, map(min, rooms), strict=True) if n}

    def _passing(self, checks: Iterable[Check]) -> list[str]:
        names: Iterable[str] = self._names
        for rejected in sorted((each.rejected for each in checks), key=len, reverse=True):
            names = filterfalse(rejected.__contains__, names) if rejected else names
        return list(names)


def fit_of(pod: Pod, snapshot: Snapshot) -> Fit:
    return snapshot.memo(("fit", id(pod)), lambda: (pod, _fit(pod, snapshot)))[1]


def _fit(pod: Pod, snapshot: Snapshot) -> Fit:
    checks = _checks(pod, snapshot)
    if promised := _promised_room(pod, snapshot, checks):
        checks[_PROMISED] = promised
    if given_up := _given_up(snapshot, checks):
        checks[_GIVEN_UP] = given_up
    # Filters remember their checks, so pods that differ only in name or labels share a fit.
    return snapshot.memo(("fit", *map(id, checks.values())), lambda: Fit(snapshot, checks))


def _checks(pod: Pod, snapshot: Snapshot, skipped: Container[str] = ()) -> dict[str, Check]:
    found = ((name, each(pod, snapshot)) for name, each in FILTERS.items() if name not in skipped)
    return {name: check for name, check in found if check}


def _given_up(snapshot: Snapshot, checks: Mapping[str, Check]) -> Check | None:
    for check in checks.values():
        others = [each.rejected for each in checks.values() if each is not check]
        reached = [
            why
            for node, why in check.fatal.items()
            if all(r.cause is Cause.UNKNOWN for each in others for r in each.get(node, ()))
        ]
        if reached:
            why = min(reached, key=lambda each: each[0].cause is Cause.UNKNOWN)
            return Check(rejected=dict.fromkeys(snapshot.nodes.keys() - check.rejected.keys(), why))
    return None


def _promised_room(pod: Pod, snapshot: Snapshot, plain: Mapping[str, Check]) -> Check | None:
    """A node must also fit with its nominated pods of equal or higher priority in place."""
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
    # The scheduler settles which filters to skip before it adds the nominees.
    repels = bool(shape.affinity or shape.anti_affinity or _REPELLED in plain)
    skipped = {volumes.EXCLUSIVE} if repels else {volumes.EXCLUSIVE, _REPELLED}
    # Only a node's own nominees count against it; without such rules the rest change nothing.
    interacts = repels or bool(shape.spread)
    rejected: dict[str, tuple[Rejection, ...]] = {}
    rooms: dict[str, int] = {}
    fits: dict[tuple[Ref, ...], Fit] = {}
    for node in {each.node for each in nominees} - plain[_RESOURCES].rejected.keys():
        placed = [each for each in nominees if each.node == node or not interacts]
        refs = tuple(each.ref for each in placed)
        if refs not in fits:
            changed = snapshot.memo(("with", refs), partial(snapshot.apply, placed))
            fits[refs] = Fit(changed, _checks(pod, changed, skipped))
        rooms[node] = fits[refs].room_on(node)
        already = {type(why) for check in plain.values() for why in check.rejected.get(node, ())}
        if more := tuple(why for why in fits[refs].reasons(node) if type(why) not in already):
            rejected[node] = more
    return Check(
        rejected=rejected,
        room=lambda name: rooms.get(name, UNLIMITED),
        reopens=True,
        exact=not (interacts and rooms),
    )
