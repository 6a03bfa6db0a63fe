"""Matches kube-scheduler's InterPodAffinity plugin."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from whyqueued.diagnosis.scheduler.filters.absence import everywhere, unseen
from whyqueued.diagnosis.scheduler.filters.check import UNLIMITED, Check, Room
from whyqueued.diagnosis.scheduler.filters.rejected import Rejected, RejectedSet, varying
from whyqueued.diagnosis.scheduler.filters.topology import (
    are_replicas,
    domain_of,
    labelled,
    narrowed,
    placed_pods,
    sharing_a_domain,
    spans_nodes,
)
from whyqueued.diagnosis.workloads.ownership import top_owner
from whyqueued.model.caches import cached_on_snapshot
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.findings import Rejection
from whyqueued.model.node_sets import NodeSet
from whyqueued.model.pods import AffinityTerm, Pod
from whyqueued.model.records import Namespace, Ref
from whyqueued.model.selectors import Requirement, Selector
from whyqueued.model.snapshot import Snapshot

_NAME_LABEL = "kubernetes.io/metadata.name"


class NoPartner(Rejection, frozen=True):
    CAUSE = Cause.POD_AFFINITY_UNSATISFIED

    topology_key: str
    wanted: tuple[Requirement, ...]
    partners: int
    elsewhere: Ref | None
    """A matching pod in a namespace where the rule does not look."""


class Repelled(Rejection, frozen=True):
    CAUSE = Cause.POD_ANTI_AFFINITY_CONFLICT

    topology_key: str | None
    """`None` when the rule is the other pod's."""
    holder: Ref
    own_replica: bool = False

    @property
    def verdict(self) -> Verdict:
        return Verdict.CHANGE_JOB if self.own_replica else Verdict.WAIT


class _Rule(NamedTuple):
    """A term as it applies to one pod. Equal for pods that mean the same by it."""

    key: str
    selector: Selector | None
    namespaces: tuple[str, ...]


def pod_affinity(pod: Pod, snapshot: Snapshot) -> Check | None:
    terms = pod.shape.affinity
    if not terms:
        return None
    rules = tuple(_rule(term, pod, snapshot) for term in terms)
    return _affinity(snapshot, rules, all(_matches(term, pod, pod, snapshot) for term in terms))


@cached_on_snapshot
def _affinity(snapshot: Snapshot, rules: tuple[_Rule, ...], matches_itself: bool) -> Check:
    # One and the same pod must match every term.
    partners = _matching(snapshot, rules[0])
    for rule in rules[1:]:
        partners = [
            each
            for each in partners
            if each.namespace in rule.namespaces
            and rule.selector
            and rule.selector.matches(each.labels)
        ]
    index = snapshot.index
    hosts = index.set_of([each.node for each in partners])
    taken = [sharing_a_domain(snapshot, rule.key, hosts) for rule in rules]
    is_first = matches_itself and not any(taken)
    elsewhere = None if partners or is_first else _overlooked(snapshot, rules[0])
    left, sets = index.all, []
    for rule, here in zip(rules, taken, strict=True):
        allowed = labelled(snapshot, rule.key) if is_first else here
        wanted = (rule.selector or Selector()).requirements
        why = NoPartner(rule.key, wanted, len(partners), elsewhere)
        sets.append(RejectedSet(left - allowed, why))
        left &= allowed
    if not is_first:
        return Check(rejected=Rejected(index, sets))

    def largest_domain(room: Room) -> int:
        domains = [domain_of(snapshot, rule.key) for rule in rules]
        sizes: Counter[tuple[str, ...]] = Counter()
        for name, copies in room.items():
            sizes[tuple(of[name] for of in domains)] += copies
        return max(sizes.values(), default=0)

    # The first copy picks the domain for the rest, and may pick a small one.
    return Check(rejected=Rejected(index, sets), limit=largest_domain, exact=False)


