"""Volcano's view of one snapshot, worked out once for all its groups."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from whyqueued.diagnosis.nodes.health import is_down
from whyqueued.diagnosis.queues.entries import Entry, larger, largest_first, subtract
from whyqueued.diagnosis.queues.gang import members_in
from whyqueued.diagnosis.queues.view import View, cached_on_view
from whyqueued.diagnosis.queues.volcano.settings import settings_of
from whyqueued.diagnosis.queues.volcano.shares import Claim, shares
from whyqueued.model.admission import PriorityClass
from whyqueued.model.caches import cached_on_snapshot
from whyqueued.model.nodes import Node
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import Resources, is_extended, total
from whyqueued.model.snapshot import Snapshot
from whyqueued.model.volcano import GROUP_ANNOTATION, VolcanoGroup, VolcanoQueue

SYSTEM = "Volcano"
_ROOT = "root"


class Gang(NamedTuple):
    group: VolcanoGroup
    members: list[Pod]
    running: int
    allocated: Resources
    pending: Resources

    @property
    def reserved(self) -> Resources:
        """Set aside from the moment it is enqueued, even if it never gets a pod or a node."""
        enqueued = self.group.phase == "Inqueue"
        return subtract(self.group.min_resources, self.allocated) if enqueued else {}

    @property
    def waits(self) -> bool:
        return self.group.phase in ("", "Pending", "Inqueue") or bool(self.pending)

    @property
    def asking(self) -> Entry:
        return self.entry(self.pending or self.group.min_resources)

    def entry(self, amounts: Resources) -> Entry:
        pods = self.running or len(self.members) or self.group.minimum
        return Entry(self.group, amounts, pods, self.group.created, self.members)


class Load(NamedTuple):
    """Of one queue and those below it."""

    allocated: Resources
    elastic: Resources
    """The part of `allocated` that lies above its groups' minimums."""
    reserved: Resources
    pending: Resources
    holders: list[Entry]
    reservers: list[Entry]


class Ceiling(NamedTuple):
    amount: float
    setting: str
    """What sets it: a `capability`, or one that leaves it `unlisted`; other queues' `guarantee`;
    or the size of the `cluster`."""


def group_of(pod: Pod) -> str | None:
    return pod.annotations.get(GROUP_ANNOTATION)


