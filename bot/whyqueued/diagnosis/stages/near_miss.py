"""Why no node takes a pod, told from the nodes that come nearest."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.scheduler.filters.node_affinity import LabelMismatch
from whyqueued.diagnosis.scheduler.filters.pod_affinity import Repelled
from whyqueued.diagnosis.scheduler.filters.resources import (
    NodeTooSmall,
    NotAdvertised,
)
from whyqueued.diagnosis.scheduler.filters.taints import Untolerated
from whyqueued.diagnosis.scheduler.nearness import Group, Nearness, nearness
from whyqueued.diagnosis.stages.gpu_software import with_gpu_software
from whyqueued.diagnosis.stages.room import cannot_all_fit, room_finding
from whyqueued.diagnosis.stages.shared_room import shared_room_finding
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.mutations import will_lack
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.caches import cached_on_nodes
from whyqueued.model.causes import Cause, Trait, Verdict
from whyqueued.model.findings import Fact, Finding, Rejection, finding
from whyqueued.model.node_sets import NodeSet, in_fewest
from whyqueued.model.node_tables import allocatable_column, capacity_column, copies_on
from whyqueued.model.quantities import is_accelerator
from whyqueued.model.records import Ref
from whyqueued.model.selectors import Requirement, Taint
from whyqueued.model.snapshot import Snapshot

_ONLY_FULL = Trait.ROOM_ONLY.causes
_WHATEVER_THE_NODE = (
    Cause.VOLUME_UNBOUND,
    Cause.RESOURCE_NOT_ADVERTISED,
    Cause.NODE_SELECTOR_MISMATCH,
)


class NoNodeMatches(Fact, frozen=True):
    unmet: Requirement
    offered: tuple[str, ...]
    """The values that this label has on the nodes that could hold the pod."""
    matching: int
    """Nodes that meet the requirement, and cannot hold the pod."""


class TolerationInDoubt(Fact, frozen=True):
    """Its template lacks the toleration, and the cluster may add it to the pod."""

    taint: Taint


def near_misses(case: Case, pod_set: PodSet, fitting: int = 0) -> list[Finding]:
    near = nearness(pod_set.pod, case.snapshot)
    group = near.groups[0]
    if not _ONLY_FULL.issuperset(group.causes) and _too_few_anyway(case, pod_set, near, group):
        group = next((g for g in near.groups if g.causes == (Cause.CAPACITY_FULL,)), group)
    busy = len(near.with_only(_ONLY_FULL))
    findings = []
    for cause in _telling_causes(near, group, case.snapshot):
        if cause is Cause.CAPACITY_FULL:
            on_cards = shared_room_finding(case, pod_set, group.members, fitting)
            findings.append(on_cards or room_finding(case, pod_set, near, group, fitting))
        elif cause is not Cause.UNKNOWN or len(group.causes) == 1:
            findings += _findings(case, pod_set, near, group, cause, fitting, bool(busy))
    findings = with_gpu_software(findings, case.snapshot)
    if busy and not _ONLY_FULL.issuperset(group.causes):
        findings[0] = replace(findings[0], busy_nodes=busy)
    return findings


def _too_few_anyway(case: Case, pod_set: PodSet, near: Nearness, group: Group) -> bool:
    """Even with these nodes opened to it, its pods could never all run at once."""
    if not case.needs_all_at_once or not Trait.OPENED_BY_ASKING.causes.issuperset(group.causes):
        return False
    return cannot_all_fit(case, pod_set, near.with_only({*_ONLY_FULL, *group.causes}))


def _telling_causes(near: Nearness, group: Group, snapshot: Snapshot) -> Sequence[Cause]:
    """Where no node has the hardware at all, the other nodes' sizes and taints say nothing."""
    if Cause.RESOURCE_NOT_ADVERTISED not in group.causes:
        return group.causes
    for why in near.fit.reasons(group.members.first()):
        if isinstance(why, NotAdvertised) and not (why.offered or why.silent_hardware):
            offers = allocatable_column(snapshot, why.resource).at_least(1)
            if is_accelerator(why.resource) and not offers:
                rules = [each for each in group.causes if each in _WHATEVER_THE_NODE]
                return sorted(rules, key=_WHATEVER_THE_NODE.index)
    return group.causes


