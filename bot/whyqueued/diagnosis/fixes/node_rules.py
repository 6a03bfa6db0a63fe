"""Changes to where a pod may run: selectors, tolerations and rules about its neighbours."""

from collections.abc import Collection, Iterator
from difflib import SequenceMatcher
from typing import Literal

from msgspec.structs import replace

from whyqueued.diagnosis.case import Remedy
from whyqueued.diagnosis.edits import Change
from whyqueued.diagnosis.filters.host_ports import PortTaken
from whyqueued.diagnosis.filters.node_affinity import LabelMismatch
from whyqueued.diagnosis.filters.pod_affinity import NoPartner, Repelled
from whyqueued.diagnosis.filters.resources import NotAdvertised
from whyqueued.diagnosis.filters.spread import TooUneven
from whyqueued.diagnosis.filters.taints import Untolerated
from whyqueued.diagnosis.fixes.amounts import edit, in_containers
from whyqueued.diagnosis.fixes.trial import Need
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Fact, Rejection
from whyqueued.model.nodes import Node
from whyqueued.model.pods import Container, PodShape
from whyqueued.model.quantities import Quantities, is_accelerator
from whyqueued.model.selectors import NodeTerm, Requirement, Taint, Toleration

MENDED = frozenset(
    {
        Cause.NODE_SELECTOR_MISMATCH,
        Cause.TAINT_NOT_TOLERATED,
        Cause.RESOURCE_NOT_ADVERTISED,
        Cause.HOST_PORT_CONFLICT,
        Cause.POD_AFFINITY_UNSATISFIED,
        Cause.POD_ANTI_AFFINITY_CONFLICT,
        Cause.TOPOLOGY_SPREAD_UNSATISFIED,
    }
)
_ONE_NODE = ("kubernetes.io/hostname", "metadata.name")
_A_MISSPELLING = 0.8


class Tolerate(Fact, frozen=True):
    taint: Taint
    reserved: bool


class ChangeSelector(Fact, frozen=True):
    before: Requirement
    after: Requirement


class OtherModel(ChangeSelector, frozen=True):
    """The label is the one that names the GPU."""


class DropSelector(Fact, frozen=True):
    unmet: Requirement


class RenameResource(Fact, frozen=True):
    before: str
    after: str


class DropRule(Fact, frozen=True):
    rule: Literal["affinity", "anti_affinity", "spread"]
    topology_key: str


class DropHostPort(Fact, frozen=True):
    port: int
    host_network: bool


def mend(why: Rejection, need: Need, node: Node) -> Remedy | None:
    """The owner's way past one of this node's obstacles, if there is a proper one."""
    match why:
        case LabelMismatch():
            return _reselect(why, node)
        case Untolerated() if not why.control_plane:
            return _tolerate(why, need)
        case NotAdvertised(resource, offered) if offered and is_accelerator(resource):
            return _rename(resource, max(offered, key=lambda each: _likeness(resource, each)))
        case PortTaken():
            return _drop_port(why.port.port, need)
        case NoPartner():
            return _drop_rule(DropRule("affinity", why.topology_key), need)
        case Repelled(topology_key=str(key)):
            return _drop_rule(DropRule("anti_affinity", key), need)
        case TooUneven():
            return _drop_rule(DropRule("spread", why.topology_key), need)
    return None


def relaxations(need: Need, causes: Collection[Cause]) -> Iterator[Remedy]:
    """For rules that reject no node until the work's own pods stand on them."""
    shape = need.role.pod.shape
    if Cause.POD_ANTI_AFFINITY_CONFLICT in causes:
        for term in shape.anti_affinity:
            yield _drop_rule(DropRule("anti_affinity", term.topology_key), need)
    if Cause.TOPOLOGY_SPREAD_UNSATISFIED in causes:
        for rule in shape.spread:
            yield _drop_rule(DropRule("spread", rule.topology_key), need)
    if Cause.HOST_PORT_CONFLICT in causes and shape.host_ports:
        yield _drop_port(shape.host_ports[0].port, need)


