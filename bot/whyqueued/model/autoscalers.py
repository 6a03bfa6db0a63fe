"""Karpenter's objects. The cluster autoscaler has none: it writes a ConfigMap and events."""

from whyqueued.model.quantities import Resources
from whyqueued.model.records import Record
from whyqueued.model.selectors import Requirement, Taint

POOL_LABEL = "karpenter.sh/nodepool"


class NodePool(Record, frozen=True, kw_only=True):
    KIND = "NodePool"
    GROUP = "karpenter.sh"

    limits: Resources = {}
    used: Resources = {}
    offers: tuple[Requirement, ...] = ()
    """What the labels of its nodes will be."""
    taints: tuple[Taint, ...] = ()


class NodeClaim(Record, frozen=True, kw_only=True):
    KIND = "NodeClaim"
    GROUP = "karpenter.sh"

    node: str = ""
