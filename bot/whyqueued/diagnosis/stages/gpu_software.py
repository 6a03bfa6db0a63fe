"""Why a node's GPUs are out of use: a driver upgrade, or a device plugin that never gets there."""

from collections.abc import Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.nodes.health import blocking_taints, driver_upgrade, has_device_plugin
from whyqueued.diagnosis.scheduler.filters.resources import NotAdvertised
from whyqueued.model.causes import Trait
from whyqueued.model.findings import Fact, Finding
from whyqueued.model.gpu_software import DevicePlugin
from whyqueued.model.nodes import Node
from whyqueued.model.records import Ref
from whyqueued.model.selectors import Requirement, Selector, Taint
from whyqueued.model.snapshot import Snapshot

# A DaemonSet's pods are given tolerations for these.
_ALWAYS_TOLERATED = "node.kubernetes.io/"


class DriverUpgrade(Fact, frozen=True):
    state: str


class PluginKeptOff(Fact, frozen=True):
    resource: str
    plugin: Ref
    unmet: Requirement | None
    taint: Taint | None


def with_gpu_software(findings: Sequence[Finding], snapshot: Snapshot) -> list[Finding]:
    """One upgrade both cordons a node and takes its GPUs away, and is said once."""
    explained: list[Finding] = []
    for each in (_explained(found, snapshot) for found in findings):
        if not any(isinstance(each.fact, DriverUpgrade) and e.fact == each.fact for e in explained):
            explained.append(each)
    return explained


def _explained(found: Finding, snapshot: Snapshot) -> Finding:
    state = snapshot.nodes.get(found.nodes[0]) if found.nodes else None
    if state is None or not found.cause.has(Trait.NODE_FAULT):
        return found
    if upgrade := driver_upgrade(state.node):
        return replace(found, fact=DriverUpgrade(upgrade), never=False)
    why = found.fact
    if not isinstance(why, NotAdvertised) or why.offered or has_device_plugin(state):
        return found
    plugins = [
        each
        for each in snapshot.all(DevicePlugin)
        if each.resource_domain and why.resource.startswith(each.resource_domain)
    ]
    obstacles = [_obstacle(why.resource, each, state.node) for each in plugins]
    if not obstacles or not all(obstacles):
        return found
    # One that selects the node was meant for it.
    nearest = min(filter(None, obstacles), key=lambda each: each.unmet is not None)
    return replace(found, fact=nearest) if why.silent_hardware or nearest.taint else found


def _obstacle(resource: str, plugin: DevicePlugin, node: Node) -> PluginKeptOff | None:
    shape = plugin.shape
    selector = Selector.of(shape.node_selector).requirements
    terms = [each.unmet(node.name, node.labels) for each in shape.node_affinity or ()]
    unmet = [each for each in selector if not each.matches(node.labels)]
    unmet += sorted(terms, key=len)[0] if terms else ()
    if unmet:
        return PluginKeptOff(resource, plugin.ref, unmet[0], None)
    taints = (t for t in blocking_taints(node) if not t.key.startswith(_ALWAYS_TOLERATED))
    taint = next((each for each in taints if not each.tolerated_by(shape.tolerations)), None)
    return PluginKeptOff(resource, plugin.ref, None, taint) if taint else None
