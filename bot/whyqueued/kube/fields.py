"""Finds the fields of a manifest that Kubernetes would refuse.

Built-in kinds are checked whole, against the API's own types as `lightkube-models` has them. Of a
custom kind only the pod templates are known. No value is quoted unless it is a name or a keyword.
"""

import importlib
import re
import sys
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from typing import Any, NamedTuple

import msgspec

from whyqueued.kube.field_values import refused_values
from whyqueued.kube.wire import group_of

_MODELS = "lightkube.models"
_BUILT_IN = re.compile(r"(?:(apps|batch|policy|autoscaling)/|(\w+)(?:\.\w+)?\.k8s\.io/)?(v\w+)")
_ANNOTATION = re.compile(r"(?:Optional\[)?(List\[)?(?:(\w+)\.)?(\w+)\]*")
_HOME = {"Job": "batch/v1", "CronJob": "batch/v1", "Pod": "v1"} | dict.fromkeys(
    ("Deployment", "StatefulSet", "ReplicaSet", "DaemonSet"), "apps/v1"
)
# Valid in an earlier release of Kubernetes, or in a custom kind that extends the type.
_ALSO_VALID = {
    "PodSpec": {"workloadRef"},
    "PodResourceClaim": {"source"},
    "VolumeResourceRequirements": {"claims"},
    "DeviceTaintSelector": {"deviceClassName", "selectors"},
}
_KNATIVE_ADDS = re.compile(r"containerConcurrency|(idleT|responseStartT|t)imeoutSeconds")
_TEXT_MAPS = ("labels", "annotations", "nodeSelector", "matchLabels", "data", "stringData")
_PLAIN: dict[str, tuple[tuple[type, ...], str]] = {
    "str": ((str,), "text, in quotes"),
    "Time": ((str,), "a time"),
    "MicroTime": ((str,), "a time"),
    "int": ((int,), "a whole number, without quotes"),
    "bool": ((bool,), "true or false, without quotes"),
    "dict": ((dict,), "a mapping"),
    "IntOrString": ((int, str), "a number or text"),
    "Quantity": ((int, float, str), "an amount"),
}


class _Field(NamedTuple):
    is_list: bool
    type: type | str
    """A model, or the name of a plain type."""


def refused_fields(manifest: Any, path: str = "") -> Iterator[str]:
    """One sentence for each, naming the field by its path."""
    api_version, kind = str(manifest.get("apiVersion") or ""), str(manifest.get("kind"))
    if model := _built_in(api_version, kind):
        # Kubernetes ignores the status of what is submitted.
        written = {key: value for key, value in manifest.items() if key != "status"}
        yield from _object(written, model, path, whole=True)
    elif kind in _HOME and "." not in group_of(api_version):
        yield f"`{path}apiVersion` must be {_HOME[kind]} for a {kind}"
    else:
        metadata = _Field(False, _model("meta_v1", "ObjectMeta"))
        yield from _value(manifest.get("metadata"), metadata, f"{path}metadata", whole=not path)
        yield from _custom(manifest.get("spec"), f"{path}spec", group_of(api_version))


def _custom(value: Any, path: str, group: str) -> Iterator[str]:
    if isinstance(value, list):
        for index, each in enumerate(value):
            yield from _custom(each, f"{path}[{index}]", group)
    elif isinstance(value, dict):
        name = path.rpartition(".")[2]
        if name.lower().endswith("template") and value.get("apiVersion") and value.get("kind"):
            yield from refused_fields(value, f"{path}.")
        elif model := _embedded(value, path, group):
            if group == "serving.knative.dev":
                spec = {k: v for k, v in value["spec"].items() if not _KNATIVE_ADDS.fullmatch(k)}
                value = value | {"spec": spec}
            yield from _object(value, model, f"{path}.", whole=False)
        else:
            for key, each in value.items():
                if name.startswith("resources") and key not in ("limits", "requests"):
                    meant = get_close_matches(key.lower(), ("limits", "requests"), 1, 0.8)
                    yield from (
                        f"`{path}.{key}` is not a field; did you mean `{n}`?" for n in meant
                    )
                yield from _custom(each, f"{path}.{key}", group)


