"""The PodGroup that stands for a piece of work: Volcano's own, or the one it would make."""

import math

from whyqueued.diagnosis.case import Case
from whyqueued.diagnosis.queues.gang import group_name, least
from whyqueued.diagnosis.queues.settings import whole_number
from whyqueued.diagnosis.queues.volcano.state import group_of
from whyqueued.diagnosis.work import Work
from whyqueued.model.controllers import Controller
from whyqueued.model.volcano import JOB_GROUP, MINIMUM_ANNOTATION, QUEUE_ANNOTATION, VolcanoGroup

_QUEUE_KEYS = (QUEUE_ANNOTATION, "volcano.sh/queue-name")


def uses_volcano(work: Work) -> bool:
    """An operator may name the scheduler only once it makes the pods."""
    return (
        work.ref.group == JOB_GROUP
        or any(role.pod.shape.scheduler == "volcano" for role in work.roles)
        or any(isinstance(each, VolcanoGroup) for each in work.family)
        or any(key in work.top.annotations or key in work.top.labels for key in _QUEUE_KEYS)
    )


def own_group(case: Case) -> VolcanoGroup | None:
    """A draft may join a PodGroup that was written by hand and outlives it."""
    work = case.work
    names = [each.name for each in work.family if isinstance(each, VolcanoGroup)]
    if named := group_name(work, group_of):
        names = [named]
    groups = filter(None, (case.snapshot.get(VolcanoGroup, n, work.namespace) for n in names))
    found = max(groups, key=lambda each: (not each.enqueued, each.created or 0.0), default=None)
    return None if found and case.draft and found.owners else found


def unsubmitted(work: Work) -> VolcanoGroup:
    """It has no name, and joins the line after everything of its priority."""
    wanted = sum(role.wanted for role in work.roles)
    together = isinstance(work.top, Controller) and work.top.cooperative
    minimum = whole_number(_stated(work, MINIMUM_ANNOTATION)) or (wanted if together else 1)
    return VolcanoGroup(
        name="",
        namespace=work.namespace,
        created=math.inf,
        queue=_stated(work, *_QUEUE_KEYS) or "default",
        minimum=minimum,
        min_resources=least(work.roles, minimum),
        priority_class=next((role.pod.shape.priority_class for role in work.roles), ""),
    )


def _stated(work: Work, *keys: str) -> str | None:
    carriers = (work.top, *(role.pod for role in work.roles))
    values = ((each.labels | each.annotations).get(key) for each in carriers for key in keys)
    return next(filter(None, values), None)
