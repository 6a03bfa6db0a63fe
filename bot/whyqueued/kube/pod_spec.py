"""Pod specs and templates. Environment values, commands and arguments are never decoded."""

from functools import lru_cache

import msgspec

from whyqueued.kube import wire
from whyqueued.kube.wire import Metadata, Wire, WireNodeSelector, WireQuantities, WireSelector
from whyqueued.model.controllers import PodSetTemplate
from whyqueued.model.pods import (
    DEFAULT_SCHEDULER,
    AffinityTerm,
    Container,
    DeviceClaim,
    HostPort,
    PodShape,
    Port,
    Spread,
    Volume,
)
from whyqueued.model.quantities import parse_amount, parse_quantity
from whyqueued.model.records import Labels
from whyqueued.model.requests import with_requests
from whyqueued.model.selectors import NodeTerm, Requirement

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_INLINE_DISKS = {
    "gce_persistent_disk": "gcePersistentDisk",
    "aws_elastic_block_store": "awsElasticBlockStore",
    "azure_disk": "azureDisk",
    "rbd": "rbd",
    "iscsi": "iscsi",
}


class WireResources(Wire):
    requests: WireQuantities = {}
    limits: WireQuantities = {}


class _Port(Wire):
    container_port: int = 0
    host_port: int = 0
    host_ip: str = msgspec.field(default="", name="hostIP")
    protocol: str = "TCP"


class WireContainer(Wire):
    name: str = ""
    image: str = ""
    resources: WireResources | None = None
    ports: tuple[_Port, ...] = ()
    restart_policy: str = ""


class _Term(Wire):
    topology_key: str = ""
    label_selector: WireSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: WireSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class _NodeAffinity(Wire):
    required: WireNodeSelector | None = msgspec.field(default=None, name=_REQUIRED)


class _PodAffinity(Wire):
    required: tuple[_Term, ...] = msgspec.field(default=(), name=_REQUIRED)


class _Affinity(Wire):
    node_affinity: _NodeAffinity | None = None
    pod_affinity: _PodAffinity | None = None
    pod_anti_affinity: _PodAffinity | None = None


class _Spread(Wire):
    topology_key: str = ""
    max_skew: int = 1
    when_unsatisfiable: str = "DoNotSchedule"
    label_selector: WireSelector | None = None
    min_domains: int = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"
    match_label_keys: tuple[str, ...] = ()


class ClaimSpec(Wire):
    storage_class_name: str | None = None
    access_modes: tuple[str, ...] = ()
    resources: WireResources = msgspec.field(default_factory=WireResources)
    volume_mode: str = "Filesystem"
    volume_name: str = ""
    selector: WireSelector | None = None


class _ClaimTemplate(Wire):
    spec: ClaimSpec = msgspec.field(default_factory=ClaimSpec)


class _Source(Wire):
    claim_name: str = ""
    volume_claim_template: _ClaimTemplate | None = None
    medium: str = ""


class _Volume(Wire):
    name: str = ""
    persistent_volume_claim: _Source | None = None
    ephemeral: _Source | None = None
    empty_dir: _Source | None = None
    host_path: _Source | None = None
    gce_persistent_disk: _Source | None = None
    aws_elastic_block_store: _Source | None = None
    azure_disk: _Source | None = None
    rbd: _Source | None = None
    iscsi: _Source | None = None


class _Named(Wire):
    name: str = ""
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""
    pod_group_name: str = ""


class PodSpec(Wire):
    containers: tuple[WireContainer, ...] = ()
    init_containers: tuple[WireContainer, ...] = ()
    resources: WireResources | None = None
    overhead: WireQuantities = {}
    node_name: str = ""
    node_selector: Labels = {}
    affinity: _Affinity | None = None
    tolerations: wire.Tolerations = ()
    topology_spread_constraints: tuple[_Spread, ...] = ()
    host_network: bool = False
    volumes: list[_Volume] = []
    resource_claims: tuple[_Named, ...] = ()
    scheduling_gates: tuple[_Named, ...] = ()
    scheduling_group: _Named | None = None
    workload_ref: _Named | None = None
    scheduler_name: str = ""
    priority: int = 0
    priority_class_name: str = ""
    preemption_policy: str = ""
    runtime_class_name: str = ""
    service_account_name: str = ""
    active_deadline_seconds: int | None = None


class PodTemplate(Wire):
    metadata: Metadata = msgspec.field(default_factory=Metadata)
    spec: PodSpec = msgspec.field(default_factory=PodSpec)


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(PodSpec).decode


def shape_of(spec: PodSpec) -> PodShape:
    """Equal specs share one shape. Clears the fields of `spec` that differ from pod to pod."""
    spec.node_name = ""
    if spec.volumes:
        spec.volumes = [each for each in spec.volumes if each != _Volume(each.name)]
    return _shared_shape(_encode(spec))


def pod_set(
    name: str,
    count: int,
    template: PodTemplate,
    path: str | None,
    *,
    count_paths: tuple[str, ...] = (),
    selects: Labels | None = None,
) -> PodSetTemplate:
    """`path` is the JSON pointer to `template` in its manifest."""
    pinned = template.spec.node_name
    shape = shape_of(template.spec)
    if pinned:
        term = NodeTerm(fields=(Requirement("metadata.name", "In", (pinned,)),))
        shape = msgspec.structs.replace(shape, node_affinity=(term,))
    return PodSetTemplate(
        name=name,
        count=max(count, 0),
        shape=shape if shape.containers else None,
        labels=wire.shared_labels(template.metadata.labels),
        annotations=wire.kept_annotations(template.metadata),
        selects=selects or {},
        path=None if path is None else f"{path}/spec",
        pinned=bool(pinned),
        count_paths=count_paths,
    )


