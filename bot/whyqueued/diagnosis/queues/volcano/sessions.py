"""Volcano's part in a simulation: its `enqueue` and `allocate` steps, until it is at rest."""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator
from functools import partial

from msgspec.structs import replace

from whyqueued.diagnosis.queues.entries import owners_of, subtract
from whyqueued.diagnosis.queues.gang import least
from whyqueued.diagnosis.queues.system import Admission, WasPlaced
from whyqueued.diagnosis.queues.volcano.shares import shares
from whyqueued.diagnosis.queues.volcano.state import Gang, Volcano, amounts_of, volcano_of
from whyqueued.diagnosis.queues.volcano.subject import own_group, unsubmitted, uses_volcano
from whyqueued.diagnosis.queues.volcano.tasks import required
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.caches import ByIdentity
from whyqueued.model.quantities import Resources, total
from whyqueued.model.records import OwnerRef
from whyqueued.model.snapshot import Snapshot
from whyqueued.model.volcano import VolcanoGroup, VolcanoQueue


def submit(case: Case) -> Snapshot:
    snapshot, workload, top = case.snapshot, case.workload, case.workload.top
    if not (case.draft and snapshot.namespaces(VolcanoQueue) and uses_volcano(workload)):
        return snapshot
    if own_group(case):
        return snapshot
    # No real group has a tilde in its name.
    entry = replace(
        unsubmitted(workload),
        name=f"{top.name}~{top.ref.kind}",
        min_resources=least(workload.pod_sets, workload.needed),
        owners=(OwnerRef(top.ref.kind, top.name, top.ref.group, top.uid),),
    )
    return snapshot.apply([entry])


def admit(snapshot: Snapshot, was_placed: WasPlaced) -> Iterator[Admission]:
    if not snapshot.namespaces(VolcanoGroup) or volcano_of(snapshot).settings.stopped:
        return
    sessions = _Sessions(volcano_of(snapshot))
    while True:
        # A group that is enqueued now has its pods in the next session.
        enqueued = sessions.enqueue()
        yield from sessions.allocate(was_placed)
        if not enqueued:
            return
        sessions.give_pods(enqueued)


