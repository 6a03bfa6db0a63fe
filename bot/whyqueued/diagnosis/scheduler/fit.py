"""The scheduler's verdict on one pod for every node, and how many copies the nodes could take."""

from collections.abc import Container, Iterable, Iterator, Mapping
from functools import cached_property

from msgspec.structs import replace

from whyqueued.diagnosis.scheduler.filters import volumes
from whyqueued.diagnosis.scheduler.filters.check import UNLIMITED, Check
from whyqueued.diagnosis.scheduler.filters.registry import FILTERS, REPELLED, RESOURCES
from whyqueued.diagnosis.scheduler.filters.rejected import RejectedSet
from whyqueued.model.caches import ByIdentity, cached_on_snapshot
from whyqueued.model.causes import Cause
from whyqueued.model.deadline import check_deadline
from whyqueued.model.findings import Rejection
from whyqueued.model.node_sets import NodeSet, split_by_count
from whyqueued.model.pods import Pod
from whyqueued.model.snapshot import Snapshot

_PROMISED = "room promised to other pods"
_GIVEN_UP = "errors in the scheduler"


class Fit:
    def __init__(self, snapshot: Snapshot, checks: Mapping[str, Check]) -> None:
        self.checks = checks
        self.nodes = snapshot.index.all
        self._every_pod_read = all(each.kind != Pod.KIND for each in snapshot.unread)
        self._rejected = {name: c.rejected_sets(snapshot.index) for name, c in checks.items()}
        self.rejected_sets: list[RejectedSet] = [
            each for rejected in self._rejected.values() for each in rejected.sets
        ]
        self.passing = self._without(each.nodes for each in self._rejected.values())

    def reasons(self, node: str) -> tuple[Rejection, ...]:
        found: tuple[Rejection, ...] = ()
        for check in self.checks.values():
            if node in check.rejected:
                found += check.rejected[node]
        return found

    def reasons_by_node(self) -> dict[str, tuple[Rejection, ...]]:
        """`reasons` of every node, in order of name."""
        found: dict[str, tuple[Rejection, ...]] = dict.fromkeys(self.nodes, ())
        for each in self.rejected_sets:
            for name in each.nodes:
                found[name] += each.reasons(name)
        return found

    def nodes_by_reason(self, among: NodeSet, cause: Cause) -> dict[Rejection, NodeSet]:
        """The rejections for one cause, each with its nodes, the commonest first."""
        found: dict[Rejection, NodeSet] = {}
        for each in self.rejected_sets:
            if each.why.cause is not cause or not (nodes := each.nodes & among):
                continue
            alike: dict[Rejection, list[str]] = {}
            for name in nodes if each.exactly else ():
                for why in each.reasons(name):
                    alike.setdefault(why, []).append(name)
            parts: Mapping[Rejection, Iterable[str]] = alike or dict.fromkeys([each.why], nodes)
            for why, names in parts.items():
                found[why] = found.get(why, among.index.none) | names
        return dict(sorted(found.items(), key=lambda entry: (-len(entry[1]), entry[1].first())))

    @cached_property
    def fitting(self) -> list[str]:
        """`passing`, as a list."""
        return list(self.passing)

    @cached_property
    def unknown(self) -> list[str]:
        """`undecided`, as a list."""
        return list(self.undecided)

    @cached_property
    def undecided(self) -> NodeSet:
        """Nodes that nothing we model rejects, and that still cannot be called a fit."""
        known = (each.nodes for each in self.rejected_sets if each.why.cause is not Cause.UNKNOWN)
        return self._without(known) - self.passing

    @cached_property
    def replicas(self) -> int | None:
        return self.replicas_on(self.nodes) if self.nodes else None

    @property
    def exact(self) -> bool:
        """Otherwise `replicas` is an upper bound: the order of placement matters."""
        checks = self.checks.values()
        if not self.passing:
            return True
        limits = sum(each.limit is not None for each in checks)
        in_any_order = limits < 2 and all(each.exact for each in checks)
        return self._every_pod_read and (in_any_order or self.replicas == 1)

    def replicas_on(self, nodes: Iterable[str]) -> int | None:
        among = self.nodes & nodes
        if not among.isdisjoint(self.undecided):
            return None
        if among.isdisjoint(self.passing):
            return 0
        by_room = [(copies, each & among) for copies, each in self._nodes_by_room.items()]
        in_all = sum(copies * len(each) for copies, each in by_room)
        limits = [each.limit for each in self.checks.values() if each.limit]
        room = {name: copies for copies, each in by_room for name in each} if limits else {}
        return min([in_all, *(limit(room) for limit in limits)])

    def room_on(self, node: str) -> int:
        """Copies that it could take, once those on other nodes have evened out any spread."""
        if node not in self._open:
            return 0
        return min(each.room(node) for each in self.checks.values() if each.room)

    def funnel(self) -> Iterator[tuple[str, int]]:
        """How many nodes survive each constraint that removes any."""
        left = self.nodes
        yield "in the cluster", len(left)
        for constraint, rejected in self._rejected.items():
            if not left.isdisjoint(rejected.nodes):
                left -= rejected.nodes
                yield constraint, len(left)

    @cached_property
    def _open(self) -> NodeSet:
        """Those that pass, or may once copies stand elsewhere."""
        lasting = (name for name, check in self.checks.items() if not check.reopens)
        return self._without(self._rejected[name].nodes for name in lasting)

    @cached_property
    def _nodes_by_room(self) -> dict[int, NodeSet]:
        checks = self.checks.values()
        at_once = [each.room_for for each in checks if each.room_for]
        one_by_one = [each.room for each in checks if each.room and not each.room_for]

        def room_for(copies: int) -> NodeSet:
            nodes = self._open if copies <= UNLIMITED else self.nodes.index.none
            for each in at_once:
                nodes &= each(copies)
            return nodes

        by_room = split_by_count(self._open, room_for)
        by_room.pop(0, None)
        if not one_by_one:
            return by_room
        alike: dict[int, list[str]] = {}
        for most, nodes in by_room.items():
            for name in nodes:
                check_deadline()
                alike.setdefault(min([most, *(room(name) for room in one_by_one)]), []).append(name)
        return {copies: self.nodes & names for copies, names in alike.items() if copies}

    def _without(self, sets: Iterable[NodeSet]) -> NodeSet:
        bits = 0
        for each in sets:
            bits |= each.bits
        return NodeSet(self.nodes.index, self.nodes.bits & ~bits)


