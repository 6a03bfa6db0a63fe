"""Notes for a job whose "GPU" is less than it seems."""

from collections.abc import Iterator

from whyqueued.diagnosis.scheduler.fit import fit_of
from whyqueued.model.causes import Trait
from whyqueued.model.findings import Fact
from whyqueued.model.node_tables import node_partition
from whyqueued.model.nodes import NodeState
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import count_gpus
from whyqueued.model.shared_gpus import (
    KAI_FRACTION,
    KAI_MEMORY,
    KAI_SCHEDULERS,
    Replicas,
    Scheme,
    replicas_of,
)
from whyqueued.model.snapshot import Snapshot


class GpusAreShared(Fact, frozen=True):
    scheme: Scheme
    nodes: int
    each: int
    memory: int | None
    """MiB in one part of a card."""
    wanted: int


class FractionIgnored(Fact, frozen=True):
    annotation: str
    scheduler: str


def sharing_notes(pod: Pod, snapshot: Snapshot) -> Iterator[Fact]:
    asked = next((key for key in (KAI_FRACTION, KAI_MEMORY) if key in pod.annotations), None)
    if asked and pod.shape.scheduler not in KAI_SCHEDULERS:
        yield FractionIgnored(asked, pod.shape.scheduler)
    groups = _replicated(snapshot).groups
    if not groups or not (wanted := count_gpus(pod.shape.requests)):
        return
    fit = fit_of(pod, snapshot)
    usable = fit.nodes & [pod.node] if pod.node else fit.nodes
    for each in fit.rejected_sets:
        usable -= () if each.why.cause.has(Trait.PASSES) else each.nodes
    said = set()
    for replicas, nodes in sorted(groups.items(), key=lambda entry: -len(entry[1] & usable)):
        if replicas.scheme not in said and (count := len(nodes & usable)):
            said.add(replicas.scheme)
            memory = replicas.memory and replicas.memory // replicas.each
            yield GpusAreShared(replicas.scheme, count, replicas.each, memory, wanted)


@node_partition
def _replicated(state: NodeState) -> Replicas | None:
    return replicas_of(state.node)
