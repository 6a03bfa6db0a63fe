"""Changes that a simulation starts from: work deleted, or deleted and submitted again."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from whyqueued.diagnosis import queues
from whyqueued.diagnosis.quota.resource_quota import released
from whyqueued.diagnosis.stages.blockers import blockers
from whyqueued.diagnosis.stages.refusals import RefusedEarlier
from whyqueued.diagnosis.stages.scheduling import SchedulerSilent
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.ownership import descendants
from whyqueued.diagnosis.workloads.workload import PodSet, Workload, unborn
from whyqueued.model.causes import Basis, Cause, Trait
from whyqueued.model.controllers import Controller
from whyqueued.model.findings import Finding
from whyqueued.model.pods import DEFAULT_SCHEDULER, Pod
from whyqueued.model.records import Record, Ref
from whyqueued.model.snapshot import Snapshot


def simulating(case: Case, findings: Sequence[Finding]) -> Case:
    """The case before any change, carrying the blockers that no simulation would find again."""
    case = replace(case, simulated=True).waiving(Cause.STARTING)
    observed = [each for each in findings if each.basis is Basis.OBSERVED and not _is_moot(each)]
    recomputed = {each.cause for each in blockers(case).findings} if observed else set()
    carried = (each for each in observed if each.cause not in recomputed or _follows_it(each))
    return replace(case, carried=tuple(carried))


def resubmitted(case: Case) -> Case:
    """Deleted, and about to be submitted again as it is."""
    workload = case.workload
    pod_sets = tuple(map(_unstarted, workload.pod_sets))
    family = (workload.top,) if isinstance(workload.top, Controller) else ()
    snapshot = case.snapshot
    # Where deleting would change nothing, keeping the snapshot keeps what it has worked out.
    if any(map(_holds_something, workload.family)) or released(snapshot, workload.pods):
        snapshot = with_deleted(snapshot, workload.family)
    fresh = Workload(top=workload.top, family=family, pod_sets=pod_sets)
    return replace(case, snapshot=snapshot, workload=fresh, draft=True)


def with_deleted(snapshot: Snapshot, records: Iterable[Record]) -> Snapshot:
    """Gives back their room on the nodes, their namespace's quota and their queue's."""
    ended = list(records)
    quotas = released(snapshot, (each for each in ended if isinstance(each, Pod)))
    return queues.release(snapshot.apply(quotas, ended), ended)


def without_pods(case: Case, pods: Sequence[Pod]) -> Case:
    """Those of them that are the workload's own are not made again."""
    gone = {each.ref for each in pods}
    pod_sets = tuple(
        replace(
            pod_set,
            placed=tuple(pod for pod in pod_set.placed if pod.ref not in gone),
            waiting=tuple(pod for pod in pod_set.waiting if pod.ref not in gone),
            surge=0,
        )
        for pod_set in case.workload.pod_sets
    )
    # A pod that is queued by itself owns its queue entry.
    ended = [record for pod in pods for record in (pod, *descendants(case.snapshot, pod))]
    keys = {(type(each), each.key) for each in ended}
    family = tuple(each for each in case.workload.family if (type(each), each.key) not in keys)
    workload = replace(case.workload, pod_sets=pod_sets, family=family)
    return replace(case, snapshot=with_deleted(case.snapshot, ended), workload=workload)


def family_of(snapshot: Snapshot, ref: Ref) -> list[Record]:
    """A workload and all below it. An owner that is not in the snapshot still leads to its pods."""
    top = snapshot.resolve(ref) or Controller(
        kind=ref.kind, group=ref.group, namespace=ref.namespace, name=ref.name
    )
    return [top, *descendants(snapshot, top)]


def _is_moot(observed: Finding) -> bool:
    """It is over, or it is a silent default scheduler, which simulations assume to run."""
    fact = observed.fact
    return isinstance(fact, RefusedEarlier) or fact == SchedulerSilent(DEFAULT_SCHEDULER)


def _follows_it(observed: Finding) -> bool:
    """A new copy of the work would meet it too."""
    on_its_node = observed.stage.on_node
    return observed.cause.has(Trait.RECURS) or (
        on_its_node and observed.cause is not Cause.NODE_UNREACHABLE
    )


def _unstarted(pod_set: PodSet) -> PodSet:
    count = (pod_set.written and pod_set.written.count) or pod_set.wanted or 1
    return PodSet(
        name=pod_set.name, pod=unborn(pod_set.pod), missing=count, written=pod_set.written
    )


def _holds_something(record: Record) -> bool:
    if isinstance(record, Pod):
        return not record.finished and bool(record.node or record.nominated_node)
    return not isinstance(record, Controller)
