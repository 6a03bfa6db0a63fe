"""The cluster autoscaler's status ConfigMap: YAML since 1.30, free text before."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import msgspec

from whyqueued.config.yaml_text import load_documents
from whyqueued.model.records import ConfigMap
from whyqueued.model.snapshot import Snapshot

STATUS = ConfigMap(name="cluster-autoscaler-status", namespace="kube-system")

_TEXT_GROUP = re.compile(
    r"Name: +(\S+)\s+Health: +\w+ \(ready=(\d{1,9})[^\n]*cloudProviderTarget=(\d{1,9}) "
    r"\(minSize=\d+, maxSize=(\d{1,9})\)\)\s+(?:Last[^\n]*\s+)*ScaleUp: +(\w+)"
)


class NodeGroup(NamedTuple):
    ready: int
    target: int
    maximum: int
    scale_up: str
    """`InProgress`, `Backoff`, `NoActivity` and the like."""
    error: str = ""


class _Part(msgspec.Struct, frozen=True, rename="camel"):
    pass


class _Registered(_Part, frozen=True):
    ready: int = 0


class _Counts(_Part, frozen=True):
    registered: _Registered = _Registered()


class _Health(_Part, frozen=True):
    node_counts: _Counts = _Counts()
    cloud_provider_target: int = 0
    max_size: int = 0


class _Backoff(_Part, frozen=True):
    error_code: str = ""
    error_message: str = ""


class _ScaleUp(_Part, frozen=True):
    status: str = ""
    backoff_info: _Backoff = _Backoff()


class _Group(_Part, frozen=True):
    name: str = ""
    health: _Health = _Health()
    scale_up: _ScaleUp = _ScaleUp()


class _Status(_Part, frozen=True):
    node_groups: tuple[_Group, ...] = ()


def node_groups(snapshot: Snapshot) -> Mapping[str, NodeGroup]:
    """By short name. Empty if the status is absent or makes no sense."""
    status = snapshot.get(ConfigMap, STATUS.name, STATUS.namespace)
    return _parse(status.data.get("status", "")) if status else {}


def short_name(group: str) -> str:
    """On Google's cloud a group is named by its URL."""
    return group.rpartition("/")[2]


@lru_cache(maxsize=8)
def _parse(text: str) -> dict[str, NodeGroup]:
    if written := _TEXT_GROUP.findall(text):
        return {
            short_name(name): NodeGroup(int(ready), int(target), int(maximum), scale_up)
            for name, ready, target, maximum, scale_up in written
        }
    try:
        (status,) = msgspec.convert(load_documents(text), tuple[_Status])
    except (ValueError, msgspec.ValidationError):
        return {}
    return {
        short_name(each.name): NodeGroup(
            each.health.node_counts.registered.ready,
            each.health.cloud_provider_target,
            each.health.max_size,
            each.scale_up.status,
            each.scale_up.backoff_info.error_message or each.scale_up.backoff_info.error_code,
        )
        for each in status.node_groups
    }
