"""The PodGroup that stands for a piece of work: Volcano's own, or the one it would make."""

import math

from whyqueued.diagnosis.queues.gang import group_name, least
from whyqueued.diagnosis.queues.settings import whole_number
from whyqueued.diagnosis.queues.volcano.state import group_of
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.workload import Workload
from whyqueued.model.controllers import Controller
from whyqueued.model.volcano import JOB_GROUP, MINIMUM_ANNOTATION, QUEUE_ANNOTATION, VolcanoGroup

_QUEUE_KEYS = (QUEUE_ANNOTATION, "volcano.sh/queue-name")


def uses_volcano(workload: Workload) -> bool:
    """An operator may name the scheduler only once it makes the pods."""
    return (
        workload.ref.group == JOB_GROUP
        or any(pod_set.pod.shape.scheduler == "volcano" for pod_set in workload.pod_sets)
        or any(isinstance(each, VolcanoGroup) for each in workload.family)
        or any(key in workload.top.annotations or key in workload.top.labels for key in _QUEUE_KEYS)
    )


def own_group(case: Case) -> VolcanoGroup | None:
    """A draft may join a PodGroup that was written by hand and outlives it."""
    workload = case.workload
    names = [each.name for each in workload.family if isinstance(each, VolcanoGroup)]
    if named := group_name(workload, group_of):
        names = [named]
    groups = filter(None, (case.snapshot.get(VolcanoGroup, n, workload.namespace) for n in names))
    found = max(groups, key=lambda each: (not each.enqueued, each.created or 0.0), default=None)
    return None if found and case.draft and found.owners else found


def unsubmitted(workload: Workload) -> VolcanoGroup:
    """It has no name, and joins the line after everything of its priority."""
    wanted = sum(pod_set.wanted for pod_set in workload.pod_sets)
    together = isinstance(workload.top, Controller) and workload.top.cooperative
    minimum = whole_number(_stated(workload, MINIMUM_ANNOTATION)) or (wanted if together else 1)
    return VolcanoGroup(
        name="",
        namespace=workload.namespace,
        created=math.inf,
        queue=_stated(workload, *_QUEUE_KEYS) or "default",
        minimum=minimum,
        min_resources=least(workload.pod_sets, minimum),
        priority_class=next(
            (pod_set.pod.shape.priority_class for pod_set in workload.pod_sets), ""
        ),
    )


def _stated(workload: Workload, *keys: str) -> str | None:
    carriers = (workload.top, *(pod_set.pod for pod_set in workload.pod_sets))
    values = ((each.labels | each.annotations).get(key) for each in carriers for key in keys)
    return next(filter(None, values), None)
