"""Kueue's quota as the limits of one workload, and as the tree that a forecast steps over."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

from whyqueued.diagnosis.queues.entries import HolderIndex, owners_of
from whyqueued.diagnosis.queues.kueue.alike import Alike
from whyqueued.diagnosis.queues.kueue.eligibility import is_active
from whyqueued.diagnosis.queues.kueue.flavors import attempt, misfit
from whyqueued.diagnosis.queues.kueue.line import order_of
from whyqueued.diagnosis.queues.kueue.sharing import users
from whyqueued.diagnosis.queues.kueue.state import SYSTEM, Kueue, kueue_of
from whyqueued.diagnosis.queues.kueue.subject import subject_of
from whyqueued.diagnosis.queues.quota_tree import GpuQuota, QueueEntry, QuotaNode, QuotaTree
from whyqueued.diagnosis.queues.view import cached_on_view
from whyqueued.diagnosis.quota.limit import Holding, Limit
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.caches import ByIdentity
from whyqueued.model.kueue import ClusterQueue, Cohort, KueueWorkload, QuotaOwner
from whyqueued.model.quantities import count_gpus, is_accelerator


def limits(case: Case) -> Iterator[Limit]:
    """For each resource, in the flavor that it holds or is nearest to getting."""
    kueue = kueue_of(case.snapshot)
    workload = subject_of(case, kueue)
    if workload is None or (queue := kueue.cluster_queue(workload)) is None:
        return
    usage = workload.usage if workload.holds_quota else attempt(kueue, queue, workload).usage
    for flavor, amounts in usage.items():
        for resource, amount in amounts.items():
            where = queue.name, flavor, resource
            yield Limit(
                scope="queue",
                ref=queue.ref,
                name=queue.name,
                resource=resource,
                total=kueue.ledger.ceiling(*where),
                used=kueue.ledger.used(*where),
                available=kueue.ledger.free(*where),
                needed=0 if workload.holds_quota else amount,
                find_holdings=partial(_holdings, case, kueue, *where),
            )


def _holdings(case: Case, kueue: Kueue, queue: str, flavor: str, resource: str) -> list[Holding]:
    using = users(kueue, queue, flavor, resource)
    return HolderIndex(case.snapshot, case.policy).holdings(using.own + using.others, resource)


@cached_on_view
def quota_tree(kueue: Kueue) -> QuotaTree:
    ledger, queues = kueue.idle, list(kueue.snapshot.all(ClusterQueue))
    nodes, entries = {}, {}
    for queue in queues:
        for name in ledger.path(queue.name)[1:]:
            cohort = kueue.snapshot.get(Cohort, name[1:]) or Cohort(name=name)
            nodes[name] = QuotaNode(name, ledger.parent(name), _gpu_quotas(cohort))
        nodes[queue.name] = QuotaNode(
            queue.name,
            ledger.parent(queue.name),
            _gpu_quotas(queue),
            strict=queue.strict,
            active=is_active(kueue, queue),
        )
        line = chain(kueue.holding.get(queue.name, ()), order_of(kueue, queue).workloads)
        entries[queue.name] = tuple(_entry(kueue, queue, each) for each in line)
    flavors = {f: kueue.flavor(f).node_labels for node in nodes.values() for f in node.quotas}
    return QuotaTree(SYSTEM, nodes, flavors, entries)


def usable_flavors(kueue: Kueue, queue: ClusterQueue, workload: KueueWorkload) -> tuple[str, ...]:
    return _usable_flavors(kueue, ByIdentity(queue), Alike(workload))


@cached_on_view
def _usable_flavors(kueue: Kueue, queue: ByIdentity[ClusterQueue], like: Alike) -> tuple[str, ...]:
    asks = [each for each in kueue.asks(like.workload) if count_gpus(each.requests or {})]
    flavors = map(kueue.flavor, _gpu_quotas(queue.value))
    return tuple(f.name for f in flavors if not any(misfit(kueue, queue.value, f, p) for p in asks))


def _gpu_quotas(owner: QuotaOwner) -> dict[str, GpuQuota]:
    """Of several kinds of GPU in one flavor, the one with most quota."""
    found = {}
    for flavor, quotas in owner.quotas.items():
        if gpus := [each for name, each in quotas.items() if is_accelerator(name)]:
            most = max(gpus, key=lambda each: each.nominal)
            found[flavor] = GpuQuota(most.nominal, most.borrowing_limit, most.lending_limit)
    return found


def _entry(kueue: Kueue, queue: ClusterQueue, workload: KueueWorkload) -> QueueEntry:
    entry = kueue.entry(workload)
    return QueueEntry(
        owner=owners_of(kueue.snapshot, workload)[0],
        gpus=count_gpus(entry.amounts),
        priority=workload.priority,
        admitted=workload.holds_quota,
        flavor=next((name for name, held in workload.usage.items() if count_gpus(held)), None),
        flavors=usable_flavors(kueue, queue, workload),
        queued=kueue.age(workload),
        since=entry.since if workload.holds_quota else None,
    )
