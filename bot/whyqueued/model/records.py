"""What every cluster object has, and how one object points at another."""

from typing import ClassVar

import msgspec

Labels = dict[str, str]


class Value(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """Immutable and acyclic, so the garbage collector need not track it."""


class Ref(Value, frozen=True, order=True):
    """Names an object. Facts carry these, never bare names, so that access can be filtered."""

    kind: str
    namespace: str
    name: str
    group: str = ""

    @property
    def hidden(self) -> bool:
        return not self.name


HIDDEN = Ref("", "", "")


class OwnerRef(Value, frozen=True):
    kind: str
    name: str
    group: str = ""
    uid: str = ""


class Condition(Value, frozen=True):
    type: str
    status: str
    reason: str = ""
    message: str = ""
    since: float | None = None

    @property
    def true(self) -> bool:
        return self.status == "True"


class Record(Value, frozen=True, kw_only=True, tag=True, tag_field="record"):
    """The allow-listed part of one object. Bundles store these, so new fields need defaults."""

    KIND: ClassVar[str]
    GROUP: ClassVar[str] = ""

    name: str
    namespace: str = ""
    uid: str = ""
    labels: Labels = {}
    annotations: Labels = {}
    created: float | None = None
    deleted: float | None = None
    owners: tuple[OwnerRef, ...] = ()
    """The controlling owner comes first."""
    conditions: tuple[Condition, ...] = ()

    @property
    def ref(self) -> Ref:
        return Ref(self.KIND, self.namespace, self.name, self.GROUP)

    @property
    def key(self) -> str:
        """Unique among records of this class in one namespace."""
        return self.name

    def condition(self, type: str) -> Condition | None:
        for each in self.conditions:
            if each.type == type:
                return each
        return None

    def is_true(self, condition: str) -> bool:
        found = self.condition(condition)
        return found is not None and found.true


class Event(Record, frozen=True, kw_only=True):
    KIND = "Event"

    about: Ref
    about_uid: str = ""
    reason: str = ""
    message: str = ""
    source: str = ""
    host: str = ""
    warning: bool = False
    count: int = 1
    first: float = 0.0
    last: float = 0.0


class Namespace(Record, frozen=True, kw_only=True):
    KIND = "Namespace"


class ConfigMap(Record, frozen=True, kw_only=True):
    """Only the few that configure a scheduler or autoscaler, and only their known keys."""

    KIND = "ConfigMap"

    data: dict[str, str] = {}


class Unread(Value, frozen=True):
    """A kind, or with `ref` a single object, that could not be read."""

    kind: str
    reason: str
    ref: Ref | None = None
    forbidden: bool = False
    """The reader lacks the right, so someone with more rights can read it."""
