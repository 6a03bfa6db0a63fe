"""Matches kube-scheduler's PodTopologySpread plugin."""

from collections import Counter
from typing import NamedTuple

from whyqueued.diagnosis.scheduler.filters.check import Check, Room
from whyqueued.diagnosis.scheduler.filters.node_affinity import node_affinity
from whyqueued.diagnosis.scheduler.filters.topology import domain_of, narrowed, placed_pods
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Rejection
from whyqueued.model.pods import Pod, Spread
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


class _Tally(NamedTuple):
    rule: Spread
    domain_of: dict[str, str]
    counts: dict[str, int]
    """Matching pods in each domain that takes part."""
    matches_self: bool
    counts_copies: bool

    def fewest(self, counts: dict[str, int]) -> int:
        return min(counts.values()) if len(counts) >= max(self.rule.min_domains, 1) else 0


def fixed_spread(pod: Pod, snapshot: Snapshot) -> Check | None:
    """What placing copies of the pod cannot change: missing labels, and rules about other pods."""
    if not pod.shape.spread:
        return None
    tallies = _tallies(pod, snapshot)
    rejected = _rejections([each for each in tallies if not each.counts_copies])
    for tally in tallies:
        why = TooUneven(tally.rule.topology_key, None)
        for name in snapshot.nodes.keys() - tally.domain_of.keys():
            rejected[name] = (*rejected.get(name, ()), why)
    return Check(rejected=rejected)


def own_spread(pod: Pod, snapshot: Snapshot) -> Check | None:
    tallies = [each for each in _tallies(pod, snapshot) if each.counts_copies]
    if not tallies:
        return None
    return Check(
        rejected=_rejections(tallies),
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


def _rejections(tallies: list[_Tally]) -> dict[str, tuple[Rejection, ...]]:
    rejected: dict[str, tuple[Rejection, ...]] = {}
    for tally in tallies:
        rule, fewest = tally.rule, tally.fewest(tally.counts)
        missing = max(rule.min_domains - len(tally.counts), 0)
        crowded = {
            domain: (TooUneven(rule.topology_key, domain, count, fewest, rule.max_skew, missing),)
            for domain, count in tally.counts.items()
            if count + tally.matches_self - fewest > rule.max_skew
        }
        for name, domain in tally.domain_of.items() if crowded else ():
            if domain in crowded:
                rejected[name] = rejected.get(name, ()) + crowded[domain]
    return rejected


def _tallies(pod: Pod, snapshot: Snapshot) -> list[_Tally]:
    tallies = []
    for rule in pod.shape.spread:
        of = domain_of(snapshot, rule.topology_key)
        taking_part = _taking_part(rule, pod, snapshot)
        counts = dict.fromkeys(map(of.__getitem__, taking_part), 0)
        selector = narrowed(rule.selector, pod.labels, rule.match_keys)
        # An empty selector matches the pod itself, and yet counts only nominated pods.
        counting = selector is not None and bool(selector.requirements)
        for other in placed_pods(snapshot, pod.namespace, selector):
            counted = counting or other.nominated_node
            if counted and other.deleted is None and other.node in taking_part:
                counts[of[other.node]] += 1
        matches_self = selector is not None and selector.matches(pod.labels)
        tallies.append(_Tally(rule, of, counts, matches_self, matches_self and counting))
    return tallies


def _taking_part(rule: Spread, pod: Pod, snapshot: Snapshot) -> set[str]:
    names = set(snapshot.nodes)
    for each in pod.shape.spread:
        names &= domain_of(snapshot, each.topology_key).keys()
    if rule.honor_affinity and (labels := node_affinity(pod, snapshot)):
        names -= labels.rejected.keys()
    if rule.honor_taints:
        tolerations = pod.shape.tolerations
        names = {
            name
            for name in names
            if all(
                t.tolerated_by(tolerations) for t in snapshot.nodes[name].node.taints if t.blocks
            )
        }
    return names
