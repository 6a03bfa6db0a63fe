"""Kueue's quota arithmetic, over ClusterQueues and their nested cohorts."""

from collections.abc import Iterable, Iterator
from copy import copy
from typing import NamedTuple

from whyqueued.model.kueue import Cohort, Quota, QuotaOwner, Usage

FlavorResource = tuple[str, str]

_NO_QUOTA = Quota()
_MAX_DEPTH = 64


class Share(NamedTuple):
    """What a queue or cohort borrows, as fair sharing compares it. The larger is the greedier."""

    weightless: bool = False
    """It borrows with a weight of zero, and so yields to all others."""
    ratio: float = 0.0


class Ledger:
    """Never changed: `charged` derives another. Amounts are per flavor and resource."""

    def __init__(self, owners: Iterable[QuotaOwner]) -> None:
        by_key = {_key(owner): owner for owner in owners}
        self._quotas = {key: owner.quotas for key, owner in by_key.items()}
        self._weights = {key: owner.weight for key, owner in by_key.items()}
        self._parent = {key: f"/{each.cohort}" for key, each in by_key.items() if each.cohort}
        self.looped = {key for key in self._parent if self._loops(key)}
        """Those whose cohorts are their own ancestors. They share nothing."""
        for key in self.looped:
            del self._parent[key]
        self._children: dict[str, list[str]] = {}
        for key, parent in self._parent.items():
            self._children.setdefault(parent, []).append(key)
        self._pools: dict[tuple[str, str, str], int] = {}
        self._heights: dict[str, int] = {}
        self._lendable: dict[str, dict[str, int]] = {}
        self._used: dict[tuple[str, str, str], int] = {}
        self._free: dict[tuple[str, str, str], int] = {}

    def charged(self, usages: Iterable[tuple[str, Usage]], sign: int = 1) -> "Ledger":
        changed = copy(self)
        changed._used, changed._free = dict(self._used), {}
        for queue, usage in usages:
            for flavor, amounts in usage.items():
                for resource, amount in amounts.items():
                    changed._add(queue, flavor, resource, sign * amount)
        return changed

    def root(self, queue: str) -> str:
        return list(self._upward(queue))[-1]

    def parent(self, owner: str) -> str | None:
        return self._parent.get(owner)

    def children(self, owner: str) -> list[str]:
        return self._children.get(owner, [])

    def path(self, owner: str) -> list[str]:
        """The owner, then each cohort above it."""
        return list(self._upward(owner))

    def borrows_with(self, owner: str, flavor: str, resource: str, more: int = 0) -> bool:
        return self.used(owner, flavor, resource) + more > self._pool(owner, flavor, resource)

    def borrows_any(self, owner: str, among: Iterable[FlavorResource]) -> bool:
        return any(self.borrows_with(owner, *each) for each in among)

    def passed_up(self, owner: str, flavor: str, resource: str, amount: int) -> int:
        """The part of a request that quota which the owner never lends cannot cover."""
        own = self._kept(owner, flavor, resource) - self.used(owner, flavor, resource)
        return max(amount - max(own, 0), 0)

    def borrowing_height(self, queue: str, flavor: str, resource: str, n: int) -> tuple[int, bool]:
        """How far up the tree a request must borrow, and whether that stops short of the root."""
        for owner in self._upward(queue):
            if not self.borrows_with(owner, flavor, resource, n):
                return self._height(owner), owner in self._parent
            n = self.passed_up(owner, flavor, resource, n)
        return self._height(owner), False

    def share(self, owner: str) -> Share:
        """The largest part that it borrows of any resource that its cohort could lend."""
        if owner not in self._parent:
            return Share()
        borrowed: dict[str, int] = {}
        for flavor, resource in self._covered(owner):
            borrowed[resource] = borrowed.get(resource, 0) + self.borrowed(owner, flavor, resource)
        lendable = self._lendable_by(self._parent[owner])
        ratio = max((n / lendable[r] for r, n in borrowed.items() if lendable.get(r)), default=0.0)
        weight = self._weights.get(owner, 1.0)
        return Share(False, ratio / weight) if weight else Share(bool(ratio), ratio)

    def borrows_at_all(self, owner: str) -> bool:
        return owner in self._parent and self.borrows_any(owner, self._covered(owner))

    def quota(self, owner: str, flavor: str, resource: str) -> Quota:
        return self._quotas.get(owner, {}).get(flavor, {}).get(resource, _NO_QUOTA)

    def used(self, owner: str, flavor: str, resource: str) -> int:
        return self._used.get((owner, flavor, resource), 0)

    def borrowed(self, queue: str, flavor: str, resource: str) -> int:
        return max(self.used(queue, flavor, resource) - self._pool(queue, flavor, resource), 0)

    def ceiling(self, owner: str, flavor: str, resource: str) -> int:
        """The most it could use if nothing else ran."""
        pool = self._pool(owner, flavor, resource)
        if owner not in self._parent:
            return pool
        lent = self.ceiling(self._parent[owner], flavor, resource)
        most = self._kept(owner, flavor, resource) + lent
        limit = self.quota(owner, flavor, resource).borrowing_limit
        return most if limit is None else min(most, pool + limit)

    def free(self, owner: str, flavor: str, resource: str) -> int:
        """Negative when quota was lowered below what is in use."""
        if (key := (owner, flavor, resource)) not in self._free:
            self._free[key] = self._left(*key)
        return self._free[key]

    def _left(self, owner: str, flavor: str, resource: str) -> int:
        pool, used = self._pool(owner, flavor, resource), self.used(owner, flavor, resource)
        if owner not in self._parent:
            return pool - used
        shared = self.free(self._parent[owner], flavor, resource)
        most = max(self._kept(owner, flavor, resource) - used, 0) + shared
        limit = self.quota(owner, flavor, resource).borrowing_limit
        return most if limit is None else min(most, pool + limit - used)

    def _height(self, owner: str) -> int:
        if owner not in self._heights:
            below = map(self._height, self.children(owner))
            self._heights[owner] = max(below, default=-1) + 1
        return self._heights[owner]

    def _covered(self, owner: str) -> set[FlavorResource]:
        own = {(flavor, r) for flavor, each in self._quotas.get(owner, {}).items() for r in each}
        return own.union(*map(self._covered, self.children(owner)))

    def _lendable_by(self, cohort: str) -> dict[str, int]:
        if cohort not in self._lendable:
            amounts: dict[str, int] = {}
            for flavor, name in self._covered(self.root(cohort)):
                amounts[name] = amounts.get(name, 0) + self.ceiling(cohort, flavor, name)
            self._lendable[cohort] = amounts
        return self._lendable[cohort]

    def _add(self, queue: str, flavor: str, resource: str, amount: int) -> None:
        for owner in self._upward(queue):
            before, kept = self.used(owner, flavor, resource), self._kept(owner, flavor, resource)
            after = self._used[owner, flavor, resource] = max(before + amount, 0)
            amount = max(after - kept, 0) - max(before - kept, 0)

    def _pool(self, owner: str, flavor: str, resource: str) -> int:
        key = (owner, flavor, resource)
        if key not in self._pools:
            self._pools[key] = self.quota(*key).nominal + sum(
                self._pool(child, flavor, resource) - self._kept(child, flavor, resource)
                for child in self._children.get(owner, ())
            )
        return self._pools[key]

    def _kept(self, owner: str, flavor: str, resource: str) -> int:
        limit = self.quota(owner, flavor, resource).lending_limit
        return 0 if limit is None else max(self._pool(owner, flavor, resource) - limit, 0)

    def _upward(self, owner: str) -> Iterator[str]:
        yield owner
        while owner in self._parent:
            owner = self._parent[owner]
            yield owner

    def _loops(self, key: str) -> bool:
        return any(depth > _MAX_DEPTH for depth, _ in enumerate(self._upward(key)))


def _key(owner: QuotaOwner) -> str:
    """A cohort may have a queue's name, and no name holds a slash."""
    return f"/{owner.name}" if isinstance(owner, Cohort) else owner.name