def claim_per_pod(name: str, spec: ClaimSpec, maker: str) -> Volume:
    return Volume(
        name=name,
        per_pod=maker,
        storage_class=spec.storage_class_name,
        access_modes=spec.access_modes,
        size=parse_amount("storage", str(spec.resources.requests.get("storage", 0))),
        block=spec.volume_mode == "Block",
        selector=wire.selector(spec.selector),
    )


@lru_cache(maxsize=8192)
def _shared_shape(encoded: bytes) -> PodShape:
    spec = _decode(encoded)
    affinity = spec.affinity or _Affinity()
    resources = spec.resources or WireResources()
    spreads = spec.topology_spread_constraints
    group = spec.scheduling_group or spec.workload_ref or _Named()
    shape = PodShape(
        containers=(
            *(_container(each, spec, init=True) for each in spec.init_containers),
            *(_container(each, spec, init=False) for each in spec.containers),
        ),
        pod_requests=wire.as_written(resources.requests),
        pod_limits=wire.as_written(resources.limits),
        overhead=wire.as_written(spec.overhead),
        node_selector=dict(sorted(spec.node_selector.items())),
        node_affinity=wire.node_terms((affinity.node_affinity or _NodeAffinity()).required),
        tolerations=spec.tolerations,
        host_ports=_host_ports(spec),
        host_network=spec.host_network,
        affinity=_terms(affinity.pod_affinity),
        anti_affinity=_terms(affinity.pod_anti_affinity),
        spread=tuple(_spread(each) for each in spreads if _is_hard(each)),
        soft_spread=tuple(index for index, each in enumerate(spreads) if not _is_hard(each)),
        volumes=tuple(volume for each in spec.volumes if (volume := _volume(each))),
        has_local_data=any(
            each.host_path or (each.empty_dir and each.empty_dir.medium != "Memory")
            for each in spec.volumes
        ),
        device_claims=tuple(
            DeviceClaim(each.name, each.resource_claim_name, each.resource_claim_template_name)
            for each in spec.resource_claims
        ),
        gates=tuple(each.name for each in spec.scheduling_gates),
        scheduler=spec.scheduler_name or DEFAULT_SCHEDULER,
        scheduling_group=group.pod_group_name or group.name,
        priority=spec.priority,
        priority_class=spec.priority_class_name,
        runtime_class=spec.runtime_class_name,
        service_account=spec.service_account_name,
        time_limit=spec.active_deadline_seconds,
        preempts=spec.preemption_policy != "Never",
    )
    return with_requests(shape)


def _container(written: WireContainer, spec: PodSpec, *, init: bool) -> Container:
    resources = written.resources or WireResources()
    limits = wire.as_written(resources.limits)
    for quantity in limits.values():
        # Refused here, a bad limit costs one object and not a whole diagnosis.
        parse_quantity(quantity)
    ports = tuple(Port(each.container_port, each.host_port) for each in written.ports)
    return Container(
        name=written.name,
        image=written.image,
        requests=wire.as_written(resources.requests),
        limits=limits,
        init=init,
        sidecar=init and written.restart_policy == "Always",
        ports=ports if spec.host_network or any(each.host for each in ports) else (),
    )


def _host_ports(spec: PodSpec) -> tuple[HostPort, ...]:
    sidecars = [each for each in spec.init_containers if each.restart_policy == "Always"]
    return tuple(
        HostPort(number, port.protocol or "TCP", port.host_ip or "0.0.0.0")
        for container in (*sidecars, *spec.containers)
        for port in container.ports
        if (number := port.host_port or (port.container_port if spec.host_network else 0))
    )


def _terms(written: _PodAffinity | None) -> tuple[AffinityTerm, ...]:
    return tuple(
        AffinityTerm(
            each.topology_key,
            wire.selector(each.label_selector),
            each.namespaces,
            wire.selector(each.namespace_selector),
            each.match_label_keys,
            each.mismatch_label_keys,
        )
        for each in (written.required if written else ())
    )


def _is_hard(written: _Spread) -> bool:
    return written.when_unsatisfiable == "DoNotSchedule"


def _spread(written: _Spread) -> Spread:
    return Spread(
        written.topology_key,
        written.max_skew,
        wire.selector(written.label_selector),
        written.min_domains,
        honor_affinity=written.node_affinity_policy == "Honor",
        honor_taints=written.node_taints_policy == "Honor",
        match_keys=written.match_label_keys,
    )


def _volume(written: _Volume) -> Volume | None:
    if written.persistent_volume_claim:
        return Volume(written.name, claim=written.persistent_volume_claim.claim_name)
    if written.ephemeral and written.ephemeral.volume_claim_template:
        template = written.ephemeral.volume_claim_template
        return claim_per_pod(written.name, template.spec, "ephemeral")
    for field, plugin in _INLINE_DISKS.items():
        if getattr(written, field):
            return Volume(written.name, inline_disk=plugin)
    return None
