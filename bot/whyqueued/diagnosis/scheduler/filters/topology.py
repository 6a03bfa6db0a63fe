"""What the rules between pods share: topology domains, and finding the pods a selector means."""

from collections.abc import Iterable

from whyqueued.model.pods import Pod
from whyqueued.model.records import Labels
from whyqueued.model.selectors import Requirement, Selector
from whyqueued.model.snapshot import Snapshot


def domain_of(snapshot: Snapshot, key: str) -> dict[str, str]:
    """By node name; a node without the label is in no domain."""

    def compute() -> dict[str, str]:
        labelled = ((name, state.node.labels) for name, state in snapshot.nodes.items())
        return {name: labels[key] for name, labels in labelled if key in labels}

    return snapshot.node_memo(("domain of", key), compute)


def nodes_in(snapshot: Snapshot, key: str) -> dict[str, list[str]]:
    """By domain."""

    def compute() -> dict[str, list[str]]:
        domains: dict[str, list[str]] = {}
        for name, domain in domain_of(snapshot, key).items():
            domains.setdefault(domain, []).append(name)
        return domains

    return snapshot.node_memo(("nodes in", key), compute)


def placed_pods(snapshot: Snapshot, namespace: str, selector: Selector | None) -> list[Pod]:
    if selector is None:
        return []

    def compute() -> list[Pod]:
        # Pods of one job share their labels, so most verdicts are looked up.
        verdicts: dict[int, bool] = {}
        found = []
        for pod in snapshot.all(Pod, namespace):
            matches = verdicts.get(id(pod.labels))
            if matches is None:
                matches = verdicts[id(pod.labels)] = selector.matches(pod.labels)
            if matches and pod.node in snapshot.nodes and not pod.finished:
                found.append(pod)
        return sorted(found, key=lambda pod: pod.name)

    return snapshot.memo(("placed", namespace, selector), compute)


def are_replicas(pod: Pod, other: Pod) -> bool:
    if pod.namespace != other.namespace:
        return False
    if pod.owners:
        return pod.owners == other.owners
    # One that is yet to be made has no owner, but it has its template's labels.
    return not pod.name and pod.labels == other.labels and (bool(pod.labels) or not other.created)


def narrowed(
    selector: Selector | None, labels: Labels, same: Iterable[str], different: Iterable[str] = ()
) -> Selector | None:
    """Applies matchLabelKeys and mismatchLabelKeys."""
    if selector is None:
        return None
    more = [Requirement(key, "In", (labels[key],)) for key in same if key in labels]
    more += [Requirement(key, "NotIn", (labels[key],)) for key in different if key in labels]
    return Selector(tuple(dict.fromkeys((*selector.requirements, *more)))) if more else selector
