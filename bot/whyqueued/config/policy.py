"""What Kubernetes has no object for: pools, their rules and orders, owners and types of work."""

from datetime import UTC, date, datetime, time
from typing import Annotated, Literal

import msgspec

from whyqueued.config.section import Date, Duration, Section
from whyqueued.model.controllers import WorkType
from whyqueued.model.selectors import Toleration

_Count = Annotated[int, msgspec.Meta(ge=0)]


class Order(Section, frozen=True, kw_only=True):
    id: str
    quantity: _Count
    """GPUs."""
    status: Literal["active", "pending", "expired", "cancelled"] = "active"
    expires: Date | None = None
    """A date, which lasts to its end in UTC, or a time in ISO 8601."""

    def __post_init__(self) -> None:
        _ = self.expires_at

    @property
    def expires_at(self) -> float | None:
        if self.expires is None:
            return None
        if len(self.expires) <= len("2026-12-31"):
            return datetime.combine(date.fromisoformat(self.expires), time.max, UTC).timestamp()
        moment = datetime.fromisoformat(self.expires)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    def status_at(self, now: float) -> str:
        lapsed = self.expires_at is not None and self.expires_at <= now
        return "expired" if lapsed and self.status != "cancelled" else self.status


class PoolConfig(Section, frozen=True, kw_only=True):
    name: str
    selector: dict[str, str] = {}
    """Node labels. Without any, the rules apply to the pool that was found under this name."""
    cluster: str | None = None
    mode: Literal["shared", "dedicated"] = "shared"
    specification: str | None = None
    quota: _Count | None = None
    users: tuple[str, ...] | None = None
    personal_quotas: dict[str, _Count] = {}
    """GPUs by user; `*` stands for everyone else."""
    workload_types: tuple[WorkType, ...] | None = None
    orders: tuple[Order, ...] = ()

    def quota_at(self, now: float) -> int | None:
        """The GPUs that active orders pay for, no more than `quota`."""
        if not self.orders:
            return self.quota
        paid = sum(order.quantity for order in self.orders if order.status_at(now) == "active")
        return paid if self.quota is None else min(paid, self.quota)


class TypeRule(Section, frozen=True, kw_only=True):
    type: WorkType
    kind: str | None = None
    labels: dict[str, str] = {}


class TolerationRule(Section, frozen=True, kw_only=True):
    key: str
    value: str | None = None
    """Without one, any value."""
    effect: Literal["", "NoSchedule", "NoExecute"] = ""
    namespaces: tuple[str, ...] = ()
    """Without any, all."""

    def covers(self, namespace: str) -> bool:
        return not self.namespaces or namespace in self.namespaces

    @property
    def toleration(self) -> Toleration:
        operator = "Exists" if self.value is None else "Equal"
        return Toleration(self.key, operator, self.value or "", self.effect)


class AdmissionConfig(Section, frozen=True, kw_only=True):
    """What the cluster adds to a pod as it is made, where its pods do not show that."""

    extended_resource_toleration: bool | None = None
    """Whether a pod that asks for a GPU gets a toleration for the taint of the same name."""
    tolerations: tuple[TolerationRule, ...] = ()


class Policy(Section, frozen=True, kw_only=True):
    pools: tuple[PoolConfig, ...] = ()
    owner_labels: tuple[str, ...] = ("owner", "user")
    """Tried before the labels and annotations that operators are known to write."""
    workload_types: tuple[TypeRule, ...] = ()
    order_warning: Duration = "7d"
    admission: AdmissionConfig = AdmissionConfig()
