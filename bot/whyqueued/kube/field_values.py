"""Values of the right type that the API server's validation refuses all the same."""

import re
from collections.abc import Iterator
from typing import Any

_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
_KEYWORDS: dict[str, dict[str, tuple[str, ...]]] = {
    "PodSpec": {"restartPolicy": ("Always", "OnFailure", "Never")},
    "Container": {"imagePullPolicy": ("Always", "IfNotPresent", "Never")},
    "ContainerPort": {"protocol": ("TCP", "UDP", "SCTP")},
    "JobSpec": {"completionMode": ("NonIndexed", "Indexed")},
    "Toleration": {"operator": ("Equal", "Exists", "Gt", "Lt"), "effect": _EFFECTS},
    "LabelSelectorRequirement": {"operator": _OPERATORS},
    "NodeSelectorRequirement": {"operator": (*_OPERATORS, "Gt", "Lt")},
    "TopologySpreadConstraint": {"whenUnsatisfiable": ("DoNotSchedule", "ScheduleAnyway")},
}
_WORKLOADS = ("Pod", "Job", "CronJob", "Deployment", "StatefulSet", "ReplicaSet", "DaemonSet")
_POD_LEVEL = re.compile(r"cpu|memory|hugepages-.+")
_CONTAINER_LEVEL = re.compile(r"cpu|memory|ephemeral-storage|hugepages-.+|.+/.+")
# A name with other signs holds a placeholder, which some tool has yet to fill in.
_BAD_NAME = re.compile(r"[\w.-]*[A-Z_][\w.-]*")

_Problems = Iterator[tuple[str, str]]


def refused_values(type_name: str, value: dict[str, Any], *, whole: bool) -> _Problems:
    """Each field of one object with what is wrong with it."""
    for field, keywords in _KEYWORDS.get(type_name, {}).items():
        written = value.get(field)
        if isinstance(written, str) and written.isalpha() and written not in keywords:
            yield field, f"must be {', '.join(keywords[:-1])} or {keywords[-1]}"
    if type_name == "PodSpec":
        for field in _resources(value, _POD_LEVEL):
            yield field, "is not allowed for a whole pod; indent `resources` under the container"
    elif type_name == "Container":
        for field in _resources(value, _CONTAINER_LEVEL):
            yield field, "is not a resource; a device needs its full name, such as nvidia.com/gpu"
    elif type_name == "Toleration" and value.get("operator") == "Exists" and value.get("value"):
        yield "value", "must be left out when the operator is Exists"
    if whole:
        yield from _as_submitted(type_name, value)


def _as_submitted(type_name: str, value: dict[str, Any]) -> _Problems:
    if type_name in (*_WORKLOADS, "Container"):
        field = "name" if type_name == "Container" else "metadata.name"
        if _BAD_NAME.fullmatch(str(_at(value, *field.split(".")) or "")):
            yield field, "may have no capitals or underscores"
    pod = _at(value, "template", "spec") if type_name == "JobSpec" else None
    if _at(pod, "containers") and _at(pod, "restartPolicy") in (None, "Always"):
        yield "template.spec.restartPolicy", "must be Never or OnFailure in a Job"


def _resources(value: dict[str, Any], allowed: re.Pattern[str]) -> Iterator[str]:
    for part in ("limits", "requests"):
        amounts = _at(value, "resources", part)
        for name in amounts if isinstance(amounts, dict) else ():
            if not allowed.fullmatch(name):
                yield f"resources.{part}.{name}"


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
