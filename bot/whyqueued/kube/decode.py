"""One object's JSON to its record. One odd object never fails the rest."""

import re
from functools import cache, lru_cache
from typing import Any

import msgspec

from whyqueued.kube.kinds import KINDS
from whyqueued.kube.kinds.apps import other_owner
from whyqueued.kube.wire import Kind, Object, Wire, group_of
from whyqueued.model.records import Record, Ref, Unread

_BY_NAME = {(kind.group, kind.kind): kind for kind in KINDS}
_BY_NAME["events.k8s.io", "Event"] = _BY_NAME["", "Event"]
_NEVER_OWNS_WORK = re.compile(r"|.*\.k8s\.io|apps")

Json = bytes | str | msgspec.Raw


class _Names(Wire):
    name: Any = ""
    namespace: Any = ""


class _Nameable(Wire):
    metadata: _Names = msgspec.field(default_factory=_Names)


@lru_cache(maxsize=1024)
def kind_of(api_version: str, kind: str) -> Kind | None:
    """How to read an object found in a dump; `None` for one that cannot matter."""
    group = group_of(api_version)
    if (group, kind) in _BY_NAME:
        return _BY_NAME[group, kind]
    return None if _NEVER_OWNS_WORK.fullmatch(group) else other_owner(group, kind)


def decode(kind: Kind, raw: Json) -> Record | Unread | None:
    """`None` for an object of no interest, `Unread` for one that makes no sense."""
    try:
        return kind.build(_wire(kind.wire, raw))
    except (msgspec.DecodeError, ValueError, OverflowError, RecursionError) as error:
        return Unread(kind.kind, str(error)[:200], _ref(kind, raw))


def _wire(wire: type[Object], raw: Json) -> Object:
    try:
        return _decoder(wire).decode(raw)
    except msgspec.ValidationError:
        # Kubernetes reads null as absent, and hand-written YAML is full of them.
        cleaned = msgspec.json.encode(_without_nulls(msgspec.json.decode(raw)))
        # Tools that pass a dump along may also turn 2 into 2.0 or "2".
        return msgspec.json.decode(cleaned, type=wire, strict=False)


@cache
def _decoder(wire: type[Object]) -> msgspec.json.Decoder[Object]:
    return msgspec.json.Decoder(wire)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_without_nulls(each) for each in value if each is not None]
    return value


def _ref(kind: Kind, raw: Json) -> Ref:
    try:
        names = msgspec.json.decode(raw, type=_Nameable).metadata
    except (msgspec.DecodeError, ValueError, RecursionError):
        names = _Names()
    return Ref(kind.kind, str(names.namespace or ""), str(names.name or "?"), kind.group)
