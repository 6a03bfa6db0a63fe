"""What Kueue admits from a snapshot until it is at rest, worked out once for all who ask."""

from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from whyqueued.diagnosis.queues.entries import Entry, largest_first
from whyqueued.diagnosis.queues.kueue.cycles import Grant, IdleState, Nominations, Scheduler
from whyqueued.diagnosis.queues.kueue.eligibility import competes, is_active
from whyqueued.diagnosis.queues.kueue.heads import Head
from whyqueued.diagnosis.queues.kueue.messages import awaits_readiness
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.diagnosis.queues.view import cached_on_view
from whyqueued.model.admission import LimitRange, PriorityClass, RuntimeClass
from whyqueued.model.kueue import (
    AdmissionCheck,
    ClusterQueue,
    Cohort,
    KueueWorkload,
    LocalQueue,
    ResourceFlavor,
    Topology,
)
from whyqueued.model.records import Namespace, Ref

_ALSO_READ = (
    AdmissionCheck,
    Cohort,
    LimitRange,
    LocalQueue,
    Namespace,
    PriorityClass,
    ResourceFlavor,
    RuntimeClass,
    Topology,
)


class Settled(NamedTuple):
    grants: Sequence[Grant] = ()
    granted: Mapping[Ref, Grant] = {}
    """The first grant of each Workload."""
    evictors: Mapping[Ref, Grant] = {}
    """By each Workload that is evicted and not admitted again: the grant that it gives way to."""
    heads: Mapping[str, KueueWorkload] = {}
    held_back: Mapping[str, Head] = {}
    idle_state: IdleState = IdleState()

    def admits(self, own: Set[Ref]) -> bool:
        return own <= self.granted.keys() - self.evictors.keys()


def settled_for(kueue: Kueue, queue: ClusterQueue, workload: KueueWorkload) -> Settled:
    """Of the queues that compete with this one. A Workload without a name joins their line."""
    group = _group_of(kueue, queue.name)
    if workload.name or not (is_active(kueue, queue) and competes(kueue, queue, workload)):
        return _settled(kueue, group)
    return _run(kueue, group, [(queue.name, workload)])


def settled_against(kueue: Kueue, queue: str, own: Set[Ref]) -> Settled:
    """If ties and timing go against these Workloads of the queue."""
    group = _group_of(kueue, queue)
    queues, shared = _active_queues(kueue).get(group, []), _nominations(kueue, group)
    return _at_rest(Scheduler(kueue, queues, shared, against=own))


def all_grants(kueue: Kueue) -> list[Grant]:
    groups = sorted({_group_of(kueue, name) for name in kueue.waiting})
    grants = [each for group in groups for each in _settled(kueue, group).grants]
    return sorted(grants, key=lambda each: each.cycle)


@cached_on_view
def unready(kueue: Kueue) -> list[Entry]:
    """Under `waitForPodsReady.blockAdmission`, any of these halts every queue."""
    if kueue.written_settings:
        blocks = kueue.settings.blocks_until_ready
    else:
        blocks = any(awaits_readiness(each) for line in kueue.waiting.values() for each in line)
    admitted = (each for held in kueue.holding.values() for each in held) if blocks else ()
    return largest_first(kueue.entry(each) for each in admitted if not each.is_true("PodsReady"))


def _group_of(kueue: Kueue, queue: str) -> str:
    """The root of its cohort, or one name for all the cohorts that may compete for nodes."""
    root = kueue.idle.root(queue)
    return "" if root in _roots_with_topology(kueue) else root


@cached_on_view
def _roots_with_topology(kueue: Kueue) -> set[str]:
    queues = kueue.snapshot.all(ClusterQueue)
    aware = (each for each in queues if any(kueue.flavor(name).topology for name in each.quotas))
    return {kueue.idle.root(each.name) for each in aware}


@cached_on_view
def _active_queues(kueue: Kueue) -> dict[str, list[ClusterQueue]]:
    groups: dict[str, list[ClusterQueue]] = {}
    for each in sorted(kueue.snapshot.all(ClusterQueue), key=lambda each: each.name):
        if is_active(kueue, each):
            groups.setdefault(_group_of(kueue, each.name), []).append(each)
    return groups


@cached_on_view
def _settled(kueue: Kueue, group: str) -> Settled:
    return _run(kueue, group, [])


def _run(kueue: Kueue, group: str, arriving: Sequence[tuple[str, KueueWorkload]]) -> Settled:
    queues, alone = _active_queues(kueue).get(group, []), _without_drafts(kueue, group)
    waiting = (each for queue in queues for each in kueue.waiting.get(queue.name, ()))
    if not arriving and not any(each.is_draft for each in waiting):
        return alone
    scheduler = Scheduler(kueue, queues, _nominations(kueue, group))
    if not alone.grants:
        scheduler.go_on_from(alone.idle_state)
    elif not alone.grants[0].victims:
        # An arrival wakes nobody. Quota that lies unused has come free, which does.
        scheduler.wake()
    for each in (*scheduler.drafts(), *arriving):
        scheduler.add(*each)
    return _at_rest(scheduler)


@cached_on_view
def _without_drafts(kueue: Kueue, group: str) -> Settled:
    """Most what-ifs, and most changes in the cluster, leave a cohort as it was."""
    queues, shared = _active_queues(kueue).get(group, []), _nominations(kueue, group)
    lines = [[e for e in kueue.waiting.get(queue.name, ()) if not e.is_draft] for queue in queues]

    def run() -> Settled:
        return _at_rest(Scheduler(kueue, queues, shared))

    return kueue.snapshot.reuse((_without_drafts, group), (shared, lines), run) if group else run()


@cached_on_view
def _nominations(kueue: Kueue, group: str) -> Nominations:
    """The same object for as long as nothing changes in the cohort but its lines."""
    snapshot = kueue.snapshot
    if not group:
        return Nominations()  # Under a Topology it depends on every pod and node.
    members = [e for e in snapshot.all(ClusterQueue) if _group_of(kueue, e.name) == group]
    inputs = (
        members,
        [kueue.holding.get(queue.name) for queue in members],
        [list(snapshot.all(cls)) for cls in _ALSO_READ],
        kueue.settings,
        snapshot.unread,
    )
    return snapshot.reuse((_nominations, group), inputs, Nominations)


def _at_rest(scheduler: Scheduler) -> Settled:
    scheduler.run()
    evictors: dict[Ref, Grant] = {}
    for grant in scheduler.grants:
        evictors.pop(grant.waiting.ref, None)
        evictors.update((each.ref, grant) for each in grant.victims)
    granted = {each.waiting.ref: each for each in reversed(scheduler.grants)}
    heads, held_back = scheduler.heads, scheduler.held_back
    return Settled(scheduler.grants, granted, evictors, heads, held_back, scheduler.idle_state)
