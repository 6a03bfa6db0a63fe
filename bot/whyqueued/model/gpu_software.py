"""The objects of GPU vendors' software that decide whether a GPU can be used."""

from whyqueued.model.pods import PodShape
from whyqueued.model.records import Record


class DevicePlugin(Record, frozen=True, kw_only=True):
    """A DaemonSet that announces a node's devices. No other DaemonSet is kept."""

    KIND = "DaemonSet"
    GROUP = "apps"

    shape: PodShape
    resource_domain: str = ""
    """Such as `nvidia.com`; empty where its name does not tell."""


class ComputeDomain(Record, frozen=True, kw_only=True):
    """NVIDIA's group of nodes that share GPU memory over NVLink."""

    KIND = "ComputeDomain"
    GROUP = "resource.nvidia.com"

    size: int = 0
    """The nodes that it waits for; 0 if it waits for none."""
    joined: int = 0
    ready: bool = False
    claim_template: str = ""
    """Pods join it by claiming a channel from this template."""
