"""Rewrites another tenant's records, of any class.

Every word is replaced unless it is known to be harmless, so a field added later is safe by default.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any, TypeVar, cast

import msgspec
from msgspec.structs import astuple, replace

from whyqueued.access.record_contents import QUANTITY_FIELDS, TEXT_FIELDS
from whyqueued.bundle.pseudonyms import Pseudonyms
from whyqueued.bundle.vocabulary import is_api_constant, is_scheduling_key
from whyqueued.model.pods import Pod
from whyqueued.model.records import Labels, Namespace, OwnerRef, Record, Ref
from whyqueued.model.selectors import Requirement, Selector

T = TypeVar("T")

NAMESPACE_LABEL = "kubernetes.io/metadata.name"
NAMESPACE_SELECTORS = ("namespaces", "namespace_selector")
_LABEL_FIELDS = ("labels", "annotations", "pod_labels", "selects")
_PERSON_FIELDS = ("user", "owner")
_NUMBER = re.compile(r"\d{1,9}(\.\d{1,9})?[a-zA-Z]{0,2}")
_QUANTITY = re.compile(r"[\d.eE+-]+[a-zA-Z]{0,2}")


class ForeignRecords:
    def __init__(
        self,
        names: Pseudonyms,
        public: Collection[str],
        keys: Collection[str],
        namespace_labels: Collection[tuple[str, str]],
    ) -> None:
        """`public` words and the label `keys` stay, as do the audience's `namespace_labels`."""
        self._names, self._public, self._keys = names, public, keys
        self._namespace_labels = namespace_labels
        # What the pod before was rewritten from and to. Siblings come one after another.
        self._last: dict[str, tuple[Any, Any]] = {}

    def record(self, record: Record) -> Record:
        if isinstance(record, Pod):
            return self._pod(record)
        hidden = self.value(record)
        if isinstance(record, Namespace):
            labels = dict(self._namespace_label(*each) for each in record.labels.items())
            return replace(hidden, name=self._names.namespace(record.name), labels=labels)
        return hidden

    def value(self, value: T, field: str = "") -> T:
        return cast(T, self._rewrite(value, field))

    def word(self, text: str) -> str:
        return text if text in self._public or is_api_constant(text) else self._names.word(text)

    def namespace_selector(self, selector: Selector) -> Selector:
        """A namespace's label often is its team's name, wherever else that word may stay."""
        return Selector(tuple(map(self._on_namespaces, selector.requirements)))

    def _pod(self, pod: Pod) -> Pod:
        common = replace(pod, name="", uid="", node="", labels={}, created=None, started=None)
        return replace(
            self._like_last("pod", common, ""),
            name=pod.name if pod.name in self._public else self._names.pod_name(pod.name),
            node=self.word(pod.node),
            labels=self._like_last("labels", pod.labels, "labels"),
            created=pod.created,
            started=pod.started,
        )

    def _like_last(self, what: str, value: T, field: str) -> T:
        last = self._last.get(what)
        if last is None or last[0] != value:
            last = self._last[what] = value, self._rewrite(value, field)
        return cast(T, last[1])

    def _rewrite(self, value: Any, field: str) -> Any:
        if not value or isinstance(value, int | float):
            return value
        if isinstance(value, str):
            return self._string(value, field)
        if isinstance(value, tuple | list | frozenset):
            return type(value)([self._rewrite(each, field) for each in value])
        if isinstance(value, dict):
            return self._mapping(value, field)
        if field == "shape":
            return self._shape(value)
        return self._struct(value, field)

    def _shape(self, shape: msgspec.Struct) -> msgspec.Struct:
        last = self._last.get("shape")
        if last is None or last[0] != shape:
            last = self._last["shape"] = shape, self._struct(shape, "")
        return cast(msgspec.Struct, last[1])

    def _string(self, text: str, field: str) -> str:
        if type(text) is not str:
            return text
        if field in ("namespace", "namespaces"):
            return self._names.namespace(text)
        if field in _PERSON_FIELDS:
            return self._names.word(text)
        return "" if field in TEXT_FIELDS or field == "image" else self.word(text)

    def _mapping(self, mapping: Mapping[Any, Any], field: str) -> dict[Any, Any]:
        if field in _LABEL_FIELDS:
            return self._labels(mapping)
        if field in QUANTITY_FIELDS:
            return {
                self.word(name): n if _QUANTITY.fullmatch(str(n)) else "0"
                for name, n in mapping.items()
            }
        return {self._rewrite(key, ""): self._rewrite(each, field) for key, each in mapping.items()}

    def _labels(self, labels: Mapping[str, str]) -> Labels:
        return {self._key(key): self._label(key, value) for key, value in labels.items()}

    def _key(self, key: str) -> str:
        return key if key in self._keys or is_scheduling_key(key) else self.word(key)

    def _label(self, key: str, value: str) -> str:
        if not is_scheduling_key(key):
            # `team=vision` must not stay because a node or a queue is called so too.
            return value and self._names.word(value)
        return value if _NUMBER.fullmatch(value) else self.word(value)

    def _struct(self, value: msgspec.Struct, field: str) -> msgspec.Struct:
        match value:
            case Selector() if field in NAMESPACE_SELECTORS:
                return self.namespace_selector(value)
            case Selector(requirements) if field != "topology":
                return Selector(tuple(map(self._on_labels, requirements)))
            case Requirement(key, "Gt" | "Lt", (number,)) if _NUMBER.fullmatch(number):
                return replace(value, key=self.word(key))
            case Ref(namespace=namespace) if namespace and self._names.sees(namespace):
                return value
            case OwnerRef(kind=Pod.KIND):
                value = replace(value, uid="")
        changed = {
            name: self._rewrite(each, name)
            for name, each in zip(value.__struct_fields__, astuple(value), strict=True)
            if each and not isinstance(each, int | float)
        }
        return replace(value, **changed)

    def _on_labels(self, rule: Requirement) -> Requirement:
        values = tuple(self._label(rule.key, each) for each in rule.values)
        return Requirement(self._key(rule.key), self.word(rule.operator), values)

    def _on_namespaces(self, rule: Requirement) -> Requirement:
        values = tuple(sorted(self._namespace_label(rule.key, each)[1] for each in rule.values))
        key = self._namespace_label(rule.key, "")[0]
        return Requirement(key, self.word(rule.operator), values)

    def _namespace_label(self, key: str, value: str) -> tuple[str, str]:
        if key == NAMESPACE_LABEL:
            return key, self._names.namespace(value)
        if (key, value) in self._namespace_labels:
            return key, value
        known = any(key == each for each, _ in self._namespace_labels)
        return key if known else self._names.apart(key, "key"), self._names.apart(value, "label")
