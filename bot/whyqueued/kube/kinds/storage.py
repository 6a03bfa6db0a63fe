"""Volumes, their claims and classes, and the CSI objects that the scheduler reads."""

from sys import intern

import msgspec

from whyqueued.kube import wire
from whyqueued.kube.pod_spec import ClaimSpec
from whyqueued.kube.wire import Kind, Object, Wire, WireNodeSelector, WireQuantities, WireSelector
from whyqueued.model.quantities import parse_amount
from whyqueued.model.records import Labels
from whyqueued.model.selectors import NodeTerm, Requirement
from whyqueued.model.storage import (
    CSIDriver,
    CSINode,
    CSIStorageCapacity,
    Demand,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    VolumeAttachment,
    digest,
)

_IN_TREE = {
    "aws_elastic_block_store": "kubernetes.io/aws-ebs",
    "gce_persistent_disk": "kubernetes.io/gce-pd",
    "azure_disk": "kubernetes.io/azure-disk",
    "cinder": "kubernetes.io/cinder",
    "portworx_volume": "kubernetes.io/portworx-volume",
}


class _Status(Wire):
    phase: str = ""


class _ClaimSpec(ClaimSpec):
    volume_attributes_class_name: str = ""


class _Claim(Object):
    spec: _ClaimSpec = msgspec.field(default_factory=_ClaimSpec)
    status: _Status = msgspec.field(default_factory=_Status)


class _ClaimRef(Wire):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class _Source(Wire):
    driver: str = ""
    volume_handle: str = ""


class _Affinity(Wire):
    required: WireNodeSelector | None = None


class _VolumeSpec(Wire):
    storage_class_name: str = ""
    access_modes: tuple[str, ...] = ()
    capacity: WireQuantities = {}
    volume_mode: str = "Filesystem"
    volume_attributes_class_name: str = ""
    node_affinity: _Affinity = msgspec.field(default_factory=_Affinity)
    claim_ref: _ClaimRef | None = None
    csi: _Source | None = None
    aws_elastic_block_store: _Source | None = None
    gce_persistent_disk: _Source | None = None
    azure_disk: _Source | None = None
    cinder: _Source | None = None
    portworx_volume: _Source | None = None


class _Volume(Object):
    spec: _VolumeSpec = msgspec.field(default_factory=_VolumeSpec)
    status: _Status = msgspec.field(default_factory=_Status)


class _Allowed(Wire):
    key: str = ""
    values: tuple[str, ...] = ()


class _Topology(Wire):
    match_label_expressions: tuple[_Allowed, ...] = ()


class _Class(Object):
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[_Topology, ...] = ()


class _DriverSpec(Wire):
    storage_capacity: bool = False


class _Driver(Object):
    spec: _DriverSpec = msgspec.field(default_factory=_DriverSpec)


class _Allocatable(Wire):
    count: int | None = None


class _NodeDriver(Wire):
    name: str = ""
    allocatable: _Allocatable = msgspec.field(default_factory=_Allocatable)
    topology_keys: tuple[str, ...] | None = None


class _NodeSpec(Wire):
    drivers: tuple[_NodeDriver, ...] | None = None


class _Node(Object):
    spec: _NodeSpec = msgspec.field(default_factory=_NodeSpec)


class _Capacity(Object):
    storage_class_name: str = ""
    node_topology: WireSelector | None = None
    capacity: str | int = 0
    maximum_volume_size: str | int | None = None


class _Attached(Wire):
    persistent_volume_name: str = ""


class _AttachmentSpec(Wire):
    attacher: str = ""
    node_name: str = ""
    source: _Attached = msgspec.field(default_factory=_Attached)


class _Attachment(Object):
    spec: _AttachmentSpec = msgspec.field(default_factory=_AttachmentSpec)


def _class_name(notes: Labels, written: str | None) -> str:
    return intern(notes.get("volume.beta.kubernetes.io/storage-class", written or ""))


def _claim(source: _Claim) -> PersistentVolumeClaim:
    spec, notes = source.spec, wire.kept_annotations(source.metadata)
    # Tools that tidy a dump strip annotations, and leave the phase.
    completed = "pv.kubernetes.io/bind-completed" in notes or source.status.phase == "Bound"
    return PersistentVolumeClaim(
        **wire.identity(source),
        demand=Demand(
            storage_class=_class_name(notes, spec.storage_class_name),
            access_modes=spec.access_modes,
            size=parse_amount("storage", str(spec.resources.requests.get("storage", 0))),
            block=spec.volume_mode == "Block",
            selector=wire.selector(spec.selector),
            attributes_class=spec.volume_attributes_class_name,
        ),
        volume=spec.volume_name,
        bound=bool(spec.volume_name) and completed,
        lost=source.status.phase == "Lost",
        selected_node=notes.get("volume.kubernetes.io/selected-node", ""),
    )


