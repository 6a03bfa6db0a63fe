"""Changes to the rules that tie a pod to other pods: affinity, spread and host ports."""

from collections.abc import Collection, Iterator
from itertools import count
from typing import Any, Literal

from msgspec.structs import replace

from whyqueued.diagnosis.fixes.amounts import in_containers
from whyqueued.diagnosis.fixes.own import edit
from whyqueued.diagnosis.fixes.pending import PendingPods
from whyqueued.diagnosis.scheduler.filters.host_ports import PortTaken
from whyqueued.diagnosis.scheduler.filters.pod_affinity import NoPartner, Repelled
from whyqueued.diagnosis.scheduler.filters.spread import TooUneven
from whyqueued.diagnosis.workloads.case import Remedy
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Fact, Rejection
from whyqueued.model.pods import Container, PodShape, Port
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot

_HIGHEST_PORT = 65_535


class DropRule(Fact, frozen=True):
    rule: Literal["affinity", "anti_affinity", "spread"]
    topology_key: str


class WidenAffinity(Fact, frozen=True):
    partner: Ref


class ChangeHostPort(Fact, frozen=True):
    before: int
    after: int
    host_network: bool


class DropHostPorts(Fact, frozen=True):
    host_network: bool


def past_neighbour(why: Rejection, pending: PendingPods, snapshot: Snapshot) -> Remedy | None:
    match why:
        case PortTaken():
            return _change_port(why.port.port, pending, snapshot)
        case NoPartner(elsewhere=Ref() as partner):
            return _widen(partner, pending)
        case NoPartner():
            return _drop_rule(DropRule("affinity", why.topology_key), pending)
        case Repelled(topology_key=str(key)):
            return _drop_rule(DropRule("anti_affinity", key), pending)
        case TooUneven():
            return _drop_rule(DropRule("spread", why.topology_key), pending)
    return None


def relaxations(pending: PendingPods, causes: Collection[Cause]) -> Iterator[Remedy]:
    """These rules may reject no node until the work's own pods stand on them."""
    shape = pending.pod_set.pod.shape
    rules: dict[Cause, list[DropRule]] = {
        Cause.POD_AFFINITY_UNSATISFIED: [
            DropRule("affinity", each.topology_key) for each in shape.affinity
        ],
        Cause.POD_ANTI_AFFINITY_CONFLICT: [
            DropRule("anti_affinity", each.topology_key) for each in shape.anti_affinity
        ],
        Cause.TOPOLOGY_SPREAD_UNSATISFIED: [
            DropRule("spread", each.topology_key) for each in shape.spread
        ],
    }
    for cause, facts in rules.items():
        yield from (_drop_rule(fact, pending) for fact in facts if cause in causes)
    if Cause.HOST_PORT_CONFLICT in causes and pending.pods > 1:
        yield _drop_ports(pending)


def _drop_rule(fact: DropRule, pending: PendingPods) -> Remedy:
    def change(shape: PodShape) -> PodShape:
        rules = getattr(shape, fact.rule)
        kept: Any = tuple(each for each in rules if each.topology_key != fact.topology_key)
        return replace(shape, **{fact.rule: kept})

    return edit(fact, change, 3, pending.names)


def _widen(partner: Ref, pending: PendingPods) -> Remedy:
    def change(shape: PodShape) -> PodShape:
        terms = (replace(t, namespaces=(*t.namespaces, partner.namespace)) for t in shape.affinity)
        return replace(shape, affinity=tuple(terms))

    # A patch would spell out a namespace that the reader may not be allowed to see.
    return replace(edit(WidenAffinity(partner), change, 2, pending.names), patch=None)


def _change_port(before: int, pending: PendingPods, snapshot: Snapshot) -> Remedy | None:
    own = pending.pod_set.pod
    pods = [own, *snapshot.pods("ports")]
    taken = {each.port for pod in pods for each in pod.shape.host_ports}
    after = next(port for port in count(before) if port not in taken)
    if after > _HIGHEST_PORT:
        return None

    def moved(port: Port) -> Port:
        if own.shape.host_network and port.container == before:
            return Port(after, port.host and after)
        return replace(port, host=after) if port.host == before else port

    def in_container(container: Container) -> Container:
        return replace(container, ports=tuple(map(moved, container.ports)))

    def change(shape: PodShape) -> PodShape:
        ports = (replace(p, port=after) if p.port == before else p for p in shape.host_ports)
        return replace(in_containers(in_container)(shape), host_ports=tuple(ports))

    return edit(ChangeHostPort(before, after, own.shape.host_network), change, 2)


def _drop_ports(pending: PendingPods) -> Remedy:
    def in_container(container: Container) -> Container:
        return replace(container, ports=tuple(Port(each.container) for each in container.ports))

    def change(shape: PodShape) -> PodShape:
        return replace(in_containers(in_container)(shape), host_ports=(), host_network=False)

    host_network = pending.pod_set.pod.shape.host_network
    return edit(DropHostPorts(host_network), change, 5 if host_network else 3, pending.names)
