"""A queue's entries, named after the work that they stand for."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from whyqueued.config.policy import Policy
from whyqueued.diagnosis.queues.overview import Place
from whyqueued.diagnosis.quota.limit import Holding
from whyqueued.diagnosis.workloads.holders import holder, holders_of
from whyqueued.diagnosis.workloads.ownership import descendants, top_owner
from whyqueued.model.caches import ByIdentity, cached_on_snapshot
from whyqueued.model.controllers import Controller
from whyqueued.model.findings import Holder
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import Resources, count_gpus, is_accelerator
from whyqueued.model.records import Record, Ref, Value
from whyqueued.model.snapshot import Snapshot

MAX_LISTED = 50
"""Every report on a long line would otherwise repeat all of it."""
_MAX_NAMED = 3
_MAX_RIVALS = 32


class Entry(NamedTuple):
    record: Record
    """A Workload or a PodGroup."""
    amounts: Resources
    pods: int
    since: float | None
    members: Sequence[Pod] = ()
    """Only needed for a group that nothing owns."""
    ends_by: float | None = None
    ending: bool = False


class TopHolders(Value, frozen=True):
    """The few holders that a sentence names, and how many there are in all."""

    first: tuple[Holder, ...] = ()
    size: int = 0

    def __iter__(self) -> Iterator[Holder]:
        return iter(self.first)

    @classmethod
    def of(cls, holders: Sequence[Holder], unlisted: int = 0) -> "TopHolders":
        return cls(tuple(holders[:_MAX_NAMED]), len(holders) + unlisted)


class _Known(NamedTuple):
    holders: dict[Hashable, Holder]
    lists: dict[ByIdentity[Sequence[Entry]], tuple[Holder, ...]]
    on_nodes: dict[tuple[str, ...], TopHolders]


@cached_on_snapshot
def _known(snapshot: Snapshot, owner_labels: tuple[str, ...]) -> _Known:
    return _Known({}, {}, {})


class HolderIndex:
    """Turns entries into holders, each once for a snapshot."""

    def __init__(self, snapshot: Snapshot, policy: Policy, shown: bool = True) -> None:
        """A what-if's findings are not `shown`, so they need not list a queue's holders."""
        self._snapshot, self._shown = snapshot, shown
        self._policy = policy
        self._known = _known(snapshot, policy.owner_labels)

    def one(self, entry: Entry) -> Holder:
        key = (ByIdentity(entry.record), entry.pods, entry.since, *entry.amounts.values())
        if key not in self._known.holders:
            self._known.holders[key] = self._holder(entry)
        return self._known.holders[key]

    def listed(self, entries: Iterable[Entry], most: int | None = MAX_LISTED) -> tuple[Holder, ...]:
        """Entries of one workload, such as a Deployment's pods, are added up."""
        merged: dict[Ref, Holder] = {}
        for each in map(self.one, islice(entries, most)):
            merged[each.ref] = _sum(merged[each.ref], each) if each.ref in merged else each
        return tuple(merged.values())

    def top(self, entries: Sequence[Entry]) -> TopHolders:
        return TopHolders.of(self.of_queue(entries), max(len(entries) - MAX_LISTED, 0))

    def of_queue(self, entries: Sequence[Entry]) -> tuple[Holder, ...]:
        """As `listed`, for entries that every report on one queue shares."""
        if not self._shown:
            return ()
        if (key := ByIdentity(entries)) not in self._known.lists:
            self._known.lists[key] = self.listed(entries)
        return self._known.lists[key]

    def holdings(self, entries: Iterable[Entry], resource: str) -> list[Holding]:
        merged: dict[Ref, Holding] = {}
        for entry in (each for each in entries if each.amounts.get(resource)):
            new = Holding(self.one(entry), entry.amounts[resource])
            if old := merged.get(new.holder.ref):
                new = Holding(_sum(old.holder, new.holder), old.amount + new.amount)
            merged[new.holder.ref] = new
        return list(merged.values())

    def place(self, position: int, entry: Entry, priority: int | None = None) -> Place:
        tops = tops_of(self._snapshot, entry.record, entry.members)
        member = tops[0].ref if tops else None
        return Place(position=position, work=self.one(entry), member=member, priority=priority)

    def on_nodes(self, names: tuple[str, ...]) -> TopHolders:
        """Whatever runs there, through a queue or not."""
        if names not in self._known.on_nodes:
            pods = (pod for name in names for pod in self._snapshot.nodes[name].pods)
            holders = holders_of(self._snapshot, self._policy, pods)
            self._known.on_nodes[names] = TopHolders.of(holders)
        return self._known.on_nodes[names]

    def rivals(self, entries: Iterable[Entry]) -> tuple[Ref, ...]:
        """Those that are one object, which can be ended."""
        listed = self.listed(entries, _MAX_RIVALS)
        return tuple(each.ref for each in listed if self._snapshot.resolve(each.ref))

    def _holder(self, entry: Entry) -> Holder:
        tops = tops_of(self._snapshot, entry.record, entry.members)
        found = Holder(ref=entry.record.ref)
        if tops:
            placed = [pod for pod in pods_below(self._snapshot, tops) if pod.node]
            found = holder(self._policy, tops[0], placed)
        return replace(
            found,
            ref=found.ref if len(tops) == 1 else entry.record.ref,
            gpus=count_gpus(entry.amounts),
            cpu=entry.amounts.get("cpu", 0),
            memory=entry.amounts.get("memory", 0),
            pods=entry.pods,
            since=entry.since,
            ends_by=min(filter(None, (found.ends_by, entry.ends_by)), default=None),
            ending=found.ending or entry.ending,
        )


