"""The rules that operators declare for a pool. Kubernetes does not enforce them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from whyqueued.config.policy import Policy, PoolConfig
from whyqueued.diagnosis.nodes.pools import Pool, pools_of
from whyqueued.diagnosis.quota.limit import Holding, Limit
from whyqueued.diagnosis.scheduler.nearness import nearness
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.holders import holders_of
from whyqueued.diagnosis.workloads.identity import owner_of, type_of
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.caches import ByIdentity, cached_on_snapshot
from whyqueued.model.causes import Basis, Cause, Verdict
from whyqueued.model.findings import Fact, Finding, Holder, finding
from whyqueued.model.quantities import count_gpus
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot

_ANY_GPU = "nvidia.com/gpu"


class UserNotListed(Fact, frozen=True):
    pool: str
    owner: str


class TypeNotAllowed(Fact, frozen=True):
    pool: str
    type: str
    allowed: tuple[str, ...]


class OverPersonalQuota(Fact, frozen=True):
    pool: str
    owner: str
    quota: int
    needed: int
    holders: tuple[Holder, ...]


class OverPoolQuota(Fact, frozen=True, kw_only=True):
    pool: str
    quota: int
    used: int
    needed: int
    order: str | None = None
    order_quantity: int = 0
    expired: float | None = None


def target_pools(case: Case, pod_sets: Sequence[PodSet]) -> list[Pool]:
    """Where the work runs, or would: the likeliest pool first."""
    pools = pools_of(case.snapshot, case.policy)
    pod_set = main_pod_set(pod_sets)
    if pod_set is None:
        return []
    selected = pod_set.pod.shape.node_selector.items()
    for pool in pools.by_name.values():
        if pool.declared and pool.declared.selector and pool.declared.selector.items() <= selected:
            return [pool]
    nodes = [pod.node for pod in pod_set.placed]
    if not nodes and case.snapshot.nodes:
        near = nearness(pod_set.pod, case.snapshot)
        return pools.holding(near.fit.passing or near.groups[0].members)
    names = Counter(filter(None, map(pools.of_node.get, nodes)))
    return [pools.by_name[name] for name in sorted(names, key=lambda name: (-names[name], name))]


def main_pod_set(pod_sets: Sequence[PodSet]) -> PodSet | None:
    """The one that needs most, or has most if none waits."""
    return max(
        pod_sets,
        key=lambda pod_set: (
            bool(pod_set.needed),
            count_gpus(pod_set.pod.shape.requests),
            pod_set.wanted,
        ),
        default=None,
    )


def pool_policy(case: Case, pod_sets: Sequence[PodSet]) -> list[Finding]:
    """Nothing if any pool that it could run in would have it."""
    if not case.policy.pools or not case.workload.needed:
        return []
    verdicts = [list(objections(case, pool)) for pool in target_pools(case, pod_sets)]
    return min(verdicts, key=len, default=[])


def objections(case: Case, pool: Pool) -> Iterator[Finding]:
    rules, workload = pool.declared, case.workload
    if rules is None:
        return
    owner = owner_of(case.policy, workload.top, workload.pods)
    work_type = type_of(case.policy, workload.top, workload.pods)
    if owner and rules.users is not None and owner.lower() not in map(str.lower, rules.users):
        yield _configured(Cause.POOL_USER_NOT_AUTHORIZED, UserNotListed(pool.name, owner), pool)
    if rules.workload_types is not None and work_type not in rules.workload_types:
        fact = TypeNotAllowed(pool.name, work_type, rules.workload_types)
        yield _configured(Cause.POOL_WORKLOAD_TYPE_NOT_ALLOWED, fact, pool)
    for limit in pool_limits(case, pool):
        if limit.needed and limit.exceeded:
            over = _over_personal_quota if limit.scope == "personal" else _over_pool_quota
            yield over(case, pool, rules, limit)


def pool_limits(case: Case, pool: Pool) -> Iterator[Limit]:
    """The owner's allowance in the pool, and the pool's own quota."""
    rules, snapshot, workload = pool.declared, case.snapshot, case.workload
    if rules is None:
        return
    needed = sum(count_gpus(each.pod.shape.requests) * each.needed for each in workload.pod_sets)
    ref = Ref("Pool", "", pool.name)
    limit = partial(Limit, ref=ref, resource=_ANY_GPU, needed=needed)
    owner = owner_of(case.policy, workload.top, workload.pods)
    if owner and (quota := personal_quota_of(rules, owner)) is not None:
        own = _holdings(personal_holders(case, pool, owner))
        used = sum(each.amount for each in own)
        yield limit(
            scope="personal",
            name=owner,
            total=quota,
            used=used,
            available=quota - used,
            find_holdings=own.copy,
        )
    if (quota := rules.quota_at(snapshot.now)) is not None:
        used = _gpus_used(snapshot, ByIdentity(pool.nodes))
        yield limit(
            scope="pool",
            name=pool.name,
            total=quota,
            used=used,
            available=quota - used,
            find_holdings=lambda: _holdings(_pool_holders(case, pool)),
        )


def personal_quota_of(rules: PoolConfig, owner: str) -> int | None:
    quotas = {user.lower(): gpus for user, gpus in rules.personal_quotas.items()}
    return quotas.get(owner.lower(), quotas.get("*"))


def personal_holders(case: Case, pool: Pool, owner: str) -> tuple[Holder, ...]:
    holders = _pool_holders(case, pool)
    return tuple(each for each in holders if (each.owner or "").lower() == owner.lower())


def _pool_holders(case: Case, pool: Pool) -> list[Holder]:
    return _gpu_holders(case.snapshot, ByIdentity(case.policy), ByIdentity(pool.nodes))


@cached_on_snapshot
def _gpu_holders(
    snapshot: Snapshot, policy: ByIdentity[Policy], nodes: ByIdentity[tuple[str, ...]]
) -> list[Holder]:
    states = (snapshot.nodes[name] for name in nodes.value)
    pods = (p for state in states if state.gpus_used for p in state.pods if count_gpus(p.held))
    return holders_of(snapshot, policy.value, pods)


@cached_on_snapshot
def _gpus_used(snapshot: Snapshot, nodes: ByIdentity[tuple[str, ...]]) -> int:
    return sum(snapshot.nodes[name].gpus_used for name in nodes.value)


def _holdings(holders: Sequence[Holder]) -> list[Holding]:
    return [Holding(each, each.gpus) for each in holders]


def _over_personal_quota(case: Case, pool: Pool, rules: PoolConfig, limit: Limit) -> Finding:
    never = case.workload.gpus > limit.total
    fact = OverPersonalQuota(pool.name, limit.name, limit.total, limit.needed, limit.holders)
    verdict = Verdict.CHANGE_JOB if never else None
    return _configured(Cause.PERSONAL_QUOTA_EXCEEDED, fact, pool, verdict, never=never)


def _over_pool_quota(case: Case, pool: Pool, rules: PoolConfig, limit: Limit) -> Finding:
    now, quota, used, needed = case.snapshot.now, limit.total, limit.used, limit.needed
    never = case.workload.gpus > quota
    expired = [each for each in rules.orders if each.status_at(now) == "expired"]
    order = max(expired, key=lambda each: each.expires_at or 0.0, default=None)
    if order is None or quota == rules.quota:
        fact = OverPoolQuota(pool=pool.name, quota=quota, used=used, needed=needed)
        cause = Cause.QUEUE_QUOTA_TOO_SMALL if never else Cause.QUEUE_QUOTA_FULL
        return _configured(cause, fact, pool, never=never)
    fact = OverPoolQuota(
        pool=pool.name,
        quota=quota,
        used=used,
        needed=needed,
        order=order.id,
        order_quantity=order.quantity,
        expired=order.expires_at,
    )
    return _configured(Cause.ORDER_EXPIRED, fact, pool, never=never)


def _configured(
    cause: Cause, fact: Fact, pool: Pool, verdict: Verdict | None = None, *, never: bool = True
) -> Finding:
    culprit = Ref("Pool", "", pool.name)
    return finding(
        cause, fact, basis=Basis.CONFIGURED, verdict=verdict, never=never, culprit=culprit
    )
