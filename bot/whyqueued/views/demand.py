"""Work that still needs room, and the pool where it would run."""

from typing import NamedTuple

from whyqueued.diagnosis.pipeline import case_of, pool_of
from whyqueued.diagnosis.stages.waiting import waiting_since, waiting_work
from whyqueued.diagnosis.workloads.identity import owner_of, type_of
from whyqueued.model.quantities import count_gpus
from whyqueued.model.records import Ref
from whyqueued.views.filters import Sort
from whyqueued.views.site import Site


class Waiting(NamedTuple):
    ref: Ref
    uid: str
    since: float | None
    pool: str | None
    gpus: int
    """Of its pods that have no node yet."""


def waiting_in(site: Site) -> list[Waiting]:
    """That which the filters on work choose, hidden work too."""
    found = []
    for top in waiting_work(site.snapshot):
        case = case_of(site.snapshot, top, site.policy)
        workload, pods = case.workload, case.workload.pods
        owner, type = owner_of(site.policy, top, pods), type_of(site.policy, top, pods)
        if workload.needed and site.takes(Sort(top.namespace, owner, type, workload.gpus)):
            gpus = sum(
                pod_set.needed * count_gpus(pod_set.pod.shape.requests)
                for pod_set in workload.pod_sets
            )
            pool = site.bound_for.get((top.ref, top.uid))
            pool = pool if pool in site.pools.by_name else pool_of(case)
            found.append(Waiting(top.ref, top.uid, waiting_since(workload), pool, gpus))
    return found
