"""Places a workload's pods on a copy of the snapshot. Success is proof; failure is not."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from whyqueued.diagnosis.fit import Fit, fit_of
from whyqueued.diagnosis.work import Role
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import count_gpus
from whyqueued.model.snapshot import Snapshot

# Placing pods one at a time costs a pass over the nodes each.
_NODE_VISITS = 200_000


class Placement(NamedTuple):
    snapshot: Snapshot
    placed: int
    left_over: tuple[Role, ...]


def all_fit(snapshot: Snapshot, roles: Sequence[Role]) -> bool:
    needing = [role for role in roles if role.needed]
    fits = [fit_of(role.pod, snapshot) for role in needing]
    if any(not fit.fitting for fit in fits):
        return False
    if len(needing) == 1 and needing[0].needed == 1:
        return True
    if len(needing) == 1 and fits[0].exact and fits[0].replicas is not None:
        return fits[0].replicas >= needing[0].needed
    return not pack(snapshot, needing).left_over


def place(snapshot: Snapshot, roles: Sequence[Role]) -> Snapshot | None:
    placement = pack(snapshot, roles)
    return None if placement.left_over else placement.snapshot


def pack(snapshot: Snapshot, roles: Sequence[Role]) -> Placement:
    """Largest pods first, each on the fullest node that takes it."""
    placed = 0
    left_over = []
    reserved = False
    for role in sorted((each for each in roles if each.needed), key=_size, reverse=True):
        fit = fit_of(role.pod, snapshot)
        most = role.needed
        if any(each.reserves for each in fit.checks.values()):
            # The snapshot will not show what these pods take, so only an exact count can be used.
            most = 0 if reserved else min(most, (fit.replicas or 0) if fit.exact else 1)
            reserved = True
        snapshot, count = _place_role(snapshot, role, most)
        placed += count
        if count < role.needed:
            left_over.append(role)
    return Placement(snapshot, placed, tuple(left_over))


def fullest_first(snapshot: Snapshot, names: Sequence[str]) -> list[str]:
    def spare(name: str) -> tuple[int, int]:
        free = snapshot.nodes[name].free
        return count_gpus(free), free.get("cpu", 0)

    return sorted(names, key=spare)


def _place_role(snapshot: Snapshot, role: Role, most: int) -> tuple[Snapshot, int]:
    pods = _pods_of(role)
    done = 0
    for _ in range(max(_NODE_VISITS // max(len(snapshot.nodes), 1), 16)):
        fit = fit_of(role.pod, snapshot)
        if done == most or not fit.fitting:
            break
        slots = list(islice(_slots(snapshot, fit), most - done))
        snapshot = snapshot.apply(replace(next(pods), node=name) for name in slots)
        done += len(slots)
    return snapshot, done


def _slots(snapshot: Snapshot, fit: Fit) -> Iterator[str]:
    names = fullest_first(snapshot, fit.fitting)
    if any(each.limit and not each.reserves for each in fit.checks.values()):
        # Each copy changes where the next may go. The roomiest node keeps most ways open.
        yield max(names, key=fit.room_on)
        return
    for name in names:
        yield from (name for _ in range(fit.room_on(name)))


def _pods_of(role: Role) -> Iterator[Pod]:
    yield from role.waiting
    for index in range(role.missing):
        # No real pod has a tilde in its name.
        yield replace(role.pod, name=f"{role.name}~{id(role)}~{index}")


def _size(role: Role) -> tuple[int, int, int]:
    requests = role.pod.shape.requests
    return count_gpus(requests), requests.get("cpu", 0), requests.get("memory", 0)
