"""What is wrong with each GPU node at this moment."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from whyqueued.diagnosis.nodes import health
from whyqueued.diagnosis.nodes.pools import gpus_of
from whyqueued.model.nodes import NodeState
from whyqueued.model.quantities import count_gpus
from whyqueued.model.records import Condition, Value
from whyqueued.views.filters import HOUR, Place, Sort
from whyqueued.views.readings import Xid
from whyqueued.views.site import Site

JOBS_OWN_XIDS = (13, 31, 43, 45, 68, 109)
"""NVIDIA's device plugin keeps a GPU in service after these: the program is at fault."""

_XID = re.compile(r"xid\D{0,12}?(?:\([^)]{0,40}\)\W{0,3})?(\d{1,3})\b", re.IGNORECASE)


class Affected(Value, frozen=True, array_like=True):
    name: str
    work: Sort
    gpus: int
    """On the faulty node."""


class Fault(Value, frozen=True, kw_only=True):
    """One spell of trouble on one node. Stored: new fields need defaults."""

    node: str
    place: Place
    problems: tuple[str, ...]
    gpus_lost: int
    gpus_unavailable: int
    """Lost or not, those that the pool counts as unavailable."""
    affected: tuple[Affected, ...] = ()
    since: float | None = None
    last_seen: float
    ended: bool = False


def faults_in(site: Site, xids: Sequence[Xid]) -> list[Fault]:
    codes: dict[str | None, list[str]] = defaultdict(list)
    for xid in xids:
        if xid.new and xid.code not in JOBS_OWN_XIDS:
            codes[site.node_named(xid.hosts)].append(f"XID {xid.code} on GPU {xid.gpu}")
    found = []
    for name, state in site.nodes.items():
        node = state.node
        installed = health.installed_gpus(node)
        if not installed or _is_coming_or_going(state):
            continue
        lost = installed - count_gpus(node.allocatable)
        if problems := (*_problems(site, state, lost), *sorted(codes[name])):
            starts = (each.since for each in health.bad_conditions(node))
            found.append(
                Fault(
                    node=name,
                    place=site.places[name],
                    problems=tuple(dict.fromkeys(problems)),
                    gpus_lost=installed if health.is_down(node) else lost,
                    gpus_unavailable=gpus_of([state])[0].unavailable,
                    affected=_affected(site, name),
                    since=min(filter(None, starts), default=None),
                    last_seen=site.snapshot.now,
                )
            )
    return found


def _is_coming_or_going(state: NodeState) -> bool:
    return any(health.taint_state(each) in health.LIFECYCLE_STATES for each in state.node.taints)


def _problems(site: Site, state: NodeState, lost: int) -> Iterator[str]:
    if lost:
        yield "device plugin down" if health.broken_device_plugin(state) else "lost devices"
    yield from map(_condition, health.bad_conditions(state.node))
    for taint in state.node.taints:
        if health.taint_state(taint) == "marked as faulty":
            yield f"tainted {taint.key}"
    for event in site.snapshot.events_about(state.node):
        xid = _XID.search(f"{event.reason} {event.message}")
        if xid and int(xid[1]) not in JOBS_OWN_XIDS and event.last > site.snapshot.now - HOUR:
            yield f"XID {xid[1]}"


def _condition(condition: Condition) -> str:
    """Never its message, nor a reason that is more than a code: either can name a tenant's pod."""
    name = condition.type if condition.true else f"not {condition.type}"
    is_code = re.fullmatch(r"[A-Z]\w{0,127}", condition.reason, re.ASCII)
    return (
        f"{name} ({condition.reason})" if is_code and condition.reason != condition.type else name
    )


def _affected(site: Site, node: str) -> tuple[Affected, ...]:
    gpus: dict[tuple[str, Sort], int] = defaultdict(int)
    for task, pod in site.tasks_on.get(node, ()):
        if task.holder.gpus:
            gpus[task.holder.ref.name, task.sort] += count_gpus(pod.held)
    return tuple(Affected(name, work, held) for (name, work), held in gpus.items())