def tops_of(
    snapshot: Snapshot, record: Record, members: Sequence[Pod] = ()
) -> list[Pod | Controller]:
    """More than one for a group of bare pods."""
    links = [
        Controller(kind=record.KIND, name=record.name, namespace=record.namespace, owners=(owner,))
        for owner in record.owners
    ]
    tops = (top_owner(snapshot, each) for each in links or members)
    return list({top.ref: top for top in tops}.values())


def pods_below(snapshot: Snapshot, tops: Iterable[Record]) -> list[Pod]:
    family = (each for top in tops for each in (top, *descendants(snapshot, top)))
    return [each for each in family if isinstance(each, Pod) and not each.finished]


def largest_first(entries: Iterable[Entry]) -> list[Entry]:
    def size(entry: Entry) -> tuple[int, int, Ref]:
        return -count_gpus(entry.amounts), -entry.amounts.get("cpu", 0), entry.record.ref

    return sorted(entries, key=size)


def likeliest_to_help(entries: Iterable[Entry], resource: str, short: int) -> list[Entry]:
    """The smallest whose end is enough, then the others, largest first."""

    def rank(entry: Entry) -> tuple[bool, int]:
        held = entry.amounts[resource]
        return held < short, abs(held - short)

    return sorted((each for each in entries if each.amounts.get(resource)), key=rank)


def gpus_first(resources: Iterable[str]) -> list[str]:
    return sorted(resources, key=lambda name: (not is_accelerator(name), name))


def larger(left: Resources, right: Resources) -> Resources:
    return {name: max(left.get(name, 0), right.get(name, 0)) for name in left | right}


def subtract(amounts: Resources, taken: Resources) -> Resources:
    return {name: max(amount - taken.get(name, 0), 0) for name, amount in amounts.items()}


def _sum(left: Holder, right: Holder) -> Holder:
    return replace(
        left,
        gpus=left.gpus + right.gpus,
        cpu=left.cpu + right.cpu,
        memory=left.memory + right.memory,
        pods=left.pods + right.pods,
        ends_by=left.ends_by and right.ends_by and max(left.ends_by, right.ends_by),
        ending=left.ending and right.ending,
    )


def owners_of(snapshot: Snapshot, record: Record, members: Sequence[Pod] = ()) -> tuple[Ref, ...]:
    """The top owners of an entry, or the entry itself if it has none."""
    return tuple(each.ref for each in tops_of(snapshot, record, members)) or (record.ref,)
