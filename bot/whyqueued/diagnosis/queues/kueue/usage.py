"""How much of a ClusterQueue is in use: for one Workload's line, for the whole queue, and after."""

from collections.abc import Callable, Container, Iterator, Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.queues.entries import HolderIndex, gpus_first, largest_first, subtract
from whyqueued.diagnosis.queues.kueue.eligibility import competes, is_active
from whyqueued.diagnosis.queues.kueue.flavors import Assignment
from whyqueued.diagnosis.queues.kueue.line import order_of
from whyqueued.diagnosis.queues.kueue.state import SYSTEM, Kueue, kueue_of
from whyqueued.diagnosis.queues.overview import Overview, QuotaRow
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.kueue import ClusterQueue, KueueWorkload, LocalQueue
from whyqueued.model.records import Record
from whyqueued.model.report import Line
from whyqueued.model.snapshot import Snapshot


def line_of(
    case: Case, kueue: Kueue, queue: ClusterQueue, workload: KueueWorkload, found: Assignment
) -> Line:
    order, holder_index = order_of(kueue, queue), HolderIndex(case.snapshot, case.policy)
    line = Line(
        system=SYSTEM,
        queue=queue.name,
        length=len(order.workloads),
        holders=holder_index.of_queue(kueue.holders(queue.name)),
    )
    if not workload.holds_quota and competes(kueue, queue, workload):
        index = order.index(workload)
        line = replace(
            line,
            position=index + 1,
            length=line.length + (not workload.name),
            ahead=() if case.simulated else holder_index.listed(order.first[:index]),
        )
    if (tightest := _tightest(kueue, queue, workload, found)) is None:
        return line
    return replace(
        line,
        resource=tightest[1],
        quota=kueue.ledger.ceiling(queue.name, *tightest),
        used=kueue.ledger.used(queue.name, *tightest),
        remaining=max(kueue.ledger.free(queue.name, *tightest), 0),
    )


def overviews(
    snapshot: Snapshot,
    holder_index: HolderIndex,
    name: str | None,
    within: Callable[[str], bool] | None,
) -> Iterator[Overview]:
    """People know their queue by its LocalQueue's name, so that finds it too."""
    local = [each for each in snapshot.all(LocalQueue) if not within or within(each.namespace)]
    reached = {q.cluster_queue for q in local if name in (None, q.name, q.cluster_queue)}
    for queue in snapshot.all(ClusterQueue):
        if queue.name in reached or (within is None and name in (None, queue.name)):
            yield _overview(kueue_of(snapshot), holder_index, queue)


def released(snapshot: Snapshot, ended: Sequence[Record]) -> list[ClusterQueue]:
    changed: dict[str, ClusterQueue] = {}
    for workload in (
        each for each in ended if isinstance(each, KueueWorkload) and each.holds_quota
    ):
        name = workload.reserved_in
        if queue := changed.get(name) or snapshot.get(ClusterQueue, name):
            left = {
                flavor: subtract(amounts, workload.usage.get(flavor, {}))
                for flavor, amounts in queue.reserved.items()
            }
            changed[name] = replace(queue, reserved=left)
    return list(changed.values())


def _tightest(
    kueue: Kueue, queue: ClusterQueue, workload: KueueWorkload, found: Assignment
) -> tuple[str, str] | None:
    """The flavor and resource that it lacks, else those of its GPUs."""
    if short := found.shortages:
        return short[-1].flavor, short[-1].resource
    asked = gpus_first({name for each in kueue.asks(workload) for name in each.requests or ()})
    sources: list[tuple[str, Container[str]]] = [*found.usage.items(), *queue.quotas.items()]
    return next(((flavor, name) for name in asked for flavor, has in sources if name in has), None)


def _overview(kueue: Kueue, holder_index: HolderIndex, queue: ClusterQueue) -> Overview:
    ledger, order = kueue.ledger, order_of(kueue, queue)
    aside = (w for w in kueue.waiting.get(queue.name, ()) if not competes(kueue, queue, w))
    return Overview(
        system=SYSTEM,
        name=queue.name,
        active=is_active(kueue, queue),
        strict=queue.strict,
        shares_with=queue.cohort or None,
        quotas=tuple(
            QuotaRow(
                resource=resource,
                flavor=flavor,
                quota=quotas[resource].nominal,
                used=ledger.used(queue.name, flavor, resource),
                remaining=max(ledger.free(queue.name, flavor, resource), 0),
            )
            for flavor, quotas in queue.quotas.items()
            for resource in gpus_first(quotas)
        ),
        line=tuple(
            holder_index.place(position, kueue.entry(each), each.priority)
            for position, each in enumerate(order.workloads, 1)
        ),
        set_aside=holder_index.listed(largest_first(map(kueue.entry, aside)), None),
        holders=holder_index.listed(kueue.holders(queue.name), None),
    )
