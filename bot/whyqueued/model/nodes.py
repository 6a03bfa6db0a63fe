"""Nodes, and what their pods leave free."""

from collections.abc import Iterable

from whyqueued.model.pods import Pod, is_daemon
from whyqueued.model.quantities import Resources, count_gpus, total
from whyqueued.model.records import Record, Value
from whyqueued.model.selectors import Taint

_MODEL_LABELS = (
    "nvidia.com/gpu.product",
    "cloud.google.com/gke-accelerator",
    "cloud.google.com/gke-tpu-accelerator",
    "karpenter.k8s.aws/instance-gpu-name",
    "karpenter.azure.com/sku-gpu-name",
    "k8s.amazonaws.com/accelerator",
    "amd.com/gpu.product-name",
    "node.kubernetes.io/npu.chip.name",
    "alibabacloud.com/gpu-card-model",
    "accelerator",
)


class Node(Record, frozen=True, kw_only=True):
    KIND = "Node"

    capacity: Resources = {}
    allocatable: Resources = {}
    taints: tuple[Taint, ...] = ()
    cordoned: bool = False

    @property
    def model_label(self) -> str | None:
        """The label that holds this node's GPU model."""
        return next((key for key in _MODEL_LABELS if key in self.labels), None)

    @property
    def gpu_model(self) -> str | None:
        return self.labels.get(self.model_label or "")

    @property
    def instance_type(self) -> str | None:
        return self.labels.get("node.kubernetes.io/instance-type")

    @property
    def region(self) -> str | None:
        return self.labels.get("topology.kubernetes.io/region")


class NodeState(Value, frozen=True):
    node: Node
    pods: tuple[Pod, ...]
    """Those that hold room here: terminating ones do, finished ones do not."""
    used: Resources
    """Includes the count of `pods`."""
    free: Resources
    """For each allocatable resource; negative when the node is overcommitted."""
    largest: Resources
    """What would be free with only its DaemonSet pods left."""
    gpus_used: int

    @classmethod
    def of(cls, node: Node, pods: Iterable[Pod]) -> "NodeState":
        holding = tuple(pods)
        used = total([pod.held for pod in holding])
        used["pods"] = len(holding)
        free = {name: amount - used.get(name, 0) for name, amount in node.allocatable.items()}
        fixed = total([pod.held for pod in holding if pod.owners and is_daemon(pod)])
        largest = {name: amount - fixed.get(name, 0) for name, amount in node.allocatable.items()}
        return cls(node, holding, used, free, largest, count_gpus(used))
