"""What a bundle holds. Old bundles must stay readable: add fields with defaults, rename none."""

import importlib
import pkgutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import NamedTuple

import msgspec

from whyqueued import model
from whyqueued.access.record_contents import QUANTITY_FIELDS, parts_of
from whyqueued.bundle.memory import PER_LABEL, PER_OWNER, PER_RECORD, MemoryBudget
from whyqueued.bundle.siblings import PodFolder, Sibling, unfold
from whyqueued.config.policy import Policy
from whyqueued.diagnosis.workloads.adoption import members_of
from whyqueued.diagnosis.workloads.ownership import top_owner
from whyqueued.model.controllers import Controller
from whyqueued.model.history import JobRecord, ObservedWait
from whyqueued.model.insights import Insights
from whyqueued.model.pods import Pod, PodShape
from whyqueued.model.quantities import parse_resources
from whyqueued.model.records import Record, Ref, Unread
from whyqueued.model.snapshot import Snapshot

FORMAT = 1
MANIFEST = "whyqueued.json"
SNAPSHOT = "snapshot.json"

_SIBLINGS = "siblings"
_NONE = msgspec.Raw(b"[]")


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int
    written_by: str = ""
    snapshot_sha256: str = ""
    pseudonymised: bool = False
    replay_differs_in: tuple[str, ...] = ()


class Stored(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The contents of `snapshot.json`."""

    workload: Ref
    now: float
    cluster: str = ""
    region: str | None = None
    stale_since: float | None = None
    is_dump: bool = False
    unread: tuple[Unread, ...] = ()
    policy: Policy = Policy()
    gpu_utilization: tuple[tuple[str, str, float], ...] = ()
    utilization_unknown: str | None = None
    waits: tuple[ObservedWait, ...] = ()
    """Only read: `history` has taken its place."""
    history: tuple[JobRecord, ...] = ()
    records: dict[str, msgspec.Raw] = {}
    """Lists of records, by their class's tag."""
    siblings: msgspec.Raw = _NONE
    """The rest of the pods, as a list of `Sibling`."""


class _Skipped(msgspec.Struct, gc=False):
    """Any object, decoded only to be counted."""


class Slice(NamedTuple):
    """What is to be stored."""

    empty: Snapshot
    """All of the snapshot but its records."""
    records: Iterable[Record]
    """Made as they are read, so they can be read only once."""
    policy: Policy
    ref: Ref
    insights: Insights


@dataclass(frozen=True)
class Replay:
    """All that a diagnosis needs."""

    snapshot: Snapshot
    policy: Policy
    ref: Ref
    insights: Insights

    @property
    def top(self) -> Pod | Controller | None:
        """A top object of a kind that is not read is known only from its pods."""
        snapshot, ref = self.snapshot, self.ref
        tops = (top_owner(snapshot, each) for each in members_of(snapshot, ref.namespace))
        return snapshot.resolve(ref) or next((top for top in tops if top.ref == ref), None)


@cache
def record_classes() -> dict[str, type[Record]]:
    """Every kind of record in the model, so that a new one needs no line here."""
    modules = (
        importlib.import_module(f"{model.__name__}.{each.name}")
        for each in pkgutil.iter_modules(model.__path__)
    )
    return {
        _stored_name(each): each
        for module in modules
        for each in vars(module).values()
        if isinstance(each, type) and issubclass(each, Record) and each is not Record
    }


def encode(part: Slice) -> bytes:
    snapshot, insights = part.empty, part.insights
    encoder, folder = msgspec.json.Encoder(), PodFolder()
    lists: dict[str, bytearray] = defaultdict(bytearray)
    for record in part.records:
        sibling = folder.fold(record) if isinstance(record, Pod) else None
        written = lists[_SIBLINGS if sibling else _stored_name(type(record))]
        written += b"," if written else b"["
        written += encoder.encode(sibling or record)
    for written in lists.values():
        written += b"]"
    siblings = lists.pop(_SIBLINGS, b"[]")
    stored = Stored(
        workload=part.ref,
        now=snapshot.now,
        cluster=snapshot.cluster,
        region=snapshot.region,
        stale_since=snapshot.stale_since,
        is_dump=snapshot.is_dump,
        unread=snapshot.unread,
        policy=part.policy,
        gpu_utilization=tuple((*pod, n) for pod, n in sorted(insights.gpu_utilization.items())),
        utilization_unknown=insights.utilization_unknown,
        history=tuple(insights.history),
        records={name: msgspec.Raw(lists[name]) for name in sorted(lists)},
        siblings=msgspec.Raw(siblings),
    )
    return encoder.encode(stored)


def decode(data: bytes, budget: MemoryBudget | None = None) -> Replay:
    """Raises `ValueError`, and `UserError` past the budget."""
    budget = budget or MemoryBudget()
    budget.charge_values(data)
    stored = msgspec.json.decode(data, type=Stored)
    records: list[Record] = []
    unread = list(stored.unread)
    for name, raw in stored.records.items():
        if cls := record_classes().get(name):
            budget.charge(len(msgspec.json.decode(raw, type=list[_Skipped])) * PER_RECORD)
            records += msgspec.json.decode(raw, type=list[cls])  # type: ignore[valid-type]
        else:
            unread.append(Unread(name, "this version of whyqueued does not know the kind"))
    _check_quantities(each for each in records if each.namespace in ("", stored.workload.namespace))
    budget.charge(sum(len(each.owners) for each in records) * PER_OWNER)
    records += _unfolded([each for each in records if isinstance(each, Pod)], stored, budget)
    records.sort(key=attrgetter("key"))
    records.sort(key=attrgetter("namespace"))
    empty = Snapshot(
        cluster=stored.cluster,
        region=stored.region,
        now=stored.now,
        unread=tuple(unread),
        stale_since=stored.stale_since,
        is_dump=stored.is_dump,
    )
    utilization = {(namespace, pod): share for namespace, pod, share in stored.gpu_utilization}
    # Their times were not kept, so each is given an hour of its own.
    waits = (
        wait.as_record(stored.now - (len(stored.waits) - n) * 3600, stored.cluster)
        for n, wait in enumerate(stored.waits)
    )
    insights = Insights(utilization, stored.utilization_unknown, (*waits, *stored.history))
    return Replay(empty.apply(records), stored.policy, stored.workload, insights)


def _unfolded(whole: list[Pod], stored: Stored, budget: MemoryBudget) -> Iterator[Pod]:
    siblings = msgspec.json.decode(stored.siblings, type=list[Sibling])
    while siblings:
        sibling = siblings.pop()
        pod = unfold(whole, sibling)
        copied = len(pod.labels) if sibling.labels else 0
        budget.charge(PER_RECORD + copied * PER_LABEL + len(pod.owners[1:]) * PER_OWNER)
        yield pod


def _stored_name(cls: type[Record]) -> str:
    """Its tag, which stays as released when the class is renamed."""
    return str(cls.__struct_config__.tag)


def _check_quantities(records: Iterable[Record]) -> None:
    """Decoding a cluster's objects ensures this, and the diagnosis relies on it."""
    for part in parts_of(records):
        for field in QUANTITY_FIELDS:
            if isinstance(written := getattr(part, field, None), dict):
                parse_resources(written)
        if isinstance(part, PodShape) and min(part.requests.values(), default=1) <= 0:
            raise ValueError("a pod requests nothing of a resource that it lists")
