"""Karpenter's NodePools and NodeClaims."""

import msgspec

from whyqueued.kube import wire
from whyqueued.kube.wire import Kind, Metadata, Object, Wire, WireCondition, WireQuantities
from whyqueued.model.autoscalers import NodeClaim, NodePool
from whyqueued.model.quantities import parse_resources
from whyqueued.model.selectors import Requirement, Selector, Taint


class _ClaimSpec(Wire):
    requirements: tuple[Requirement, ...] = ()
    taints: tuple[Taint, ...] = ()


class _Template(Wire):
    metadata: Metadata = msgspec.field(default_factory=Metadata)
    spec: _ClaimSpec = msgspec.field(default_factory=_ClaimSpec)


class _PoolSpec(Wire):
    template: _Template = msgspec.field(default_factory=_Template)
    limits: WireQuantities = {}


class _Status(Wire):
    conditions: tuple[WireCondition, ...] = ()
    resources: WireQuantities = {}
    node_name: str = ""


class _NodePool(Object):
    spec: _PoolSpec = msgspec.field(default_factory=_PoolSpec)
    status: _Status = msgspec.field(default_factory=_Status)


class _NodeClaim(Object):
    status: _Status = msgspec.field(default_factory=_Status)


def _node_pool(source: _NodePool) -> NodePool:
    template = source.spec.template
    return NodePool(
        **wire.identity(source),
        conditions=wire.conditions(source.status.conditions),
        limits=parse_resources(source.spec.limits),
        used=parse_resources(source.status.resources),
        offers=Selector.of(template.metadata.labels).requirements + template.spec.requirements,
        taints=template.spec.taints,
    )


def _node_claim(source: _NodeClaim) -> NodeClaim:
    return NodeClaim(
        **wire.identity(source),
        conditions=wire.conditions(source.status.conditions),
        node=source.status.node_name,
    )


KINDS = (
    Kind(NodePool.GROUP, NodePool.KIND, "nodepools", _NodePool, _node_pool, namespaced=False),
    Kind(NodeClaim.GROUP, NodeClaim.KIND, "nodeclaims", _NodeClaim, _node_claim, namespaced=False),
)
