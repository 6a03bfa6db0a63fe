"""What becomes of one workload once everything ahead of it, or level with it, has had its turn."""

from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile

from msgspec.structs import replace

from whyqueued.diagnosis import queues
from whyqueued.diagnosis.queues.system import Admission
from whyqueued.diagnosis.quota.pool_policy import pool_policy
from whyqueued.diagnosis.quota.resource_quota import namespace_quota
from whyqueued.diagnosis.scheduler.binding import Binding, Scheduler
from whyqueued.diagnosis.scheduler.filters.resources import copies_within
from whyqueued.diagnosis.scheduler.fit import fit_of
from whyqueued.diagnosis.scheduler.placement import all_fit, pods_to_place, size_of
from whyqueued.diagnosis.scheduler.preemption import may_preempt
from whyqueued.diagnosis.simulation.backlog import largest_first
from whyqueued.diagnosis.simulation.engine import (
    Simulation,
    admitted_pods,
    contenders,
    places_itself,
)
from whyqueued.diagnosis.stages.blockers import Blockers
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.ownership import by_top_owner
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.admission import ResourceQuota
from whyqueued.model.causes import Basis, Trait
from whyqueued.model.findings import Finding
from whyqueued.model.node_sets import NodeSet
from whyqueued.model.node_tables import free_column, room_for
from whyqueued.model.nodes import NodeState
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import scaled, total
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot


