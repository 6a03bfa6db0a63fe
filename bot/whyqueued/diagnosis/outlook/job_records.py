"""What a workload's own objects say of its life: when it was submitted, started and ended."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from whyqueued.config.policy import Policy
from whyqueued.diagnosis import queues
from whyqueued.diagnosis.nodes.pools import pools_of
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.gpu_counts import gpus_of_pod, gpus_of_pods
from whyqueued.diagnosis.workloads.identity import owner_of, type_of
from whyqueued.diagnosis.workloads.ownership import top_owner
from whyqueued.diagnosis.workloads.workload import Workload, workload_of
from whyqueued.model.caches import ByIdentity, cached_on_snapshot
from whyqueued.model.controllers import Controller, Progress, WorkType
from whyqueued.model.history import JobRecord
from whyqueued.model.insights import Insights
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import count_gpus
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot

_MOST_FINISHED = 500
_KUEUE_LIMIT_LABEL = "kueue.x-k8s.io/max-exec-time-seconds"


class _Peak(NamedTuple):
    gpus: int
    pods: int
    since: float | None


def job_record(case: Case) -> JobRecord:
    """Without stretches, which only the sweeps can see."""
    snapshot, workload, top = case.snapshot, case.workload, case.workload.top
    ran = [pod for pod in workload.pods if pod.node and pod.phase != "Pending"]
    peak, over = _peak(ran, snapshot), top.finished or top.deleted is not None
    wanted = [(max(s.wanted, s.written.count if s.written else 0), s) for s in workload.pod_sets]
    gpus = gpus_of_pods([(each.pod, n) for n, each in wanted], snapshot)
    replicas = sum(n for n, _ in wanted)
    started = peak.since if over or peak.pods >= replicas else None
    if top.finished and isinstance(top, Controller) and not workload.pods:
        started = top.started
    submitted, chosen = _submitted(case), queues.queue_of(case)
    pools = Counter(pools_of(snapshot, case.policy).of_node.get(pod.node, "") for pod in ran)
    return JobRecord(
        name=top.name,
        gpus=max(gpus, peak.gpus),
        submitted=submitted,
        started=started and max(started, submitted),
        ended=max(_ended(workload) or snapshot.now, started or submitted) if over else None,
        cluster=snapshot.cluster,
        namespace=top.namespace,
        kind=top.ref.kind,
        queue=chosen.queue if chosen else "",
        pool=max(pools, key=pools.__getitem__, default=""),
        owner=owner_of(case.policy, top, workload.pods) or "",
        replicas=max(replicas, peak.pods, 1),
        priority=chosen.priority
        if chosen
        else max((s.pod.shape.priority for _, s in wanted), default=0),
        limit=time_limit(top, [each.pod for each in workload.pod_sets]),
        outcome=_outcome(top),
        uid=top.uid,
        type=type_of(case.policy, top, workload.pods),
    )


def history_of(case: Case, insights: Insights) -> Sequence[JobRecord]:
    """The ledger or, for want of one, the finished GPU workloads that are still in the cluster."""
    return insights.history or finished_jobs(case.snapshot, case.policy)


def finished_jobs(snapshot: Snapshot, policy: Policy) -> Sequence[JobRecord]:
    return _finished_jobs(snapshot, ByIdentity(policy))


@cached_on_snapshot
def _finished_jobs(snapshot: Snapshot, policy: ByIdentity[Policy]) -> tuple[JobRecord, ...]:
    done = [
        *(
            e
            for n in snapshot.namespaces(Controller)
            for e in snapshot.digest(Controller, n, _finished)
        ),
        *snapshot.digest("pods", "finished", _finished),
    ]
    runs = {run.ref: run for each in done if (run := run_of(snapshot, each)).finished}
    newest = sorted(runs.values(), key=lambda run: (run.created or 0.0, run.ref))[-_MOST_FINISHED:]
    return tuple(job_record(run_case(snapshot, run, policy.value)) for run in newest)


def _finished(members: Iterable[Pod | Controller]) -> list[Pod | Controller]:
    return [each for each in members if each.finished and asks_for_gpus(each)]


def run_of(snapshot: Snapshot, member: Pod | Controller) -> Pod | Controller:
    """Its top owner or, under a CronJob and its like, the one run that it belongs to."""
    top = top_owner(snapshot, member)
    while isinstance(top, Controller) and top.separate_runs and member.owners:
        owner = member.owners[0]
        above = snapshot.resolve(Ref(owner.kind, member.namespace, owner.name, owner.group))
        if above is None or above is top:
            return member
        member = above
    return top


def run_case(snapshot: Snapshot, run: Pod | Controller, policy: Policy) -> Case:
    workload = workload_of(snapshot, run, policy=policy)
    return Case(snapshot=snapshot, workload=workload, policy=policy)


def asks_for_gpus(member: Pod | Controller) -> bool:
    shapes = [member.shape] if isinstance(member, Pod) else [s.shape for s in member.pod_sets]
    return any(each and (each.device_claims or count_gpus(each.requests)) for each in shapes)


def time_limit(top: Pod | Controller, pods: Sequence[Pod]) -> int | None:
    """The shortest declared limit on how long it may run."""
    own = top.time_limit if isinstance(top, Controller) else None
    of_pods = [pod.shape.time_limit or 0 for pod in pods]
    label = top.labels.get(_KUEUE_LIMIT_LABEL, "")
    declared = own, label.isdecimal() and int(label), all(of_pods) and max(of_pods, default=0)
    return min(filter(None, declared), default=None)


def _peak(ran: Sequence[Pod], snapshot: Snapshot) -> _Peak:
    """The most that it held at once, and when it first did."""
    changes = [(pod.started or pod.created or 0.0, 1, gpus_of_pod(pod, snapshot)) for pod in ran]
    changes += [(end, -1, -gpus_of_pod(pod, snapshot)) for pod in ran if (end := _pod_ended(pod))]
    peak, gpus, pods = _Peak(0, 0, None), 0, 0
    # Within one second, a pod that ends makes way for one that starts.
    for moment, more_pods, more_gpus in sorted(changes):
        gpus, pods = gpus + more_gpus, pods + more_pods
        if (gpus, pods) > peak[:2]:
            peak = _Peak(gpus, pods, moment)
    if ran and not peak.pods:
        return _Peak(changes[0][2], 1, min(changes)[0])
    return peak


def _pod_ended(pod: Pod) -> float | None:
    return (pod.ended or _last_change(pod)) if pod.finished else pod.deleted


def _ended(workload: Workload) -> float | None:
    top = workload.top
    if isinstance(top, Pod):
        return _pod_ended(top)
    of_pods = max(filter(None, map(_pod_ended, workload.pods)), default=None)
    return (top.ended or _last_change(top) or of_pods) if top.finished else top.deleted


def _last_change(record: Pod | Controller) -> float | None:
    return max((each.since for each in record.conditions if each.since), default=None)


def _submitted(case: Case) -> float:
    """A service is submitted anew each time that it is scaled up from nothing."""
    top, pods = case.workload.top, case.workload.pods
    is_service = type_of(case.policy, top, pods) is not WorkType.TRAINING
    oldest = min((pod.created for pod in pods if pod.created), default=None)
    return (oldest if is_service else None) or top.created or case.snapshot.now


def _outcome(top: Pod | Controller) -> str:
    if top.finished:
        failed = top.phase == "Failed" if isinstance(top, Pod) else top.progress is Progress.FAILED
        return "failed" if failed else "succeeded"
    return "" if top.deleted is None else "deleted"
