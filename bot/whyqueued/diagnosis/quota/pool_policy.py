"""The rules that operators declare for a pool. Kubernetes does not enforce them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from whyqueued.config.policy import PoolConfig
from whyqueued.diagnosis.nodes.pools import Pool, pools_of
from whyqueued.diagnosis.scheduler.nearness import nearness
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.holders import holders_of
from whyqueued.diagnosis.workloads.identity import owner_of, type_of
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.causes import Basis, Cause, Verdict
from whyqueued.model.findings import Fact, Finding, Holder, finding
from whyqueued.model.quantities import count_gpus
from whyqueued.model.records import Ref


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
        nodes = near.fit.fitting or near.groups[0].nodes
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
    needed = sum(
        count_gpus(pod_set.pod.shape.requests) * pod_set.needed for pod_set in workload.pod_sets
    )
    if needed:
        yield from _personal_quota(case, pool, rules, owner, needed)
        yield from _pool_quota(case, pool, rules, needed)


def personal_quota_of(rules: PoolConfig, owner: str) -> int | None:
    quotas = {user.lower(): gpus for user, gpus in rules.personal_quotas.items()}
    return quotas.get(owner.lower(), quotas.get("*"))


def personal_holders(case: Case, pool: Pool, owner: str) -> tuple[Holder, ...]:
    snapshot = case.snapshot

    def compute() -> list[Holder]:
        states = (snapshot.nodes[name] for name in pool.nodes)
        pods = (p for state in states if state.gpus_used for p in state.pods if count_gpus(p.held))
        return holders_of(snapshot, case.policy, pods)

    holders = snapshot.memo(("gpu holders", pool.nodes, case.policy.owner_labels), compute)
    return tuple(each for each in holders if (each.owner or "").lower() == owner.lower())


def _personal_quota(
    case: Case, pool: Pool, rules: PoolConfig, owner: str | None, needed: int
) -> Iterator[Finding]:
    quota = personal_quota_of(rules, owner) if owner else None
    if owner is None or quota is None:
        return
    held = personal_holders(case, pool, owner)
    if sum(each.gpus for each in held) + needed > quota:
        never = case.workload.gpus > quota
        fact = OverPersonalQuota(pool.name, owner, quota, needed, held)
        verdict = Verdict.CHANGE_JOB if never else None
        yield _configured(Cause.PERSONAL_QUOTA_EXCEEDED, fact, pool, verdict, never=never)


def _pool_quota(case: Case, pool: Pool, rules: PoolConfig, needed: int) -> Iterator[Finding]:
    now = case.snapshot.now
    quota = rules.quota_at(now)
    used = sum(case.snapshot.nodes[name].gpus_used for name in pool.nodes)
    if quota is None or used + needed <= quota:
        return
    never = case.workload.gpus > quota
    expired = [each for each in rules.orders if each.status_at(now) == "expired"]
    order = max(expired, key=lambda each: each.expires_at or 0.0, default=None)
    if order is None or quota == rules.quota:
        fact = OverPoolQuota(pool=pool.name, quota=quota, used=used, needed=needed)
        cause = Cause.QUEUE_QUOTA_TOO_SMALL if never else Cause.QUEUE_QUOTA_FULL
        yield _configured(cause, fact, pool, never=never)
        return
    fact = OverPoolQuota(
        pool=pool.name,
        quota=quota,
        used=used,
        needed=needed,
        order=order.id,
        order_quantity=order.quantity,
        expired=order.expires_at,
    )
    yield _configured(Cause.ORDER_EXPIRED, fact, pool, never=never)


def _configured(
    cause: Cause, fact: Fact, pool: Pool, verdict: Verdict | None = None, *, never: bool = True
) -> Finding:
    culprit = Ref("Pool", "", pool.name)
    return finding(
        cause, fact, basis=Basis.CONFIGURED, verdict=verdict, never=never, culprit=culprit
    )