class Turn:
    """`found` is what blocks the case when it is judged alone.

    kube-scheduler may take pods of one priority in any order and to any node that fits. So that
    `starts` holds whatever it does, rivals go first, and to the nodes where they harm most.
    """

    def __init__(self, case: Case, found: Blockers, before: Snapshot | None = None) -> None:
        self._case, self._found, self._before = case, found, before or case.snapshot
        self._simulation = Simulation(case.snapshot, case.policy, self._before)
        self._ref = case.workload.ref
        self._admissions: list[Admission] = []
        self._placed_by_queue = self._evicted = False
        self._contest: tuple[Snapshot, NodeSet, Sequence[Pod]] | None = None
        self.pod_sets: Sequence[PodSet] = found.pod_sets
        """As its queue would let them in, which may be fewer than it asks for."""
        self.victims: tuple[Ref, ...] = ()
        """The workloads that are evicted for it."""
        self.starts = self._may_start() and self._take()

    @property
    def case(self) -> Case:
        """The same workload, still waiting, in the cluster as the others have left it."""
        return replace(self._case, snapshot=self._simulation.snapshot, simulated=True)

    @property
    def admitted(self) -> bool:
        return bool(self._admissions)

    @property
    def wins_every_race(self) -> bool:
        """Its queue lets it in however ties and timing fall. Not for a draft."""
        return queues.wins_every_race(self._case.snapshot, [e.entry for e in self._admissions])

    @property
    def ahead(self) -> list[Ref]:
        """The workloads that got quota or nodes first."""
        return list(self._simulation.served)

    @cached_property
    def rival_pods(self) -> list[tuple[Pod, Ref]]:
        """With their top owners, the waiting pods that could use the nodes that it needs."""
        if self._contest is None:
            return []
        snapshot, nodes, pods = self._contest
        return list(contenders(Scheduler(snapshot, nodes), pods, self._ref))

    @property
    def competitors(self) -> int:
        """How many waiting workloads may get the quota or the room before it does."""
        line = self._found.queue.line
        in_line = (line.position or 1) - 1 if line and not self._admissions else 0
        return max(len({*self.ahead, *(owner for _, owner in self.rival_pods)}), in_line)

    def _may_start(self) -> bool:
        """Other work's moves, or its own evictions, could clear all that blocks it."""
        findings = self._found.findings
        if not all(map(_may_clear, findings)):
            return False
        if not findings or self._found.queue.holding or self._found.queue.schedules:
            return not any(each.never for each in findings)
        return any(may_preempt(each.pod, self._case.snapshot) for each in self.pod_sets)

    def _take(self) -> bool:
        simulation, queue = self._simulation, self._found.queue
        submitted = queues.submit(self._case)
        simulation.admit(submitted, self._own_admission)
        if not self._is_let_in(submitted):
            return False
        simulation.retry_creation(self._namespaces_in_play(), but=self._ref)
        simulation.make_pods()
        if len(self._admissions) == 1:
            self.pod_sets = admitted_pods(self._case.workload, self._admissions[0])
        self.victims = tuple(ref for each in self._admissions for ref in each.victims)
        needing = [each for each in self.pod_sets if each.needed]
        needs_nodes = needing and self._case.snapshot.nodes and not queue.other_nodes
        if needs_nodes and not self._placed_by_queue and not self._gets_nodes(needing):
            return False
        unchanged = simulation.snapshot is self._case.snapshot and not self._found.findings
        return unchanged or self._has_quota()

    def _is_let_in(self, submitted: Snapshot) -> bool:
        """Where a queue admits nothing of it, the queue's own assessment stands."""
        queue = self._found.queue
        if not self._admissions:
            return not (queue.findings or queue.needs_admission or self._evicted)
        # A queue may hold each pod of a Deployment by itself.
        let_in = {pod.name for each in self._admissions for pod in each.pods}
        waiting = (pod for each in self.pod_sets for pod in each.waiting)
        return (
            not let_in
            or not queue.findings
            or all(pod.name in let_in for pod in waiting if queues.holds(submitted, pod))
        )

    def _own_admission(self, admission: Admission) -> bool | None:
        """Its own pods are placed last, since pods that are made together race for the nodes."""
        simulation = self._simulation
        if self._ref in admission.victims:
            self._admissions, self._placed_by_queue, self._evicted = [], False, True
        if self._ref not in admission.owners:
            return None
        unchanged, parts = simulation.snapshot, admitted_pods(self._case.workload, admission)
        if admission.gang_minimum and queues.assess(self.case).findings:
            return False  # Its minimum has quota, but not all of its pods have.
        simulation.evict(admission)
        if places_itself(admission, parts) and unchanged.nodes:
            if not simulation.place_gang(parts, sum(each.needed for each in parts)):
                simulation.snapshot = unchanged
                return False
            self._placed_by_queue = True
        self._admissions.append(admission)
        return True

    def _namespaces_in_play(self) -> list[str]:
        """Those where the change has left more quota. Elsewhere what was refused still is."""
        now = self._simulation.snapshot
        return [
            quota.namespace
            for quota in now.all(ResourceQuota)
            if quota is not self._before.get(ResourceQuota, quota.name, quota.namespace)
        ]

    def _has_quota(self) -> bool:
        case = self.case
        case = replace(case, workload=replace(case.workload, pod_sets=tuple(self.pod_sets)))
        declared = (case.draft or self._found.queue.holding) and not self._placed_by_queue
        refusals = [*namespace_quota(case), *(pool_policy(case, self.pod_sets) if declared else ())]
        return all(each.cause in case.waived for each in refusals)

    def _gets_nodes(self, needing: Sequence[PodSet]) -> bool:
        simulation = self._simulation
        start = simulation.snapshot
        judged = start is self._case.snapshot and not self._found.findings and not self._admissions
        fits = judged or all_fit(start, needing)
        evicting = None if fits else _by_preempting(start, needing)
        if not fits and evicting is None:
            return False
        nodes = start.index.set_of(each.pod.node for each in evicting or ())
        for each in needing:
            nodes |= fit_of(each.pod, start).passing
        self._let_rivals_in(needing, nodes)
        if simulation.snapshot is not start:
            fits = all_fit(simulation.snapshot, needing)
            evicting = None if fits else _by_preempting(simulation.snapshot, needing)
        victims = [pod for each in evicting or () for pod in each.victims if pod.deleted is None]
        self.victims += tuple(by_top_owner(simulation.snapshot, victims))
        return fits or evicting is not None

    def _let_rivals_in(self, needing: Sequence[PodSet], nodes: NodeSet) -> None:
        snapshot = self._simulation.snapshot
        priority = min(each.pod.shape.priority for each in needing)
        rivals = list(takewhile(lambda p: p.shape.priority >= priority, largest_first(snapshot)))
        if not rivals:
            return
        largest = max(needing, key=lambda each: size_of(each.pod))
        wanted = largest.pod.shape.requests
        self._contest = snapshot, nodes, rivals

        def harm(pod: Pod, state: NodeState) -> tuple[int, int]:
            left = copies_within(total([state.free, scaled(pod.held, -1), {"pods": -1}]), wanted)
            had = copies_within(state.free, wanted)
            return had - left, had

        scheduler = Scheduler(snapshot, nodes, harm)
        # Once these are full it has lost, unless it can evict or is not counted in node resources.
        counted = not nodes.isdisjoint(room_for(snapshot, free_column, wanted, 1))
        can_lose = counted and not may_preempt(largest.pod, snapshot)

        def has_lost(_: Binding) -> bool:
            return can_lose and nodes.isdisjoint(
                room_for(scheduler.snapshot, free_column, wanted, 1)
            )

        self._simulation.place(scheduler, rivals, but=self._ref, until=has_lost)


def _may_clear(blocker: Finding) -> bool:
    """What rules out the nearest node need not hold on one where it could evict."""
    cause = blocker.cause
    elsewhere = cause.distance > 0 and not (blocker.never or cause.has(Trait.ANY_NODE))
    return blocker.basis is Basis.COMPUTED and (cause.has(Trait.PASSES) or elsewhere)


def _by_preempting(snapshot: Snapshot, pod_sets: Sequence[PodSet]) -> list[Binding] | None:
    """`None` unless every pod gets a node."""
    if not any(may_preempt(each.pod, snapshot) for each in pod_sets):
        return None
    scheduler, bindings = Scheduler(snapshot), []
    for pod_set in sorted(pod_sets, key=lambda each: size_of(each.pod), reverse=True):
        for pod in pods_to_place(pod_set, snapshot):
            if (binding := scheduler.schedule(pod)) is None:
                return None
            bindings.append(binding)
    return bindings
