"""The checks of Volcano's `enqueue` and `allocate` steps, resource by resource."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from whyqueued.diagnosis.queues.entries import (
    MAX_LISTED,
    Entry,
    HolderIndex,
    TopHolders,
    gpus_first,
)
from whyqueued.diagnosis.queues.facts import OverQueueLimit, over_limit
from whyqueued.diagnosis.queues.volcano.state import SYSTEM, Volcano
from whyqueued.diagnosis.scheduler.nearness import nearness
from whyqueued.model.caches import ByIdentity
from whyqueued.model.causes import Cause, Trait, Verdict
from whyqueued.model.findings import Fact, Finding, finding
from whyqueued.model.quantities import Resources
from whyqueued.model.volcano import VolcanoQueue

_MAX_EXAMINED = 5


class ClusterOverbooked(Fact, frozen=True, kw_only=True):
    resource: str
    needed: int
    total: int
    used: int
    reserved: int
    holders: TopHolders
    reservers: TopHolders
    stuck: bool
    evicts: bool
    down: tuple[str, ...]
    """Nodes that are not ready, if it would not fit the ready ones alone and would with these."""

    @property
    def has_room(self) -> bool:
        return bool(self.reserved) and self.needed <= self.total - self.used


class OverShare(Fact, frozen=True, kw_only=True):
    queue: str
    resource: str
    needed: int
    used: int
    share: int
    total: int
    weight: int
    rivals: tuple[tuple[str, int], ...]
    """The other queues that claim the resource, with their weights."""
    holders: TopHolders
    claimants: TopHolders
    """The other queues' work that waits."""
    deadlocked: bool
    """Nothing runs whose end would change the shares."""


class Refusal(NamedTuple):
    finding: Finding
    resource: str
    short: int
    users: Sequence[Entry]