def _findings(
    case: Case,
    pod_set: PodSet,
    near: Nearness,
    group: Group,
    cause: Cause,
    fitting: int,
    waiting_works: bool,
) -> Iterator[Finding]:
    snapshot = case.snapshot
    nodes_of = near.fit.nodes_by_reason(group.members, cause)
    for why in _of_best_node(near, nodes_of):
        nodes = nodes_of[why].names
        fact: Fact = why
        if isinstance(why, LabelMismatch):
            alike = [w for w in nodes_of if isinstance(w, LabelMismatch) and w.unmet == why.unmet]
            fact = _selector_fact(why, alike, snapshot)
            nodes = tuple(name for each in alike for name in nodes_of[each])
        verdict = why.verdict
        reserved = isinstance(why, Untolerated) and not why.marks_gpu_node
        too_few = cause is Cause.NODES_UNAVAILABLE and _too_few(
            case, pod_set.needed - fitting, pod_set, group
        )
        eased = cause.has(Trait.HELD_ON_NODE) or cause is Cause.TOPOLOGY_SPREAD_UNSATISFIED
        takes_turns = getattr(why, "own_replica", False) and not case.needs_all_at_once
        if takes_turns or (waiting_works and (reserved or too_few or eased)):
            verdict = Verdict.WAIT
        lasting = verdict is Verdict.CHANGE_JOB or cause.has(Trait.LASTS)
        if isinstance(why, Untolerated) and not (pod_set.waiting or pod_set.placed):
            certainty = will_lack(why.taint, pod_set.pod, snapshot, case.policy)
            lasting = lasting and (certainty == "shown" or why.control_plane)
            if certainty == "open":
                fact, verdict = TolerationInDoubt(why.taint), Verdict.UNKNOWN
        yield finding(
            cause,
            fact,
            verdict=verdict,
            never=lasting and not waiting_works and cause is not Cause.TOPOLOGY_SPREAD_UNSATISFIED,
            role=pod_set.name,
            nodes=nodes,
            culprit=Ref("Node", "", nodes[0]) if cause.has(Trait.NODE_FAULT) else None,
        )


def _too_few(case: Case, unplaced: int, pod_set: PodSet, group: Group) -> bool:
    """Even mended and empty, these nodes would not hold all the pods that must start together."""
    copies = copies_on(case.snapshot, capacity_column, pod_set.pod.shape.requests, group.members)
    return case.needs_all_at_once and copies < unplaced


def _of_best_node(near: Nearness, nodes_of: Mapping[Rejection, NodeSet]) -> list[Rejection]:
    """One node may lack two labels or carry two taints; the node with fewest speaks for all."""
    fewest = in_fewest(nodes_of.values())
    ranked = (nodes_of[why] & fewest for why in sorted(nodes_of, key=_shortfall))
    best = next(filter(None, ranked)).first()
    found = [why for why in near.fit.reasons(best) if why in nodes_of]
    # Two pods that repel each other are one conflict.
    return found[:1] if isinstance(found[0], Repelled) else list(dict.fromkeys(found))


def _shortfall(why: Rejection) -> float:
    return -why.most / why.wanted if isinstance(why, NodeTooSmall) else 0.0


def _selector_fact(
    why: LabelMismatch, alike: Sequence[LabelMismatch], snapshot: Snapshot
) -> NoNodeMatches:
    offered = (each.has for each in alike)
    return NoNodeMatches(
        why.unmet, tuple(sorted(filter(None, offered))), _matching(snapshot, why.unmet)
    )


@cached_on_nodes
def _matching(snapshot: Snapshot, wanted: Requirement) -> int:
    labels = (state.node.labels | {"metadata.name": n} for n, state in snapshot.nodes.items())
    return sum(map(wanted.matches, labels))
