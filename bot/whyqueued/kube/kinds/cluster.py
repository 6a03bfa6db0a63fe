"""Nodes, namespaces, events and the few ConfigMaps that are read."""

from datetime import datetime
from sys import intern

import msgspec

from whyqueued.kube import wire
from whyqueued.kube.wire import Kind, Object, Wire, WireCondition, WireQuantities
from whyqueued.model.nodes import Node
from whyqueued.model.quantities import parse_resources
from whyqueued.model.records import ConfigMap, Event, Namespace, Ref
from whyqueued.model.selectors import Taint

_CONFIG_MAP_KEYS = {
    ("kube-system", "cluster-autoscaler-status"): "status",
    ("kueue-system", "kueue-manager-config"): "controller_manager_config.yaml",
    ("volcano-system", "volcano-scheduler-configmap"): "volcano-scheduler.conf",
}


class _NodeSpec(Wire):
    taints: tuple[Taint, ...] = ()
    unschedulable: bool = False


class _NodeStatus(Wire):
    capacity: WireQuantities = {}
    allocatable: WireQuantities | None = None
    conditions: tuple[WireCondition, ...] = ()


class _Node(Object):
    spec: _NodeSpec = msgspec.field(default_factory=_NodeSpec)
    status: _NodeStatus = msgspec.field(default_factory=_NodeStatus)


def _node(source: _Node) -> Node:
    status = source.status
    allocatable = status.capacity if status.allocatable is None else status.allocatable
    return Node(
        **wire.identity(source),
        conditions=wire.conditions(status.conditions),
        capacity=parse_resources(status.capacity),
        allocatable=parse_resources(allocatable),
        taints=source.spec.taints,
        cordoned=source.spec.unschedulable,
    )


class _Subject(Wire):
    api_version: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""


class _Source(Wire):
    component: str = ""
    host: str = ""


class _Series(Wire):
    count: int = 1
    last_observed_time: datetime | None = None


class _Event(Object):
    """Both the core form and that of events.k8s.io."""

    involved_object: _Subject | None = None
    regarding: _Subject | None = None
    reason: str = ""
    message: str = ""
    note: str = ""
    type: str = ""
    source: _Source = msgspec.field(default_factory=_Source)
    deprecated_source: _Source = msgspec.field(default_factory=_Source)
    reporting_component: str = ""
    reporting_controller: str = ""
    reporting_instance: str = ""
    count: int = 0
    deprecated_count: int = 0
    series: _Series | None = None
    event_time: datetime | None = None
    first_timestamp: datetime | None = None
    last_timestamp: datetime | None = None
    deprecated_last_timestamp: datetime | None = None


def _event(source: _Event) -> Event:
    about = source.involved_object or source.regarding or _Subject()
    series = source.series or _Series()
    first = source.first_timestamp or source.event_time or source.metadata.creation_timestamp
    last = series.last_observed_time or source.last_timestamp or source.deprecated_last_timestamp
    writer = source.source.component or source.deprecated_source.component
    return Event(
        name=source.metadata.name,
        namespace=intern(source.metadata.namespace),
        about=Ref(
            intern(about.kind),
            intern(about.namespace),
            about.name,
            intern(wire.group_of(about.api_version)),
        ),
        about_uid=about.uid,
        reason=intern(source.reason),
        message=source.message or source.note,
        source=intern(writer or source.reporting_component or source.reporting_controller),
        host=intern(
            source.source.host or source.deprecated_source.host or source.reporting_instance
        ),
        warning=source.type == "Warning",
        count=max(source.count, source.deprecated_count, series.count),
        first=wire.epoch(first or last) or 0.0,
        last=wire.epoch(last or first) or 0.0,
    )


class _ConfigMap(Object):
    data: dict[str, msgspec.Raw] = {}


def _config_map(source: _ConfigMap) -> ConfigMap | None:
    key = _CONFIG_MAP_KEYS.get((source.metadata.namespace, source.metadata.name))
    if key is None:
        return None
    data = {key: msgspec.json.decode(source.data[key], type=str)} if key in source.data else {}
    return ConfigMap(**wire.identity(source), data=data)


def _namespace(source: Object) -> Namespace:
    source.metadata.labels["kubernetes.io/metadata.name"] = source.metadata.name
    return Namespace(**wire.identity(source))


KINDS = (
    Kind("", "Node", "nodes", _Node, _node, namespaced=False),
    Kind("", "Namespace", "namespaces", Object, _namespace, namespaced=False),
    Kind("", "Event", "events", _Event, _event),
    Kind("", "ConfigMap", "configmaps", _ConfigMap, _config_map, names=tuple(_CONFIG_MAP_KEYS)),
)
