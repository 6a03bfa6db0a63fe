"""The one simulation: work finishes, queues admit, controllers make pods, the scheduler binds."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from whyqueued.config.policy import Policy
from whyqueued.diagnosis import queues
from whyqueued.diagnosis.queues.system import Admission
from whyqueued.diagnosis.quota.resource_quota import allows, charged, released
from whyqueued.diagnosis.scheduler.binding import Binding, Scheduler
from whyqueued.diagnosis.scheduler.placement import all_fit, pack
from whyqueued.diagnosis.simulation.backlog import (
    as_admitted,
    new_pods,
    oldest_first,
    refused_by_quota,
)
from whyqueued.diagnosis.simulation.changes import family_of, with_deleted
from whyqueued.diagnosis.workloads.ownership import by_top_owner, top_owner
from whyqueued.diagnosis.workloads.workload import PodSet, Workload, unborn, workload_of
from whyqueued.model.admission import ResourceQuota
from whyqueued.model.caches import ByIdentity
from whyqueued.model.deadline import check_deadline
from whyqueued.model.pods import DEFAULT_SCHEDULER, Pod
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot

Intercept = Callable[[Admission], bool | None]
"""Takes over an admission and says whether it was placed; `None` leaves it to the simulation."""


class Simulation:
    """Steps through private copies of one snapshot.

    `before` is the cluster as it was read, where `snapshot` already has a change in it.
    """

    def __init__(self, snapshot: Snapshot, policy: Policy, before: Snapshot | None = None) -> None:
        self.snapshot, self._policy = snapshot, policy
        self.served: dict[Ref, None] = {}
        """Workloads that were given quota or a node, in order."""
        self.started: dict[Ref, float] = {}
        """When `settle` found each with all its pods bound. Evicted work is taken out again."""
        self._before = before or snapshot
        self._unmade: dict[Ref, list[Pod]] = {}
        self._retried: set[str] = set()
        self._bound: dict[Ref, None] = {}

    def settle(self) -> list[Ref]:
        """Lets all waiting work have its turn. Returns what started, in order."""
        self.retry_creation(self.snapshot.namespaces(ResourceQuota))
        self.admit()
        self.make_pods()
        again = True
        while again:
            bindings = self.place(Scheduler(self.snapshot), oldest_first(self.snapshot))
            again = any(map(_opens_nodes, bindings))
        unplaced = by_top_owner(self.snapshot, self.snapshot.pods("unplaced"))
        ready = [ref for ref in self._bound if ref not in unplaced and ref not in self._unmade]
        self._bound = {ref: None for ref in self._bound if ref not in ready}
        self.started |= dict.fromkeys(ready, self.snapshot.now)
        return ready

    def advance(self, moment: float) -> None:
        self.snapshot = dataclasses.replace(self.snapshot, now=max(moment, self.snapshot.now))

    def finish(self, refs: Iterable[Ref]) -> None:
        """Gives back all that these workloads hold."""
        ended = [record for ref in refs for record in family_of(self.snapshot, ref)]
        self.snapshot = with_deleted(self.snapshot, ended)
        for record in ended:
            self._unmade.pop(record.ref, None)

    def admit(self, submitted: Snapshot | None = None, intercept: Intercept | None = None) -> None:
        """Runs the queues until they are at rest. `submitted` also has a draft's entries."""
        placed: list[bool] = []
        for admission in queues.admit(submitted or self.snapshot, lambda _: placed[-1]):
            check_deadline()
            taken = intercept(admission) if intercept else None
            placed.append(self._let_in(admission) if taken is None else taken)

    def evict(self, admission: Admission) -> None:
        """Ends the pods of its victims. Their queue has them wait again."""
        gone = list(admission.evicted_pods)
        if not self.served.keys().isdisjoint(admission.victims):
            families = (family_of(self.snapshot, ref) for ref in admission.victims)
            gone += (p for each in families for p in each if isinstance(p, Pod) and "~" in p.name)
        for ref in admission.victims:
            self._unmade.pop(ref, None)
            self._bound.pop(ref, None)
            self.started.pop(ref, None)
        present = [p for p in gone if self.snapshot.get(Pod, p.name, p.namespace)]
        if present:
            self.snapshot = self.snapshot.apply(released(self.snapshot, present), present)

    def retry_creation(self, namespaces: Iterable[str], but: Ref | None = None) -> None:
        """Has `make_pods` try again for the work that a ResourceQuota refuses there."""
        for namespace in sorted(set(namespaces) - self._retried):
            self._retried.add(namespace)
            for ref, pods in refused_by_quota(
                self._before, namespace, ByIdentity(self._policy)
            ).items():
                if ref != but and self.snapshot.resolve(ref):
                    self._unmade.setdefault(ref, list(pods))

    def make_pods(self) -> None:
        for ref, pods in list(self._unmade.items()):
            check_deadline()
            if made := self._create(pods):
                self.served[ref] = None
            self._unmade[ref] = pods[len(made) :]
            if len(made) == len(pods):
                del self._unmade[ref]

    def place(
        self,
        scheduler: Scheduler,
        pods: Iterable[Pod],
        but: Ref | None = None,
        until: Callable[[Binding], bool] = lambda _: False,
    ) -> list[Binding]:
        """Offers each pod to a scheduler of the present snapshot, and takes over its result."""
        bindings, start = [], self.snapshot
        for pod, owner in contenders(scheduler, pods, but):
            if binding := scheduler.schedule(pod):
                bindings.append(binding)
                self.served[owner] = self._bound[owner] = None
                if until(binding):
                    break
        self.snapshot = scheduler.snapshot
        if victims := [each for binding in bindings for each in binding.victims]:
            self._replace(victims, start)
        return bindings

    def place_gang(self, pod_sets: Sequence[PodSet], minimum: int) -> bool:
        """Binds as many as fit, or none if that is fewer than `minimum`."""
        packed = pack(self.snapshot, pod_sets)
        if packed.placed >= minimum:
            self.snapshot = packed.snapshot
        return packed.placed >= minimum

    def _let_in(self, admission: Admission) -> bool:
        unchanged = self.snapshot
        self.evict(admission)
        self.snapshot = admission.apply(self.snapshot)
        tops = () if admission.awaits_checks else map(unchanged.resolve, admission.owners)
        workloads = [workload_of(self.snapshot, top, policy=self._policy) for top in tops if top]
        refused: dict[Ref, list[Pod]] = {}
        pod_sets = []
        for workload in workloads:
            for part in admitted_pods(workload, admission):
                wanted = list(new_pods(self.snapshot, workload, part))
                made = self._create(wanted, beside=part.waiting)
                if len(made) < len(wanted):
                    refused.setdefault(workload.ref, []).extend(wanted[len(made) :])
                pod_sets.append(replace(part, waiting=(*part.waiting, *made), missing=0))
        if places_itself(admission, pod_sets):
            whole = all_fit(self.snapshot, admission.required(pod_sets))
            if not whole or not self.place_gang(pod_sets, admission.gang_minimum or 1):
                self.snapshot = unchanged
                return False
            self._bound |= dict.fromkeys(admission.owners)
        self._unmade |= refused
        self.served |= dict.fromkeys(admission.owners)
        return True

    def _create(self, pods: Sequence[Pod], beside: Sequence[Pod] = ()) -> list[Pod]:
        """Up to the first that its namespace's quota refuses. Those `beside` are only updated."""
        made: list[Pod] = []
        for pod in pods:
            if self.snapshot.keys(ResourceQuota, pod.namespace):
                if not allows(self.snapshot, pod):
                    break
                self.snapshot = self.snapshot.apply(charged(self.snapshot, [pod]))
            made.append(pod)
        self.snapshot = self.snapshot.apply([*beside, *made]) if made or beside else self.snapshot
        return made

    def _replace(self, victims: Sequence[Pod], start: Snapshot) -> None:
        """A preempted pod's controller makes another, which waits. A bare pod is gone."""
        again = [
            replace(unborn(pod), name=f"{pod.name}~", created=start.now)
            for pod in victims
            if pod.owners and pod.deleted is None
        ]
        lost = [pod for pod in victims if not pod.owners or pod.deleted is not None]
        self.snapshot = self.snapshot.apply([*again, *released(self.snapshot, lost)])
        for ref in by_top_owner(start, victims):
            self.started.pop(ref, None)


def contenders(
    scheduler: Scheduler, pods: Iterable[Pod], but: Ref | None = None
) -> Iterator[tuple[Pod, Ref]]:
    """With their top owners, the pods that may get a node and that no queue holds back."""
    snapshot = scheduler.snapshot
    for pod in filter(scheduler.might_bind, pods):
        owner = top_owner(snapshot, pod).ref
        if owner != but and not queues.holds(snapshot, pod):
            yield pod, owner


def admitted_pods(workload: Workload, admission: Admission) -> list[PodSet]:
    pod_sets = (each for each in workload.pod_sets if each.needed)
    return [part for each in pod_sets for part in as_admitted(each, admission.for_pod_set(each))]


def places_itself(admission: Admission, pod_sets: Sequence[PodSet]) -> bool:
    """Its queue is also its scheduler, and charges it only if its pods get nodes."""
    foreign = any(each.pod.shape.scheduler != DEFAULT_SCHEDULER for each in pod_sets)
    return bool(pod_sets) and bool(admission.gang_minimum or foreign)


def _opens_nodes(binding: Binding) -> bool:
    """A pod that was passed over may fit now."""
    return bool(binding.victims or binding.pod.shape.spread or binding.pod.shape.affinity)
