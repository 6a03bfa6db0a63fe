"""Rewrites records of any class for one audience.

In another tenant's record every word is replaced unless it is known to be harmless, so a field
added later is safe by default. Equal words get equal pseudonyms, which keeps owners, selectors
and claims joined. The key is thrown away, so nobody can test a guess or link two bundles.
"""

import re
import secrets
from collections.abc import Callable, Collection
from hashlib import blake2b
from typing import Any, TypeVar, cast

import msgspec

from whyqueued.bundle.walk import QUANTITY_FIELDS
from whyqueued.model.records import Ref
from whyqueued.model.selectors import Requirement

T = TypeVar("T")

_NAMESPACE_LABEL = "kubernetes.io/metadata.name"
_NAMESPACE_FIELDS = ("namespace", "namespaces")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_QUANTITY = re.compile(r"[\d.eE+-]+[a-zA-Z]{0,2}")
_TEXT_FIELDS = ("message", "lock")
_CODE_FIELDS = ("selectors",)


class Pseudonyms:
    def __init__(
        self,
        *,
        sees: Callable[[str], bool],
        scrub: Callable[[str], str],
        words: dict[str, str],
        labels: Collection[tuple[str, str | None]],
        shared: Collection[Ref],
    ) -> None:
        """`words` maps what may stay to itself; `labels` may stay where they are labels."""
        self._key = secrets.token_bytes(32)
        self._sees, self.scrub, self._labels, self._shared = sees, scrub, labels, shared
        self._words = words
        self._namespaces = {"": ""}
        self._done: dict[tuple[int, bool], tuple[Any, Any]] = {}

    def conceal(self, value: T) -> T:
        """For what belongs to another tenant."""
        return cast(T, self._rewrite(value, "", foreign=True))

    def clean(self, value: T) -> T:
        """For what the audience may see, which may still mention others or quote a credential."""
        return cast(T, self._rewrite(value, "", foreign=False))

    def word(self, text: str, prefix: str = "other") -> str:
        if text not in self._words:
            # Queues break ties by UID, so a UID keeps enough of its random digits to sort alike.
            self._words[text] = self._pseudonym(text[:4] if _UUID.fullmatch(text) else prefix, text)
        return self._words[text]

    def namespace(self, name: str) -> str:
        if name not in self._namespaces:
            self._namespaces[name] = name if self._sees(name) else self._pseudonym("tenant", name)
        return self._namespaces[name]

    def _pseudonym(self, prefix: str, text: str) -> str:
        digest = blake2b(f"{prefix}/{text}".encode(), key=self._key, digest_size=6)
        return f"{prefix}-{digest.hexdigest()}"

    def _rewrite(self, value: Any, field: str, *, foreign: bool) -> Any:
        if isinstance(value, str):
            return self._string(value, field, foreign)
        if not value or isinstance(value, int | float):
            return value
        if isinstance(value, tuple | list | frozenset):
            return type(value)([self._rewrite(each, field, foreign=foreign) for each in value])
        # Thousands of pods share one shape and one set of labels.
        if (done := self._done.get((id(value), foreign))) is None:
            rewrite = self._mapping if isinstance(value, dict) else self._struct
            done = self._done[id(value), foreign] = value, rewrite(value, field, foreign)
        return done[1]

    def _string(self, text: str, field: str, foreign: bool) -> str:
        if type(text) is not str or not text:
            return text
        if field in _NAMESPACE_FIELDS:
            return self.namespace(text)
        if foreign:
            return "" if field in _TEXT_FIELDS else self.word(text)
        is_text = field in (*_TEXT_FIELDS, "reason") or (" " in text and field not in _CODE_FIELDS)
        return self.scrub(text) if is_text else text

    def _mapping(self, mapping: dict[str, Any], field: str, foreign: bool) -> dict[str, Any]:
        if foreign and field in QUANTITY_FIELDS:
            return {
                self._label_key(name, foreign): n if _QUANTITY.fullmatch(str(n)) else "0"
                for name, n in mapping.items()
            }
        return {
            self._label_key(key, foreign): self._label_value(key, value, field, foreign)
            for key, value in mapping.items()
        }

    def _label_key(self, key: str, foreign: bool) -> str:
        return self.word(key) if foreign and (key, None) not in self._labels else key

    def _label_value(self, key: str, value: Any, field: str, foreign: bool) -> Any:
        if key == _NAMESPACE_LABEL:
            return self.namespace(value)
        if isinstance(value, str) and (key, value) in self._labels:
            return value
        return self._rewrite(value, field, foreign=foreign)

    def _struct(self, value: msgspec.Struct, field: str, foreign: bool) -> msgspec.Struct:
        if isinstance(value, Requirement):
            values = tuple(self._label_value(value.key, v, "", foreign) for v in value.values)
            operator = self._string(value.operator, "", foreign)
            return Requirement(self._label_key(value.key, foreign), operator, values)
        if isinstance(value, Ref):
            if value in self._shared:
                return value
            foreign = not self._sees(value.namespace) if value.namespace else foreign
        fields = zip(value.__struct_fields__, msgspec.structs.astuple(value), strict=True)
        changed = {
            name: self._rewrite(each, name, foreign=foreign) for name, each in fields if each
        }
        return msgspec.structs.replace(value, **changed)
