"""Lays one pod spec over another, as a strategic merge patch does."""

from collections.abc import Sequence

from msgspec.structs import replace

from whyqueued.kube.pod_spec import PodSpec, WireContainer, WireResources

_UNSET = PodSpec()


def as_pod_spec(written: PodSpec) -> PodSpec:
    """Without the fields that an operator's type adds to a pod spec."""
    return PodSpec(**{name: getattr(written, name) for name in PodSpec.__struct_fields__})


def patched(base: PodSpec, patch: PodSpec) -> PodSpec:
    given = {
        name: value
        for name in PodSpec.__struct_fields__
        if (value := getattr(patch, name)) != getattr(_UNSET, name)
    }
    given |= {
        "containers": _by_name(base.containers, patch.containers),
        "init_containers": _by_name(base.init_containers, patch.init_containers),
        "node_selector": base.node_selector | patch.node_selector,
        "volumes": list({each.name: each for each in (*base.volumes, *patch.volumes)}.values()),
    }
    return replace(as_pod_spec(base), **given)


def _by_name(
    base: Sequence[WireContainer], patch: Sequence[WireContainer]
) -> tuple[WireContainer, ...]:
    merged = {each.name: each for each in base}
    for each in patch:
        old = merged.get(each.name, each)
        before, after = (one.resources or WireResources() for one in (old, each))
        resources = WireResources(before.requests | after.requests, before.limits | after.limits)
        merged[each.name] = replace(old, image=each.image or old.image, resources=resources)
    return tuple(merged.values())
