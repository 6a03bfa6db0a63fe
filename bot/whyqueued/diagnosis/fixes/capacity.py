"""More nodes, or the reason that they would not help."""

from collections.abc import Iterator
from math import ceil

from msgspec.structs import replace

from whyqueued.diagnosis.fixes.trial import Need, Trial
from whyqueued.diagnosis.nodes.pools import pools_of, specification
from whyqueued.diagnosis.scheduler.filters.volumes.bound import DiskElsewhere
from whyqueued.diagnosis.stages.blockers import Blockers
from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.model.causes import Cause, Trait
from whyqueued.model.findings import Fact
from whyqueued.model.nodes import NodeState
from whyqueued.model.pods import is_daemon
from whyqueued.model.records import Labels, Record

_HOSTNAME = "kubernetes.io/hostname"
_MOST_NODES = 1000


class AddNodes(Fact, frozen=True):
    count: int
    specification: str
    pool: str
    like: str
    labels: Labels
    """Those that must differ from the node it is like, to be where its disk is."""


class MoreNodesWouldNotHelp(Fact, frozen=True):
    because: str
    alone: bool
    """It lacks room as well."""


def more_nodes(trial: Trial) -> Iterator[Trial]:
    need, case = trial.need, trial.case
    if need is None or not need.short or not Trait.FEW_NODES.causes.issuperset(trial.causes):
        return
    # A node that only its load rules out is also in the right place for any spread rule.
    names = need.near.nodes_with_only([Cause.CAPACITY_FULL])[len(need.near.fit.fitting) :]
    names = names or need.near.nodes_with_only(Trait.HELD_ON_NODE.causes)
    names = names or need.near.nodes_with_only(Trait.FEW_NODES.causes)
    states = [case.snapshot.nodes[name] for name in names[:_MOST_NODES]]
    model = max(states, key=lambda each: need.room(each.largest), default=None)
    if model is None or not (copies := need.room(model.largest)):
        return
    count = ceil(need.short / copies)
    if count <= _MOST_NODES:
        node, labels = model.node, _beside_its_disk(need, model.node.name)
        copied = replace(model, node=replace(node, labels=node.labels | labels))
        pool = pools_of(case.snapshot, case.policy).of_node[node.name]
        fact = AddNodes(count, specification(node), pool, node.name, labels)

        def apply(case: Case) -> Case:
            first = len(case.snapshot.nodes)
            return case.with_objects(r for n in range(count) for r in _copy(copied, first + n))

        yield trial.then(Remedy(fact=fact, who="admin", apply=apply, burden=8))


def why_not_more_nodes(found: Blockers) -> Iterator[Fact]:
    main, line = found.findings[0], found.queue.line
    because = _beyond_nodes(main.cause)
    # A job that other nodes would take, were they not full, is helped by more of those.
    if because is None or (because in ("size", "rules") and not main.never):
        return
    # Volcano's shares grow with the cluster.
    if not (line and line.system.lower() == "volcano" and main.cause is Cause.QUEUE_QUOTA_FULL):
        short_too = any(each.cause.has(Trait.FEW_NODES) for each in found.findings)
        yield MoreNodesWouldNotHelp(because, alone=short_too)


def _beyond_nodes(cause: Cause) -> str | None:
    if cause.has(Trait.QUOTA):
        return "quota"
    if cause.has(Trait.PRIORITY):
        return "line"
    if cause.has(Trait.LASTS) and not cause.has(Trait.FEW_NODES, Trait.NODE_FAULT):
        return "size" if cause.has(Trait.SIZE) else "rules"
    return None


def _beside_its_disk(need: Need, node: str) -> Labels:
    conflicts = (r for r in need.near.fit.reasons(node) if isinstance(r, DiskElsewhere))
    return {
        each.key: each.values[0]
        for conflict in conflicts
        for each in conflict.needs
        if each.operator == "In" and each.values
    }


def _copy(model: NodeState, serial: int) -> Iterator[Record]:
    """The node, empty but for its DaemonSet pods."""
    node = model.node
    name = f"new~{serial}"
    yield replace(node, name=name, uid="", labels=node.labels | {_HOSTNAME: name})
    for pod in filter(is_daemon, model.pods):
        yield replace(pod, name=f"{pod.name}~{serial}", node=name)
