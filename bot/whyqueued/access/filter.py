"""Reduces a report, or any other value, to what one audience may see."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from operator import is_
from typing import Any, Generic, TypeVar, cast

import msgspec
from msgspec.structs import astuple, replace

from whyqueued.access.audience import Audience
from whyqueued.access.formats import node_fields
from whyqueued.access.text import TextFilter
from whyqueued.model.caches import ByIdentity
from whyqueued.model.findings import Holder, Quote
from whyqueued.model.history import JobRecord
from whyqueued.model.pods import ContainerState
from whyqueued.model.records import HIDDEN, Condition, Event, Record, Ref, Unread
from whyqueued.model.report import Report, Step
from whyqueued.model.snapshot import Snapshot
from whyqueued.views.table import Row, View

T = TypeVar("T")

_PLAIN = (str, int, float, type(None))
_ONLY_STRINGS = frozenset({str})
_GUARDED = (Ref, Holder, Quote, Unread, Condition, ContainerState, Step, Record, JobRecord)


@dataclass(frozen=True)
class Visible(Generic[T]):
    """Made in this module alone. Renderers take nothing else."""

    value: T


def restrict(
    value: T, audience: Audience, snapshot: Snapshot, subject: Ref | None = None
) -> Visible[T]:
    """`subject` is the workload whose own errors may be quoted. A report names its own."""
    if isinstance(value, Report):
        subject = value.workload.ref
    return Visible(cast(T, _Walk(audience, snapshot, subject).seen(value)))


def restrict_view(view: View, audience: Audience) -> Visible[View]:
    """Leaves out every row that names a namespace which the audience may not see."""

    def is_seen(row: Row) -> bool:
        namespace = row.get("project") or row.get("namespace")
        clusters = [row["cluster"]] if row.get("cluster") else view.clusters
        return not namespace or any(audience.sees(each, namespace) for each in clusters)

    tables = [each._replace(rows=list(filter(is_seen, each.rows))) for each in view.tables]
    return Visible(view._replace(tables=tables))


class _Walk:
    """Returns the value itself wherever nothing in it changes."""

    def __init__(self, audience: Audience, snapshot: Snapshot, subject: Ref | None) -> None:
        self._audience, self._snapshot, self._subject = audience, snapshot, subject
        self._sees_all = audience.sees_all(snapshot.cluster)
        # Thousands of nodes share a few rejections.
        self._done: dict[ByIdentity[object], object] = {}

    def seen(self, value: Any) -> Any:
        if isinstance(value, _PLAIN):
            return value
        if isinstance(value, msgspec.Struct):
            return self._struct(value)
        if isinstance(value, tuple | list | frozenset | set):
            if _ONLY_STRINGS.issuperset(map(type, value)):
                return value
            seen = [self.seen(each) for each in value]
            if all(map(is_, seen, value)):
                return value
            return type(value)(*seen) if hasattr(value, "_fields") else type(value)(seen)
        if isinstance(value, Mapping):
            return {self.seen(key): self._once(each) for key, each in value.items()}
        raise TypeError(f"cannot tell who may see a {type(value).__name__}")

    def _once(self, value: Any) -> Any:
        if isinstance(value, _PLAIN):
            return value
        if (key := ByIdentity(value)) not in self._done:
            self._done[key] = self.seen(value)
        return self._done[key]

    def _struct(self, value: msgspec.Struct) -> msgspec.Struct:
        if isinstance(value, _GUARDED):
            return self._guarded(value)
        return self._fields(value)

    def _fields(self, value: msgspec.Struct) -> msgspec.Struct:
        changed = {
            name: seen
            for name, each in zip(value.__struct_fields__, astuple(value), strict=True)
            if each and not isinstance(each, _PLAIN) and (seen := self.seen(each)) is not each
        }
        return replace(value, **changed) if changed else value

    def _guarded(self, value: msgspec.Struct) -> msgspec.Struct:
        match value:
            case Ref():
                return HIDDEN if self._is_foreign(value) else value
            case Holder() if self._is_foreign(value.ref):
                return replace(value, ref=HIDDEN, owner=None, since=None, gpu_utilization=None)
            case Holder():
                return replace(value, gpu_utilization=None) if self._audience.public else value
            case Step() if any(map(self._is_foreign, value.targets)):
                # Its commands spell out the names of its targets.
                return self._fields(replace(value, commands=()))
            case Step():
                return self._fields(value)
            case JobRecord() if self._audience.sees(self._snapshot.cluster, value.namespace):
                return value
        return self._with_text(value)

    def _with_text(self, value: msgspec.Struct) -> msgspec.Struct:
        match value:
            case Quote() if self._is_foreign(value.source):
                return Quote(HIDDEN, "", at=value.at)
            case Quote(source=source, reason=reason):
                text = self._text.message(source, reason, value.text)
                return replace(value, text=text, reason=self._text.reason(source, reason))
            case Event(about=about, reason=reason) if not self._is_foreign(about):
                text = self._text.message(about, reason, value.message)
                return replace(value, message=text, reason=self._text.reason(about, reason))
            case Unread(ref=Ref() as ref) if self._is_foreign(ref):
                return replace(value, reason="", ref=HIDDEN)
            case Unread():
                return replace(value, reason=self._text.error(value.reason))
            case Condition():
                # It does not say what it was written on, so it may be anything's.
                reason = self._text.reason(HIDDEN, value.reason)
                return replace(value, message=node_fields(value.message), reason=reason)
            case ContainerState():
                return replace(value, message="")
        raise TypeError(f"a {type(value).__name__} cannot be shown: carry a Ref, Holder or Quote")

    @cached_property
    def _text(self) -> TextFilter:
        return TextFilter(self._audience, self._snapshot, self._subject)

    def _is_foreign(self, ref: Ref) -> bool:
        if self._sees_all:
            return False
        namespace = ref.name if ref.kind == "Namespace" else ref.namespace
        return bool(namespace) and not self._audience.sees(self._snapshot.cluster, namespace)
