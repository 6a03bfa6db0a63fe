"""Claims, the disks behind them, and what limits where a disk can be made or attached."""

from hashlib import blake2b

from whyqueued.model.records import Record, Value
from whyqueued.model.selectors import NodeTerm, Selector

_GROUP = "storage.k8s.io"


class Demand(Value, frozen=True, kw_only=True):
    """What a claim asks of a disk."""

    storage_class: str = ""
    access_modes: tuple[str, ...] = ()
    size: int = 0
    block: bool = False
    selector: Selector | None = None
    attributes_class: str = ""


class PersistentVolumeClaim(Record, frozen=True, kw_only=True):
    KIND = "PersistentVolumeClaim"

    demand: Demand = Demand()
    volume: str = ""
    bound: bool = False
    """A claim may name a volume that it has not been given."""
    lost: bool = False
    selected_node: str = ""


class PersistentVolume(Record, frozen=True, kw_only=True):
    KIND = "PersistentVolume"

    storage_class: str = ""
    access_modes: tuple[str, ...] = ()
    size: int = 0
    block: bool = False
    attributes_class: str = ""
    affinity: tuple[NodeTerm, ...] | None = None
    available: bool = False
    promised_to: str = ""
    """A `digest` of its claim's UID, else of its namespace and name, which are one tenant's."""
    driver: str = ""
    """A CSI driver, or an in-tree plugin such as `kubernetes.io/gce-pd`."""
    handle: str = ""
    """A digest of the driver's name for the disk; two volumes may share one."""


class StorageClass(Record, frozen=True, kw_only=True):
    KIND = "StorageClass"
    GROUP = _GROUP

    provisioner: str = ""
    """Empty when the class only offers disks that already exist."""
    waits_for_pod: bool = False
    topologies: tuple[NodeTerm, ...] | None = None
    is_default: bool = False


class CSIDriver(Record, frozen=True, kw_only=True):
    KIND = "CSIDriver"
    GROUP = _GROUP

    reports_capacity: bool = False


class CSINode(Record, frozen=True, kw_only=True):
    KIND = "CSINode"
    GROUP = _GROUP

    limits: dict[str, int] = {}
    topology_keys: dict[str, tuple[str, ...]] = {}
    migrated: tuple[str, ...] = ()
    """In-tree plugins whose disks a CSI driver attaches here."""


class CSIStorageCapacity(Record, frozen=True, kw_only=True):
    KIND = "CSIStorageCapacity"
    GROUP = _GROUP

    storage_class: str = ""
    topology: Selector | None = None
    largest: int = 0


class VolumeAttachment(Record, frozen=True, kw_only=True):
    KIND = "VolumeAttachment"
    GROUP = _GROUP

    driver: str = ""
    node: str = ""
    volume: str = ""


def digest(*parts: str) -> str:
    """Stands for a name that is only ever compared."""
    return blake2b("/".join(parts).encode(), digest_size=8).hexdigest()
