"""Gangs without queues: the scheduler-plugins project's, and Kubernetes' own."""

from collections.abc import Iterator

from whyqueued.diagnosis.queues.assessment import Assessment
from whyqueued.diagnosis.queues.entries import TopHolders, gpus_first
from whyqueued.diagnosis.queues.facts import OverQueueLimit, QueueSaid, by_its_word, over_limit
from whyqueued.diagnosis.queues.gang import (
    GroupOf,
    absent_group,
    assess_gang,
    group_name,
    members_in,
    needs_of,
)
from whyqueued.diagnosis.queues.system import QueueSystem
from whyqueued.diagnosis.scheduler.messages import scheduler_said
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.holders import holders_of
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Finding
from whyqueued.model.gangs import CoschedulingGroup, ElasticQuota, Gang, NativeGroup, NativeWorkload
from whyqueued.model.pods import DEFAULT_SCHEDULER, Pod
from whyqueued.model.quantities import total

SYSTEM = "the coscheduling plugin"

_GROUP_LABELS = ("scheduling.x-k8s.io/pod-group", "pod-group.scheduling.sigs.k8s.io")
_MESSAGES = {
    "is more than Max": Cause.QUEUE_QUOTA_FULL,
    "total ElasticQuota used is more than min": Cause.QUEUE_QUOTA_FULL,
    "cannot find enough sibling pods": Cause.GANG_INCOMPLETE,
}


class Coscheduling(QueueSystem):
    name = SYSTEM
    entry_kinds = (CoschedulingGroup,)

    def assess(self, case: Case) -> Assessment | None:
        return _assess(case)


class NativeGangs(QueueSystem):
    name = "Kubernetes"

    def assess(self, case: Case) -> Assessment | None:
        return _gang(case, self.name, _declared_group, NativeGroup, NativeWorkload)


def _assess(case: Case) -> Assessment | None:
    found, said = _gang(case, SYSTEM, _labelled_group, CoschedulingGroup), _said(case)
    gang = found or Assessment()
    # An ElasticQuota binds only a scheduler that runs its plugin.
    bound = (
        said
        or found
        or any(r.pod.shape.scheduler != DEFAULT_SCHEDULER for r in case.workload.pod_sets)
    )
    refusal = next(_over_elastic_quota(case, gang.gang_minimum or 1), None) if bound else None
    if refusal is None and said and not gang.findings:
        refusal = by_its_word(said)
    return Assessment(findings=(refusal,)) | gang if refusal else found


def _gang(case: Case, system: str, group_of: GroupOf, *kinds: type[Gang]) -> Assessment | None:
    workload, snapshot = case.workload, case.snapshot
    name = group_name(workload, group_of)
    if name is None:
        return None
    if group := next(
        filter(None, (snapshot.get(k, name, workload.namespace) for k in kinds)), None
    ):
        members = members_in(snapshot, workload.namespace, group_of).get(name, [])
        return assess_gang(case, name, group.minimum, members)
    in_use = any(snapshot.namespaces(each) for each in kinds)
    if in_use and any(pod_set.waiting for pod_set in workload.pod_sets):
        return absent_group(
            system, name, (g for k in kinds for g in snapshot.all(k, workload.namespace))
        )
    return Assessment(consulted=kinds[:1])


def _over_elastic_quota(case: Case, minimum: int) -> Iterator[Finding]:
    snapshot = case.snapshot
    for quota in snapshot.all(ElasticQuota, case.workload.namespace):
        pods = [pod for pod in snapshot.all(Pod, quota.namespace) if pod.node and not pod.finished]
        used, needs = total(pod.held for pod in pods), needs_of(case, minimum, ())
        for name in gpus_first(needs.in_all.keys() & quota.max.keys()):
            if used.get(name, 0) + needs.in_all[name] > quota.max[name]:
                never = needs.at_once.get(name, 0) > quota.max[name]
                users = (pod for pod in pods if pod.held.get(name))
                fact = OverQueueLimit(
                    system=SYSTEM,
                    queue=quota.name,
                    setting="max",
                    resource=name,
                    needed=(needs.at_once if never else needs.in_all)[name],
                    limit=quota.max[name],
                    used=used.get(name, 0),
                    never=never,
                    holders=TopHolders.of(holders_of(snapshot, case.policy, users)),
                )
                yield over_limit(fact, quota.ref)


def _said(case: Case) -> QueueSaid | None:
    waiting = (
        ()
        if case.simulated
        else (pod_set.pod for pod_set in case.workload.pod_sets if pod_set.waiting)
    )
    for said in filter(None, (scheduler_said(pod, case.snapshot) for pod in waiting)):
        for phrase, cause in _MESSAGES.items():
            if phrase in said.text:
                return QueueSaid(system=SYSTEM, queue="", cause=cause, said=said, recomputed=False)
    return None


def _labelled_group(pod: Pod) -> str | None:
    return next(filter(None, map(pod.labels.get, _GROUP_LABELS)), None)


def _declared_group(pod: Pod) -> str | None:
    return pod.shape.scheduling_group or None
