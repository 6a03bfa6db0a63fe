"""What Kueue writes on a Workload when it gives or takes quota, and what it keeps for a head."""

from msgspec.structs import replace

from whyqueued.diagnosis.queues.kueue.domains import domains_of
from whyqueued.diagnosis.queues.kueue.heads import Head
from whyqueued.diagnosis.queues.kueue.ledger import Ledger
from whyqueued.diagnosis.queues.kueue.occupancy import Reservation
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.model.kueue import CheckState, KueueWorkload, WorkloadPods
from whyqueued.model.records import Condition


def admitted(kueue: Kueue, head: Head, cycle: int) -> KueueWorkload:
    """Its pod sets keep the counts that were asked for, as they do on the real object."""
    queue, workload, found = head

    def assigned(pods: WorkloadPods, given: WorkloadPods) -> WorkloadPods:
        spread = found.placement.spreads.get(pods.name, {}) if found.placement else {}
        by_host = any((d := domains_of(kueue, f)) and d.by_host for f in given.flavors.values())
        hosts = {path[-1]: n for path, n in spread.items()} if by_host else {}
        return replace(pods, flavors=given.flavors, hosts=hosts)

    checks = queue.checks_for(found.usage)
    # Later than all that the snapshot has, since the latest admitted is evicted first.
    since = kueue.snapshot.now + cycle / 1000
    reached = ("QuotaReserved",) if checks else ("QuotaReserved", "Admitted")
    return replace(
        workload,
        reserved_in=queue.name,
        usage=found.usage,
        pod_sets=tuple(map(assigned, workload.pod_sets, found.pod_sets)),
        checks=tuple(map(CheckState, checks)),
        conditions=tuple(Condition(each, "True", since=since) for each in reached),
    )


def requeued(workload: KueueWorkload) -> KueueWorkload:
    pod_sets = tuple(replace(p, flavors={}, hosts={}, requests=None) for p in workload.pod_sets)
    return replace(workload, reserved_in="", usage={}, pod_sets=pod_sets, checks=(), conditions=())


def kept_for(head: Head, ledger: Ledger) -> Reservation | None:
    """What a head that finds nobody to evict keeps from the heads after it, for one cycle.

    A queue that can always take its quota back has no need to keep any.
    """
    queue, _, found = head
    if not found.pod_sets or queue.preemption.reclaim == "Any":
        return None

    def kept(flavor: str, resource: str, amount: int) -> int:
        quota = ledger.quota(queue.name, flavor, resource)
        beyond = quota.borrowing_limit if found.borrowing else 0
        if beyond is None:
            return amount
        return max(
            min(amount, quota.nominal + beyond - ledger.used(queue.name, flavor, resource)), 0
        )

    usage = {f: {r: kept(f, r, n) for r, n in each.items()} for f, each in found.usage.items()}
    return Reservation(queue.name, usage, found.placement.room if found.placement else {})
