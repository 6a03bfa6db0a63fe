"""Reduces a report, or any other value, to what one audience may see."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

import msgspec
from msgspec.structs import replace

from whyqueued.access.audience import Audience
from whyqueued.access.scrub import scrub
from whyqueued.model.findings import Holder, Quote
from whyqueued.model.pods import ContainerState
from whyqueued.model.records import HIDDEN, Condition, Ref, Unread
from whyqueued.model.snapshot import Snapshot

T = TypeVar("T")

_PLAIN = (str, int, float, bool, type(None))


@dataclass(frozen=True)
class Visible(Generic[T]):
    """Made by `restrict` alone. Renderers take nothing else."""

    value: T


def restrict(value: T, audience: Audience, snapshot: Snapshot) -> Visible[T]:
    return Visible(cast(T, _Walk(audience, snapshot).seen(value)))


class _Walk:
    def __init__(self, audience: Audience, snapshot: Snapshot) -> None:
        self._audience, self._snapshot = audience, snapshot
        # Thousands of nodes share a few rejections. The original is kept so that its id stays its.
        self._done: dict[int, tuple[object, object]] = {}

    def seen(self, value: Any) -> Any:
        if isinstance(value, _PLAIN):
            return value
        if id(value) not in self._done:
            self._done[id(value)] = value, self._reduced(value)
        return self._done[id(value)][1]

    def _reduced(self, value: Any) -> Any:
        if isinstance(value, msgspec.Struct):
            return self._struct(value)
        if isinstance(value, Mapping):
            return {self.seen(key): self.seen(each) for key, each in value.items()}
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return type(value)(*map(self.seen, value))
        if isinstance(value, tuple | list | frozenset | set):
            return type(value)(map(self.seen, value))
        raise TypeError(f"cannot tell who may see a {type(value).__name__}")

    def _struct(self, value: msgspec.Struct) -> msgspec.Struct:
        match value:
            case Ref():
                return HIDDEN if self._is_foreign(value) else value
            case Holder() if self._is_foreign(value.ref):
                return replace(value, ref=HIDDEN, owner=None, since=None, gpu_utilization=None)
            case Holder():
                return replace(value, gpu_utilization=None) if self._audience.public else value
            case Quote() if self._is_foreign(value.source):
                return Quote(HIDDEN, "", at=value.at)
            case Quote():
                return replace(value, text=self._text(value.text), reason=self._text(value.reason))
            case Unread(ref=Ref() as ref) if self._is_foreign(ref):
                return replace(value, reason="", ref=HIDDEN)
            case Unread():
                return replace(value, reason=self._text(value.reason))
            case Condition() | ContainerState():
                return replace(value, message=self._text(value.message))
        fields = value.__struct_fields__
        return replace(value, **{name: self.seen(getattr(value, name)) for name in fields})

    def _is_foreign(self, ref: Ref) -> bool:
        namespace = ref.name if ref.kind == "Namespace" else ref.namespace
        return bool(namespace) and not self._audience.sees(self._snapshot.cluster, namespace)

    def _text(self, text: str) -> str:
        return scrub(text, self._audience, self._snapshot)
