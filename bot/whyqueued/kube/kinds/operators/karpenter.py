"""Karpenter's NodePools, node classes and NodeClaims, and the cluster autoscaler's requests."""

from functools import partial

import msgspec

from whyqueued.kube import wire
from whyqueued.kube.wire import Kind, Metadata, Object, Wire, WireCondition, WireQuantities
from whyqueued.model.autoscalers import NodeClaim, NodeClass, NodePool, ProvisioningRequest
from whyqueued.model.quantities import parse_resources
from whyqueued.model.selectors import Requirement, Selector, Taint

_NODE_CLASSES = (
    ("karpenter.k8s.aws", "EC2NodeClass"),
    ("karpenter.azure.com", "AKSNodeClass"),
    ("eks.amazonaws.com", "NodeClass"),
)


class _Named(Wire):
    name: str = ""


class _ClaimSpec(Wire):
    requirements: tuple[Requirement, ...] = ()
    taints: tuple[Taint, ...] = ()
    startup_taints: tuple[Taint, ...] = ()
    node_class_ref: _Named = msgspec.field(default_factory=_Named)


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


class _WithStatus(Object):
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
        startup_taints=template.spec.startup_taints,
        node_class=template.spec.node_class_ref.name,
    )


def _node_claim(source: _WithStatus) -> NodeClaim:
    return NodeClaim(
        **wire.identity(source),
        conditions=wire.conditions(source.status.conditions),
        node=source.status.node_name,
    )


def _node_class(group: str, kind: str, source: _WithStatus) -> NodeClass:
    conditions = wire.conditions(source.status.conditions)
    return NodeClass(name=source.metadata.name, kind=kind, group=group, conditions=conditions)


def _request(source: _WithStatus) -> ProvisioningRequest:
    conditions = wire.conditions(source.status.conditions)
    return ProvisioningRequest(**wire.identity(source), conditions=conditions)


KINDS = (
    *(
        Kind(
            group, kind, f"{kind.lower()}es", _WithStatus, partial(_node_class, group, kind), False
        )
        for group, kind in _NODE_CLASSES
    ),
    Kind(
        ProvisioningRequest.GROUP,
        ProvisioningRequest.KIND,
        "provisioningrequests",
        _WithStatus,
        _request,
    ),
    Kind(NodePool.GROUP, NodePool.KIND, "nodepools", _NodePool, _node_pool, namespaced=False),
    Kind(NodeClaim.GROUP, NodeClaim.KIND, "nodeclaims", _WithStatus, _node_claim, namespaced=False),
)
