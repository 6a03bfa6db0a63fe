"""Places a workload's pods on a copy of the snapshot. Success is proof; failure is not."""

from collections.abc import Iterator, Sequence
from itertools import count, islice, repeat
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
    for role in sorted((each for each in roles if each.needed), key=_size, reverse=True):
        snapshot, done = _place_role(snapshot, role)
        placed += done
        if done < role.needed:
            left_over.append(role)
    return Placement(snapshot, placed, tuple(left_over))


def _place_role(snapshot: Snapshot, role: Role) -> tuple[Snapshot, int]:
    unplaced = _pods_of(role, snapshot)
    done = 0
    for _ in range(max(_NODE_VISITS // max(len(snapshot.nodes), 1), 16)):
        fit = fit_of(role.pod, snapshot)
        if not fit.fitting:
            break
        slots = zip(_slots(snapshot, fit), unplaced, strict=False)
        pods = [replace(pod, node=name) for name, pod in slots]
        taken = [r for each in fit.checks.values() if each.take for r in each.take(pods)]
        snapshot = snapshot.apply([*pods, *taken])
        done += len(pods)
        if done == role.needed:
            break
    return snapshot, done


def _slots(snapshot: Snapshot, fit: Fit) -> Iterator[str]:
    def spare(name: str) -> tuple[int, int]:
        free = snapshot.nodes[name].free
        return count_gpus(free), free.get("cpu", 0)

    if any(each.limit or not each.exact for each in fit.checks.values()):
        # Each copy changes where the next may go. The roomiest node keeps most ways open.
        yield max(fit.fitting, key=fit.room_on)
        return
    for name in sorted(fit.fitting, key=spare):
        yield from repeat(name, fit.room_on(name))


def _pods_of(role: Role, snapshot: Snapshot) -> Iterator[Pod]:
    yield from role.waiting
    # No real pod has a tilde in its name.
    names = (f"{role.name}~{index}" for index in count())
    unused = (name for name in names if not snapshot.get(Pod, name, role.pod.namespace))
    yield from (replace(role.pod, name=name, created=None) for name in islice(unused, role.missing))


def _size(role: Role) -> tuple[int, int, int]:
    requests = role.pod.shape.requests
    return count_gpus(requests), requests.get("cpu", 0), requests.get("memory", 0)
