"""The quotas that a workload draws on, side by side."""

from collections.abc import Iterator

from whyqueued.diagnosis.nodes.pools import Pool
from whyqueued.diagnosis.quota.pool_policy import personal_holders, personal_quota_of
from whyqueued.diagnosis.quota.resource_quota import charged_quotas
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.identity import owner_of
from whyqueued.model.quantities import is_accelerator, scaled, total
from whyqueued.model.report import Line, Quota

_ANY_GPU = "nvidia.com/gpu"


def quotas_of(case: Case, line: Line | None, pool: Pool | None) -> tuple[Quota, ...]:
    """Those that it would exceed first, then the tightest on GPUs."""
    needed = total(
        scaled(pod_set.pod.shape.requests, pod_set.missing) for pod_set in case.workload.pod_sets
    )

    def rank(quota: Quota) -> tuple[bool, bool, int]:
        enough = quota.remaining >= needed.get(quota.resource, 0)
        return enough, not is_accelerator(quota.resource), quota.remaining

    found = sorted([*_of_queue(line), *_of_namespace(case), *_of_pool(case, pool)], key=rank)
    relevant = (each for each in found if rank(each)[:2] != (True, True) or each.scope == "queue")
    return tuple(relevant if case.workload.gpus else found)


def _of_queue(line: Line | None) -> Iterator[Quota]:
    if line and line.resource and line.remaining is not None:
        yield Quota("queue", line.queue, line.resource, line.quota, line.used, line.remaining)


def _of_namespace(case: Case) -> Iterator[Quota]:
    for quota, name in charged_quotas(case):
        resource = name.removeprefix("requests.").removeprefix("limits.")
        yield _quota("namespace", quota.name, resource, quota.hard[name], quota.used.get(name, 0))


def _of_pool(case: Case, pool: Pool | None) -> Iterator[Quota]:
    if (
        pool is None
        or pool.declared is None
        or not case.workload.gpus
        or not case.snapshot.sees_all_pods
    ):
        return
    if (paid := pool.declared.quota_at(case.snapshot.now)) is not None:
        used = sum(case.snapshot.nodes[name].gpus_used for name in pool.nodes)
        yield _quota("pool", pool.name, _ANY_GPU, paid, used)
    owner = owner_of(case.policy, case.workload.top, case.workload.pods)
    if owner and (own := personal_quota_of(pool.declared, owner)) is not None:
        used = sum(each.gpus for each in personal_holders(case, pool, owner))
        yield _quota("personal", owner, _ANY_GPU, own, used)


def _quota(scope: str, name: str, resource: str, hard: int, used: int) -> Quota:
    return Quota(scope, name, resource, hard, used, max(hard - used, 0))
