"""Work that names a queue and gets no Workload. Kueue is silent about most of the reasons."""

from whyqueued.diagnosis.queues.facts import by_likeness
from whyqueued.diagnosis.queues.gang import MembersMissing, peer_roles
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.diagnosis.queues.kueue.subject import label_of, pod_group_of
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.admission import PriorityClass
from whyqueued.model.causes import Basis, Cause, Verdict
from whyqueued.model.findings import Fact, Finding, Quote, finding
from whyqueued.model.kueue import (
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
    said: Quote | None = None


class LabelOnTemplate(Fact, frozen=True):
    queue: str
    kind: str


class PriorityUnknown(Fact, frozen=True):
    queue: str
    missing: str
    existing: tuple[str, ...]


def ignored(case: Case, kueue: Kueue, queue: str) -> Finding | None:
    """Kueue is set up to leave this work alone."""
    workload, settings = case.workload, kueue.written_settings
    if settings is None:
        return None
    if namespace := case.snapshot.get(Namespace, workload.namespace):
        required = settings.managed_namespaces.requirements
        if lacks := tuple(each for each in required if not each.matches(namespace.labels)):
            fact = NoWorkload(queue=queue, namespace_lacks=lacks)
            return finding(Cause.NOT_PICKED_UP, fact, never=True, culprit=namespace.ref)
    kinds = [workload.ref, *(each.ref for each in workload.controllers)]
    if workload.ref.kind == "CronJob":
        kinds.append(Ref("Job", "", ""))
    # The pod integration takes on the pods of any kind that Kueue does not know.
    if any(QUEUE_LABEL in pod_set.pod.labels for pod_set in workload.pod_sets):
        kinds.append(Ref(Pod.KIND, "", ""))
    if not any(map(settings.handles, kinds)):
        fact = NoWorkload(queue=queue, unhandled_kind=workload.ref.kind)
        return finding(Cause.NOT_PICKED_UP, fact, never=True)
    return None


def mislabelled(case: Case, kueue: Kueue, queue: str) -> Finding | None:
    """Kueue reads a job's queue from the job, so one that only its pods name goes unseen."""
    workload = case.workload
    paused = [c for c in workload.controllers if c.suspended and kueue.settings.handles(c.ref)]
    if (
        not paused
        or workload.pods
        or any(QUEUE_LABEL in each.labels for each in workload.controllers)
    ):
        return None
    return finding(Cause.SUSPENDED, LabelOnTemplate(queue, paused[0].kind), never=True)


def incomplete(case: Case, queue: str) -> Finding | None:
    """Kueue would make a Workload, but lacks something to make it from."""
    if absent := _missing_class(case):
        classes = (each.name for each in case.snapshot.all(WorkloadPriorityClass))
        fact = PriorityUnknown(queue, absent, by_likeness(absent, classes))
        return finding(Cause.REFERENCE_MISSING, fact, never=True)
    group = pod_group_of(case)
    # The first pod of a group that is yet to be submitted stands for all of it.
    if group is None or not group.members:
        return None
    present = sum(
        pod_set.wanted for pod_set in (*case.workload.pod_sets, *peer_roles(case, group.members))
    )
    present += sum(pod.phase == "Succeeded" for pod in group.members)
    if present >= group.size:
        return None
    short = MembersMissing(group.name, group.size, present)
    return finding(Cause.GANG_INCOMPLETE, short, verdict=Verdict.CHANGE_JOB)


def unexplained(case: Case, queue: str) -> Finding:
    fact = NoWorkload(queue=queue, said=_complaint(case))
    return finding(Cause.NOT_PICKED_UP, fact, basis=Basis.OBSERVED)


def lacks_pod_priority(case: Case) -> bool:
    """Kueue then stays silent, and the refusal that its pods would meet is the explanation."""
    snapshot, names = (
        case.snapshot,
        {pod_set.pod.shape.priority_class for pod_set in case.workload.pod_sets},
    )
    absent = any(name and not snapshot.get(PriorityClass, name) for name in names)
    return absent and snapshot.knows(PriorityClass) and not label_of(case.workload, PRIORITY_LABEL)


def _missing_class(case: Case) -> str | None:
    name = label_of(case.workload, PRIORITY_LABEL)
    if name is None or case.snapshot.get(WorkloadPriorityClass, name):
        return None
    complaint = _complaint(case)
    certain = case.snapshot.knows(WorkloadPriorityClass) or (complaint and name in complaint.text)
    return name if certain else None


def _complaint(case: Case) -> Quote | None:
    quotes = (
        Quote(each.ref, event.message, event.reason, event.last)
        for each in case.workload.family
        for event in reversed(case.snapshot.events_about(each))
        if event.reason in _COMPLAINTS
    )
    return next(quotes, None)
