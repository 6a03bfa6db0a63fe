"""The quotas that a workload draws on, side by side."""

from collections.abc import Iterator

from whyqueued.diagnosis.nodes.pools import Pool
from whyqueued.diagnosis.quota.limit import Limit
from whyqueued.diagnosis.quota.pool_policy import pool_limits
from whyqueued.diagnosis.quota.resource_quota import namespace_limits
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.quantities import is_accelerator, scaled, total
from whyqueued.model.report import Line, Quota


def quotas_of(case: Case, line: Line | None, pool: Pool | None) -> tuple[Quota, ...]:
    """Those that it would exceed first, then the tightest on GPUs."""
    needed = total(
        scaled(pod_set.pod.shape.requests, pod_set.missing) for pod_set in case.workload.pod_sets
    )

    def rank(quota: Quota) -> tuple[bool, bool, int]:
        enough = quota.remaining >= needed.get(quota.resource, 0)
        return enough, not is_accelerator(quota.resource), quota.remaining

    limits = sorted(limits_of(case, pool), key=lambda each: each.scope == "personal")
    rows = (Quota(e.scope, e.name, e.resource, e.total, e.used, e.remaining) for e in limits)
    found = sorted([*_of_queue(line), *rows], key=rank)
    relevant = (each for each in found if rank(each)[:2] != (True, True) or each.scope == "queue")
    return tuple(relevant if case.workload.gpus else found)


def _of_queue(line: Line | None) -> Iterator[Quota]:
    if line and line.resource and line.remaining is not None:
        yield Quota("queue", line.queue, line.resource, line.quota, line.used, line.remaining)


def limits_of(case: Case, pool: Pool | None) -> list[Limit]:
    """Its namespace's and its pool's. `queues.limits` has its queue's."""
    counted = pool and case.workload.gpus and case.snapshot.sees_all_pods
    return [*namespace_limits(case), *(pool_limits(case, pool) if pool and counted else ())]
