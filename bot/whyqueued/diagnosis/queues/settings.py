"""Settings that arrive as text: YAML inside a ConfigMap, and numbers in annotations."""

from functools import lru_cache
from typing import TypeVar, cast

import msgspec

from whyqueued.config.yaml_text import load_documents
from whyqueued.model.records import ConfigMap
from whyqueued.model.snapshot import Snapshot

S = TypeVar("S", bound="Written")


class Written(msgspec.Struct, frozen=True, rename="camel"):
    """Part of such a configuration."""


def read_settings(snapshot: Snapshot, namespace: str, name: str, shape: type[S]) -> S | None:
    """`None` if it is absent or makes no sense."""
    found = snapshot.get(ConfigMap, name, namespace)
    text = next(iter(found.data.values()), "") if found else ""
    return cast("S | None", _parsed(text, shape))


def whole_number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) < 10 else None


@lru_cache(maxsize=32)
def _parsed(text: str, shape: type[Written]) -> Written | None:
    try:
        return msgspec.convert(_without_nulls(load_documents(text)[0]), shape, strict=False)
    except (ValueError, IndexError):
        return None


def _without_nulls(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return [_without_nulls(each) for each in value] if isinstance(value, list) else value
