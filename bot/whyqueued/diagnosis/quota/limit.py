"""One cap on one resource: a namespace's, a pool's, a person's or a queue's."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

from whyqueued.model.findings import Holder
from whyqueued.model.records import Ref

Scope = Literal["queue", "namespace", "pool", "personal"]


class Holding(NamedTuple):
    holder: Holder
    amount: int


@dataclass(frozen=True, kw_only=True)
class Limit:
    """As it stands in one snapshot, for one workload. `charge` and `release` derive another."""

    scope: Scope
    ref: Ref
    """The ResourceQuota, queue or pool that sets it."""
    name: str
    resource: str
    total: int
    used: int
    available: int
    """Less than `total - used` if others share the quota. Negative if the quota was lowered."""
    needed: int = 0
    """What the workload has yet to be charged."""
    find_holdings: Callable[[], Sequence[Holding]] = tuple
    """Put off until it is asked for, since it reads every pod or entry under the limit."""

    @property
    def enforced(self) -> bool:
        """Pool and personal quota are declared in our configuration, and stop nothing."""
        return self.scope in ("queue", "namespace")

    @property
    def remaining(self) -> int:
        return max(self.available, 0)

    @property
    def exceeded(self) -> bool:
        return self.needed > self.remaining

    @cached_property
    def holdings(self) -> Sequence[Holding]:
        """By top owner, the workload itself included."""
        return self.find_holdings()

    @property
    def holders(self) -> tuple[Holder, ...]:
        return tuple(each.holder for each in self.holdings)

    @property
    def held(self) -> Mapping[Ref, int]:
        return {each.holder.ref: each.amount for each in self.holdings}

    def charge(self, amount: int) -> Self:
        return replace(self, used=self.used + amount, available=self.available - amount)

    def release(self, owners: Collection[Ref]) -> Self:
        """Once these top owners have ended."""
        staying = [each for each in self.holdings if each.holder.ref not in owners]
        freed = sum(each.amount for each in self.holdings) - sum(each.amount for each in staying)
        return replace(self.charge(-freed), find_holdings=lambda: staying)
