"""Work that names a queue and gets no Workload. Kueue is silent about most of the reasons."""

from whyqueued.diagnosis.case import Case
from whyqueued.diagnosis.queues.gang import MembersMissing, members_in
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.diagnosis.queues.kueue.subject import label_of
from whyqueued.diagnosis.queues.settings import whole_number
from whyqueued.model.admission import PriorityClass
from whyqueued.model.causes import Basis, Cause, Verdict
from whyqueued.model.findings import Fact, Finding, Quote, finding
from whyqueued.model.kueue import (
    KUEUE,
    POD_GROUP_LABEL,
    PRIORITY_LABEL,
    QUEUE_LABEL,
    WorkloadPriorityClass,
)
from whyqueued.model.pods import Pod
from whyqueued.model.records import Namespace, Ref
from whyqueued.model.selectors import Requirement

_COMPLAINTS = ("WorkloadPriorityClassNotFound", "ErrWorkloadCompose")


class NoWorkload(Fact, frozen=True, kw_only=True):
    """At most one of the reasons is set."""

    queue: str
    namespace_lacks: tuple[Requirement, ...] = ()
    unhandled_kind: str = ""
    missing_class: Ref | None = None
    said: Quote | None = None


def ignored(case: Case, kueue: Kueue, queue: str) -> Finding | None:
    """Kueue is set up to leave this work alone."""
    work, settings = case.work, kueue.written_settings
    if settings is None:
        return None
    if namespace := case.snapshot.get(Namespace, work.namespace):
        required = settings.managed_namespaces.requirements
        if lacks := tuple(each for each in required if not each.matches(namespace.labels)):
            fact = NoWorkload(queue=queue, namespace_lacks=lacks)
            return finding(Cause.NOT_PICKED_UP, fact, never=True, culprit=namespace.ref)
    kinds = [work.ref, *(each.ref for each in work.controllers)]
    if work.ref.kind == "CronJob":
        kinds.append(Ref("Job", "", ""))
    # The pod integration takes on the pods of any kind that Kueue does not know.
    if any(QUEUE_LABEL in role.pod.labels for role in work.roles):
        kinds.append(Ref(Pod.KIND, "", ""))
    if not any(map(settings.handles, kinds)):
        fact = NoWorkload(queue=queue, unhandled_kind=work.ref.kind)
        return finding(Cause.NOT_PICKED_UP, fact, never=True)
    return None


def incomplete(case: Case, queue: str) -> Finding | None:
    """Kueue would make a Workload, but lacks something to make it from."""
    if absent := _missing_class(case):
        fact = NoWorkload(queue=queue, missing_class=absent)
        return finding(Cause.NOT_PICKED_UP, fact, verdict=Verdict.CHANGE_JOB, never=True)
    for pod in (role.pod for role in case.work.roles if role.waiting):
        group = _group_of(pod)
        size = whole_number(pod.annotations.get(f"{KUEUE}/pod-group-total-count"))
        if group and size:
            members = members_in(case.snapshot, pod.namespace, _group_of).get(group, ())
            if len(members) < size:
                short = MembersMissing(group, size, len(members))
                return finding(Cause.GANG_INCOMPLETE, short, verdict=Verdict.CHANGE_JOB)
    return None


def unexplained(case: Case, queue: str) -> Finding:
    fact = NoWorkload(queue=queue, said=_complaint(case))
    return finding(Cause.NOT_PICKED_UP, fact, basis=Basis.OBSERVED)


def _missing_class(case: Case) -> Ref | None:
    snapshot = case.snapshot
    if name := label_of(case.work, PRIORITY_LABEL):
        complaint = _complaint(case)
        certain = snapshot.knows(WorkloadPriorityClass) or (complaint and name in complaint.text)
        absent = certain and not snapshot.get(WorkloadPriorityClass, name)
        return WorkloadPriorityClass(name=name).ref if absent else None
    for name in filter(None, (role.pod.shape.priority_class for role in case.work.roles)):
        if snapshot.knows(PriorityClass) and not snapshot.get(PriorityClass, name):
            return PriorityClass(name=name).ref
    return None


def _complaint(case: Case) -> Quote | None:
    quotes = (
        Quote(each.ref, event.message, event.reason, event.last)
        for each in case.work.family
        for event in reversed(case.snapshot.events_about(each))
        if event.reason in _COMPLAINTS
    )
    return next(quotes, None)


def _group_of(pod: Pod) -> str | None:
    return pod.labels.get(POD_GROUP_LABEL)
