"""What is taken at one step of a simulation: quota, and room in topology-aware flavors."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from whyqueued.diagnosis.queues.kueue.domains import Room, Spread, added, domains_of, room_for
from whyqueued.diagnosis.queues.kueue.ledger import Ledger
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.model.kueue import KueueWorkload, Usage, WorkloadPods

TopologyAsks = Mapping[str, Sequence[WorkloadPods]]
"""By flavor, the pod sets that need a domain in it."""


class Reservation(NamedTuple):
    queue: str
    usage: Usage
    room: Mapping[str, Room] = {}
    """By flavor."""


class Placement(NamedTuple):
    spreads: dict[str, Spread]
    """By pod set."""
    room: dict[str, Room]


class Occupancy(NamedTuple):
    """Never changed: `charged` derives another."""

    ledger: Ledger
    taken: Mapping[str, Room] = {}
    """By flavor, beyond what the snapshot has taken. Negative where work was evicted."""

    def charged(self, reservations: Iterable[Reservation], sign: int = 1) -> "Occupancy":
        if not (reservations := list(reservations)):
            return self
        taken = dict(self.taken)
        for each in reservations:
            for flavor, room in each.room.items():
                taken[flavor] = added(taken.get(flavor, {}), room, sign)
        return Occupancy(self.ledger.charged([each[:2] for each in reservations], sign), taken)

    def has_quota(self, queue: str, usage: Usage, *, borrowing: bool = True) -> bool:
        ledger = self.ledger
        return all(
            amount <= ledger.free(queue, flavor, name)
            and (borrowing or not ledger.borrows_with(queue, flavor, name, amount))
            for flavor, amounts in usage.items()
            for name, amount in amounts.items()
        )

    def has_room(self, kueue: Kueue, room: Mapping[str, Room]) -> bool:
        flavors = ((name, domains_of(kueue, name)) for name in room)
        return all(d.has(room[name], self.taken.get(name, {})) for name, d in flavors if d)

    def place(self, kueue: Kueue, asks: TopologyAsks, *, idle: bool = False) -> Placement | None:
        found = Placement({}, {})
        for flavor, sets in asks.items():
            domains, taken = domains_of(kueue, flavor), {} if idle else self.taken.get(flavor, {})
            spreads = domains.place(sets, taken, idle=idle) if domains else None
            if spreads is None:
                return None
            found.spreads.update(spreads)
            for pods in sets:
                room = room_for(pods, spreads[pods.name])
                found.room[flavor] = added(found.room.get(flavor, {}), room)
        return found


def reservation_of(kueue: Kueue, workload: KueueWorkload) -> Reservation:
    """For one that holds quota in the snapshot."""
    flavors = ((name, domains_of(kueue, name)) for name in workload.usage)
    room = {name: domains.held_by(kueue, workload) for name, domains in flavors if domains}
    return Reservation(workload.reserved_in, workload.usage, room)