def _tolerate(why: Untolerated, need: Need) -> Remedy:
    taint, reserved = why.taint, not why.marks_gpu_node
    added = Toleration(taint.key, "Equal" if taint.value else "Exists", taint.value, taint.effect)

    def change(shape: PodShape) -> PodShape:
        return replace(shape, tolerations=(*shape.tolerations, added))

    # Someone else's nodes are a last resort while nodes of its own are merely busy.
    intrudes = reserved and need.near.nodes_with_only([Cause.CAPACITY_FULL])
    burden = 6 if intrudes else 3 if reserved else 1
    return edit(Tolerate(taint, reserved), change, burden, need.names)


def _reselect(why: LabelMismatch, node: Node) -> Remedy | None:
    unmet = why.unmet
    if unmet.operator == "In" and not unmet.values:
        return None
    after = _counterpart(why, node)
    if after is None:
        return edit(DropSelector(unmet), _replacing(unmet, None), 4)
    misspelt = _is_misspelling(unmet.values[0], after.values[0])
    is_model = after.key == node.model_label and not misspelt
    fact = OtherModel(unmet, after) if is_model else ChangeSelector(unmet, after)
    return edit(fact, _replacing(unmet, after), 1 if misspelt else 3)


def _counterpart(why: LabelMismatch, node: Node) -> Requirement | None:
    """What this node has in place of the label that was asked for."""
    unmet = why.unmet
    if unmet.operator != "In" or unmet.key in _ONE_NODE:
        return None
    if why.has is not None:
        return Requirement(unmet.key, "In", (why.has,))
    for key, value in node.labels.items():
        same_value = value in unmet.values and _likeness(key, unmet.key) >= _A_MISSPELLING
        if same_value or (key == node.model_label and _is_misspelling(unmet.values[0], value)):
            return Requirement(key, "In", (value,))
    return None


def _replacing(old: Requirement, new: Requirement | None) -> Change:
    def swapped(written: tuple[Requirement, ...]) -> tuple[Requirement, ...]:
        return tuple(filter(None, (new if each == old else each for each in written)))

    def change(shape: PodShape) -> PodShape:
        selector = dict(shape.node_selector)
        if old.operator == "In" and (selector.get(old.key),) == old.values:
            del selector[old.key]
            selector |= {new.key: new.values[0]} if new else {}
        terms = shape.node_affinity
        if terms:
            changed = tuple(NodeTerm(swapped(t.labels), swapped(t.fields)) for t in terms)
            # An empty term matches nothing, whereas one that lost its last requirement matches all.
            terms = None if changed.count(NodeTerm()) > terms.count(NodeTerm()) else changed
        return replace(shape, node_selector=selector, node_affinity=terms)

    return change


def _rename(before: str, after: str) -> Remedy:
    def renamed(written: Quantities) -> Quantities:
        return {after if name == before else name: amount for name, amount in written.items()}

    def change(container: Container) -> Container:
        requests, limits = renamed(container.requests), renamed(container.limits)
        return replace(container, requests=requests, limits=limits)

    return edit(RenameResource(before, after), in_containers(change), 2)


def _drop_rule(fact: DropRule, need: Need) -> Remedy:
    def change(shape: PodShape) -> PodShape:
        kept = (
            each for each in getattr(shape, fact.rule) if each.topology_key != fact.topology_key
        )
        return replace(shape, **{fact.rule: tuple(kept)})

    return edit(fact, change, 3, need.names)


def _drop_port(port: int, need: Need) -> Remedy:
    host_network = need.role.pod.shape.host_network

    def change(shape: PodShape) -> PodShape:
        kept = tuple(each for each in shape.host_ports if each.port != port and not host_network)
        return replace(shape, host_ports=kept, host_network=False)

    return edit(DropHostPort(port, host_network), change, 5 if host_network else 3, need.names)


def _is_misspelling(written: str, real: str) -> bool:
    """`h100` for `NVIDIA-H100-80GB`, but not `a100` for `h100` nor `zone-a` for `zone-b`."""
    wanted, has = _words(written), _words(real)
    return wanted <= has or has <= wanted or sorted(written.lower()) == sorted(real.lower())


def _words(value: str) -> set[str]:
    return set("".join(each if each.isalnum() else " " for each in value.lower()).split())


def _likeness(left: str, right: str) -> float:
    return SequenceMatcher(None, left, right).ratio()
