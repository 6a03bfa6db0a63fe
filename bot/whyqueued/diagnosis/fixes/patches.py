"""RFC 6902 patches, from the difference between a template as written and as changed.

A shape does not say whether an empty map or list was written or left out. `add` suits both.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from whyqueued.diagnosis.fixes.trial import Trial
from whyqueued.diagnosis.workloads.case import Remedy
from whyqueued.diagnosis.workloads.template_edits import pointer
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.controllers import PodSetTemplate
from whyqueued.model.pods import Container, PodShape, Port
from whyqueued.model.quantities import Quantities
from whyqueued.model.report import Patch
from whyqueued.model.selectors import NodeTerm, Requirement, Toleration

Operation = dict[str, Any]

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_FIELDS = {
    "host_network": "hostNetwork",
    "scheduler": "schedulerName",
    "priority_class": "priorityClassName",
    "runtime_class": "runtimeClassName",
    "service_account": "serviceAccountName",
}


class _NoPatchError(Exception):
    """The manifest has no known place for the change."""


def patch_for(root: Trial, plan: Sequence[Remedy]) -> Patch | None:
    """`None` unless a patch makes every one of the changes."""
    if any(each.patch is None for each in plan):
        return None
    operations = [operation for each in plan for operation in each.patch or ()]
    if any(each.resubmit for each in plan):
        pairs = zip(
            root.afresh.case.workload.pod_sets, root.then(*plan).case.workload.pod_sets, strict=True
        )
        # Roles may share a template.
        by_path = {old.written and old.written.path: (old, new) for old, new in pairs if old != new}
        try:
            operations += [each for old, new in by_path.values() for each in _pod_set(old, new)]
        except _NoPatchError:
            return None
    return tuple(operations) or None


def known_fields(template: PodSetTemplate) -> dict[str, Any]:
    """What a patch may change in a pod spec, by its path there. Empty values are not written."""
    shape = template.shape or PodShape()
    spread: list[Operation] = [
        {"topologyKey": each.topology_key, "whenUnsatisfiable": "DoNotSchedule"}
        | ({"minDomains": each.min_domains} if each.min_domains > 1 else {})
        for each in shape.spread
    ]
    for index in shape.soft_spread:
        spread.insert(index, {})
    terms = shape.node_affinity or ()
    fields: dict[str, Any] = {
        "containers": [_container(each) for each in shape.containers if not each.init],
        "initContainers": [_container(each) for each in shape.containers if each.init],
        "resources": _resources(shape.pod_requests, shape.pod_limits),
        "nodeSelector": shape.node_selector,
        "tolerations": list(map(_toleration, shape.tolerations)),
        "topologySpreadConstraints": spread,
        "schedulingGates": [{"name": each} for each in shape.gates],
        **{key: getattr(shape, field) for field, key in _FIELDS.items()},
    }
    for key, rules in (("podAffinity", shape.affinity), ("podAntiAffinity", shape.anti_affinity)):
        fields[f"affinity/{key}/{_REQUIRED}"] = [{"topologyKey": r.topology_key} for r in rules]
    if template.pinned:
        return fields | {"nodeName": terms[0].fields[0].values[0]}
    return fields | {f"affinity/nodeAffinity/{_REQUIRED}/nodeSelectorTerms": [*map(_term, terms)]}


def _pod_set(old: PodSet, new: PodSet) -> Iterator[Operation]:
    before, after = old.written, new.written
    if not (before and before.path and before.shape and after and after.shape):
        raise _NoPatchError
    if before.count != after.count:
        if not before.count_paths:
            raise _NoPatchError
        yield from (_add(path, after.count) for path in after.count_paths)
    shape = before.shape
    if before.pinned and shape.node_affinity != after.shape.node_affinity:
        yield _remove(f"{before.path}/nodeName")
        shape = replace(shape, node_affinity=after.shape.node_affinity)
    for each in (_containers, _nodes, _neighbours, _fields):
        yield from each(before.path, shape, after.shape)


def _containers(spec: str, old: PodShape, new: PodShape) -> Iterator[Operation]:
    yield from _amounts(
        spec, (old.pod_requests, old.pod_limits), (new.pod_requests, new.pod_limits)
    )
    inits = sum(each.init for each in old.containers)
    for index, (before, after) in enumerate(zip(old.containers, new.containers, strict=True)):
        place = ("initContainers", index) if before.init else ("containers", index - inits)
        if old.device_claims and not (before.requests or before.limits) and before != after:
            # Writing `resources` whole would erase its `claims`.
            raise _NoPatchError
        sides = (before.requests, before.limits), (after.requests, after.limits)
        yield from _amounts(spec + pointer(*place), *sides)
        for number, ports in enumerate(zip(before.ports, after.ports, strict=True)):
            yield from _entries(spec + pointer(*place, "ports", number), *map(_port, ports))


def _amounts(
    owner: str, old: tuple[Quantities, Quantities], new: tuple[Quantities, Quantities]
) -> Iterator[Operation]:
    sides = ("requests", "limits")
    if any(old):
        for side, before, after in zip(sides, old, new, strict=True):
            yield from _entries(f"{owner}/resources/{side}", before, after)
    elif any(new):
        yield _add(f"{owner}/resources", _resources(*new))


def _nodes(spec: str, old: PodShape, new: PodShape) -> Iterator[Operation]:
    yield from _entries(f"{spec}/nodeSelector", old.node_selector, new.node_selector)
    if added := [_toleration(each) for each in new.tolerations[len(old.tolerations) :]]:
        if old.tolerations:
            yield from (_add(f"{spec}/tolerations/-", each) for each in added)
        else:
            yield _add(f"{spec}/tolerations", added)
    if old.node_affinity != new.node_affinity:
        path = f"{spec}/affinity/nodeAffinity/{_REQUIRED}"
        if new.node_affinity is None:
            yield _remove(path)
        else:
            yield _add(f"{path}/nodeSelectorTerms", list(map(_term, new.node_affinity)))


def _neighbours(spec: str, old: PodShape, new: PodShape) -> Iterator[Operation]:
    yield from _removals(f"{spec}/affinity/podAffinity/{_REQUIRED}", old.affinity, new.affinity)
    path = f"{spec}/affinity/podAntiAffinity/{_REQUIRED}"
    yield from _removals(path, old.anti_affinity, new.anti_affinity)
    positions = range(len(old.spread) + len(old.soft_spread))
    hard = (index for index in positions if index not in old.soft_spread)
    for index, rule in zip(hard, old.spread, strict=True):
        if rule not in new.spread:
            path = f"{spec}/topologySpreadConstraints/{index}"
            yield _add(f"{path}/whenUnsatisfiable", "ScheduleAnyway")
            if rule.min_domains > 1:
                # The API server allows it only beside `DoNotSchedule`.
                yield _remove(f"{path}/minDomains")
    yield from _removals(f"{spec}/schedulingGates", old.gates, new.gates)


def _fields(spec: str, old: PodShape, new: PodShape) -> Iterator[Operation]:
    for field, key in _FIELDS.items():
        if (value := getattr(new, field)) != getattr(old, field):
            yield _add(f"{spec}/{key}", value) if value else _remove(f"{spec}/{key}")


def _entries(
    path: str, old: Mapping[str, object], new: Mapping[str, object]
) -> Iterator[Operation]:
    if new and not old:
        yield _add(path, dict(new))
        return
    yield from (_remove(path + pointer(key)) for key in old if key not in new)
    for key, value in new.items():
        if old.get(key) != value:
            yield _add(path + pointer(key), value) | {"op": "replace" if key in old else "add"}


def _removals(path: str, old: Sequence[object], new: Sequence[object]) -> Iterator[Operation]:
    if old and not new:
        yield _remove(path)
    else:
        gone = [index for index, each in enumerate(old) if each not in new]
        yield from (_remove(f"{path}/{index}") for index in reversed(gone))


def _container(container: Container) -> dict[str, Any]:
    resources = _resources(container.requests, container.limits)
    ports = {"ports": list(map(_port, container.ports))}
    return ports | ({"resources": resources} if resources else {})


def _resources(requests: Quantities, limits: Quantities) -> dict[str, Quantities]:
    return {side: each for side, each in (("requests", requests), ("limits", limits)) if each}


def _port(port: Port) -> dict[str, int]:
    return {"containerPort": port.container} | ({"hostPort": port.host} if port.host else {})


def _toleration(added: Toleration) -> dict[str, str]:
    written = {name: getattr(added, name) for name in ("key", "operator", "value", "effect")}
    return {name: value for name, value in written.items() if value}


def _term(term: NodeTerm) -> dict[str, Any]:
    parts = {"matchExpressions": term.labels, "matchFields": term.fields}
    return {key: list(map(_requirement, each)) for key, each in parts.items() if each}


def _requirement(each: Requirement) -> dict[str, Any]:
    values = {"values": list(each.values)} if each.values else {}
    return {"key": each.key, "operator": each.operator, **values}


def _add(path: str, value: object) -> Operation:
    return {"op": "add", "path": path, "value": value}


def _remove(path: str) -> Operation:
    return {"op": "remove", "path": path}
