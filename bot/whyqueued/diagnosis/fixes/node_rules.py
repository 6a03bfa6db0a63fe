"""Changes to where a pod may run: its selectors, tolerations and resource names."""

from difflib import SequenceMatcher

from msgspec.structs import replace

from whyqueued.diagnosis.fixes.amounts import in_containers
from whyqueued.diagnosis.fixes.own import edit
from whyqueued.diagnosis.fixes.pending import PendingPods
from whyqueued.diagnosis.scheduler.filters.node_affinity import LabelMismatch
from whyqueued.diagnosis.scheduler.filters.resources import NotAdvertised
from whyqueued.diagnosis.scheduler.filters.taints import Untolerated
from whyqueued.diagnosis.workloads.case import Remedy
from whyqueued.diagnosis.workloads.template_edits import Change
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Fact, Rejection
from whyqueued.model.nodes import Node
from whyqueued.model.pods import Container, PodShape
from whyqueued.model.quantities import Quantities, is_accelerator
from whyqueued.model.selectors import NodeTerm, Requirement, Taint, Toleration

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


def past_node_rule(why: Rejection, pending: PendingPods, node: Node) -> Remedy | None:
    """The owner's way past one of this node's obstacles, if there is a proper one."""
    match why:
        case LabelMismatch():
            return _reselect(why, node)
        case Untolerated() if not why.control_plane:
            return _tolerate(why, pending)
        case NotAdvertised(resource, offered) if offered and is_accelerator(resource):
            return _rename(resource, max(offered, key=lambda each: _likeness(resource, each)))
    return None


def _tolerate(why: Untolerated, pending: PendingPods) -> Remedy:
    taint, reserved = why.taint, not why.marks_gpu_node
    added = Toleration(taint.key, "Equal" if taint.value else "Exists", taint.value, taint.effect)

    def change(shape: PodShape) -> PodShape:
        return replace(shape, tolerations=(*shape.tolerations, added))

    # Someone else's nodes are a last resort while nodes of its own are merely busy.
    intrudes = reserved and pending.near.nodes_with_only([Cause.CAPACITY_FULL])
    burden = 6 if intrudes else 3 if reserved else 1
    return edit(Tolerate(taint, reserved), change, burden, pending.names)


def _reselect(why: LabelMismatch, node: Node) -> Remedy:
    unmet = why.unmet
    if unmet.operator == "In" and not unmet.values:
        # This stands for an empty term, which matches no node.
        return edit(DropSelector(unmet), lambda shape: replace(shape, node_affinity=None), 2)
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


def _is_misspelling(written: str, real: str) -> bool:
    """`h100` for `NVIDIA-H100-80GB`, but not `a100` for `h100` nor `zone-a` for `zone-b`."""
    wanted, has = _words(written), _words(real)
    return wanted <= has or has <= wanted or sorted(written.lower()) == sorted(real.lower())


def _words(value: str) -> set[str]:
    return set("".join(each if each.isalnum() else " " for each in value.lower()).split())


def _likeness(left: str, right: str) -> float:
    return SequenceMatcher(None, left, right).ratio()