class _Sessions:
    def __init__(self, volcano: Volcano) -> None:
        self._volcano, settings = volcano, volcano.settings
        loads = {name: volcano.load(queue) for name, queue in volcano.queues.items()}
        self._allocated = {name: Counter(each.allocated) for name, each in loads.items()}
        # What `enqueue` counts: every enqueued group's minimum, placed or not.
        self._promised = {
            name: Counter(total([subtract(each.allocated, each.elastic), each.reserved]))
            for name, each in loads.items()
        }
        self._booked = Counter(total([volcano.used, volcano.everything.reserved]))
        self._new_requests = {name: Counter[str]() for name in loads}
        self._shares: dict[str, dict[str, int]] = {}
        served = [
            name
            for name, queue in volcano.queues.items()
            if (queue.state == "Open" or settings.ignores_closed_queues)
            and not volcano.children(name)
        ]
        gangs = [gang for name in served for gang in volcano.line(name)]
        self._pending = [each for each in gangs if not each.group.enqueued]
        self._enqueued = [each for each in gangs if each.group.enqueued]
        self._without_room: set[Hashable] = set()

    def enqueue(self) -> list[Gang]:
        passed: list[Gang] = []
        refused: list[Gang] = []
        for gang in self._in_order(self._pending):
            (passed if self._enters(gang) else refused).append(gang)
        self._pending = refused
        return passed

    def give_pods(self, enqueued: list[Gang]) -> None:
        for gang in (each for each in enqueued if not each.pending):
            self._new_requests[gang.group.queue].update(gang.group.min_resources)
        self._enqueued += enqueued
        self._shares.clear()

    def allocate(self, was_placed: WasPlaced) -> Iterator[Admission]:
        """Room only shrinks, so a group that is passed over needs no second try."""
        gangs, self._enqueued = self._enqueued, []
        for gang in self._in_order(gangs):
            group, waiting = gang.group, [pod for pod in gang.members if pod.unplaced]
            if any(pod.shape.gates for pod in waiting):
                continue
            minimum = max(group.minimum - gang.running, 1) if self._volcano.settings.gangs else 1
            needs = amounts_of(waiting[:minimum]) or group.min_resources
            alike = (minimum, *(ByIdentity(pod.shape) for pod in waiting))
            if (waiting and alike in self._without_room) or not self._within_quota(gang, needs):
                continue
            taken = gang.pending or group.min_resources
            admission = Admission(
                entry=replace(group, phase="Running"),
                owners=owners_of(self._volcano.snapshot, group, gang.members),
                apply=partial(_running, group, taken),
                pods=tuple(waiting),
                gang_minimum=minimum,
                required=partial(required, gang),
            )
            yield admission
            if not was_placed(admission):
                self._without_room.add(alike)
                continue
            for queue in self._ancestry(gang):
                self._allocated[queue.name].update(taken)

    def _in_order(self, gangs: list[Gang]) -> Iterator[Gang]:
        """The queue is chosen anew for each, since every placement changes its share."""
        lines: dict[str, deque[Gang]] = {}
        for gang in sorted(gangs, key=self._volcano.rank):
            lines.setdefault(gang.group.queue, deque()).append(gang)
        while lines:
            name = min(lines, key=self._queue_rank)
            yield lines[name].popleft()
            if not lines[name]:
                del lines[name]

    def _queue_rank(self, name: str) -> tuple[int, float, float, str]:
        queue = self._volcano.queues[name]
        held = ((n, self._deserved(queue, each)) for each, n in self._allocated[name].items())
        share = max((n / most if most else 1 for n, most in held if n), default=0)
        return -queue.priority, share, queue.created or 0.0, queue.uid

    def _enters(self, gang: Gang) -> bool:
        volcano, minimum = self._volcano, gang.group.min_resources
        factor = volcano.settings.overcommit if volcano.snapshot.nodes else None
        if factor and _exceeds(minimum, self._booked, lambda r: factor * volcano.total.get(r, 0)):
            return False
        queues = self._ancestry(gang)
        if volcano.settings.limits_at_enqueue and any(
            _exceeds(minimum, self._promised[q.name], partial(self._ceiling, q)) for q in queues
        ):
            return False
        for counted in (self._booked, *(self._promised[each.name] for each in queues)):
            counted.update(minimum)
        return True

    def _within_quota(self, gang: Gang, needs: Resources) -> bool:
        return not self._volcano.settings.limits_queues or not any(
            _exceeds(needs, self._allocated[each.name], partial(self._deserved, each))
            for each in self._ancestry(gang)
        )

    def _deserved(self, queue: VolcanoQueue, resource: str) -> float:
        volcano = self._volcano
        if not volcano.settings.weighted or not volcano.snapshot.nodes or resource == "pods":
            return self._ceiling(queue, resource)
        if resource not in self._shares:
            more = {name: each[resource] for name, each in self._new_requests.items()}
            claims = volcano.claims(resource, more)
            self._shares[resource] = shares(volcano.total.get(resource, 0), claims)
        return self._shares[resource][queue.name]

    def _ceiling(self, queue: VolcanoQueue, resource: str) -> float:
        return self._volcano.ceiling(queue, resource).amount

    def _ancestry(self, gang: Gang) -> list[VolcanoQueue]:
        return self._volcano.ancestry(self._volcano.queues[gang.group.queue])


def _exceeds(needs: Resources, used: Counter[str], limit: Callable[[str], float]) -> bool:
    return any(amount and amount + used[name] > limit(name) for name, amount in needs.items())


def _running(group: VolcanoGroup, taken: Resources, snapshot: Snapshot) -> Snapshot:
    """The queue's status carries the charge, since simulated pods name no group."""
    queue = snapshot.get(VolcanoQueue, group.queue)
    assert queue
    allocated = total([volcano_of(snapshot).load(queue).allocated, taken])
    return snapshot.apply([replace(group, phase="Running"), replace(queue, allocated=allocated)])
