"""Label selectors, node selector terms, taints and tolerations."""

import re
from collections.abc import Iterable, Mapping

from whyqueued.model.records import Value

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")


class Requirement(Value, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" if value is not None and len(self.values) == 1:
                if _INTEGER.fullmatch(value) and _INTEGER.fullmatch(self.values[0]):
                    excess = int(value) - int(self.values[0])
                    return excess > 0 if self.operator == "Gt" else excess < 0
        return False


class Selector(Value, frozen=True):
    """With no requirements it matches everything. An absent selector is `None`."""

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def of(cls, labels: Mapping[str, str]) -> "Selector":
        return cls(tuple(Requirement(key, "In", (labels[key],)) for key in sorted(labels)))

    def matches(self, labels: Mapping[str, str]) -> bool:
        for requirement in self.requirements:  # noqa: SIM110 - all() is twice as slow
            if not requirement.matches(labels):
                return False
        return True


class NodeTerm(Value, frozen=True):
    """One alternative of a node selector. With no requirements it matches nothing."""

    labels: tuple[Requirement, ...] = ()
    fields: tuple[Requirement, ...] = ()

    def unmet(self, name: str, labels: Mapping[str, str]) -> tuple[Requirement, ...]:
        if not self.labels and not self.fields:
            return (Requirement("metadata.name", "In"),)
        return (
            *(each for each in self.labels if not each.matches(labels)),
            *(each for each in self.fields if not each.matches({"metadata.name": name})),
        )

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        return not self.unmet(name, labels)


class Taint(Value, frozen=True, order=True):
    key: str
    value: str = ""
    effect: str = "NoSchedule"

    @property
    def blocks(self) -> bool:
        return self.effect in ("NoSchedule", "NoExecute")

    def tolerated_by(self, tolerations: Iterable["Toleration"]) -> bool:
        return any(each.tolerates(self) for each in tolerations)


class Toleration(Value, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator == "Exists":
            return True
        if self.operator in ("Gt", "Lt"):
            if not (_PLAIN_INTEGER.fullmatch(self.value) and _PLAIN_INTEGER.fullmatch(taint.value)):
                return False
            excess = int(taint.value) - int(self.value)
            return excess > 0 if self.operator == "Gt" else excess < 0
        return self.operator in ("", "Equal") and self.value == taint.value