def own_anti_affinity(pod: Pod, snapshot: Snapshot) -> Check | None:
    terms = pod.shape.anti_affinity
    if not terms:
        return None
    repelling = [
        (term.topology_key, term.topology_key, _hosts(snapshot, _rule(term, pod, snapshot)))
        for term in terms
    ]
    keys = sorted({term.topology_key for term in terms if _matches(term, pod, pod, snapshot)})
    wider = [domain_of(snapshot, key) for key in keys if spans_nodes(snapshot, key)]
    several = snapshot.index.all
    for key in keys:
        several -= labelled(snapshot, key)
    return Check(
        rejected=_repelled(pod, snapshot, repelling),
        room=lambda name: UNLIMITED if name in several else 1,
        room_for=lambda copies: several if copies > 1 else snapshot.index.all,
        limit=_one_per_domain(wider) if wider else None,
        exact=len(wider) < 2,
    )


def others_anti_affinity(pod: Pod, snapshot: Snapshot) -> Check | None:
    repelling = [
        (term.topology_key, None, _Hosts.of(snapshot, others))
        for term, others in _terms_about(pod, snapshot)
        if _matches(term, others[0], pod, snapshot)
    ]
    rejected = _repelled(pod, snapshot, repelling) if repelling else None
    return Check(rejected=rejected) if rejected else None


def unseen_namespaces(pod: Pod, snapshot: Snapshot) -> Check | None:
    """Rules that choose namespaces by label cannot be judged without the namespaces."""
    if snapshot.knows(Namespace):
        return None
    theirs = [
        term
        for term, _ in _terms_about(pod, snapshot)
        if term.selector and term.selector.matches(pod.labels)
    ]
    terms = (*pod.shape.affinity, *pod.shape.anti_affinity, *theirs)
    selectors = (term.namespace_selector for term in terms if term.namespace_selector)
    if all(each.key == _NAME_LABEL for one in selectors for each in one.requirements):
        return None
    return Check(rejected=everywhere(snapshot, [unseen(Namespace)]), consulted=(Namespace,))


_Authors = tuple[AffinityTerm, list[Pod]]


def _terms_about(pod: Pod, snapshot: Snapshot) -> list[_Authors]:
    """Running pods' anti-affinity terms that may match `pod`, each with the pods that have it."""
    labels = (None, *pod.labels.items())
    parts = _terms_by_namespace(snapshot)
    return [each for terms in parts for label in labels for each in terms.get(label, ())]


@cached_on_snapshot
def _terms_by_namespace(snapshot: Snapshot) -> list[dict[tuple[str, str] | None, list[_Authors]]]:
    namespaces = snapshot.namespaces("repelling")
    return [snapshot.digest("repelling", each, _by_label_wanted) for each in namespaces]


def _by_label_wanted(repelling: Iterable[Pod]) -> dict[tuple[str, str] | None, list[_Authors]]:
    """Under `None` are the terms that need no one label."""
    alike: dict[Hashable, list[Pod]] = {}
    members: list[Pod] = []
    for pod in repelling:
        terms = pod.shape.anti_affinity
        by_labels = len(terms) > 1 or terms[0].match_keys or terms[0].mismatch_keys
        last = members[-1] if members else None
        if by_labels or not last or last.shape is not pod.shape or last.namespace != pod.namespace:
            key = (pod.namespace, terms, *(pod.labels.items() if by_labels else ()))
            members = alike.setdefault(key, [])
        members.append(pod)
    found: dict[tuple[str, str] | None, list[_Authors]] = {}
    for pods in alike.values():
        for term in pods[0].shape.anti_affinity:
            wanted = term.selector.requirements if term.selector else ()
            first = next((each for each in wanted if each.operator == "In"), None)
            for label in {(first.key, value) for value in first.values} if first else (None,):
                found.setdefault(label, []).append((term, pods))
    return found


