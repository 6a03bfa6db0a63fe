"""Device plugins' DaemonSets and NVIDIA's ComputeDomains."""

import re

import msgspec

from whyqueued.kube import wire
from whyqueued.kube.pod_spec import PodTemplate, shape_of
from whyqueued.kube.wire import Kind, Object, Wire
from whyqueued.model.gpu_software import ComputeDomain, DevicePlugin

_DEVICE_PLUGIN = re.compile(r"device-?plugin|gpu-plugin")
# The GPU operator names this helper after the plugin, and runs it only for MPS.
_HELPER = re.compile(r"mps-control|validator")
_DOMAINS = {
    "nvidia": "nvidia.com",
    "nvdp": "nvidia.com",
    "amd": "amd.com",
    "rocm": "amd.com",
    "neuron": "aws.amazon.com",
    "efa": "vpc.amazonaws.com",
    "habana": "habana.ai",
    "intel": "gpu.intel.com",
    "ascend": "huawei.com",
    "tpu": "google.com",
    "rdma": "rdma",
    "sriov": "sriov",
}


class _DaemonSpec(Wire):
    template: PodTemplate = msgspec.field(default_factory=PodTemplate)


class _DaemonSet(Object):
    spec: _DaemonSpec = msgspec.field(default_factory=_DaemonSpec)


def _device_plugin(source: _DaemonSet) -> DevicePlugin | None:
    name, spec = source.metadata.name, source.spec.template.spec
    words = " ".join([name, *(each.image for each in spec.containers[:1])])
    if not _DEVICE_PLUGIN.search(words) or _HELPER.search(name):
        return None
    # NVIDIA publishes network plugins too, so the name counts for more than the image.
    named = (d for text in (name, words) for word, d in _DOMAINS.items() if word in text)
    return DevicePlugin(
        **wire.identity(source), shape=shape_of(spec), resource_domain=next(named, "")
    )


class _Named(Wire):
    name: str = ""


class _Channel(Wire):
    resource_claim_template: _Named = msgspec.field(default_factory=_Named)


class _DomainSpec(Wire):
    num_nodes: int = 0
    channel: _Channel = msgspec.field(default_factory=_Channel)


class _DomainStatus(Wire):
    status: str = ""
    nodes: tuple[_Named, ...] = ()


class _Domain(Object):
    spec: _DomainSpec = msgspec.field(default_factory=_DomainSpec)
    status: _DomainStatus = msgspec.field(default_factory=_DomainStatus)


def _domain(source: _Domain) -> ComputeDomain:
    return ComputeDomain(
        **wire.identity(source),
        size=source.spec.num_nodes,
        joined=len(source.status.nodes),
        ready=source.status.status == "Ready",
        claim_template=source.spec.channel.resource_claim_template.name,
    )


KINDS = (
    Kind(DevicePlugin.GROUP, DevicePlugin.KIND, "daemonsets", _DaemonSet, _device_plugin),
    Kind(ComputeDomain.GROUP, ComputeDomain.KIND, "computedomains", _Domain, _domain),
)