class Volcano(View):
    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot)
        self.settings = settings_of(snapshot)
        self.queues = {each.name: each for each in snapshot.all(VolcanoQueue)}
        self.gangs: dict[str, list[Gang]] = {}
        """By queue."""
        for group in snapshot.all(VolcanoGroup):
            if group.phase != "Completed":
                self.gangs.setdefault(group.queue, []).append(self.gang(group))
        self._below: dict[str, list[VolcanoQueue]] = {}
        for queue in self.queues.values():
            self._below.setdefault(self._parent(queue), []).append(queue)

    @cached_property
    def total(self) -> Resources:
        """Tainted nodes count too."""
        states = self.snapshot.nodes.values()
        return total(each.node.allocatable for each in states if not is_down(each.node))

    @cached_property
    def used(self) -> Resources:
        return total(each.used for each in self.snapshot.nodes.values() if not is_down(each.node))

    @cached_property
    def down(self) -> list[Node]:
        """Volcano leaves them out even before they are tainted."""
        return [each.node for each in self.snapshot.nodes.values() if is_down(each.node)]

    @cached_property
    def everything(self) -> Load:
        return _summed(each for name in self.queues for each in self.gangs.get(name, ()))

    def gang(self, group: VolcanoGroup) -> Gang:
        members = members_in(self.snapshot, group.namespace, group_of).get(group.name, [])
        running = [pod for pod in members if pod.node and not pod.finished]
        waiting = [pod for pod in members if pod.unplaced]
        return Gang(group, members, len(running), amounts_of(running), amounts_of(waiting))

    def children(self, name: str) -> list[VolcanoQueue]:
        return self._below.get(name, [])

    def ancestry(self, queue: VolcanoQueue) -> list[VolcanoQueue]:
        """The queue, then those above it."""
        found = [queue]
        while (parent := self.queues.get(self._parent(found[-1]))) and parent not in found:
            found.append(parent)
        return found

    def load(self, queue: VolcanoQueue) -> Load:
        return self._load(queue.name)

    @cached_on_view
    def users(self, queue: str | None, resource: str) -> tuple[list[Entry], list[Entry]]:
        """Who holds and who has reserved the resource, in one queue or in all."""
        load = self._load(queue) if queue else self.everything
        holders = [each for each in load.holders if each.amounts.get(resource)]
        return holders, [each for each in load.reservers if each.amounts.get(resource)]

    @cached_on_view
    def claimants(self, beside: str, resource: str) -> list[Entry]:
        """The other queues' work that waits for the resource."""
        others = (gang for name in self.queues.keys() - {beside} for gang in self.line(name))
        return largest_first(each.asking for each in others if each.pending.get(resource))

    def ceiling(self, queue: VolcanoQueue, resource: str) -> Ceiling:
        return self._ceiling(queue.name, resource)

    def guarantees(self, queue: VolcanoQueue, resource: str) -> list[tuple[str, int]]:
        """Those that lower its ceiling, the largest first."""
        found = (
            g for each in self.ancestry(queue) for g in self._guaranteed_beside(each, resource)
        )
        return sorted(found, key=lambda each: (-each[1], each[0]))

    def claims(self, resource: str, more: Mapping[str, int]) -> dict[str, Claim]:
        """Of every queue that has groups, or in which `more` is asked for."""
        claims = {}
        for each in self.queues.values():
            if each.name in more or each.name in self.gangs:
                load = self.load(each)
                asked = load.allocated.get(resource, 0) + load.pending.get(resource, 0)
                asked += more.get(each.name, 0)
                wanted = int(min(asked, self.ceiling(each, resource).amount))
                claims[each.name] = Claim(each.weight, wanted, each.guarantee.get(resource, 0))
        return claims

    @cached_on_view
    def share(self, resource: str, queue: str, more: int) -> int:
        claims = self.claims(resource, {queue: more})
        return shares(self.total.get(resource, 0), claims)[queue]

    @cached_on_view
    def line(self, queue: str) -> list[Gang]:
        """Volcano tries them in this order, and whatever fits overtakes."""
        waiting = (each for each in self.gangs.get(queue, ()) if each.waits)
        return sorted(waiting, key=self.rank)

    def priority(self, group: VolcanoGroup) -> int:
        found = self.snapshot.get(PriorityClass, group.priority_class)
        return found.value if found else 0

    def rank(self, gang: Gang) -> tuple[list[float], float, str, str]:
        group = gang.group
        held = (n / self.total[name] for name, n in gang.allocated.items() if self.total.get(name))
        by_plugin = {
            "priority": -self.priority(group),
            "gang": gang.running >= group.minimum,
            "drf": max(held, default=0),
        }
        decided = [by_plugin[name] for name in self.settings.job_order if name in by_plugin]
        return decided, group.created or 0.0, group.uid, group.name

    @cached_on_view
    def _load(self, top: str) -> Load:
        queue = self.queues[top]
        below = [name for name, each in self.queues.items() if queue in self.ancestry(each)]
        load = _summed(each for name in below for each in self.gangs.get(name, ()))
        # The queue's status also counts pods that were not read.
        stated = queue.allocated if len(below) < 2 else {}
        return load._replace(allocated=larger(load.allocated, stated))

    def _parent(self, queue: VolcanoQueue) -> str:
        if not self.settings.hierarchy or queue.name == _ROOT:
            return ""
        return queue.parent or _ROOT

    @cached_on_view
    def _ceiling(self, name: str, resource: str) -> Ceiling:
        queue = self.queues[name]
        size = self.total.get(resource, 0) if self.snapshot.nodes else math.inf
        found = Ceiling(size, "cluster")
        for each in reversed(self.ancestry(queue)):
            if promised := sum(amount for _, amount in self._guaranteed_beside(each, resource)):
                found = Ceiling(max(found.amount - promised, 0), "guarantee")
            if (cap := self._capability(each, resource)) < found.amount or (
                cap == found.amount and each.name != _ROOT
            ):
                found = Ceiling(cap, "capability" if resource in each.capability else "unlisted")
        return found

    def _guaranteed_beside(self, queue: VolcanoQueue, resource: str) -> list[tuple[str, int]]:
        peers = (each for each in self.children(self._parent(queue)) if each is not queue)
        return [(each.name, n) for each in peers if (n := each.guarantee.get(resource))]

    def _capability(self, queue: VolcanoQueue, resource: str) -> float:
        listed = queue.capability
        if listed.get(resource) or (resource in listed and is_extended(resource)):
            return listed[resource]
        old = self.settings.caps_unlisted_resources
        return 0 if old and is_extended(resource) and any(map(is_extended, listed)) else math.inf


@cached_on_snapshot
def volcano_of(snapshot: Snapshot) -> Volcano:
    return Volcano(snapshot)


def amounts_of(pods: list[Pod]) -> Resources:
    return total([*(pod.held for pod in pods), {"pods": len(pods)}]) if pods else {}


def _summed(among: Iterable[Gang]) -> Load:
    gangs = list(among)
    return Load(
        allocated=total(each.allocated for each in gangs),
        elastic=total(subtract(each.allocated, each.group.min_resources) for each in gangs),
        reserved=total(each.reserved for each in gangs),
        pending=total(each.pending for each in gangs),
        holders=largest_first(each.entry(each.allocated) for each in gangs if each.allocated),
        reservers=largest_first(
            each.entry(each.reserved) for each in gangs if any(each.reserved.values())
        ),
    )
