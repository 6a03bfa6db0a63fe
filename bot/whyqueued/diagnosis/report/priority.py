"""Answers "but my job has a high priority"."""

from collections.abc import Iterator

from whyqueued.diagnosis.scheduler.fit import fit_of
from whyqueued.diagnosis.scheduler.preemption import preemption
from whyqueued.diagnosis.simulation.eventually import usable_nodes
from whyqueued.model.admission import PriorityClass
from whyqueued.model.findings import Fact
from whyqueued.model.pods import DEFAULT_SCHEDULER, Pod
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
    preempts = shape.preempts and (known is None or known.preempts)
    full = usable_nodes(pod, snapshot)
    waits_for_victims = bool(pod.nominated_node)
    fits = bool(fit_of(pod, snapshot).passing)
    if not preempts or not (fits or waits_for_victims or preemption(pod, snapshot, full)):
        yield PriorityNoHelp(shape.priority_class, preempts)
