"""A cluster's running and waiting work as a `Line`. The exact filters decide where each may run."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from whyqueued.config.policy import Policy
from whyqueued.diagnosis.nodes.pools import pools_of
from whyqueued.diagnosis.outlook.forecast.capacity import CapacityBuilder
from whyqueued.diagnosis.outlook.forecast.line import NONE, Charge, GpuQuota, Job, Pods
from whyqueued.diagnosis.outlook.forecast.running import (
    Running,
    amounts,
    running_work,
    settled_run_time,
)
from whyqueued.diagnosis.outlook.job_records import time_limit
from whyqueued.diagnosis.queues.quota_tree import QueueEntry, QuotaTree
from whyqueued.diagnosis.scheduler.nearness import nearness
from whyqueued.diagnosis.stages.waiting import waiting_since, waiting_work
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.identity import owner_of
from whyqueued.diagnosis.workloads.ownership import by_top_owner
from whyqueued.diagnosis.workloads.workload import PodSet, Workload, workload_of
from whyqueued.model.admission import ResourceQuota
from whyqueued.model.caches import ByIdentity
from whyqueued.model.causes import Cause, Trait
from whyqueued.model.controllers import Controller
from whyqueued.model.deadline import check_deadline
from whyqueued.model.history import JobRecord
from whyqueued.model.node_sets import NodeSet
from whyqueued.model.node_tables import copies_on, largest_column
from whyqueued.model.pods import DEFAULT_SCHEDULER, Pod, one_per_node
from whyqueued.model.quantities import count_gpus, is_accelerator
from whyqueued.model.records import Ref
from whyqueued.model.shared_gpus import shares_gpu
from whyqueued.model.snapshot import Snapshot

_PASSING = Trait.HELD_ON_NODE.causes | {Cause.TOPOLOGY_SPREAD_UNSATISFIED}


class Member(NamedTuple):
    """A workload, or the part of one that runs or waits while the other does not."""

    ref: Ref
    record: JobRecord
    job: Job
    run_time: float | None = None
    """The time left, where the objects settle it."""


class _Queued(NamedTuple):
    queue: str
    entry: QueueEntry


class ClusterLine:
    """`own` is a draft, or a workload as a fix would change it."""

    def __init__(
        self, snapshot: Snapshot, policy: Policy, trees: Sequence[QuotaTree], own: Case | None
    ) -> None:
        self._snapshot, self._policy = snapshot, policy
        self._draft = own.workload if own and own.draft else None
        self.builder = CapacityBuilder(snapshot, policy, trees)
        self.builder.include_all_quotas()
        self._entries: dict[Ref, list[_Queued]] = defaultdict(list)
        for tree in trees:
            # Work that goes through two systems is followed through the first.
            taken = set(self._entries)
            for queue, entries in tree.entries.items():
                for entry in entries if self.builder.trees[queue] is tree else ():
                    if entry.gpus and entry.owner not in taken:
                        self._entries[entry.owner].append(_Queued(queue, entry))
        self._namespace_quotas = self._quotas_by_namespace()
        self._usable: dict[ByIdentity[object], NodeSet] = {}
        running = running_work(snapshot, ByIdentity(policy))
        workloads = self._waiting_workloads(running)
        if own:
            workloads[own.workload.ref] = own.workload
        members = []
        for ref in self._entries.keys() | running.keys() | workloads.keys():
            members += self._members(ref, running.get(ref), workloads.get(ref))
        place = {ref: position for position, ref in enumerate(self._entries)}
        # Names come last, so that a bundle's pseudonyms change as little as they can.
        self.members = sorted(
            members,
            key=lambda e: (e.record.submitted, place.get(e.ref, 0), e.record.gpus, e.ref, e.job),
        )
        self._keep_untracked_usage()

    def _quotas_by_namespace(self) -> dict[str, tuple[int, ...]]:
        """Each starts with what it has left. One with scopes is not followed."""
        found: dict[str, tuple[int, ...]] = {}
        for quota in sorted(self._snapshot.all(ResourceQuota), key=lambda each: each.ref):
            for name in filter(is_accelerator, () if quota.scopes else quota.hard):
                left = GpuQuota(quota.hard[name] - quota.used.get(name, 0))
                found[quota.namespace] = (
                    *found.get(quota.namespace, ()),
                    self.builder.add_quota(left),
                )
        return found

    def _keep_untracked_usage(self) -> None:
        """What no member is charged for stays used."""
        own = {each for quotas in self._namespace_quotas.values() for each in quotas}
        for quota, gpus in (c for m in self.members for c in m.job.charges if c[0] in own):
            self.builder.quotas[quota] = GpuQuota(self.builder.quotas[quota].nominal + gpus)

    def _waiting_workloads(self, running: Mapping[Ref, Running]) -> dict[Ref, Workload]:
        snapshot = self._snapshot
        pending = (pod for pod in snapshot.pods("unplaced") if count_gpus(pod.shape.requests))
        tops = {ref: top for ref, (top, _) in by_top_owner(snapshot, pending).items()}
        if self._namespace_quotas:
            tops |= {top.ref: top for top in waiting_work(snapshot, self._namespace_quotas)}
        for ref, entries in self._entries.items():
            waits = ref not in running or not all(each.entry.admitted for each in entries)
            if waits and (top := snapshot.resolve(ref)):
                tops[ref] = top
        return {ref: workload_of(snapshot, top, policy=self._policy) for ref, top in tops.items()}

    def _members(
        self, ref: Ref, running: Running | None, workload: Workload | None
    ) -> list[Member]:
        entries = self._entries.get(ref, ())
        admitted = [each for each in entries if each.entry.admitted]
        charges = [c for each in admitted for c in self._queue_charges(*each)]
        queued = [each for each in entries if not each.entry.admitted]
        waiting = None
        if queued or (workload and self._wants_nodes(workload, admitted)):
            waiting = self._waiting(ref, workload, queued, admitted)
        if running is None and (waiting is None or queued):
            running = self._unseen(ref, workload, admitted)
        if running:
            charges += self._namespace_charges(ref, sum(each[1] for each in running.bindings))
        bindings = running.bindings if running else ()
        if waiting and (running is None or (workload and _works_together(workload) and not queued)):
            job = waiting.job._replace(charges=(*waiting.job.charges, *charges), bindings=bindings)
            return [waiting._replace(job=job)]
        if running is None:
            return []
        record = replace(running.record, queue=entries[0].queue) if entries else running.record
        job = Job(charges=tuple(charges), bindings=bindings)
        return [Member(ref, record, job, running.time_left), *filter(None, [waiting])]

    def _wants_nodes(self, workload: Workload, admitted: Sequence[_Queued]) -> bool:
        """Its pods wait for the scheduler, or its controller for the namespace's quota."""
        if not admitted and any(each.suspended or each.hold for each in workload.controllers):
            return False
        pod_sets = _gpu_pod_sets(workload)
        if any(each.waiting and not each.pod.shape.gates for each in pod_sets):
            return True
        if workload is self._draft or workload.namespace in self._namespace_quotas:
            return any(each.missing for each in pod_sets) and not admitted
        return False

    def _waiting(
        self,
        ref: Ref,
        workload: Workload | None,
        queued: Sequence[_Queued],
        admitted: Sequence[_Queued],
    ) -> Member | None:
        check_deadline()
        pod_sets = _gpu_pod_sets(workload) if workload else []
        if any(each.pod.shape.device_claims or shares_gpu(each.pod) for each in pod_sets):
            return None
        pods = [self._pods(each, bool(workload and _works_together(workload))) for each in pod_sets]
        if not queued and (not pods or (self.builder.places and not all(p.nodes for p in pods))):
            return None
        made, missing = (
            sum(count_gpus(each.pod.shape.requests) * count(each) for each in pod_sets)
            for count in (lambda each: len(each.waiting), lambda each: each.missing)
        )
        gpus = sum(each.entry.gpus for each in queued) or missing
        shapes = [each.pod.shape for each in pod_sets]
        shape = self.builder.shape(
            gpus,
            pods,
            queued[0].queue if queued else "",
            queued[0].entry.flavors if queued else (),
            self._namespace_quotas.get(ref.namespace, ()) if missing else (),
            gang=any(s.scheduler != DEFAULT_SCHEDULER or s.scheduling_group for s in shapes),
        )
        first = next(iter((*queued, *admitted)), None)
        priority = first.entry.priority if first else max(each.priority for each in shapes)
        record = replace(
            self._record(ref, workload, first, max(gpus, made + missing), pods),
            replicas=sum(each.replicas for each in pods) or 1,
        )
        job = Job(shape, priority, charges=tuple(self._namespace_charges(ref, made)))
        return Member(ref, record, job, settled_run_time(workload.top) if workload else None)

    def _unseen(
        self, ref: Ref, workload: Workload | None, admitted: Sequence[_Queued]
    ) -> Running | None:
        """Admitted work whose pods are in no view of ours still gives its quota back one day."""
        if not admitted:
            return None
        record = self._record(ref, workload, admitted[0], sum(e.entry.gpus for e in admitted), ())
        started = max(admitted[0].entry.since or 0.0, record.submitted)
        left = settled_run_time(workload.top) if workload else None
        return Running(replace(record, started=started), (), left)

    def _record(
        self,
        ref: Ref,
        workload: Workload | None,
        queued: _Queued | None,
        gpus: int,
        pods: Sequence[Pods],
    ) -> JobRecord:
        since = (queued and queued.entry.queued) or (workload and waiting_since(workload))
        since = None if workload and workload is self._draft else since
        nodes = NodeSet(self._snapshot.index, pods[0].nodes if pods else 0)
        pool = next(iter(pools_of(self._snapshot, self._policy).holding(nodes)), None)
        limit = workload and time_limit(workload.top, [each.pod for each in workload.pod_sets])
        return JobRecord(
            name=ref.name,
            namespace=ref.namespace,
            gpus=gpus,
            submitted=min(since or self._snapshot.now, self._snapshot.now),
            queue=queued.queue if queued else "",
            pool=pool.name if pool else "",
            owner=(workload and owner_of(self._policy, workload.top, workload.pods)) or "",
            limit=limit or None,
        )

    def _pods(self, pod_set: PodSet, all_at_once: bool) -> Pods:
        pod, replicas = pod_set.pod, pod_set.needed
        nodes = self._usable_nodes(pod)
        if replicas > 1 and not all_at_once and nodes:
            # Pods that can take turns start with as many as there could ever be room for.
            room = copies_on(self._snapshot, largest_column, pod.shape.requests, nodes)
            replicas = max(min(replicas, room), 1)
        return Pods(replicas, nodes.bits, *amounts(pod.shape.requests), one_per_node(pod))

    def _usable_nodes(self, pod: Pod) -> NodeSet:
        if not self.builder.places:
            return self._snapshot.index.none
        if (key := ByIdentity[object](pod.shape)) not in self._usable:
            self._usable[key] = nearness(pod, self._snapshot).with_only(_PASSING)
        return self._usable[key]

    def _queue_charges(self, queue: str, entry: QueueEntry) -> list[Charge]:
        tree = self.builder.trees[queue]
        flavor = entry.flavor or ""
        known = flavor in tree.nodes[queue].quotas
        quotas = self.builder.quotas_of(tree, queue, flavor) if known else ()
        return [(each, entry.gpus) for each in quotas if each != NONE]

    def _namespace_charges(self, ref: Ref, gpus: float) -> list[Charge]:
        return [(each, gpus) for each in self._namespace_quotas.get(ref.namespace, ()) if gpus]


def _gpu_pod_sets(workload: Workload) -> list[PodSet]:
    wanting = (each for each in workload.pod_sets if each.needed)
    return [e for e in wanting if count_gpus(e.pod.shape.requests) or e.pod.shape.device_claims]


def _works_together(workload: Workload) -> bool:
    return isinstance(workload.top, Controller) and workload.top.cooperative
