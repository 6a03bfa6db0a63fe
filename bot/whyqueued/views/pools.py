"""The `pools` view: is the pool really full?"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from whyqueued.config.policy import PoolConfig
from whyqueued.config.section import seconds
from whyqueued.diagnosis.nodes.pools import gpus_of
from whyqueued.model.nodes import NodeState
from whyqueued.model.quantities import count_gpus
from whyqueued.views.demand import Waiting, waiting_in
from whyqueued.views.site import Site
from whyqueued.views.table import CLUSTER, MATCHING, POOL, Column, Figures, Note, Row, Table, ratio

_ROOM = (
    Column("nodes", "count", "NODES"),
    Column("gpus.total", "GPUs", "GPUS"),
    Column("gpus.used", "GPUs", "USED"),
    Column("scheduling_rate", "fraction", "RATE"),
    Column("gpus.unavailable", "GPUs", "UNAVAIL"),
    Column("gpus.free", "GPUs", "FREE"),
    Column("whole_free_nodes", "count", "WHOLE"),
    Column("stranded_gpus", "GPUs", "STRANDED"),
    Column("cpus.total", "CPUs"),
    Column("cpus.used", "CPUs"),
)
_POOLS = (
    CLUSTER,
    Column("name", heading="POOL"),
    Column("region"),
    Column("quota", "GPUs", "QUOTA"),
    *_ROOM,
    Column("waiting.workloads", "count"),
    Column("waiting.gpus", "GPUs", "WAITING"),
    Column("gpu_utilization", "fraction", "BUSY"),
    Column("order_expires", "time"),
    Column("specification", heading="SPECIFICATION"),
)
_SPECIFICATIONS = (CLUSTER, POOL, Column("specification", heading="SPECIFICATION"), *_ROOM)
_UNAVAILABLE = (CLUSTER, POOL, Column("gpus", "GPUs", "GPUS"), Column("why", heading="WHY"))
_ORDERS = (
    CLUSTER,
    POOL,
    Column("id", heading="ORDER"),
    Column("gpus", "GPUs", "GPUS"),
    Column("status", heading="STATUS"),
    Column("expires", "time", "EXPIRES"),
    Column("expires_soon", "flag", "SOON"),
)
_MAP = (
    CLUSTER,
    POOL,
    Column("node"),
    *(Column(name, "GPUs") for name in ("total", "used", "unavailable", "free", "stranded")),
    Column("why"),
)


def figures(sites: Sequence[Site], mapped: bool) -> Figures:
    rows: dict[str, list[Row]] = defaultdict(list)
    notes = []
    for site in sites:
        waiting = waiting_in(site)
        for name, states in site.by_pool.items():
            where = {"cluster": site.cluster, "pool": name}
            declared = site.pools.by_name[name].declared
            rows["pools"].append(_pool(site, name, [each for each in waiting if each.pool == name]))
            rows["specifications"] += (where | row for row in _specifications(site, states))
            reasons = gpus_of(states)[1].items()
            rows["unavailable"] += (where | {"why": why, "gpus": n} for why, n in reasons)
            rows["orders"] += (where | row for row in _orders(site, declared))
            if mapped and site.snapshot.sees_all_pods:
                rows["map"] += (where | row for row in _nodes(site, states))
        if homeless := [each for each in waiting if each.pool is None]:
            notes.append(Note("no_pool", {"workloads": len(homeless)}))
    rows["pools"].sort(key=lambda row: -row["gpus.total"])
    if any(row["gpus.total"] and row["quota"] is None for row in rows["pools"]):
        notes.append(Note("no_quota"))
    matching = (MATCHING,) if any(site.filters.on_work for site in sites) else ()
    columns = {
        "pools": _POOLS + matching,
        "specifications": _SPECIFICATIONS,
        "unavailable": _UNAVAILABLE,
        "orders": _ORDERS,
    } | ({"map": _MAP + matching} if mapped else {})
    return Figures([Table(name, each, rows[name]) for name, each in columns.items()], notes)


def _pool(site: Site, name: str, waiting: Sequence[Waiting]) -> Row:
    states, declared, now = site.by_pool[name], site.pools.by_name[name].declared, site.snapshot.now
    places = {site.places[state.node.name] for state in states}
    pods = [pod for state in states for pod in site.pods_on(state.node.name)]
    orders = [order for order in _orders(site, declared) if order["status"] == "active"]
    known = site.snapshot.sees_all_pods
    return {
        "cluster": site.cluster,
        "name": name,
        "region": ", ".join(sorted({place.region for place in places} - {""})) or None,
        "specification": (declared and declared.specification)
        or ", ".join(sorted({place.specification for place in places})),
        "quota": declared.quota_at(now) if declared else None,
        **_room(site, states),
        "waiting.workloads": len(waiting) if known else None,
        "waiting.gpus": sum(each.gpus for each in waiting) if known else None,
        "gpu_utilization": site.gpu_utilization(pods),
        "order_expires": min(filter(None, (each["expires"] for each in orders)), default=None),
        "matching_gpus": sum(count_gpus(pod.held) for pod in pods),
    }


def _room(site: Site, states: Sequence[NodeState]) -> Row:
    gpus, _ = gpus_of(states)
    whole = [each.free for each, _ in map(gpus_of, zip(states)) if each.free == each.total > 0]
    installed = {
        "nodes": len(states),
        "gpus.total": gpus.total,
        "cpus.total": sum(state.node.allocatable.get("cpu", 0) for state in states) / 1000,
    }
    held = {
        "gpus.used": gpus.used,
        "scheduling_rate": ratio(gpus.used, gpus.total),
        "gpus.unavailable": gpus.unavailable,
        "gpus.free": gpus.free,
        "whole_free_nodes": len(whole),
        "stranded_gpus": gpus.free - sum(whole),
        "cpus.used": sum(state.used.get("cpu", 0) for state in states) / 1000,
    }
    return installed | (held if site.snapshot.sees_all_pods else dict.fromkeys(held))


def _specifications(site: Site, states: Sequence[NodeState]) -> Iterator[Row]:
    groups: dict[str, list[NodeState]] = defaultdict(list)
    for state in states:
        groups[site.places[state.node.name].specification].append(state)
    for name in sorted(groups):
        yield {"specification": name, **_room(site, groups[name])}


def _orders(site: Site, declared: PoolConfig | None) -> Iterator[Row]:
    now = site.snapshot.now
    soon = now + seconds(site.policy.order_warning)
    for order in declared.orders if declared else ():
        status, expires = order.status_at(now), order.expires_at
        yield {
            "id": order.id,
            "gpus": order.quantity,
            "status": status,
            "expires": expires,
            "expires_soon": status == "active" and expires is not None and expires <= soon,
        }


def _nodes(site: Site, states: Sequence[NodeState]) -> list[Row]:
    """Most free first, so that the shape of the free room shows."""
    rows: list[Row] = []
    for state in states:
        gpus, reasons = gpus_of([state])
        pods = site.pods_on(state.node.name)
        if gpus.total:
            rows.append(
                {
                    "node": state.node.name,
                    "total": gpus.total,
                    "used": gpus.used,
                    "unavailable": gpus.unavailable,
                    "free": gpus.free,
                    "stranded": gpus.free if gpus.free < gpus.total else 0,
                    "why": next(iter(reasons), None),
                    "matching_gpus": sum(count_gpus(pod.held) for pod in pods),
                }
            )
    return sorted(rows, key=lambda row: (-row["free"], -row["unavailable"], -row["total"]))