class Checks:
    def __init__(self, volcano: Volcano, holder_index: HolderIndex, queue: VolcanoQueue) -> None:
        self._volcano, self._holder_index, self._queue = volcano, holder_index, queue

    def too_large(self, minimum: Resources) -> Iterator[Refusal]:
        """A ceiling that is only the cluster's size is for the nodes to explain."""
        for queue, name in self._limited(minimum):
            limit, setting = self._volcano.ceiling(queue, name)
            capped = setting not in ("guarantee", "cluster")
            if minimum[name] > limit and (
                capped or minimum[name] <= self._volcano.total.get(name, 0)
            ):
                fact = replace(self._limit(queue, name, minimum[name]), never=True)
                used = self._volcano.load(queue).allocated.get(name, 0)
                yield Refusal(
                    over_limit(fact, queue.ref), name, minimum[name] + used - int(limit), ()
                )

    def enqueue(self, minimum: Resources) -> Iterator[Refusal]:
        volcano = self._volcano
        for queue, name in self._limited(minimum) if volcano.settings.limits_at_enqueue else ():
            load = volcano.load(queue)
            used = max(load.allocated.get(name, 0) - load.elastic.get(name, 0), 0)
            yield from self._over_ceiling(
                queue, name, minimum[name], used, load.reserved.get(name, 0)
            )
        if (factor := volcano.settings.overcommit) and volcano.snapshot.nodes:
            for name in gpus_first(minimum):
                spare = factor * volcano.total.get(name, 0) - volcano.used.get(name, 0)
                if minimum[name] + volcano.everything.reserved.get(name, 0) > spare:
                    yield self._overbooked(name, minimum[name])

    def allocate(self, needs: Resources, unseen: Resources) -> Iterator[Refusal]:
        """`unseen` is what its pods that do not exist yet will add to the queue's requests."""
        volcano = self._volcano
        for queue, name in self._limited(needs):
            used = volcano.load(queue).allocated.get(name, 0)
            over = self._over_ceiling(queue, name, needs[name], used, 0)
            # Once it has pods, the nodes explain a full cluster better.
            yield from (each for each in over if isinstance(each.finding.fact, OverQueueLimit))
        if volcano.settings.weighted and volcano.snapshot.nodes:
            for name in gpus_first(needs.keys() - {"pods"}):
                yield from self._over_share(name, needs[name], unseen.get(name, 0))

    def _limited(self, needs: Resources) -> list[tuple[VolcanoQueue, str]]:
        """Every ancestor must pass. The highest comes first: those below inherit its limit."""
        queues = self._volcano.ancestry(self._queue) if self._volcano.settings.limits_queues else []
        return [
            (queue, name) for name in gpus_first(needs) for queue in reversed(queues) if needs[name]
        ]

    def _over_ceiling(
        self, queue: VolcanoQueue, name: str, needed: int, used: int, reserved: int
    ) -> Iterator[Refusal]:
        limit, setting = self._volcano.ceiling(queue, name)
        size = self._volcano.total.get(name, 0)
        if needed + used + reserved <= limit:
            return
        # A ceiling that is the cluster's size is the queue's matter only while its GPUs lie idle.
        idle = needed <= size - self._volcano.used.get(name, 0)
        if (setting == "cluster" and not idle) or (setting == "guarantee" and needed > size):
            yield self._overbooked(name, needed)
            return
        holders, reservers = self._volcano.users(queue.name, name)
        reservers = reservers if reserved else []
        fact = replace(
            self._limit(queue, name, needed),
            used=used,
            reserved=reserved,
            holders=self._holder_index.top(holders),
            reservers=self._holder_index.top(reservers),
            stuck=needed <= limit < needed + self._held_for_ever(reservers, name),
        )
        short = needed + used + reserved - int(limit)
        yield Refusal(
            over_limit(fact, queue.ref), name, short, reservers[:MAX_LISTED] + holders[:MAX_LISTED]
        )

    def _limit(self, queue: VolcanoQueue, name: str, needed: int) -> OverQueueLimit:
        limit, setting = self._volcano.ceiling(queue, name)
        return OverQueueLimit(
            system=SYSTEM,
            queue=queue.name,
            setting=setting,
            resource=name,
            needed=needed,
            limit=int(limit),
            below="" if queue is self._queue else self._queue.name,
            guarantees=tuple(
                self._volcano.guarantees(queue, name) if setting == "guarantee" else ()
            ),
        )

    def _overbooked(self, name: str, needed: int) -> Refusal:
        volcano, load = self._volcano, self._volcano.everything
        holders, reservers = volcano.users(None, name)
        total, used = volcano.total.get(name, 0), volcano.used.get(name, 0)
        down = {each.name: n for each in volcano.down if (n := each.allocatable.get(name))}
        fact = ClusterOverbooked(
            down=tuple(down) if total < needed <= total + sum(down.values()) else (),
            resource=name,
            needed=needed,
            total=total,
            used=used,
            reserved=load.reserved.get(name, 0),
            holders=self._holder_index.top(holders),
            reservers=self._holder_index.top(reservers),
            stuck=needed <= total < needed + self._held_for_ever(reservers, name),
            evicts=volcano.settings.evicts,
        )
        verdict = Verdict.NEEDS_ADMIN if fact.stuck else None
        if fact.down:
            return Refusal(finding(Cause.NODES_UNAVAILABLE, fact), name, needed - total, ())
        if fact.has_room:
            behind = finding(Cause.QUEUE_HEAD_OF_LINE, fact, verdict=verdict)
            return Refusal(behind, name, needed + used + fact.reserved - total, reservers)
        full = finding(
            Cause.CAPACITY_FULL, fact, verdict=Verdict.CHANGE_JOB if needed > total else verdict
        )
        return Refusal(full, name, needed + used - total, holders)

    def _over_share(self, name: str, needed: int, unseen: int) -> Iterator[Refusal]:
        volcano, queue = self._volcano, self._queue
        load = volcano.load(queue)
        used, share = load.allocated.get(name, 0), volcano.share(name, queue.name, unseen)
        if not share < used + needed <= volcano.total.get(name, 0):
            return
        claims = volcano.claims(name, {queue.name: unseen})
        holders, _ = volcano.users(queue.name, name)
        claimants = volcano.claimants(queue.name, name)
        fact = OverShare(
            queue=queue.name,
            resource=name,
            needed=needed,
            used=used,
            share=share,
            total=volcano.total.get(name, 0),
            weight=queue.weight,
            rivals=tuple(
                (other, claim.weight)
                for other, claim in sorted(claims.items())
                if other != queue.name and (claim.wanted or claim.guarantee)
            ),
            holders=self._holder_index.top(holders),
            claimants=self._holder_index.top(claimants),
            deadlocked=not used and not volcano.everything.allocated.get(name),
        )
        verdict = Verdict.NEEDS_ADMIN if fact.deadlocked else None
        over = finding(Cause.QUEUE_QUOTA_FULL, fact, verdict=verdict, culprit=queue.ref)
        yield Refusal(over, name, used + needed - share, holders or claimants)

    def _held_for_ever(self, reservers: Sequence[Entry], name: str) -> int:
        """What is reserved by groups with a pod that no node would take, even an empty one."""
        snapshot = self._volcano.snapshot

        def is_stuck(entry: Entry) -> bool:
            waiting = {ByIdentity(pod.shape): pod for pod in entry.members if pod.unplaced}.values()
            return any(
                not nearness(pod, snapshot).nodes_with_only(Trait.HELD_ON_NODE.causes)
                for pod in waiting
            )

        examined = reservers[:_MAX_EXAMINED] if snapshot.nodes else ()
        return sum(each.amounts[name] for each in examined if is_stuck(each))
