"""The seven parts that support asks for. A part that cannot be known says why."""

from itertools import chain, islice

from whyqueued.config.policy import Order
from whyqueued.diagnosis.nodes.pools import Pool, gpus_on, specification
from whyqueued.diagnosis.scheduler.claimed_gpus import with_nodes_counted
from whyqueued.diagnosis.scheduler.messages import scheduler_said
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.holders import holders_of, with_utilization
from whyqueued.model.caches import cached_on_nodes, cached_on_snapshot
from whyqueued.model.causes import Cause, Stage
from whyqueued.model.controllers import Controller
from whyqueued.model.findings import Fact, Holder, Quote
from whyqueued.model.insights import Insights
from whyqueued.model.node_sets import NodeSet
from whyqueued.model.node_tables import node_partition
from whyqueued.model.nodes import NodeState
from whyqueued.model.quantities import count_gpus
from whyqueued.model.records import Ref, Value
from whyqueued.model.report import PoolGpus, Quota, Report, RoleStatus
from whyqueued.model.snapshot import Snapshot

_NODES_SURVEYED = 100
_OBJECTS_SURVEYED = 200
_EVENTS_KEPT = 100
_MESSAGES_KEPT = 5


class WorkloadEvidence(Fact, frozen=True):
    workload: Ref
    type: str | None
    owner: str | None
    created: float | None


class PlaceEvidence(Fact, frozen=True):
    region: str | None
    cluster: str | None
    pool: str | None
    mode: str | None
    specifications: tuple[str, ...]
    roles: tuple[RoleStatus, ...]


class StatusEvidence(Fact, frozen=True):
    stage: Stage
    cause: Cause
    status: str
    waiting_since: float | None
    roles: tuple[RoleStatus, ...]
    messages: tuple[Quote, ...]


class CapacityEvidence(Fact, frozen=True, kw_only=True):
    pool: str | None
    nodes: int | None = None
    quota: int | None = None
    total: int | None = None
    used: int | None = None
    free: int | None = None
    unavailable: int | None = None
    unavailable_by_reason: dict[str, int] = {}
    quotas: tuple[Quota, ...]


class TasksEvidence(Fact, frozen=True, kw_only=True):
    pool: str | None
    tasks: tuple[Holder, ...] = ()
    nodes_surveyed: int = 0
    nodes: int = 0
    all_pods_read: bool = True
    utilization_unknown: str | None = None


class RulesEvidence(Fact, frozen=True, kw_only=True):
    pool: str | None
    declared: bool = False
    users: tuple[str, ...] | None = None
    personal_quotas: dict[str, int] | None = None
    workload_types: tuple[str, ...] | None = None


class OrderStatus(Value, frozen=True):
    id: str
    quantity: int
    status: str
    expires: float | None


class OrdersEvidence(Fact, frozen=True):
    pool: str | None
    orders: tuple[OrderStatus, ...]


def evidence(case: Case, report: Report, pool: Pool | None, insights: Insights) -> tuple[Fact, ...]:
    work, rules = report.workload, pool.declared if pool else None
    orders = tuple(_order(each, report.now) for each in rules.orders) if rules else ()
    return (
        WorkloadEvidence(work.ref, work.type, work.owner, work.created),
        _place(case, report, pool),
        _status(case, report),
        _capacity(case, report, pool),
        _tasks(case, report, pool, insights) if pool else TasksEvidence(pool=None),
        _rules(pool),
        OrdersEvidence(work.pool, orders),
    )


def timeline(case: Case) -> tuple[Quote, ...]:
    """The latest events about the workload and what it owns, oldest first."""
    troubled_first = sorted(
        case.workload.family, key=lambda r: getattr(r, "phase", "") == "Running"
    )
    quotes = [
        Quote(record.ref, event.message, event.reason, event.last, event.count)
        for record in troubled_first[:_OBJECTS_SURVEYED]
        for event in case.snapshot.events_about(record)
    ]
    return tuple(sorted(quotes, key=lambda each: each.at or 0.0)[-_EVENTS_KEPT:])


def _place(case: Case, report: Report, pool: Pool | None) -> PlaceEvidence:
    snapshot, work, rules = case.snapshot, report.workload, pool.declared if pool else None
    offered = _specifications(snapshot, pool.members) if pool else ()
    return PlaceEvidence(
        work.region,
        work.cluster or None,
        work.pool,
        rules.mode if rules else None,
        (rules.specification,) if rules and rules.specification else offered,
        report.roles,
    )


