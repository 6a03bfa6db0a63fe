"""Answers "but my job has a high priority"."""

from collections.abc import Iterator

from whyqueued.diagnosis.outlook.what_if import usable_nodes
from whyqueued.diagnosis.scheduler.filters.resources import copies_within
from whyqueued.model.admission import PriorityClass
from whyqueued.model.findings import Fact
from whyqueued.model.nodes import NodeState
from whyqueued.model.pods import DEFAULT_SCHEDULER, Pod
from whyqueued.model.quantities import total
from whyqueued.model.snapshot import Snapshot


class PriorityNoHelp(Fact, frozen=True):
    priority_class: str
    preempts: bool


def why_no_preemption(pod: Pod, snapshot: Snapshot) -> Iterator[PriorityNoHelp]:
    """Only for a priority that its owner chose, and only where eviction surely cannot help."""
    shape = pod.shape
    known = snapshot.get(PriorityClass, shape.priority_class)
    if shape.scheduler != DEFAULT_SCHEDULER or shape.priority <= 0 or (known and known.is_default):
        return
    preempts = known is None or known.preempts
    nodes = usable_nodes(pod, snapshot)
    if not preempts or not any(_could_evict_enough(pod, snapshot.nodes[n]) for n in nodes):
        yield PriorityNoHelp(shape.priority_class, preempts)


def _could_evict_enough(pod: Pod, state: NodeState) -> bool:
    lower = [each for each in state.pods if each.shape.priority < pod.shape.priority]
    free = total([state.free, {"pods": len(lower)}, *(each.held for each in lower)])
    return copies_within(free, pod.shape.requests) > 0
