"""What a random cluster and its pods may have. Each feature exercises one family of filters."""

from tests.differential.features.between_pods import HostPorts, PodAffinity, Spread
from tests.differential.features.devices import Devices
from tests.differential.features.nodes import NodeAffinity, Taints
from tests.differential.features.resources import Nominations, Resources
from tests.differential.features.volumes import Volumes

FEATURES = {
    "resources": Resources,
    "taints": Taints,
    "node-affinity": NodeAffinity,
    "host-ports": HostPorts,
    "pod-affinity": PodAffinity,
    "spread": Spread,
    "volumes": Volumes,
    "devices": Devices,
    "nominations": Nominations,
}
