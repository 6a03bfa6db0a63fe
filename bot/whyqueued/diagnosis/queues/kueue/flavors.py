"""What keeps each pod set out of each flavor, and which flavor it is nearest to getting."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from whyqueued.diagnosis.queues.entries import gpus_first
from whyqueued.diagnosis.queues.kueue.alike import Alike
from whyqueued.diagnosis.queues.kueue.ledger import Ledger
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.diagnosis.queues.kueue.topology import NoDomain, chooses_nodes, no_domain
from whyqueued.diagnosis.queues.view import cached_on_view
from whyqueued.model.caches import ByIdentity
from whyqueued.model.kueue import (
    ClusterQueue,
    KueueWorkload,
    ResourceFlavor,
    ResourceGroup,
    Topology,
    Usage,
    WorkloadPods,
)
from whyqueued.model.quantities import Resources, total
from whyqueued.model.records import Value
from whyqueued.model.selectors import Requirement, Selector, Taint


class Misfit(Value, frozen=True, kw_only=True):
    """The flavor is not for these pods. One of the reasons is set."""

    flavor: str
    taint: Taint | None = None
    unmet: Requirement | None = None
    has: str | None = None
    level: str | None = None
    """The topology level that it lacks; empty if it has no topology at all."""
    topology_only: bool = False


class Shortage(Value, frozen=True, kw_only=True):
    flavor: str
    resource: str
    needed: int
    free: int
    ceiling: int

    @property
    def never(self) -> bool:
        return self.needed > self.ceiling

    @property
    def lacking_part(self) -> float:
        return 1 - (self.ceiling if self.never else self.free) / self.needed


class Uncovered(Value, frozen=True):
    resources: tuple[str, ...]


Obstacle = Misfit | Shortage | NoDomain | Uncovered


class Assignment(NamedTuple):
    flavors: dict[str, list[ResourceFlavor]]
    """By pod set: those it gets, or comes nearest to getting."""
    usage: Usage
    refusals: list[list[Obstacle]]
    """For each choice that failed, what is wrong with every flavor, the nearest first."""

    @property
    def shortages(self) -> list[Shortage]:
        return [each[0] for each in self.refusals if isinstance(each[0], Shortage)]

    @property
    def never(self) -> bool:
        return any(_distance(each[0]) > _FULL for each in self.refusals)


_FULL = 2


def attempt(kueue: Kueue, queue: ClusterQueue, workload: KueueWorkload) -> Assignment:
    """With the quota as it is now, and nothing evicted."""
    return _attempt(kueue, ByIdentity(queue), Alike(workload))


@cached_on_view
def _attempt(kueue: Kueue, queue: ByIdentity[ClusterQueue], like: Alike) -> Assignment:
    return assign(kueue, queue.value, kueue.asks(like.workload), kueue.ledger)


def assign(
    kueue: Kueue, queue: ClusterQueue, asks: Sequence[WorkloadPods], ledger: Ledger
) -> Assignment:
    found = _placed(kueue, queue, asks, ledger)
    if found.refusals and any(each.min_count for each in asks):
        asks = [_at_minimum(each) for each in asks]
        found = _placed(kueue, queue, asks, ledger)
    if found.never and len(asks) > 1 and ledger is not kueue.idle:
        # One pod set may have been pushed, only for now, into the flavor that another needs.
        alone = _placed(kueue, queue, asks, kueue.idle)
        lacking = (_shortage(ledger, queue, *each) for each in alone.usage.items())
        if not alone.never and (short := next(filter(None, lacking), None)):
            return alone._replace(refusals=[[short]])
    return found


def borrows(ledger: Ledger, queue: ClusterQueue, usage: Usage) -> bool:
    return any(
        ledger.used(queue.name, flavor, name) + n > ledger.quota(queue.name, flavor, name).nominal
        for flavor, amounts in usage.items()
        for name, n in amounts.items()
    )


def _placed(
    kueue: Kueue, queue: ClusterQueue, asks: Sequence[WorkloadPods], ledger: Ledger
) -> Assignment:
    """A flavor with quota and no room is set aside, and the next one is tried."""
    crowded: dict[tuple[str, str], NoDomain] = {}
    while True:
        found = _by_quota(kueue, queue, asks, ledger, crowded)
        if found.refusals:
            return found
        if (refused := next(_without_room(kueue, queue, asks, found), None)) is None:
            return found
        crowded[refused.pod_set, refused.flavor] = refused


def _without_room(
    kueue: Kueue, queue: ClusterQueue, asks: Sequence[WorkloadPods], found: Assignment
) -> Iterator[NoDomain]:
    for flavor in map(kueue.flavor, found.usage):
        if chooses_nodes(kueue, queue, flavor):
            sets = [each for each in asks if flavor in found.flavors[each.name]]
            yield from filter(None, [no_domain(kueue, flavor, sets)])


def _by_quota(
    kueue: Kueue,
    queue: ClusterQueue,
    asks: Sequence[WorkloadPods],
    ledger: Ledger,
    crowded: dict[tuple[str, str], NoDomain],
) -> Assignment:
    found = Assignment({each.name: [] for each in asks}, {}, [])
    covered = {name for group in queue.groups for name in group.resources}
    for pods in (each for each in asks if each.count):
        requests = {name: amount for name, amount in (pods.requests or {}).items() if amount}
        if "pods" in covered:
            requests["pods"] = pods.count
        if (uncovered := requests.keys() - covered) and not kueue.settings.ignores_uncovered:
            found.refusals.append([Uncovered(tuple(gpus_first(uncovered)))])
        for group in queue.groups:
            wanted = {name: requests[name] for name in group.resources if name in requests}
            if wanted and group.flavors:
                _choose(kueue, queue, ledger, group, pods, wanted, crowded, found)
    return found


def _choose(
    kueue: Kueue,
    queue: ClusterQueue,
    ledger: Ledger,
    group: ResourceGroup,
    pods: WorkloadPods,
    wanted: Resources,
    crowded: dict[tuple[str, str], NoDomain],
    found: Assignment,
) -> None:
    """Adds the outcome for one pod set and resource group to `found`."""
    totals = {name: total([found.usage.get(name, {}), wanted]) for name in group.flavors}
    obstacles = {
        name: misfit(kueue, queue, kueue.flavor(name), pods)
        or _shortage(ledger, queue, name, amounts)
        or crowded.get((pods.name, name))
        for name, amounts in totals.items()
    }

    def rank(name: str) -> tuple[int, float, bool]:
        obstacle = obstacles[name]
        shunned = queue.avoids_borrowing and borrows(ledger, queue, {name: totals[name]})
        lacking = obstacle.lacking_part if isinstance(obstacle, Shortage) else 0.0
        return _distance(obstacle), lacking, shunned

    ranked = sorted(group.flavors, key=rank)
    nearest = obstacles[ranked[0]]
    if nearest:
        found.refusals.append([each for name in ranked if (each := obstacles[name])])
    if not isinstance(nearest, Misfit):
        found.flavors[pods.name].append(kueue.flavor(ranked[0]))
        found.usage[ranked[0]] = totals[ranked[0]]


def _distance(obstacle: Obstacle | None) -> int:
    match obstacle:
        case None:
            return 0
        case NoDomain():
            return 3 if obstacle.never else 1
        case Shortage():
            return 4 if obstacle.never else _FULL
    return 5


def _shortage(ledger: Ledger, queue: ClusterQueue, flavor: str, need: Resources) -> Shortage | None:
    short = [
        Shortage(
            flavor=flavor,
            resource=name,
            needed=need[name],
            free=max(free, 0),
            ceiling=ledger.ceiling(queue.name, flavor, name),
        )
        for name in gpus_first(need)
        if need[name] > (free := ledger.free(queue.name, flavor, name))
    ]
    return max(short, key=lambda each: each.never, default=None)


def misfit(
    kueue: Kueue, queue: ClusterQueue, flavor: ResourceFlavor, pods: WorkloadPods
) -> Misfit | None:
    tolerations = pods.shape.tolerations + flavor.tolerations
    if unmet := _unmet(pods, flavor):
        return Misfit(flavor=flavor.name, unmet=unmet, has=flavor.node_labels[unmet.key])
    for taint in flavor.taints:
        if taint.blocks and not taint.tolerated_by(tolerations):
            return Misfit(flavor=flavor.name, taint=taint)
    if not pods.topology.explicit:
        implied = not flavor.topology or all(kueue.flavor(name).topology for name in queue.quotas)
        return None if implied else Misfit(flavor=flavor.name, topology_only=True)
    if not flavor.topology:
        read = kueue.snapshot.knows(ResourceFlavor)
        return Misfit(flavor=flavor.name, level="") if read else None
    topology = kueue.snapshot.get(Topology, flavor.topology)
    lacking = [each for each in pods.topology.levels if topology and each not in topology.levels]
    return Misfit(flavor=flavor.name, level=lacking[0]) if lacking else None


def _unmet(pods: WorkloadPods, flavor: ResourceFlavor) -> Requirement | None:
    """Only the flavor's own label keys are compared."""
    labels, shape = flavor.node_labels, pods.shape
    if not shape.node_affinity:
        wrong = {
            k: value for k, value in shape.node_selector.items() if labels.get(k, value) != value
        }
        return Selector.of(wrong).requirements[0] if wrong else None

    def failing(requirements: Sequence[Requirement]) -> list[Requirement]:
        return [each for each in requirements if each.key in labels and not each.matches(labels)]

    terms = sorted((failing(term.labels) for term in pods.shape.node_affinity or ()), key=len)
    unmet = failing(Selector.of(pods.shape.node_selector).requirements) + next(iter(terms), [])
    return unmet[0] if unmet else None


def _at_minimum(pods: WorkloadPods) -> WorkloadPods:
    least = min(pods.min_count or pods.count, pods.count)
    requests = {name: n * least // max(pods.count, 1) for name, n in (pods.requests or {}).items()}
    return replace(pods, count=least, requests=requests)