def _status(case: Case, report: Report) -> StatusEvidence:
    top, main = case.workload.top, report.findings[0]
    status = top.status if isinstance(top, Controller) else top.phase
    messages = tuple({each.text: each for each in _messages(case)}.values())[:_MESSAGES_KEPT]
    return StatusEvidence(
        main.stage, main.cause, status, report.workload.waiting_since, report.roles, messages
    )


def _messages(case: Case) -> list[Quote]:
    snapshot, work = case.snapshot, case.workload
    found = [scheduler_said(pod_set.pod, snapshot) for pod_set in work.pod_sets if pod_set.waiting]
    for pod in islice((p for p in work.pods if p.states or p.message), _OBJECTS_SURVEYED):
        found.append(Quote(pod.ref, pod.message, pod.reason))
        found += (Quote(pod.ref, s.message, s.waiting or s.exit_reason) for s in pod.states)
    others = [each for each in work.family if not hasattr(each, "phase") or each is work.top]
    for record in others[:_OBJECTS_SURVEYED]:
        bad = (
            c for c in record.conditions if not c.true or "Fail" in c.type or "Unsched" in c.type
        )
        found += (Quote(record.ref, each.message, each.reason, each.since) for each in bad)
    unsettled = [pod for pod in work.pods if pod.phase != "Running" or pod.states]
    for record in (*unsettled[:_MESSAGES_KEPT], *others[:_OBJECTS_SURVEYED]):
        warnings = [each for each in snapshot.events_about(record) if each.warning][-2:]
        found += (Quote(record.ref, e.message, e.reason, e.last, e.count) for e in warnings)
    return [each for each in found if each and each.text]


def _capacity(case: Case, report: Report, pool: Pool | None) -> CapacityEvidence:
    snapshot = case.snapshot
    if pool is None or not snapshot.nodes:
        return CapacityEvidence(pool=report.workload.pool, quotas=report.quotas)
    gpus, by_reason = _gpus(snapshot, pool.members)
    return CapacityEvidence(
        pool=pool.name,
        nodes=len(pool.nodes),
        quota=pool.declared.quota_at(snapshot.now) if pool.declared else None,
        total=gpus.total,
        used=gpus.used if snapshot.sees_all_pods else None,
        free=gpus.free if snapshot.sees_all_pods else None,
        unavailable=gpus.unavailable,
        unavailable_by_reason=by_reason,
        quotas=report.quotas,
    )


def _tasks(case: Case, report: Report, pool: Pool, insights: Insights) -> TasksEvidence:
    snapshot = case.snapshot
    concerned = (name for each in report.findings for name in each.nodes if name in pool.members)
    surveyed = chain(islice(concerned, _NODES_SURVEYED), pool.nodes[:_NODES_SURVEYED])
    names = list(dict.fromkeys(surveyed))[:_NODES_SURVEYED]
    pods = [pod for name in names for pod in _counted(snapshot).nodes[name].pods]
    related = [pod for pod in pods if count_gpus(pod.held)] if case.workload.gpus else pods
    holders = holders_of(snapshot, case.policy, related or pods)
    return TasksEvidence(
        pool=pool.name,
        tasks=tuple(with_utilization(each, snapshot, insights) for each in holders),
        nodes_surveyed=len(names),
        nodes=len(pool.nodes),
        all_pods_read=snapshot.sees_all_pods,
        utilization_unknown=insights.utilization_unknown,
    )


@cached_on_nodes
def _specifications(snapshot: Snapshot, nodes: NodeSet) -> tuple[str, ...]:
    offered = {name: each & nodes for name, each in _by_specification(snapshot).groups.items()}
    return tuple(sorted(filter(offered.get, offered), key=lambda name: offered[name].first()))


@node_partition
def _by_specification(state: NodeState) -> str:
    return specification(state.node)


@cached_on_snapshot
def _gpus(snapshot: Snapshot, nodes: NodeSet) -> tuple[PoolGpus, dict[str, int]]:
    return gpus_on(_counted(snapshot), nodes)


@cached_on_snapshot
def _counted(snapshot: Snapshot) -> Snapshot:
    return with_nodes_counted(snapshot)


def _rules(pool: Pool | None) -> RulesEvidence:
    if pool is None or pool.declared is None:
        return RulesEvidence(pool=pool.name if pool else None)
    return RulesEvidence(
        pool=pool.name,
        declared=True,
        users=pool.declared.users,
        personal_quotas=pool.declared.personal_quotas,
        workload_types=pool.declared.workload_types,
    )


def _order(order: Order, now: float) -> OrderStatus:
    return OrderStatus(order.id, order.quantity, order.status_at(now), order.expires_at)
