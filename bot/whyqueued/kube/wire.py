"""The parts of Kubernetes JSON that every kind shares. What is not named here is never decoded."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from sys import intern
from typing import Any

import msgspec

from whyqueued.diagnosis import queues
from whyqueued.model.records import Condition, Labels, OwnerRef, Record
from whyqueued.model.selectors import NodeTerm, Requirement, Selector, Toleration

WireQuantities = dict[str, str | int | float]

_KEPT_ANNOTATION = re.compile(
    r"""
    gpu-fraction(-num-devices)? | gpu-memory
    | hami\.io/(node-[\w-]*register[\w-]*|device-cordon)
    | hami\.io/gpu-scheduler-policy | gke-(gcsfuse|parallelstore)/volumes
    | nvidia\.com/((no)?use-gpu(type|uuid)|numa-bind|vgpu-mode)
    | volcano\.sh/(node-vgpu-register|vgpu-(mode|(no)?use-gpuuuid))
    | alpha\.jobset\.sigs\.k8s\.io/exclusive-topology
    | operation\.polyaxon\.com/(kind|name|owner|project)
    | kubeflow-resource-stopped | serving\.kserve\.io/stop
    | deployment\.kubernetes\.io/revision | kubernetes\.io/config\.mirror
    | pv\.kubernetes\.io/(bind-completed|migrated-to)
    | storage\.alpha\.kubernetes\.io/migrated-plugins
    | volume\.(beta\.)?kubernetes\.io/(selected-node|storage-class)
    | storageclass\.(beta\.)?kubernetes\.io/is-default-class
    | cluster-autoscaler\.kubernetes\.io/safe-to-evict | karpenter\.sh/do-not-disrupt
    | (.*/)?(owner|user|username|creator|created-by|submitted-by)(-email)?
    """,
    re.VERBOSE,
)


class Wire(msgspec.Struct, rename="camel", gc=False, omit_defaults=True):
    """Give every field a default, so that a sparse object still decodes."""


class WireOwner(msgspec.Struct, rename="camel", gc=False, frozen=True):
    kind: str = ""
    name: str = ""
    api_version: str = ""
    uid: str = ""
    controller: bool = False


class Metadata(Wire):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    labels: Labels = {}
    annotations: dict[str, msgspec.Raw] = {}
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    finalizers: tuple[str, ...] = ()
    owner_references: tuple[WireOwner, ...] = ()


class Object(Wire):
    metadata: Metadata = msgspec.field(default_factory=Metadata)


class WireCondition(Wire):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class WireSelector(Wire):
    match_labels: Labels = {}
    match_expressions: tuple[Requirement, ...] = ()


class WireNodeTerm(Wire):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class WireNodeSelector(Wire):
    node_selector_terms: tuple[WireNodeTerm, ...] = ()


Tolerations = tuple[Toleration, ...]


@dataclass(frozen=True)
class Kind:
    """How to find one kind in the API and reduce it to a record."""

    group: str
    kind: str
    plural: str
    wire: type[Object]
    build: Callable[[Any], Record | None]
    namespaced: bool = True
    names: tuple[tuple[str, str], ...] = ()
    """If given, only these namespaces and names are ever read."""


def identity(source: Object) -> dict[str, Any]:
    """The fields that every record takes from `metadata`."""
    meta = source.metadata
    return {
        "name": meta.name or meta.generate_name.rstrip("-"),
        "namespace": intern(meta.namespace),
        "uid": meta.uid,
        "labels": shared_labels(meta.labels),
        "annotations": kept_annotations(meta),
        "created": epoch(meta.creation_timestamp),
        "deleted": epoch(meta.deletion_timestamp),
        "owners": _owners(meta.owner_references),
    }


def epoch(moment: datetime | None) -> float | None:
    return None if moment is None else moment.timestamp()


def group_of(api_version: str) -> str:
    group = api_version.rpartition("/")[0]
    # Before Kubernetes 1.16, Deployments, ReplicaSets and DaemonSets were also served from here.
    return "apps" if group == "extensions" else group


def conditions(written: Iterable[WireCondition]) -> tuple[Condition, ...]:
    return tuple(
        Condition(
            intern(each.type),
            intern(each.status),
            intern(each.reason),
            each.message,
            epoch(each.last_transition_time),
        )
        for each in written
    )


def selector(written: WireSelector | None) -> Selector | None:
    if written is None:
        return None
    return Selector(Selector.of(written.match_labels).requirements + written.match_expressions)


def node_terms(written: WireNodeSelector | None) -> tuple[NodeTerm, ...] | None:
    if written is None:
        return None
    terms = written.node_selector_terms
    return tuple(NodeTerm(each.match_expressions, each.match_fields) for each in terms)


def as_written(quantities: WireQuantities) -> dict[str, str]:
    return {name: str(quantity) for name, quantity in sorted(quantities.items())}


def kept_annotations(meta: Metadata) -> Labels:
    kept = [(key, msgspec.json.decode(raw)) for key, raw in meta.annotations.items() if _keeps(key)]
    return _shared(tuple([(key, str(value)) for key, value in kept]))


def shared_labels(labels: Labels) -> Labels:
    """Pods of one job carry equal labels; one copy serves them all."""
    return _shared(tuple(labels.items()))


@lru_cache(maxsize=4096)
def _shared(items: tuple[tuple[str, str], ...]) -> Labels:
    return {intern(key): intern(value) for key, value in items}


@lru_cache(maxsize=4096)
def _keeps(annotation: str) -> bool:
    return any(each.fullmatch(annotation) for each in (_KEPT_ANNOTATION, queues.read_keys()))


@lru_cache(maxsize=4096)
def _owners(written: tuple[WireOwner, ...]) -> tuple[OwnerRef, ...]:
    ordered = sorted(written, key=lambda each: not each.controller)
    return tuple(
        OwnerRef(intern(each.kind), each.name, intern(group_of(each.api_version)), each.uid)
        for each in ordered
    )