def fit_of(pod: Pod, snapshot: Snapshot) -> Fit:
    return _fit(snapshot, ByIdentity(pod))


@cached_on_snapshot
def _fit(snapshot: Snapshot, pod: ByIdentity[Pod]) -> Fit:
    check_deadline()
    checks = _checks(pod.value, snapshot)
    if promised := _promised_room(pod.value, snapshot, checks):
        checks[_PROMISED] = promised
    if given_up := _given_up(snapshot, checks):
        checks[_GIVEN_UP] = given_up
    return _fit_by_checks(snapshot, tuple(checks.items()))


@cached_on_snapshot
def _fit_by_checks(snapshot: Snapshot, checks: tuple[tuple[str, Check], ...]) -> Fit:
    """Filters remember their checks, so pods that differ only in name or labels share a fit."""
    return Fit(snapshot, dict(checks))


def _checks(pod: Pod, snapshot: Snapshot, skipped: Container[str] = ()) -> dict[str, Check]:
    return {
        name: check
        for name, each in FILTERS.items()
        if name not in skipped and (check := each(pod, snapshot)) is not None
    }


def _given_up(snapshot: Snapshot, checks: Mapping[str, Check]) -> Check | None:
    for check in (each for each in checks.values() if each.fatal):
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
    nominees = tuple(
        each
        for each in _nominees(snapshot)
        if each.value.shape.priority >= pod.shape.priority
        and (each.value.name, each.value.namespace) != (pod.name, pod.namespace)
    )
    if not nominees:
        return None
    shape = pod.shape
    # The scheduler settles which filters to skip before it adds the nominees.
    repels = bool(shape.affinity or shape.anti_affinity or REPELLED in plain)
    skipped = {volumes.EXCLUSIVE} if repels else {volumes.EXCLUSIVE, REPELLED}
    # Only a node's own nominees count against it; without such rules the rest change nothing.
    interacts = repels or bool(shape.spread)
    rejected: dict[str, tuple[Rejection, ...]] = {}
    rooms: dict[str, int] = {}
    fits: dict[str | None, Fit] = {}
    for node in sorted({each.value.node for each in nominees}):
        if node in plain[RESOURCES].rejected:
            continue
        if (only := node if interacts else None) not in fits:
            changed = _with(snapshot, tuple(n for n in nominees if only in (None, n.value.node)))
            fits[only] = Fit(changed, _checks(pod, changed, skipped))
        rooms[node] = fits[only].room_on(node)
        already = {type(why) for check in plain.values() for why in check.rejected.get(node, ())}
        if more := tuple(why for why in fits[only].reasons(node) if type(why) not in already):
            rejected[node] = more
    return Check(
        rejected=rejected,
        room=lambda name: rooms.get(name, UNLIMITED),
        room_for=lambda copies: snapshot.index.all - [n for n in rooms if rooms[n] < copies],
        reopens=True,
        exact=not (interacts and rooms),
    )


@cached_on_snapshot
def _nominees(snapshot: Snapshot) -> list[ByIdentity[Pod]]:
    """Each nominated pod as it would be on its node."""
    pods = (each for each in snapshot.pods("nominated") if each.nominated_node in snapshot.nodes)
    ordered = sorted(pods, key=lambda each: each.ref)
    return [ByIdentity(replace(each, node=each.nominated_node)) for each in ordered]


@cached_on_snapshot
def _with(snapshot: Snapshot, pods: tuple[ByIdentity[Pod], ...]) -> Snapshot:
    return snapshot.apply(each.value for each in pods)
