"""Dynamic Resource Allocation: published devices, and the claims that ask for them."""

from whyqueued.model.quantities import parse_quantity
from whyqueued.model.records import Record, Ref, Value
from whyqueued.model.selectors import NodeTerm, Taint, Toleration

_GROUP = "resource.k8s.io"

DeviceId = tuple[str, str, str]
"""Driver, pool and device name."""


class Attribute(Value, frozen=True, order=True):
    domain: str
    name: str
    type: str
    """`string`, `int`, `bool`, `version`, `capacity`, or empty for one we do not know."""
    value: str

    @property
    def gibibytes(self) -> float | None:
        """Rounded down: that 81559Mi falls short of 80Gi is easy to miss."""
        if self.type != "capacity" or not self.value.endswith("Mi"):
            return None
        return parse_quantity(self.value) * 10 // (1 << 30) / 10


class SharedCounter(Value, frozen=True):
    """An amount of something, such as a card's memory, that its partitions draw on."""

    set: str
    name: str
    amount: int
    """In thousandths."""


class Device(Value, frozen=True):
    name: str
    attributes: tuple[Attribute, ...] = ()
    unmodelled: str = ""
    """A field whose effect on allocation is not computed."""
    taints: tuple[Taint, ...] = ()
    consumes: tuple[SharedCounter, ...] = ()
    counter_sets: tuple[str, ...] = ()
    """The cards that it is a partition of, or the whole of."""
    reach: tuple[NodeTerm, ...] | None = None
    """Which nodes can use it, where its slice leaves that to each device."""


class ResourceSlice(Record, frozen=True, kw_only=True):
    KIND = "ResourceSlice"
    GROUP = _GROUP

    driver: str = ""
    pool: str = ""
    generation: int = 0
    slices_in_pool: int = 1
    node: str = ""
    reach: tuple[NodeTerm, ...] | None = None
    """Which nodes can use it, if `node` is empty; `None` is all of them."""
    devices: tuple[Device, ...] = ()
    counters: tuple[SharedCounter, ...] = ()
    """For the devices of every slice in its pool."""


class DeviceTaintRule(Record, frozen=True, kw_only=True):
    """Taints every device that matches all the fields that are set."""

    KIND = "DeviceTaintRule"
    GROUP = _GROUP

    taint: Taint = Taint("")
    driver: str = ""
    pool: str = ""
    device: str = ""
    device_class: str = ""
    selectors: tuple[str, ...] = ()
    """These two were dropped from the API in Kubernetes 1.35."""


class DeviceClass(Record, frozen=True, kw_only=True):
    KIND = "DeviceClass"
    GROUP = _GROUP

    selectors: tuple[str, ...] = ()
    extended_resource: str = ""
    """A pod that asks for this in the old way may be given devices of the class."""


class DeviceOption(Value, frozen=True, kw_only=True):
    name: str
    """`request`, or `request/subrequest` under `firstAvailable`."""
    device_class: str = ""
    selectors: tuple[str, ...] = ()
    count: int | None = 1
    """`None` asks for all that match."""
    admin: bool = False
    tolerations: tuple[Toleration, ...] = ()


class SameAttribute(Value, frozen=True):
    """A `matchAttribute` constraint. With no requests it binds them all."""

    attribute: str
    requests: tuple[str, ...] = ()

    def binds(self, option: DeviceOption) -> bool:
        names = (option.name, option.name.partition("/")[0])
        return not self.requests or any(each in self.requests for each in names)


class DeviceDemand(Value, frozen=True):
    requests: tuple[tuple[DeviceOption, ...], ...] = ()
    """Each request is met by the first of its options that can be."""
    constraints: tuple[SameAttribute, ...] = ()
    unmodelled: str = ""


class ResourceClaim(Record, frozen=True, kw_only=True):
    KIND = "ResourceClaim"
    GROUP = _GROUP

    demand: DeviceDemand = DeviceDemand()
    allocated: bool = False
    devices: tuple[DeviceId, ...] = ()
    """Those it keeps from others, which administrative access does not."""
    reach: tuple[NodeTerm, ...] | None = None
    consumers: tuple[Ref, ...] = ()


class ResourceClaimTemplate(Record, frozen=True, kw_only=True):
    KIND = "ResourceClaimTemplate"
    GROUP = _GROUP

    demand: DeviceDemand = DeviceDemand()
