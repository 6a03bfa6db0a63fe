"""More nodes, or the reason that they would not help."""

from collections.abc import Iterator
from math import ceil

from msgspec.structs import replace

from whyqueued.diagnosis.fixes.pending import PendingPods
from whyqueued.diagnosis.fixes.trial import Trial
from whyqueued.diagnosis.nodes.pools import pools_of, specification
from whyqueued.diagnosis.scheduler.filters.volumes.bound import DiskElsewhere
from whyqueued.diagnosis.stages.blockers import Blockers
from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.model.causes import Cause, Trait
from whyqueued.model.findings import Fact
from whyqueued.model.nodes import NodeState
from whyqueued.model.pods import Pod, is_daemon
from whyqueued.model.quantities import Resources, scaled, total
from whyqueued.model.records import Labels, Record, Ref

_HOSTNAME = "kubernetes.io/hostname"
_MOST_NODES = 1000
_MOST_FOR_RIVALS = 32


class AddNodes(Fact, frozen=True):
    count: int
    specification: str
    pool: str
    like: str
    labels: Labels
    """Those that must differ from the node it is like, to be where its disk is."""
    for_others: int = 0
    """How many of the nodes are there because other waiting work may take them first."""


class MoreNodesWouldNotHelp(Fact, frozen=True):
    because: str
    alone: bool
    """It lacks room as well."""


def more_nodes(trial: Trial) -> Iterator[Trial]:
    pending, case = trial.pending, trial.case
    if pending is None or not pending.short or not Trait.FEW_NODES.causes.issuperset(trial.causes):
        return
    # A node that only its load rules out is also in the right place for any spread rule.
    names = pending.near.nodes_with_only([Cause.CAPACITY_FULL])[len(pending.near.fit.fitting) :]
    names = names or pending.near.nodes_with_only(Trait.HELD_ON_NODE.causes)
    names = names or pending.near.nodes_with_only(Trait.FEW_NODES.causes)
    states = [case.snapshot.nodes[name] for name in names[:_MOST_NODES]]
    model = max(states, key=lambda each: pending.room(each.largest), default=None)
    if model is None or not (copies := pending.room(model.largest)):
        return
    labels = _beside_its_disk(pending, model.node.name)
    copied = replace(model, node=replace(model.node, labels=model.node.labels | labels))
    pool = pools_of(case.snapshot, case.policy).of_node[model.node.name]

    def adding(count: int, for_others: int = 0) -> Trial:
        def apply(case: Case) -> Case:
            first = len(case.snapshot.nodes)
            return case.with_objects(r for n in range(count) for r in _copy(copied, first + n))

        fact = AddNodes(count, specification(model.node), pool, model.node.name, labels, for_others)
        targets = (Ref("Pool", "", pool),)
        return trial.then(
            Remedy(fact=fact, who="admin", apply=apply, burden=8, kind="add_nodes", targets=targets)
        )

    count = ceil(pending.short / copies)
    if count > _MOST_NODES:
        return
    yield (alone := adding(count))
    if not alone.affordable or not alone.contested:
        return
    # Each rival pod is taken to land where it costs the most.
    lost = sum(_displaced(pending, model.largest, pod) for pod, _ in alone.turn.rival_pods)
    enough = max(ceil((pending.short + lost) / copies), count + 1)
    if enough <= count + _MOST_FOR_RIVALS:
        yield adding(enough, enough - count)


def _displaced(pending: PendingPods, empty: Resources, rival: Pod) -> float:
    """How many of the pending pods one rival can keep off an empty node."""
    copies = pending.room(empty)
    left = pending.room(total([empty, scaled(rival.held, -1), {"pods": -1}]))
    shares = (n / empty[name] for name, n in rival.held.items() if empty.get(name))
    clashes = (
        rival.shape.host_ports
        or rival.shape.anti_affinity
        or pending.pod_set.pod.shape.anti_affinity
    )
    return copies if clashes else copies - left or copies * max(shares, default=0)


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


def _beside_its_disk(pending: PendingPods, node: str) -> Labels:
    conflicts = (r for r in pending.near.fit.reasons(node) if isinstance(r, DiskElsewhere))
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
