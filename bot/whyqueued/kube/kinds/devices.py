"""Dynamic Resource Allocation, in resource.k8s.io v1, v1beta2 and v1beta1."""

from functools import lru_cache
from sys import intern

import msgspec

from whyqueued.kube import wire
from whyqueued.kube.wire import Kind, Object, Wire, WireNodeSelector
from whyqueued.model.devices import (
    Attribute,
    Device,
    DeviceClass,
    DeviceDemand,
    DeviceOption,
    DeviceTaintRule,
    ResourceClaim,
    ResourceClaimTemplate,
    ResourceSlice,
    SameAttribute,
    SharedCounter,
)
from whyqueued.model.quantities import parse_quantity
from whyqueued.model.records import Ref
from whyqueued.model.selectors import NodeTerm, Requirement, Taint

_UNMODELLED = {
    "allow_multiple_allocations": "allowMultipleAllocations",
    "binding_conditions": "bindingConditions",
}


class _Opaque(Wire):
    """Only its presence matters."""


class _Value(Wire):
    string: str | None = None
    version: str | None = None
    number: int | None = msgspec.field(default=None, name="int")
    flag: bool | None = msgspec.field(default=None, name="bool")


class _Capacity(Wire):
    value: str | int = 0


class _CounterSet(Wire):
    name: str = ""
    counter_set: str = ""
    counters: dict[str, _Capacity] = {}


class _Traits(Wire):
    attributes: dict[str, _Value] = {}
    capacity: dict[str, _Capacity] = {}
    taints: tuple[Taint, ...] = ()
    consumes_counters: tuple[_CounterSet, ...] = ()
    node_name: str = ""
    node_selector: WireNodeSelector | None = None
    allow_multiple_allocations: bool = False
    binding_conditions: tuple[str, ...] = ()


class _Device(_Traits):
    name: str = ""
    basic: _Traits | None = None


class _Pool(Wire):
    name: str = ""
    generation: int = 0
    resource_slice_count: int = 1


class _SliceSpec(Wire):
    driver: str = ""
    pool: _Pool = msgspec.field(default_factory=_Pool)
    node_name: str = ""
    node_selector: WireNodeSelector | None = None
    shared_counters: tuple[_CounterSet, ...] = ()
    devices: tuple[_Device, ...] = ()


class _Slice(Object):
    spec: _SliceSpec = msgspec.field(default_factory=_SliceSpec)


class _Cel(Wire):
    expression: str = ""


class _Selector(Wire):
    cel: _Cel = msgspec.field(default_factory=_Cel)


class _Selecting(Wire):
    selectors: tuple[_Selector, ...] = ()


class _ClassSpec(_Selecting):
    extended_resource_name: str = ""


class _Class(Object):
    spec: _ClassSpec = msgspec.field(default_factory=_ClassSpec)


class _DeviceSelector(_Selecting):
    driver: str = ""
    pool: str = ""
    device: str = ""
    device_class_name: str = ""


class _RuleSpec(Wire):
    device_selector: _DeviceSelector = msgspec.field(default_factory=_DeviceSelector)
    taint: Taint = Taint("", effect="None")


class _Rule(Object):
    spec: _RuleSpec = msgspec.field(default_factory=_RuleSpec)


class _Option(_Selecting):
    name: str = ""
    device_class_name: str = ""
    allocation_mode: str = "ExactCount"
    count: int = 1
    admin_access: bool = False
    capacity: _Opaque | None = None
    tolerations: wire.Tolerations = ()


class _Request(_Option):
    exactly: _Option | None = None
    first_available: tuple[_Option, ...] = ()


class _Constraint(Wire):
    requests: tuple[str, ...] = ()
    match_attribute: str = ""


class _Demand(Wire):
    requests: tuple[_Request, ...] = ()
    constraints: tuple[_Constraint, ...] = ()


class _ClaimSpec(Wire):
    devices: _Demand = msgspec.field(default_factory=_Demand)


class _Result(Wire):
    driver: str = ""
    pool: str = ""
    device: str = ""
    admin_access: bool | None = None


class _Results(Wire):
    results: tuple[_Result, ...] = ()


class _Allocation(Wire):
    devices: _Results = msgspec.field(default_factory=_Results)
    node_selector: WireNodeSelector | None = None


class _Consumer(Wire):
    resource: str = ""
    name: str = ""
    api_group: str = ""


class _ClaimStatus(Wire):
    allocation: _Allocation | None = None
    reserved_for: tuple[_Consumer, ...] = ()


class _Claim(Object):
    spec: _ClaimSpec = msgspec.field(default_factory=_ClaimSpec)
    status: _ClaimStatus = msgspec.field(default_factory=_ClaimStatus)


class _TemplateSpec(Wire):
    spec: _ClaimSpec = msgspec.field(default_factory=_ClaimSpec)


class _Template(Object):
    spec: _TemplateSpec = msgspec.field(default_factory=_TemplateSpec)


def _slice(source: _Slice) -> ResourceSlice:
    spec = source.spec
    return ResourceSlice(
        **wire.identity(source),
        driver=intern(spec.driver),
        pool=spec.pool.name,
        generation=spec.pool.generation,
        slices_in_pool=spec.pool.resource_slice_count,
        node=intern(spec.node_name),
        reach=wire.node_terms(spec.node_selector),
        devices=tuple(_device(each, spec) for each in spec.devices),
        counters=_counters(spec.shared_counters),
    )