def _embedded(value: dict[str, Any], path: str, group: str) -> type | None:
    """The built-in type that this part of a custom kind is, if it surely is one."""
    name, spec = path.rpartition(".")[2], value.get("spec")
    if group == "argoproj.io" and name == "container":
        return _model("core_v1", "Container")
    if not re.search(r"(?i)template(spec)?$", name) or not isinstance(spec, dict):
        return None
    if re.search(r"replicatedJobs\[\d+\]\.template$", path):
        return _model("batch_v1", "JobTemplateSpec")
    is_pod = get_close_matches("containers", list(spec), 1, 0.85)
    return _model("core_v1", "PodTemplateSpec") if is_pod else None


def _object(value: dict[str, Any], model: type, prefix: str, *, whole: bool) -> Iterator[str]:
    """Unless it is `whole`, an operator may fill in what it lacks."""
    fields = _fields(model)
    for key, each in value.items():
        if key in fields:
            yield from _value(each, fields[key], prefix + key, whole=whole)
        elif key not in _ALSO_VALID.get(model.__name__, ()):
            yield f"`{prefix}{key[:60]}` is not a field{_hint(key, fields)}"
    for field, problem in refused_values(model.__name__, value, whole=whole):
        yield f"`{prefix}{field}` {problem}"


def _value(value: Any, field: _Field, path: str, *, whole: bool) -> Iterator[str]:
    if value is None:
        return
    if field.is_list and isinstance(value, list):
        for index, each in enumerate(value):
            yield from _value(each, _Field(False, field.type), f"{path}[{index}]", whole=whole)
    elif field.is_list:
        yield f"`{path}` must be a list, with a dash before each entry"
    elif isinstance(field.type, type) and isinstance(value, dict):
        yield from _object(value, field.type, f"{path}.", whole=whole)
    elif isinstance(field.type, type):
        yield f"`{path}` must be a mapping"
    elif field.type in _PLAIN:
        allowed, wanted = _PLAIN[field.type]
        found = int if isinstance(value, float) and value.is_integer() else type(value)
        if found not in allowed:
            yield f"`{path}` must be {wanted}"
        elif found is dict and path.endswith(_TEXT_MAPS):
            for key, each in value.items():
                yield from _value(each, _Field(False, "str"), f"{path}.{key}", whole=whole)


def _hint(key: str, fields: dict[str, _Field]) -> str:
    if alike := get_close_matches(key, fields, 1, 0.8):
        return f"; did you mean `{alike[0]}`?"
    below = (n for n, f in fields.items() if isinstance(f.type, type) and key in _fields(f.type))
    return f" there; check its indentation: `{name}` has one" if (name := next(below, "")) else ""


def _built_in(api_version: str, kind: str) -> type | None:
    if match := _BUILT_IN.fullmatch(api_version):
        try:
            model = _model(f"{match[1] or match[2] or 'core'}_{match[3]}", kind)
        except (ModuleNotFoundError, AttributeError):
            return None
        return model if isinstance(model, msgspec.StructMeta) else None
    return None


def _model(module: str, name: str) -> type:
    model: type = getattr(importlib.import_module(f"{_MODELS}.{module}"), name)
    return model


@cache
def _fields(model: type) -> dict[str, _Field]:
    """By their names in JSON."""
    fields = {}
    # The annotations are read as text: once evaluated, a quantity looks like any other string.
    for each in msgspec.structs.fields(model):
        match = _ANNOTATION.fullmatch(model.__annotations__[each.name])
        is_list, module, name = match.groups() if match else (None, None, "")
        home = sys.modules[f"{_MODELS}.{module}" if module else model.__module__]
        found = getattr(home, name, None)
        kind = found if isinstance(found, msgspec.StructMeta) else name
        fields[each.encode_name] = _Field(bool(is_list), kind)
    return fields
