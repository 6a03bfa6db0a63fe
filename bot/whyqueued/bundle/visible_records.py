"""Rewrites the records that an audience may see, which still hold free text and mention others."""

from collections.abc import Mapping
from typing import Any, TypeVar, cast

import msgspec
import yaml
from msgspec.structs import astuple, replace

from whyqueued.access.text import TextFilter
from whyqueued.bundle.foreign_records import NAMESPACE_SELECTORS, ForeignRecords
from whyqueued.bundle.pseudonyms import Pseudonyms
from whyqueued.config.yaml_text import load_documents
from whyqueued.model.pods import AffinityTerm, ContainerState, PodShape
from whyqueued.model.records import ConfigMap, Event, Record, Ref
from whyqueued.model.selectors import Selector

R = TypeVar("R", bound=Record)

# Not its pseudonym: a tenant could list guesses, and see which of them other records share.
_ANOTHER_NAMESPACE = "another-namespace"


class VisibleRecords:
    def __init__(self, names: Pseudonyms, foreign: ForeignRecords | None, text: TextFilter) -> None:
        """`foreign` is `None` for an audience that sees everything."""
        self._names, self._foreign, self._text = names, foreign, text

    def record(self, record: R, renamed: Mapping[str, str] | None = None) -> R:
        """`renamed` holds words of the cluster's own objects that must not stay."""
        if isinstance(record, ConfigMap):
            data = {key: self._settings(text) for key, text in record.data.items()}
            return cast(R, ConfigMap(name=record.name, namespace=record.namespace, data=data))
        source = record.about if isinstance(record, Event) else record.ref
        return cast(R, self._struct(record, source, renamed or {}))

    def _rewrite(self, value: Any, field: str, source: Ref, renamed: Mapping[str, str]) -> Any:
        if isinstance(value, str):
            return self._text.error(value) if field == "lock" else renamed.get(value, value)
        if isinstance(value, dict):
            if not renamed:
                return value
            return {key: self._rewrite(each, field, source, renamed) for key, each in value.items()}
        if isinstance(value, tuple | list | frozenset):
            parts = type(value)([self._rewrite(each, field, source, renamed) for each in value])
            return value if parts == value else parts
        if not isinstance(value, msgspec.Struct):
            return value
        if self._foreign and (mention := self._mention(self._foreign, value, field)):
            return mention
        return self._struct(value, source, renamed)

    def _mention(
        self, foreign: ForeignRecords, value: msgspec.Struct, field: str
    ) -> msgspec.Struct | None:
        """What stands for a value that refers to other tenants."""
        sees = self._names.sees
        match value:
            case Ref(namespace=namespace) if namespace and not sees(namespace):
                return value if value.kind == ConfigMap.KIND else foreign.value(value)
            case Selector() if field in NAMESPACE_SELECTORS:
                return foreign.namespace_selector(value)
            case AffinityTerm(namespaces=namespaces):
                seen = tuple(each if sees(each) else _ANOTHER_NAMESPACE for each in namespaces)
                return replace(value, namespaces=seen)
        return None

    def _struct(
        self, value: msgspec.Struct, source: Ref, renamed: Mapping[str, str]
    ) -> msgspec.Struct:
        if isinstance(value, PodShape) and not (value.affinity or value.anti_affinity or renamed):
            return value
        changed = {
            name: rewritten
            for name, each in zip(value.__struct_fields__, astuple(value), strict=True)
            if each and not isinstance(each, int | float)
            if (rewritten := self._rewrite(each, name, source, renamed)) is not each
        }
        reason = _reason_of(value)
        if message := getattr(value, "message", ""):
            changed["message"] = self._text.message(source, reason, message)
        if reason and hasattr(value, "reason"):
            changed["reason"] = self._text.reason(source, reason)
        return replace(value, **changed) if changed else value

    def _settings(self, text: str) -> str:
        """Value by value, so that what is left can still be parsed. Comments are dropped."""
        try:
            (settings,) = load_documents(text)
        except ValueError:
            settings = None
        if not isinstance(settings, dict):
            return "\n".join(map(self._text.error, text.splitlines()))
        return yaml.safe_dump(self._setting(settings), sort_keys=False)

    def _setting(self, value: object) -> object:
        if isinstance(value, dict):
            return {self._setting(key): self._setting(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._setting(each) for each in value]
        return self._text.error(value) if isinstance(value, str) else value


def _reason_of(value: msgspec.Struct) -> str:
    if isinstance(value, ContainerState):
        return value.waiting or value.exit_reason
    return str(getattr(value, "reason", ""))