def _device(written: _Device, spec: _SliceSpec) -> Device:
    traits = written.basic or written
    typed = [(name, *_typed(value)) for name, value in traits.attributes.items()]
    typed += [(name, "capacity", str(each.value)) for name, each in traits.capacity.items()]
    unmodelled = next((name for field, name in _UNMODELLED.items() if getattr(traits, field)), "")
    return Device(
        intern(written.name),
        tuple(_attribute(spec.driver, *each) for each in typed),
        unmodelled,
        taints=tuple(each for each in traits.taints if each.blocks),
        consumes=_counters(traits.consumes_counters),
        counter_sets=tuple(intern(each.counter_set) for each in traits.consumes_counters),
        reach=(NodeTerm(fields=(Requirement("metadata.name", "In", (traits.node_name,)),)),)
        if traits.node_name
        else wire.node_terms(traits.node_selector),
    )


def _counters(sets: tuple[_CounterSet, ...]) -> tuple[SharedCounter, ...]:
    return tuple(
        _counter(each.name or each.counter_set, name, str(counter.value))
        for each in sets
        for name, counter in each.counters.items()
    )


@lru_cache(maxsize=4096)
def _counter(counter_set: str, name: str, quantity: str) -> SharedCounter:
    return SharedCounter(counter_set, name, int(parse_quantity(quantity) * 1000))


def _rule(source: _Rule) -> DeviceTaintRule:
    selector = source.spec.device_selector
    return DeviceTaintRule(
        **wire.identity(source),
        taint=source.spec.taint,
        driver=selector.driver,
        pool=selector.pool,
        device=selector.device,
        device_class=selector.device_class_name,
        selectors=_expressions(selector),
    )


def _typed(value: _Value) -> tuple[str, str]:
    if value.string is not None:
        return "string", value.string
    if value.version is not None:
        return "version", value.version
    if value.number is not None:
        return "int", str(value.number)
    return ("", "") if value.flag is None else ("bool", str(value.flag).lower())


@lru_cache(maxsize=4096)
def _attribute(driver: str, qualified: str, type: str, value: str) -> Attribute:
    if type == "capacity":
        # Refused here, a bad quantity costs one object and not a whole diagnosis.
        parse_quantity(value)
    domain, _, name = qualified.rpartition("/")
    return Attribute(intern(domain or driver), intern(name), type, value)


def _expressions(written: _Selecting) -> tuple[str, ...]:
    return tuple(each.cel.expression for each in written.selectors)


def _demand(written: _Demand) -> DeviceDemand:
    requests = [
        [(f"{each.name}/{option.name}", option) for option in each.first_available]
        or [(each.name, each.exactly or each)]
        for each in written.requests
    ]
    unmodelled = ""
    if any(option.capacity for options in requests for _, option in options):
        unmodelled = "capacity"
    if not all(each.match_attribute for each in written.constraints):
        unmodelled = "distinctAttribute"
    return DeviceDemand(
        tuple(tuple(_option(*each) for each in options) for options in requests),
        tuple(SameAttribute(each.match_attribute, each.requests) for each in written.constraints),
        unmodelled,
    )


def _option(name: str, written: _Option) -> DeviceOption:
    return DeviceOption(
        name=name,
        device_class=written.device_class_name,
        selectors=_expressions(written),
        count=None if written.allocation_mode == "All" else max(written.count, 1),
        admin=written.admin_access,
        tolerations=written.tolerations,
    )


def _claim(source: _Claim) -> ResourceClaim:
    allocation = source.status.allocation or _Allocation()
    namespace = source.metadata.namespace
    return ResourceClaim(
        **wire.identity(source),
        demand=_demand(source.spec.devices),
        allocated=source.status.allocation is not None,
        devices=tuple(
            (intern(each.driver), each.pool, intern(each.device))
            for each in allocation.devices.results
            if not each.admin_access
        ),
        reach=wire.node_terms(allocation.node_selector),
        consumers=tuple(
            Ref("Pod" if c.resource == "pods" else c.resource, namespace, c.name, c.api_group)
            for c in source.status.reserved_for
        ),
    )


def _template(source: _Template) -> ResourceClaimTemplate:
    return ResourceClaimTemplate(**wire.identity(source), demand=_demand(source.spec.spec.devices))


def _class(source: _Class) -> DeviceClass:
    return DeviceClass(
        **wire.identity(source),
        selectors=_expressions(source.spec),
        extended_resource=source.spec.extended_resource_name,
    )


_GROUP = DeviceClass.GROUP

KINDS = (
    Kind(_GROUP, "DeviceClass", "deviceclasses", _Class, _class, namespaced=False),
    Kind(_GROUP, "ResourceSlice", "resourceslices", _Slice, _slice, namespaced=False),
    Kind(_GROUP, "DeviceTaintRule", "devicetaintrules", _Rule, _rule, namespaced=False),
    Kind(_GROUP, "ResourceClaim", "resourceclaims", _Claim, _claim),
    Kind(_GROUP, "ResourceClaimTemplate", "resourceclaimtemplates", _Template, _template),
)
