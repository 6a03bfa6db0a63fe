"""Autoscalers' objects. The cluster autoscaler also writes a ConfigMap and events."""

from whyqueued.model.quantities import Resources
from whyqueued.model.records import Record, Ref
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
    startup_taints: tuple[Taint, ...] = ()
    """An agent on each new node removes these."""
    node_class: str = ""


class NodeClass(Record, frozen=True, kw_only=True):
    """A cloud's settings for a NodePool's machines. Each cloud has a kind of its own for them."""

    KIND = "NodeClass"

    kind: str = KIND
    group: str = ""

    @property
    def ref(self) -> Ref:
        return Ref(self.kind, "", self.name, self.group)


class NodeClaim(Record, frozen=True, kw_only=True):
    KIND = "NodeClaim"
    GROUP = "karpenter.sh"

    node: str = ""


class ProvisioningRequest(Record, frozen=True, kw_only=True):
    """Asks the cluster autoscaler for all of a job's nodes at once."""

    KIND = "ProvisioningRequest"
    GROUP = "autoscaling.x-k8s.io"
