"""Matches kube-scheduler's NodeAffinity plugin: nodeSelector and required node affinity."""

from whyqueued.diagnosis.scheduler.filters.check import Check
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Rejection
from whyqueued.model.nodes import Node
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
    selector, terms = Selector.of(shape.node_selector), shape.node_affinity
    return snapshot.node_memo(
        ("labels", selector, terms), lambda: _check(selector, terms, snapshot)
    )


def _check(selector: Selector, terms: tuple[NodeTerm, ...] | None, snapshot: Snapshot) -> Check:
    keys = [each.key for each in selector.requirements]
    keys += [each.key for term in terms or () for each in term.labels]
    by_name = any(term.fields for term in terms or ())
    verdicts: dict[object, tuple[Rejection, ...]] = {}
    rejected = {}
    for name, state in snapshot.nodes.items():
        relevant = name if by_name else tuple(map(state.node.labels.get, keys))
        if relevant not in verdicts:
            verdicts[relevant] = _mismatches(selector, terms, state.node)
        if verdicts[relevant]:
            rejected[name] = verdicts[relevant]
    return Check(rejected=rejected)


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
