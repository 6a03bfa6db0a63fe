"""What a reader should know beside the blockers."""

from collections.abc import Iterator

from whyqueued.config.section import seconds
from whyqueued.diagnosis.nodes.pools import pools_of
from whyqueued.diagnosis.queues.kueue.notes import bypassed_queues
from whyqueued.diagnosis.report.gpu_sharing import sharing_notes
from whyqueued.diagnosis.report.other_nodes import kept_by_daemons, next_nearest
from whyqueued.diagnosis.report.priority import why_no_preemption
from whyqueued.diagnosis.scheduler.filters.resources import NodeTooSmall
from whyqueued.diagnosis.stages.waiting import YOUNG_SECONDS
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.outdated_pods import outdated_pod
from whyqueued.diagnosis.workloads.suspicious_requests import (
    Unwritten,
    tiny_amounts,
    unwritten_values,
)
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.causes import Cause, Stage, Trait
from whyqueued.model.findings import Fact
from whyqueued.model.report import Report


class Young(Fact, frozen=True):
    age: float


class OrderExpiring(Fact, frozen=True):
    pool: str
    order: str
    quantity: int
    expires: float


def notes(case: Case, report: Report, pod_set: PodSet | None) -> Iterator[Fact]:
    main, since = report.findings[0], report.workload.waiting_since
    said = [each.fact for each in report.findings]
    for each in case.workload.pod_sets:
        yield from (tiny for tiny in tiny_amounts(each.pod.shape) if tiny not in said)
    if concerned := next(
        (each for each in case.workload.pod_sets if each.name == main.role), pod_set
    ):
        yield from (each for each in unwritten_values(case, concerned) if _matters(each, report))
        yield from sharing_notes(concerned.pod, case.snapshot)
    placing = [f for f in report.findings if f.nodes and f.stage is Stage.SCHEDULING]
    if pod_set and placing:
        yield from kept_by_daemons(case, placing)
        if main.cause is not Cause.PREEMPTION_IN_PROGRESS:
            yield from next_nearest(case, pod_set, report.findings)
        if main.cause.has(Trait.NO_ROOM):
            yield from why_no_preemption((concerned or pod_set).pod, case.snapshot)
    if case.draft and report.line is None:
        yield from bypassed_queues(case)
    if outdated := outdated_pod(case.workload):
        yield outdated
    yield from _expiring_orders(case, report.workload.pool)
    if since is not None and report.now - since < YOUNG_SECONDS:
        yield Young(report.now - since)


def _matters(value: Unwritten, report: Report) -> bool:
    """Where a value came from is worth saying only when that value is in the way."""
    facts = [getattr(each.fact, "free", each.fact) for each in report.findings]
    too_large = {fact.resource for fact in facts if isinstance(fact, NodeTooSmall)}
    short = {getattr(fact, "resource", "").split(".")[-1] for fact in facts} - {""}
    causes = {each.cause for each in report.findings}
    match value.origin:
        case "selector":
            return Cause.NODE_SELECTOR_MISMATCH in causes
        case "cores":
            return "cpu" in too_large
        case "hostNetwork":
            return Cause.HOST_PORT_CONFLICT in causes
        case "container" if report.findings[0].stage is Stage.STARTUP:
            return True
        case "container" | "RuntimeClass":
            return not short.isdisjoint({"cpu", "memory"})
    return value.resource.split(".")[-1] in short


def _expiring_orders(case: Case, pool: str | None) -> Iterator[OrderExpiring]:
    if pool is None:
        return
    now, rules = case.snapshot.now, pools_of(case.snapshot, case.policy).by_name[pool].declared
    for order in rules.orders if rules else ():
        expires = order.expires_at
        soon = expires is not None and expires - now <= seconds(case.policy.order_warning)
        if expires and soon and order.status_at(now) == "active":
            yield OrderExpiring(pool, order.id, order.quantity, expires)
