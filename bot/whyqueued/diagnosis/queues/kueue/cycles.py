"""Kueue's scheduling cycles, run from a snapshot until nothing more is admitted."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from whyqueued.diagnosis.queues.kueue.eligibility import competes, requests_refused
from whyqueued.diagnosis.queues.kueue.heads import Head, next_head
from whyqueued.diagnosis.queues.kueue.holders import QuotaHolders
from whyqueued.diagnosis.queues.kueue.nomination import Modes, Nomination, Nominator, Resume
from whyqueued.diagnosis.queues.kueue.occupancy import Occupancy, Reservation
from whyqueued.diagnosis.queues.kueue.pending import PendingQueue
from whyqueued.diagnosis.queues.kueue.reserving import admitted, kept_for, requeued
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.model.caches import ByIdentity
from whyqueued.model.deadline import check_deadline
from whyqueued.model.kueue import ClusterQueue, KueueWorkload
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import CACHE_ENTRIES

# Under fair sharing two Workloads can evict each other for ever.
_MAX_EVICTIONS = 4
_A_SECOND = 1000  # In cycles.


class Grant(NamedTuple):
    """Quota given to one Workload."""

    cycle: int
    waiting: KueueWorkload
    admitted: KueueWorkload
    nomination: Nomination
    victims: tuple[KueueWorkload, ...]
    """Evicted for it."""
    evicted: tuple[KueueWorkload, ...]
    """Evicted since the grant before, for it or for one that has yet to be admitted."""


class IdleState(NamedTuple):
    """Where a run that admitted nothing has left the Workloads."""

    parked: Mapping[str, frozenset[int]] = {}
    resume: Mapping[Ref, Resume] = {}


class Nominations:
    """Shared by the runs that start from the same queues and holders, whatever waits in them."""

    def __init__(self) -> None:
        self._states: dict[Hashable, tuple[dict[Hashable, Nomination], Modes]] = {}

    def after(self, changes: Hashable) -> tuple[dict[Hashable, Nomination], Modes]:
        """What is known once these admissions and evictions have been made."""
        if sum(len(known) + 1 for known, _ in self._states.values()) > CACHE_ENTRIES:
            self._states = {}
        return self._states.setdefault(changes, ({}, {}))


class Scheduler:
    """For queues that share quota or nodes. It changes only what it has made itself.

    Kueue leaves ties between queues to chance, and how soon it wakes parked Workloads varies. Both
    go `against` those given: they lose every tie, and the others wake at once.
    """

    def __init__(
        self,
        kueue: Kueue,
        queues: Sequence[ClusterQueue],
        shared: Nominations,
        against: Collection[Ref] = (),
    ) -> None:
        self._kueue, self._shared, self._against = kueue, shared, against
        self._lines = {each.name: PendingQueue(kueue, each) for each in queues}
        self._holders = QuotaHolders(kueue)
        self._occupancy = Occupancy(kueue.ledger)
        self._cycle = 0
        self._changes: tuple[Hashable, ...] = ()
        self._nominations, self._modes = shared.after(self._changes)
        self._evicting: dict[Hashable, Nomination] = {}
        """Not shared, since their targets may be this run's own objects."""
        self._resume: dict[Ref, Resume] = {}
        self._victims: dict[Ref, list[KueueWorkload]] = {}
        self._unreported: list[KueueWorkload] = []
        self._evictions: Counter[Ref] = Counter()
        self._late: list[tuple[PendingQueue, KueueWorkload]] = []
        self._freed = True
        self._looping = False
        self.grants: list[Grant] = []
        self.held_back: dict[str, Head] = {}
        """By queue with work that fits: the blocked head of another that keeps the quota."""

    @property
    def heads(self) -> dict[str, KueueWorkload]:
        """At rest, those that nothing in their queue may overtake."""
        return {name: head for name, line in self._lines.items() if (head := line.head())}

    @property
    def idle_state(self) -> IdleState:
        parked = {name: frozenset(line.parked) for name, line in self._lines.items()}
        return IdleState(parked, dict(self._resume))

    def go_on_from(self, idle_state: IdleState) -> None:
        """In place of such a run, which another has made over the same objects."""
        self._resume, self._freed = dict(idle_state.resume), False
        for name, parked in idle_state.parked.items():
            self._lines[name].parked = set(parked)

    def drafts(self) -> list[tuple[str, KueueWorkload]]:
        return [(name, each) for name, line in self._lines.items() for each in line.drafts]

    def add(self, queue: str, workload: KueueWorkload) -> None:
        self._lines[queue].add(workload)

    def wake(self) -> None:
        for line in self._lines.values():
            line.wake()

    def run(self) -> None:
        """Kueue wakes parked Workloads a second after quota comes free, so the others go first."""
        self._run_awake()
        while self._freed and not self._looping:
            self._freed = False
            self.wake()
            self._run_awake()

    def _run_awake(self) -> None:
        seen: set[Hashable] = set()
        while not self._looping:
            check_deadline()
            if self._freed and self._against:
                self._freed = False
                self.wake()
            heads = sorted(self._nominated(), key=lambda each: each.workload.ref in self._against)
            state = tuple(
                (each.workload.ref, self._resume.get(each.workload.ref)) for each in heads
            )
            if not heads or state in seen:
                return
            seen.add(state)
            self._cycle += 1
            if self._schedule(heads):
                seen.clear()
                self._nominations, self._modes = self._shared.after(self._changes)
                self._evicting, self.held_back = {}, {}

    def _nominated(self) -> Iterator[Head]:
        for line in self._lines.values():
            while (head := line.head()) and requests_refused(head) and not line.queue.strict:
                line.remove(head)
            if head and not requests_refused(head):
                yield Head(line.queue, head, self._nomination(line.queue, head))

    def _nomination(self, queue: ClusterQueue, head: KueueWorkload) -> Nomination:
        resume = self._resume.get(head.ref, frozenset())
        key = queue.name, ByIdentity(head), resume
        if (found := self._nominations.get(key) or self._evicting.get(key)) is None:
            who = self._kueue, self._holders, self._occupancy, queue, head
            found = Nominator(*who, resume, modes=self._modes).nominate()
            (self._evicting if found.targets else self._nominations)[key] = found
        return found

    def _schedule(self, heads: list[Head]) -> bool:
        """One cycle. Returns whether anything was admitted or evicted."""
        occupancy, granted = self._occupancy, len(self.grants)
        evicting: list[KueueWorkload] = []
        keeping: list[Head] = []
        for each in [each for each in heads if not each.nomination.pod_sets]:
            self._pass_over(each)
        heads = [each for each in heads if each.nomination.pod_sets]
        while heads:
            head = next_head(self._kueue, occupancy.ledger, heads)
            heads = [each for each in heads if each is not head]
            overlaps = any(each is other for each in head.nomination.targets for other in evicting)
            head = self._reconsidered(head, occupancy, evicting, overlaps)
            line, found = self._lines[head.queue.name], head.nomination
            self._resume[head.workload.ref] = found.resume
            if not found.viable:
                self._pass_over(head)
                if kept := kept_for(head, occupancy.ledger):
                    occupancy = occupancy.charged([kept])
                    keeping.append(head)
            elif not self._fits(head, self._without(occupancy, [*evicting, *found.targets])):
                if rival := next((k for k in keeping if _share_a_flavor(k, head)), None):
                    self.held_back[head.queue.name] = rival
            else:
                occupancy = occupancy.charged([_reservation(head)])
                del self._resume[head.workload.ref]
                if found.targets or overlaps:
                    line.preemptor = head.workload
                    evicting += found.targets
                    self._victims.setdefault(head.workload.ref, []).extend(found.targets)
                else:
                    self._admit(head)
        late, self._late = self._late, []
        for line, workload in late:
            line.add(workload)
        self._evict(evicting)
        return bool(evicting or late) or len(self.grants) > granted

    def _reconsidered(
        self, head: Head, occupancy: Occupancy, evicting: list[KueueWorkload], overlaps: bool
    ) -> Head:
        """In the same flavors, if an earlier head has taken its victims or its nodes."""
        found = head.nomination
        if not overlaps:
            if not found.viable or not _reservation(head).room:
                return head
            freed = self._without(occupancy, [*evicting, *found.targets])
            if self._fits(head, freed) or not freed.has_quota(head.queue.name, found.usage):
                return head
        left = self._without(occupancy, evicting) if overlaps else occupancy
        who = self._kueue, self._holders, left, head.queue, head.workload
        return head._replace(nomination=Nominator(*who, only=found.usage, gone=evicting).nominate())

    def _fits(self, head: Head, occupancy: Occupancy) -> bool:
        queue, usage, room = _reservation(head)
        return occupancy.has_quota(queue, usage) and occupancy.has_room(self._kueue, room)

    def _without(self, occupancy: Occupancy, victims: Sequence[KueueWorkload]) -> Occupancy:
        return occupancy.charged(map(self._holders.reservation, victims), -1)

    def _pass_over(self, head: Head) -> None:
        """One with flavors left to try is tried again at once."""
        self._resume[head.workload.ref] = head.nomination.resume
        if not head.nomination.resume:
            self._lines[head.queue.name].park(head.workload)

    def _admit(self, head: Head) -> None:
        waiting, reservation = head.workload, _reservation(head)
        # Times are kept to the second, so any of those just admitted may count as the latest.
        moment = self._cycle + _A_SECOND * (waiting.ref in self._against)
        holding = admitted(self._kueue, head, moment)
        self._lines[head.queue.name].remove(waiting)
        self._changes += ((moment, ByIdentity(head.nomination)),)
        self._holders.add(holding, reservation)
        self._occupancy = self._occupancy.charged([reservation])
        victims = tuple(self._victims.pop(waiting.ref, ()))
        evicted, self._unreported = tuple(self._unreported), []
        self.grants.append(Grant(self._cycle, waiting, holding, head.nomination, victims, evicted))

    def _evict(self, victims: Sequence[KueueWorkload]) -> None:
        self._occupancy = self._without(self._occupancy, victims)
        for each in victims:
            self._holders.remove(each)
            self._changes += (each.ref,)
            self._evictions[each.ref] += 1
            self._unreported.append(each)
            line, again = self._lines.get(each.reserved_in), requeued(each)
            self._freed = True
            self._looping |= self._evictions[each.ref] >= _MAX_EVICTIONS
            if line is None or not competes(self._kueue, line.queue, again):
                continue
            if self._evictions[each.ref] > 1:
                # A victim that wins its quota back is evicted again, until once it comes too late.
                self._late.append((line, again))
            else:
                line.add(again)


def _reservation(head: Head) -> Reservation:
    found = head.nomination
    return Reservation(
        head.queue.name, found.usage, found.placement.room if found.placement else {}
    )


def _share_a_flavor(one: Head, other: Head) -> bool:
    return not one.nomination.usage.keys().isdisjoint(other.nomination.usage)
