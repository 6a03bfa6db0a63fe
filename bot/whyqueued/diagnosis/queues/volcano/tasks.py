"""A PodGroup's `minTaskMember`: how many pods of each task must start together."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.queues.gang import peer_roles
from whyqueued.diagnosis.queues.volcano.state import Gang
from whyqueued.diagnosis.scheduler.placement import pack
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.findings import Fact, Finding, finding
from whyqueued.model.pods import Pod
from whyqueued.model.volcano import TASK_KEY


class TaskBelowMinimum(Fact, frozen=True):
    group: str
    task: str
    minimum: int
    members: int


def required(gang: Gang, pod_sets: Sequence[PodSet]) -> list[PodSet]:
    """The pods without which none of the others is placed."""
    lacking = Counter(gang.group.task_minimums)
    lacking -= Counter(_task(pod) for pod in gang.members if pod.node)
    parts = []
    for each in pod_sets:
        task = _task(each.pod) or each.name
        if count := min(lacking[task], each.needed):
            lacking[task] -= count
            waiting = each.waiting[:count]
            parts.append(replace(each, waiting=waiting, missing=count - len(waiting)))
    return parts


def unmet_minimums(case: Case, gang: Gang) -> Iterator[Finding]:
    group = gang.group
    if not group.task_minimums:
        return
    pod_sets = [*case.workload.pod_sets, *peer_roles(case, gang.members)]
    members = Counter(_task(pod) for pod in gang.members if pod.finished)
    for each in pod_sets:
        members[_task(each.pod) or each.name] += each.wanted
    for task, minimum in group.task_minimums.items():
        if members[task] < minimum:
            fact = TaskBelowMinimum(group.name, task, minimum, members[task])
            yield finding(Cause.GANG_INCOMPLETE, fact, verdict=Verdict.CHANGE_JOB)
            return
    own = {each.name for each in case.workload.pod_sets}
    unplaced = (
        pack(case.snapshot, required(gang, pod_sets)).left_over if case.snapshot.nodes else ()
    )
    # The nodes say why one of its own roles does not fit.
    for each in (each for each in unplaced if each.name not in own):
        task = _task(each.pod)
        fact = TaskBelowMinimum(group.name, task, group.task_minimums[task], members[task])
        yield finding(Cause.GANG_INCOMPLETE, fact)
        return


def _task(pod: Pod) -> str:
    return pod.annotations.get(TASK_KEY) or pod.labels.get(TASK_KEY, "")
