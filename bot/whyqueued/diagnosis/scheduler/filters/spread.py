"""Matches kube-scheduler's PodTopologySpread plugin."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from whyqueued.diagnosis.scheduler.filters.check import Check, Room
from whyqueued.diagnosis.scheduler.filters.node_affinity import node_affinity
from whyqueued.diagnosis.scheduler.filters.rejected import Rejected, RejectedSet, varying
from whyqueued.diagnosis.scheduler.filters.topology import (
    domain_of,
    labelled,
    narrowed,
    nodes_in,
    placed_pods,
)
from whyqueued.model.caches import cached_on_snapshot
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Rejection
from whyqueued.model.node_sets import NodeSet
from whyqueued.model.node_tables import node_partition
from whyqueued.model.nodes import NodeState
from whyqueued.model.pods import Pod, Spread
from whyqueued.model.selectors import Selector, Taint
from whyqueued.model.snapshot import Snapshot


class TooUneven(Rejection, frozen=True):
    CAUSE = Cause.TOPOLOGY_SPREAD_UNSATISFIED

    topology_key: str
    domain: str | None
    """`None` when the node lacks the label."""
    here: int = 0
    fewest: int = 0
    max_skew: int = 1
    missing_domains: int = 0


@dataclass(frozen=True, eq=False)
class _Tally:
    rule: Spread
    domain_of: Mapping[str, str]
    counts: dict[str, int]
    """Matching pods in each domain that takes part."""
    matches_self: bool
    counts_copies: bool

    def fewest(self, counts: dict[str, int]) -> int:
        return min(counts.values()) if len(counts) >= max(self.rule.min_domains, 1) else 0


def fixed_spread(pod: Pod, snapshot: Snapshot) -> Check | None:
    """What placing copies of the pod cannot change: missing labels, and rules about other pods."""
    return _fixed(snapshot, _tallies(pod, snapshot)) if pod.shape.spread else None


def own_spread(pod: Pod, snapshot: Snapshot) -> Check | None:
    if not pod.shape.spread:
        return None
    tallies = tuple(each for each in _tallies(pod, snapshot) if each.counts_copies)
    return _own(snapshot, tallies) if tallies else None


@cached_on_snapshot
def _fixed(snapshot: Snapshot, tallies: tuple[_Tally, ...]) -> Check:
    index = snapshot.index
    sets = [each for t in tallies if not t.counts_copies for each in _crowded(snapshot, t)]
    for key in (each.rule.topology_key for each in tallies):
        sets.append(RejectedSet(index.all - labelled(snapshot, key), TooUneven(key, None)))
    return Check(rejected=Rejected(index, sets))


@cached_on_snapshot
def _own(snapshot: Snapshot, tallies: tuple[_Tally, ...]) -> Check:
    sets = (each for tally in tallies for each in _crowded(snapshot, tally))
    return Check(
        rejected=Rejected(snapshot.index, sets),
        limit=lambda room: min(_copies(each, room) for each in tallies),
        reopens=True,
        exact=len(tallies) == 1,
    )


def _copies(tally: _Tally, room: Room) -> int:
    """The emptiest domain fills up, and the others may run `max_skew` ahead of it."""
    spare: Counter[str] = Counter()
    for name, copies in room.items():
        spare[tally.domain_of[name]] += copies
    full = {domain: count + spare[domain] for domain, count in tally.counts.items()}
    ceiling = tally.fewest(full) + tally.rule.max_skew
    return sum(min(n, max(ceiling - tally.counts.get(d, 0), 0)) for d, n in spare.items())


def _crowded(snapshot: Snapshot, tally: _Tally) -> Iterator[RejectedSet]:
    rule, fewest = tally.rule, tally.fewest(tally.counts)
    missing = max(rule.min_domains - len(tally.counts), 0)
    most = fewest + rule.max_skew - tally.matches_self
    members = nodes_in(snapshot, rule.topology_key)
    bits = sum(members[domain].bits for domain, count in tally.counts.items() if count > most)

    def reasons(node: str) -> tuple[Rejection, ...]:
        domain = tally.domain_of[node]
        here = tally.counts[domain]
        return (TooUneven(rule.topology_key, domain, here, fewest, rule.max_skew, missing),)

    return varying(NodeSet(snapshot.index, bits), reasons)


def _tallies(pod: Pod, snapshot: Snapshot) -> tuple[_Tally, ...]:
    tallies = []
    for rule in pod.shape.spread:
        selector = narrowed(rule.selector, pod.labels, rule.match_keys)
        matches_self = selector is not None and selector.matches(pod.labels)
        nodes = _taking_part(rule, pod, snapshot)
        tallies.append(_tally(snapshot, rule, pod.namespace, selector, matches_self, nodes))
    return tuple(tallies)


@cached_on_snapshot
def _tally(
    snapshot: Snapshot,
    rule: Spread,
    namespace: str,
    selector: Selector | None,
    matches_self: bool,
    nodes: NodeSet,
) -> _Tally:
    of, taking_part = domain_of(snapshot, rule.topology_key), set(nodes)
    counts = dict.fromkeys(map(of.__getitem__, nodes), 0)
    # An empty selector matches the pod itself, and yet counts only nominated pods.
    counting = selector is not None and bool(selector.requirements)
    for other in placed_pods(snapshot, namespace, selector):
        counted = counting or other.nominated_node
        if counted and other.deleted is None and other.node in taking_part:
            counts[of[other.node]] += 1
    return _Tally(rule, of, counts, matches_self, matches_self and counting)


def _taking_part(rule: Spread, pod: Pod, snapshot: Snapshot) -> NodeSet:
    nodes = snapshot.index.all
    for each in pod.shape.spread:
        nodes &= labelled(snapshot, each.topology_key)
    if rule.honor_affinity and (labels := node_affinity(pod, snapshot)):
        nodes -= labels.rejected_sets(snapshot.index).nodes
    if rule.honor_taints:
        for taints, carriers in _by_taints(snapshot).groups.items():
            if not all(each.tolerated_by(pod.shape.tolerations) for each in taints):
                nodes -= carriers
    return nodes


@node_partition
def _by_taints(state: NodeState) -> tuple[Taint, ...]:
    return tuple(each for each in state.node.taints if each.blocks)
