"""Quotas raised and pool rules changed, by an administrator."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from whyqueued.config.policy import PoolConfig
from whyqueued.diagnosis.fixes.trial import Trial
from whyqueued.diagnosis.quota.pool_policy import (
    OverPersonalQuota,
    OverPoolQuota,
    TypeNotAllowed,
    UserNotListed,
)
from whyqueued.diagnosis.quota.resource_quota import OverNamespaceQuota
from whyqueued.diagnosis.workloads import kubectl
from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.model.admission import ResourceQuota
from whyqueued.model.controllers import WorkType
from whyqueued.model.findings import Fact
from whyqueued.model.quantities import Resources, format_amount
from whyqueued.model.records import Ref
from whyqueued.model.report import StepKind


class RaiseNamespaceQuota(Fact, frozen=True):
    quota: str
    before: Resources
    after: Resources


class RaiseGpuQuota(Fact, frozen=True):
    pool: str
    owner: str | None
    """`None` for the pool's own quota."""
    before: int
    after: int


class RenewOrder(Fact, frozen=True):
    pool: str
    order: str
    quantity: int


class AuthorizeUser(Fact, frozen=True):
    pool: str
    owner: str


class AllowWorkType(Fact, frozen=True):
    pool: str
    type: str


def permissions(trial: Trial) -> Iterator[Trial]:
    """Each of these rules must give way, so they are tried together."""
    over = list(trial.facts(OverNamespaceQuota))
    quotas = dict.fromkeys(each.quota for each in over)
    namespace = trial.case.workload.namespace
    steps = [_raise_quota([e for e in over if e.quota == name], namespace) for name in quotas]
    steps += filter(None, (_pool_remedy(each.fact) for each in trial.found.findings))
    if steps:
        yield trial.then(*steps)


def _raise_quota(over: list[OverNamespaceQuota], namespace: str) -> Remedy:
    fact = RaiseNamespaceQuota(
        over[0].quota,
        {each.resource: each.hard for each in over},
        {each.resource: each.used + each.needed for each in over},
    )

    def apply(case: Case) -> Case:
        quotas = case.snapshot.all(ResourceQuota, case.workload.namespace)
        named = (each for each in quotas if each.name == fact.quota)
        return case.with_objects(replace(each, hard=each.hard | fact.after) for each in named)

    quota = Ref(ResourceQuota.KIND, namespace, fact.quota)
    hard = {name: format_amount(_resource(name), n) for name, n in fact.after.items()}
    return Remedy(
        fact=fact,
        who="admin",
        apply=apply,
        burden=5,
        kind="quota",
        targets=(quota,),
        commands=(kubectl.patch(quota, {"spec": {"hard": hard}}),),
    )


def _resource(limit: str) -> str:
    return limit.removeprefix("requests.").removeprefix("limits.")


def _pool_remedy(broken: Fact) -> Remedy | None:
    match broken:
        case UserNotListed(pool, owner):
            return _in_pool(
                pool,
                AuthorizeUser(pool, owner),
                lambda rules: replace(rules, users=(*(rules.users or ()), owner)),
            )
        case TypeNotAllowed(pool, kind):
            types = (*map(WorkType, broken.allowed), WorkType(kind))
            return _in_pool(
                pool, AllowWorkType(pool, kind), lambda rules: replace(rules, workload_types=types)
            )
        case OverPersonalQuota(pool, owner, quota, needed, holders):
            raised = {owner: sum(each.gpus for each in holders) + needed}
            return _in_pool(
                pool,
                RaiseGpuQuota(pool, owner, quota, raised[owner]),
                lambda rules: replace(rules, personal_quotas=rules.personal_quotas | raised),
            )
        case OverPoolQuota(pool=pool, order=str(order)):
            renewal = RenewOrder(pool, order, broken.order_quantity)
            return _in_pool(pool, renewal, lambda rules: _renewed(rules, order))
        case OverPoolQuota(pool=pool):
            enough = broken.used + broken.needed
            return _in_pool(
                pool,
                RaiseGpuQuota(pool, None, broken.quota, enough),
                lambda rules: replace(rules, quota=enough, orders=()),
            )
    return None


def _renewed(rules: PoolConfig, order: str) -> PoolConfig:
    orders = (
        replace(each, status="active", expires=None) if each.id == order else each
        for each in rules.orders
    )
    return replace(rules, orders=tuple(orders))


def _in_pool(pool: str, fact: Fact, change: Callable[[PoolConfig], PoolConfig]) -> Remedy:
    def apply(case: Case) -> Case:
        pools = tuple(change(each) if each.name == pool else each for each in case.policy.pools)
        return replace(case, policy=replace(case.policy, pools=pools))

    # These rules are in our own configuration, so no kubectl command changes them.
    kind: StepKind = "quota" if isinstance(fact, RaiseGpuQuota | RenewOrder) else "other"
    targets = (Ref("Pool", "", pool),)
    return Remedy(fact=fact, who="admin", apply=apply, burden=5, kind=kind, targets=targets)
