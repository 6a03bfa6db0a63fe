"""Volcano's queues and pod groups. Its Job is a `Controller`."""

from whyqueued.model.quantities import Resources
from whyqueued.model.records import Record

VOLCANO = "scheduling.volcano.sh"
JOB_GROUP = "batch.volcano.sh"
GROUP_ANNOTATION = "scheduling.k8s.io/group-name"
QUEUE_ANNOTATION = f"{VOLCANO}/queue-name"
TASK_KEY = "volcano.sh/task-spec"
MINIMUM_ANNOTATION = f"{VOLCANO}/group-min-member"


class VolcanoGroup(Record, frozen=True, kw_only=True):
    KIND = "PodGroup"
    GROUP = VOLCANO

    queue: str = "default"
    minimum: int = 1
    task_minimums: dict[str, int] = {}
    """`minTaskMember`, where Volcano heeds it: only if `minimum` is at least their sum."""
    min_resources: Resources = {}
    priority_class: str = ""
    phase: str = ""
    """Empty until the scheduler has seen it."""
    has_layout: bool = False
    """It asks for a network topology or for subgroups."""

    @property
    def enqueued(self) -> bool:
        return self.phase not in ("", "Pending")


class VolcanoQueue(Record, frozen=True, kw_only=True):
    KIND = "Queue"
    GROUP = VOLCANO

    weight: int = 1
    priority: int = 0
    capability: Resources = {}
    guarantee: Resources = {}
    parent: str = ""
    state: str = "Open"
    allocated: Resources = {}
