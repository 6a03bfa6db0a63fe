"""What every queue system declares and answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from whyqueued.diagnosis.queues.assessment import Additions, Assessment
from whyqueued.diagnosis.queues.entries import HolderIndex
from whyqueued.diagnosis.queues.overview import Overview
from whyqueued.diagnosis.queues.quota_tree import QuotaTree
from whyqueued.diagnosis.quota.limit import Limit
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.findings import Finding
from whyqueued.model.pods import Pod
from whyqueued.model.records import Record, Ref
from whyqueued.model.report import Patch
from whyqueued.model.snapshot import Snapshot

NamespaceFilter = Callable[[str], bool]


class QueueChoice(NamedTuple):
    queue: str
    priority: int


@dataclass(frozen=True)
class PodSetAdmission:
    additions: Additions = field(default_factory=Additions)
    flavors: tuple[str, ...] = ()
    hosts: Mapping[str, int] = field(default_factory=dict)
    """Pods by `kubernetes.io/hostname`, where the queue chooses the nodes itself."""

    @property
    def count(self) -> int | None:
        """How many of its pods are let in; `None` for all of them."""
        return self.additions.count


@dataclass(frozen=True, kw_only=True)
class Admission:
    """One entry that a queue system lets in."""

    entry: Record
    """The Workload or PodGroup, as admitted."""
    owners: tuple[Ref, ...]
    """The top owner; several only for a group of bare pods."""
    apply: Callable[[Snapshot], Snapshot]
    """Charges its quota and puts its victims back in line. It touches no pod or controller."""
    for_pod_set: Callable[[PodSet], PodSetAdmission] = field(default=lambda _: PodSetAdmission())
    victims: tuple[Ref, ...] = ()
    """The top owners of what is evicted for it."""
    evicted: tuple[Record, ...] = ()
    """The entries that `apply` takes the quota from. One admitted earlier may be among them."""
    evicted_pods: tuple[Pod, ...] = ()
    """Their pods in the snapshot that `admit` was given."""
    pods: tuple[Pod, ...] = ()
    """The pods that it lets go on to a node, if they exist already."""
    gang_minimum: int | None = None
    """How many of its pods must be placed together."""
    required: Callable[[Sequence[PodSet]], Sequence[PodSet]] = field(default=lambda _: ())
    """Those of its pods that must be among them."""
    awaits_checks: bool = False
    """It holds quota, and gets no pods until an admission check passes."""

    @property
    def owner(self) -> Ref:
        return self.owners[0] if self.owners else self.entry.ref


WasPlaced = Callable[[Admission], bool]


class QueueSystem(ABC):
    """Subclass it, and list it in `diagnosis.queues` or pass it to `register` there."""

    name: ClassVar[str]
    entry_kinds: ClassVar[tuple[type[Record], ...]] = ()
    """The records that stand for one piece of work, by whose name people may ask."""
    annotations: ClassVar[tuple[str, ...]] = ()
    """Regular expressions for the annotation keys that it reads, which are then decoded."""
    writes: ClassVar[tuple[str, ...]] = ()
    """Regular expressions for the labels, annotations and gates that it adds to others' objects."""
    places_pods: ClassVar[bool] = True
    """It is a scheduler. Otherwise it decides when pods are made, and a scheduler places them."""

    @abstractmethod
    def assess(self, case: Case) -> Assessment | None:
        """`None` for work that does not go through this system."""

    def why_ended(self, case: Case) -> list[Finding]:
        """For work that the system itself has given up on."""
        return []

    def overviews(
        self,
        snapshot: Snapshot,
        holders: HolderIndex,
        name: str | None,
        within: NamespaceFilter | None,
    ) -> Iterable[Overview]:
        """The queues of this name, or all; `within` keeps those that its namespaces use."""
        return ()

    def limits(self, case: Case) -> Iterable[Limit]:
        """Those that the work is charged against."""
        return ()

    def submit(self, case: Case) -> Snapshot:
        """With the entry that a draft would get, at the end of the line."""
        return case.snapshot

    def admit(self, snapshot: Snapshot, was_placed: WasPlaced) -> Iterator[Admission]:
        """What it would let in from here until it is at rest, in its own order.

        A scheduler charges quota only for pods that get a node, so it asks `was_placed` about
        each admission before it works out the next.
        """
        return iter(())

    def wins_every_race(self, snapshot: Snapshot, entries: Sequence[Record]) -> bool:
        """Whether entries that `admit` lets in still get in if ties and timing go against them."""
        return True

    def holds(self, snapshot: Snapshot, pod: Pod) -> bool:
        """Whether a pod without a node gets one only if `admit` lets its entry in."""
        return False

    def queue_of(self, case: Case) -> QueueChoice | None:
        """Cheaper than `assess`, and also for work that runs or has finished."""
        return None

    def release(self, snapshot: Snapshot, ended: Sequence[Record]) -> Snapshot:
        """Gives back the quota of `ended`, which have just been deleted from `snapshot`."""
        return snapshot

    def reversals(self, case: Case) -> Iterable[Patch]:
        """Each takes one of its changes out of the workload's manifest, and tests for it first."""
        return ()

    def quota_tree(self, snapshot: Snapshot) -> QuotaTree | None:
        """Its GPU quota and its lines as plain numbers, for the forecast."""
        return None
