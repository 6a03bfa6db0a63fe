"""What the rules between pods share: topology domains, and finding the pods a selector means."""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter

from whyqueued.model.caches import cached_on_nodes, cached_on_snapshot
from whyqueued.model.node_sets import NodeSet
from whyqueued.model.node_tables import by_label, node_table
from whyqueued.model.nodes import NodeState
from whyqueued.model.pods import Pod
from whyqueued.model.records import Labels
from whyqueued.model.selectors import Requirement, Selector
from whyqueued.model.snapshot import Snapshot


@cached_on_nodes
def domain_of(snapshot: Snapshot, key: str) -> Mapping[str, str]:
    """By node name; a node without the label is in no domain."""
    return _label(snapshot, key)


@node_table
def _label(state: NodeState, key: str) -> str | None:
    return state.node.labels.get(key)


@cached_on_nodes
def nodes_in(snapshot: Snapshot, key: str) -> Mapping[str, NodeSet]:
    """By domain."""
    return by_label(snapshot, key).groups


@cached_on_nodes
def labelled(snapshot: Snapshot, key: str) -> NodeSet:
    return snapshot.index.set_of(domain_of(snapshot, key))


@cached_on_nodes
def spans_nodes(snapshot: Snapshot, key: str) -> bool:
    """Whether any domain has more than one node."""
    of = domain_of(snapshot, key)
    return len(set(of.values())) < len(of)


def sharing_a_domain(snapshot: Snapshot, key: str, nodes: NodeSet) -> NodeSet:
    """Every node in a domain that one of `nodes` is in."""
    if not nodes or not spans_nodes(snapshot, key):
        return nodes & labelled(snapshot, key)
    domains = (each.bits for each in nodes_in(snapshot, key).values())
    return NodeSet(snapshot.index, sum(each for each in domains if each & nodes.bits))


@cached_on_snapshot
def placed_pods(snapshot: Snapshot, namespace: str, selector: Selector | None) -> Sequence[Pod]:
    """Those that hold room on a known node, in order of name."""
    if selector is None:
        return ()
    narrowest = next((each for each in selector.requirements if each.operator == "In"), None)
    if narrowest is None:
        pods = snapshot.digest(Pod, namespace, _placed)
    else:
        carriers = snapshot.digest(Pod, namespace, _placed_by_label, narrowest.key)
        pods = [pod for value in set(narrowest.values) for pod in carriers.get(value, ())]
    if selector.requirements not in ((), (narrowest,)):
        pods = [pod for pod in pods if selector.matches(pod.labels)]
    nodes = snapshot.nodes
    return sorted([pod for pod in pods if pod.node in nodes], key=attrgetter("name"))


def _placed(pods: Iterable[Pod]) -> list[Pod]:
    return [pod for pod in pods if pod.node and not pod.finished]


def _placed_by_label(pods: Iterable[Pod], key: str) -> dict[str | None, list[Pod]]:
    carriers: dict[str | None, list[Pod]] = {}
    for pod in _placed(pods):
        carriers.setdefault(pod.labels.get(key), []).append(pod)
    return carriers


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
