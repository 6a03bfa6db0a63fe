"""Matches kube-scheduler's NodeAffinity plugin: nodeSelector and required node affinity."""

from whyqueued.diagnosis.scheduler.filters.check import Check
from whyqueued.diagnosis.scheduler.filters.rejected import Rejected, RejectedSet
from whyqueued.model.caches import cached_on_nodes
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Rejection
from whyqueued.model.node_sets import NodeSet
from whyqueued.model.node_tables import node_partition
from whyqueued.model.nodes import Node, NodeState
from whyqueued.model.pods import Pod
from whyqueued.model.selectors import NodeTerm, Requirement, Selector
from whyqueued.model.snapshot import Snapshot


class LabelMismatch(Rejection, frozen=True):
    CAUSE = Cause.NODE_SELECTOR_MISMATCH

    unmet: Requirement
    has: str | None


def node_affinity(pod: Pod, snapshot: Snapshot) -> Check | None:
    shape = pod.shape
    if not shape.node_selector and shape.node_affinity is None:
        return None
    return _check(snapshot, tuple(shape.node_selector.items()), shape.node_affinity)


@cached_on_nodes
def _check(
    snapshot: Snapshot, labels: tuple[tuple[str, str], ...], terms: tuple[NodeTerm, ...] | None
) -> Check:
    """Nodes that agree on every label in question get one verdict, unless a term names them."""
    selector = Selector.of(dict(labels))
    keys = {each.key for each in selector.requirements}
    keys |= {each.key for term in terms or () for each in term.labels}
    index = snapshot.index
    named = index.all & (n for term in terms or () for each in term.fields for n in each.values)
    alike = [each - named for each in _by_labels(snapshot, tuple(sorted(keys))).groups.values()]
    alike += (index.set_of([name]) for name in named)
    sets = (
        RejectedSet(nodes, why)
        for nodes in sorted(filter(None, alike), key=NodeSet.first)
        for why in _mismatches(selector, terms, snapshot.nodes[nodes.first()].node)
    )
    return Check(rejected=Rejected(index, sets))


@node_partition
def _by_labels(state: NodeState, keys: tuple[str, ...]) -> tuple[str | None, ...]:
    return tuple(map(state.node.labels.get, keys))


def _mismatches(
    selector: Selector, terms: tuple[NodeTerm, ...] | None, node: Node
) -> tuple[Rejection, ...]:
    unmet = [each for each in selector.requirements if not each.matches(node.labels)]
    if terms is not None:
        # Terms are alternatives, so the one nearest to matching speaks for them all.
        possible = [each for each in terms if each != NodeTerm()] or [NodeTerm()]
        by_term = [each.unmet(node.name, node.labels) for each in possible]
        unmet += sorted(by_term, key=len)[0]
    return tuple(LabelMismatch(each, node.labels.get(each.key)) for each in dict.fromkeys(unmet))
