"""Matches kube-scheduler's InterPodAffinity plugin."""

from collections import Counter
from collections.abc import Callable, Iterable

from whyqueued.diagnosis.scheduler.filters.absence import everywhere, unseen
from whyqueued.diagnosis.scheduler.filters.check import UNLIMITED, Check, Room
from whyqueued.diagnosis.scheduler.filters.topology import (
    are_replicas,
    domain_of,
    narrowed,
    nodes_in,
    placed_pods,
)
from whyqueued.diagnosis.workloads.ownership import top_owner
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.findings import Rejection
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


def pod_affinity(pod: Pod, snapshot: Snapshot) -> Check | None:
    terms = pod.shape.affinity
    if not terms:
        return None
    # One and the same pod must match every term.
    partners = [
        other
        for other in _matching(terms[0], pod, snapshot)
        if all(_matches(term, pod, other, snapshot) for term in terms[1:])
    ]
    domains = [domain_of(snapshot, term.topology_key) for term in terms]
    taken = [{of[each.node] for each in partners if each.node in of} for of in domains]
    is_first = not any(taken) and all(_matches(term, pod, pod, snapshot) for term in terms)
    elsewhere = None if partners or is_first else _overlooked(terms[0], pod, snapshot)
    rejected: dict[str, tuple[Rejection, ...]] = {}
    for term, of, here in zip(terms, domains, taken, strict=True):
        wanted = (_selector(term, pod) or Selector()).requirements
        why = (NoPartner(term.topology_key, wanted, len(partners), elsewhere),)
        for name in snapshot.nodes:
            if name not in of or not (is_first or of[name] in here):
                rejected.setdefault(name, why)
    if not is_first:
        return Check(rejected=rejected)

    def largest_domain(room: Room) -> int:
        sizes: Counter[tuple[str, ...]] = Counter()
        for name, copies in room.items():
            sizes[tuple(of[name] for of in domains)] += copies
        return max(sizes.values(), default=0)

    # The first copy picks the domain for the rest, and may pick a small one.
    return Check(rejected=rejected, limit=largest_domain, exact=False)


def own_anti_affinity(pod: Pod, snapshot: Snapshot) -> Check | None:
    terms = pod.shape.anti_affinity
    if not terms:
        return None
    rejected: dict[str, tuple[Rejection, ...]] = {}
    for term in terms:
        _reject_domains(rejected, term.topology_key, _matching(term, pod, snapshot), pod, snapshot)
    keys = {term.topology_key for term in terms if _matches(term, pod, pod, snapshot)}
    per_node = [domain_of(snapshot, key) for key in keys]
    wider = [domain_of(snapshot, key) for key in sorted(keys) if _spans_nodes(snapshot, key)]
    return Check(
        rejected=rejected,
        room=lambda name: 1 if any(name in of for of in per_node) else UNLIMITED,
        limit=_one_per_domain(wider) if wider else None,
        exact=len(wider) < 2,
    )


def others_anti_affinity(pod: Pod, snapshot: Snapshot) -> Check | None:
    rejected: dict[str, tuple[Rejection, ...]] = {}
    for term, others in snapshot.digest("pods", "repelling", _by_term):
        if _matches(term, others[0], pod, snapshot):
            _reject_domains(rejected, term.topology_key, others, pod, snapshot, theirs=True)
    return Check(rejected=rejected) if rejected else None


def unseen_namespaces(pod: Pod, snapshot: Snapshot) -> Check | None:
    """Rules that choose namespaces by label cannot be judged without the namespaces."""
    if snapshot.knows(Namespace):
        return None
    theirs = [
        term
        for term, _ in snapshot.digest("pods", "repelling", _by_term)
        if term.selector and term.selector.matches(pod.labels)
    ]
    terms = (*pod.shape.affinity, *pod.shape.anti_affinity, *theirs)
    selectors = (term.namespace_selector for term in terms if term.namespace_selector)
    if all(each.key == _NAME_LABEL for one in selectors for each in one.requirements):
        return None
    return Check(rejected=everywhere(snapshot, [unseen(Namespace)]), consulted=(Namespace,))


def _by_term(repelling: Iterable[Pod]) -> list[tuple[AffinityTerm, list[Pod]]]:
    alike: dict[tuple[str, int, int], list[Pod]] = {}
    for pod in repelling:
        terms = pod.shape.anti_affinity
        by_labels = len(terms) > 1 or terms[0].match_keys or terms[0].mismatch_keys
        key = (pod.namespace, id(terms), id(pod.labels) if by_labels else 0)
        alike.setdefault(key, []).append(pod)
    return [(term, pods) for pods in alike.values() for term in pods[0].shape.anti_affinity]


def _reject_domains(
    rejected: dict[str, tuple[Rejection, ...]],
    key: str,
    others: Iterable[Pod],
    pod: Pod,
    snapshot: Snapshot,
    *,
    theirs: bool = False,
) -> None:
    of, members = domain_of(snapshot, key), nodes_in(snapshot, key)
    by_owner: dict[object, tuple[Rejection]] = {}
    for domain, other in {of[each.node]: each for each in others if each.node in of}.items():
        owner = (other.namespace, other.owners or other.name)
        if (why := by_owner.get(owner)) is None:
            holder = top_owner(snapshot, other).ref
            why = (Repelled(None if theirs else key, holder, are_replicas(pod, other)),)
            by_owner[owner] = why
        for name in members[domain]:
            if why[0] not in (earlier := rejected.get(name, ())):
                rejected[name] = earlier + why


def _one_per_domain(keys: list[dict[str, str]]) -> Callable[[Room], int]:
    def limit(room: Room) -> int:
        return min(
            len({of[name] for name in room if name in of})
            + sum(copies for name, copies in room.items() if name not in of)
            for of in keys
        )

    return limit


def _spans_nodes(snapshot: Snapshot, key: str) -> bool:
    return len(nodes_in(snapshot, key)) < len(domain_of(snapshot, key))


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


def _matching(term: AffinityTerm, author: Pod, snapshot: Snapshot) -> list[Pod]:
    return [
        other
        for namespace in snapshot.namespaces(Pod)
        if _looks_in(term, author, namespace, snapshot)
        for other in placed_pods(snapshot, namespace, _selector(term, author))
    ]


def _overlooked(term: AffinityTerm, author: Pod, snapshot: Snapshot) -> Ref | None:
    for namespace in snapshot.namespaces(Pod):
        if not _looks_in(term, author, namespace, snapshot):
            for other in placed_pods(snapshot, namespace, _selector(term, author)):
                return other.ref
    return None