def _volume(source: _Volume) -> PersistentVolume:
    spec, claim = source.spec, source.spec.claim_ref
    plugin = next((name for field, name in _IN_TREE.items() if getattr(spec, field)), "")
    promise = claim and ((claim.uid,) if claim.uid else (claim.namespace, claim.name))
    return PersistentVolume(
        **wire.identity(source),
        storage_class=_class_name(wire.kept_annotations(source.metadata), spec.storage_class_name),
        access_modes=spec.access_modes,
        size=parse_amount("storage", str(spec.capacity.get("storage", 0))),
        block=spec.volume_mode == "Block",
        attributes_class=spec.volume_attributes_class_name,
        affinity=_by_labels(wire.node_terms(spec.node_affinity.required)),
        available=source.status.phase == "Available",
        promised_to=digest(*promise) if promise else "",
        driver=intern(spec.csi.driver) if spec.csi else plugin,
        handle=digest(spec.csi.volume_handle if spec.csi else source.metadata.name),
    )


def _by_labels(terms: tuple[NodeTerm, ...] | None) -> tuple[NodeTerm, ...] | None:
    """The scheduler matches a volume against a node's labels alone, so `matchFields` passes."""
    if terms is None or any(term.fields and not term.labels for term in terms):
        return None
    return tuple(NodeTerm(term.labels) for term in terms)


def _storage_class(source: _Class) -> StorageClass:
    notes = wire.kept_annotations(source.metadata)
    topologies = tuple(
        NodeTerm(tuple(Requirement(e.key, "In", e.values) for e in term.match_label_expressions))
        for term in source.allowed_topologies
    )
    is_static = source.provisioner == "kubernetes.io/no-provisioner"
    return StorageClass(
        **wire.identity(source),
        provisioner="" if is_static else source.provisioner,
        waits_for_pod=source.volume_binding_mode == "WaitForFirstConsumer",
        topologies=topologies or None,
        is_default=any(k.endswith("/is-default-class") and v == "true" for k, v in notes.items()),
    )


def _driver(source: _Driver) -> CSIDriver:
    return CSIDriver(**wire.identity(source), reports_capacity=source.spec.storage_capacity)


def _node(source: _Node) -> CSINode:
    drivers = source.spec.drivers or ()
    notes = wire.kept_annotations(source.metadata)
    migrated = notes.get("storage.alpha.kubernetes.io/migrated-plugins", "")
    return CSINode(
        **wire.identity(source),
        limits={d.name: d.allocatable.count for d in drivers if d.allocatable.count is not None},
        topology_keys={d.name: d.topology_keys for d in drivers if d.topology_keys},
        migrated=tuple(intern(each) for each in migrated.split(",") if each),
    )


def _capacity(source: _Capacity) -> CSIStorageCapacity:
    largest = source.capacity if source.maximum_volume_size is None else source.maximum_volume_size
    return CSIStorageCapacity(
        **wire.identity(source),
        storage_class=source.storage_class_name,
        topology=wire.selector(source.node_topology),
        largest=parse_amount("storage", str(largest)),
    )


def _attachment(source: _Attachment) -> VolumeAttachment:
    spec = source.spec
    return VolumeAttachment(
        **wire.identity(source),
        driver=intern(spec.attacher),
        node=intern(spec.node_name),
        volume=spec.source.persistent_volume_name,
    )


_GROUP = StorageClass.GROUP

KINDS = (
    Kind("", "PersistentVolumeClaim", "persistentvolumeclaims", _Claim, _claim),
    Kind("", "PersistentVolume", "persistentvolumes", _Volume, _volume, namespaced=False),
    Kind(_GROUP, "StorageClass", "storageclasses", _Class, _storage_class, namespaced=False),
    Kind(_GROUP, "CSIDriver", "csidrivers", _Driver, _driver, namespaced=False),
    Kind(_GROUP, "CSINode", "csinodes", _Node, _node, namespaced=False),
    Kind(_GROUP, "CSIStorageCapacity", "csistoragecapacities", _Capacity, _capacity),
    Kind(
        _GROUP, "VolumeAttachment", "volumeattachments", _Attachment, _attachment, namespaced=False
    ),
)
