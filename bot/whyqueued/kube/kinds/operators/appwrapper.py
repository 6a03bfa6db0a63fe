"""AppWrappers, which hold whole manifests and create them once their queue allows."""

from collections.abc import Iterator
from typing import Any

import msgspec
from jsonpointer import JsonPointer, JsonPointerException
from msgspec.structs import replace

from whyqueued.kube import wire
from whyqueued.kube.kinds.operators.status import progress_of
from whyqueued.kube.pod_spec import PodTemplate, pod_set
from whyqueued.kube.wire import Kind, Object, Wire, WireCondition
from whyqueued.model.controllers import Controller, PodSetTemplate, WorkType

_GROUP = "workload.codeflare.dev"
_BUILT_IN_MANAGER = f"{_GROUP}/appwrapper-controller"


class _Declared(Wire):
    replicas: int = 1
    path: str = ""
    """Such as `template.spec.workerGroupSpecs[0].template`."""


class _Component(Wire):
    pod_sets: tuple[_Declared, ...] = ()
    template: msgspec.Raw = msgspec.Raw(b"{}")


class _Header(Wire):
    api_version: str = ""
    kind: str = ""


class _Spec(Wire):
    components: tuple[_Component, ...] = ()
    suspend: bool = False
    managed_by: str = ""


class _Status(Wire):
    phase: str = ""
    conditions: tuple[WireCondition, ...] = ()


class _AppWrapper(Object):
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


def _pod_sets(component: _Component) -> Iterator[PodSetTemplate]:
    """Paths are within the component's manifest."""
    # The decoder imports every kind, this one included.
    from whyqueued.kube.decode import decode, kind_of

    header = msgspec.json.decode(component.template, type=_Header)
    kind = kind_of(header.api_version, header.kind)
    inner = decode(kind, component.template) if kind and header.kind != "AppWrapper" else None
    if isinstance(inner, Controller) and not inner.opaque:
        yield from inner.pod_sets
    elif header.kind == "Pod":
        yield pod_set("", 1, msgspec.json.decode(component.template, type=PodTemplate), "")
    else:
        manifest = msgspec.json.decode(component.template) if component.pod_sets else {}
        yield from (_declared(each, manifest) for each in component.pod_sets)


def _declared(declared: _Declared, manifest: Any) -> PodSetTemplate:
    pointer = JsonPointer.from_parts(
        declared.path.replace("]", "").replace("[", ".").split(".")[1:]
    )
    try:
        template = msgspec.convert(pointer.resolve(manifest), PodTemplate, strict=False)
    except JsonPointerException:
        raise ValueError(f"no pod template stands at {declared.path[:100]!r}") from None
    return pod_set("", declared.replicas, template, pointer.path)


def _app_wrapper(source: _AppWrapper) -> Controller:
    spec, status, sets = source.spec, source.status, list[PodSetTemplate]()
    for index, component in enumerate(spec.components):
        root = f"/spec/components/{index}/template"
        for each in _pod_sets(component):
            # Kueue gives its pod sets these names.
            name = f"{source.metadata.name}-{len(sets)}"
            # The counts are also declared beside the manifest, and the two must agree.
            sets.append(
                replace(each, name=name, path=each.path and root + each.path, count_paths=())
            )
    return Controller(
        **wire.identity(source),
        kind="AppWrapper",
        group=_GROUP,
        conditions=wire.conditions(status.conditions),
        pod_sets=tuple(sets),
        progress=progress_of(status.phase, succeeded=["Succeeded"], failed=["Failed"]),
        status=status.phase,
        suspended=spec.suspend,
        suspend_path="/spec/suspend",
        managed_by="" if spec.managed_by == _BUILT_IN_MANAGER else spec.managed_by,
        cooperative=True,
        pod_labels={f"{_GROUP}/appwrapper": source.metadata.name},
        work_type=WorkType.TRAINING,
    )


KINDS = (Kind(_GROUP, "AppWrapper", "appwrappers", _AppWrapper, _app_wrapper),)