class _Hosts(NamedTuple):
    nodes: NodeSet
    pods: Sequence[Pod]
    by_domain: dict[str, dict[str, Pod]]
    """For each topology key that was asked about, one of the pods in each domain."""

    @classmethod
    def of(cls, snapshot: Snapshot, pods: Sequence[Pod]) -> "_Hosts":
        return cls(snapshot.index.all & [each.node for each in pods], pods, {})

    def beside(self, node: str, key: str, snapshot: Snapshot) -> Pod | None:
        of = domain_of(snapshot, key)
        if key not in self.by_domain:
            self.by_domain[key] = {of[each.node]: each for each in self.pods if each.node in of}
        return self.by_domain[key].get(of[node]) if node in of else None


@cached_on_snapshot
def _hosts(snapshot: Snapshot, rule: _Rule) -> _Hosts:
    return _Hosts.of(snapshot, _matching(snapshot, rule))


def _repelled(
    pod: Pod, snapshot: Snapshot, repelling: Sequence[tuple[str, str | None, _Hosts]]
) -> Rejected:
    """Each of `repelling` has a topology key, the key to report, and the pods to keep from."""
    by_owner: dict[Hashable, Repelled] = {}

    def reasons(node: str) -> tuple[Rejection, ...]:
        found = []
        for key, reported, hosts in repelling:
            if other := hosts.beside(node, key, snapshot):
                owner = (reported, other.namespace, other.owners or other.name)
                if owner not in by_owner:
                    holder = top_owner(snapshot, other).ref
                    by_owner[owner] = Repelled(reported, holder, are_replicas(pod, other))
                found.append(by_owner[owner])
        return tuple(dict.fromkeys(found))

    nodes = snapshot.index.none
    for key, _, hosts in repelling:
        nodes |= sharing_a_domain(snapshot, key, hosts.nodes)
    return Rejected(snapshot.index, varying(nodes, reasons))


def _one_per_domain(keys: list[Mapping[str, str]]) -> Callable[[Room], int]:
    def limit(room: Room) -> int:
        return min(
            len({of[name] for name in room if name in of})
            + sum(copies for name, copies in room.items() if name not in of)
            for of in keys
        )

    return limit


def _selector(term: AffinityTerm, author: Pod) -> Selector | None:
    return narrowed(term.selector, author.labels, term.match_keys, term.mismatch_keys)


def _looks_in(term: AffinityTerm, author: Pod, namespace: str, snapshot: Snapshot) -> bool:
    if term.namespace_selector is None:
        return namespace in (term.namespaces or (author.namespace,))
    known = snapshot.get(Namespace, namespace)
    labels = known.labels if known else {_NAME_LABEL: namespace}
    return namespace in term.namespaces or term.namespace_selector.matches(labels)


def _matches(term: AffinityTerm, author: Pod, other: Pod, snapshot: Snapshot) -> bool:
    if not _looks_in(term, author, other.namespace, snapshot):
        return False
    selector = _selector(term, author)
    return selector is not None and selector.matches(other.labels)


def _rule(term: AffinityTerm, author: Pod, snapshot: Snapshot) -> _Rule:
    namespaces: Iterable[str] = sorted(set(term.namespaces or (author.namespace,)))
    if term.namespace_selector is not None:
        namespaces = (n for n in snapshot.namespaces(Pod) if _looks_in(term, author, n, snapshot))
    return _Rule(term.topology_key, _selector(term, author), tuple(namespaces))


def _matching(snapshot: Snapshot, rule: _Rule) -> list[Pod]:
    return [pod for each in rule.namespaces for pod in placed_pods(snapshot, each, rule.selector)]


def _overlooked(snapshot: Snapshot, rule: _Rule) -> Ref | None:
    for namespace in snapshot.namespaces(Pod):
        if namespace not in rule.namespaces:
            for other in placed_pods(snapshot, namespace, rule.selector):
                return other.ref
    return None
