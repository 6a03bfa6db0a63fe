"""Asks of the nodes that nearly fit: what would it take to run here?"""

from collections.abc import Iterator, Sequence, Set
from itertools import islice

from whyqueued.diagnosis.fixes.claims import past_claim
from whyqueued.diagnosis.fixes.neighbours import past_neighbour, relaxations
from whyqueued.diagnosis.fixes.node_rules import past_node_rule
from whyqueued.diagnosis.fixes.pending import PendingPods
from whyqueued.diagnosis.fixes.repairs import fewest_to_repair, is_repairable, repair
from whyqueued.diagnosis.fixes.trial import Trial
from whyqueued.diagnosis.nodes.pools import pools_of
from whyqueued.diagnosis.quota.pool_policy import objections, target_pools
from whyqueued.diagnosis.stages.startup import NodeSilent
from whyqueued.diagnosis.workloads.case import Remedy
from whyqueued.model.causes import Cause, Trait
from whyqueued.model.findings import Rejection

_MOST_WAYS_IN = 6
_MOST_GROUPS = 10
_MOST_KINDS_OF_NODE = 3
_MOST_NODES_READ = 400


def near_nodes(trial: Trial) -> Iterator[Trial]:
    yield from map(trial.then, _repairs(trial))
    fresh = trial.afresh
    pending = fresh.pending
    if pending and (pending.short or fresh.causes & Trait.PER_POOL.causes):
        yield from (trial.then(*steps) for steps in islice(_ways_in(fresh, pending), _MOST_WAYS_IN))
        yield from map(trial.then, relaxations(pending, fresh.causes))


def _repairs(trial: Trial) -> Iterator[Remedy]:
    if (pending := trial.pending) and pending.short:
        for obstacles, nodes in _kinds_of_node(pending, Trait.NODE_FAULT.causes, set()):
            if all(map(is_repairable, obstacles)):
                yield repair(trial.case, fewest_to_repair(trial.case, pending, nodes))
    if silent := [each.node for each in trial.facts(NodeSilent) if not each.gone]:
        yield repair(trial.case, silent)


def _ways_in(trial: Trial, pending: PendingPods) -> Iterator[list[Remedy]]:
    """For each kind of node, the owner's changes that get past all of its rules."""
    snapshot = trial.case.snapshot
    for obstacles, nodes in _kinds_of_node(pending, Trait.POD_RULE.causes, _off_limits(trial)):
        node = snapshot.nodes[nodes[0]].node
        steps = [
            past_node_rule(why, pending, node)
            or past_neighbour(why, pending, snapshot)
            or past_claim(why, node, snapshot)
            for why in obstacles
            if not is_repairable(why)
        ]
        if steps and None not in steps:
            yield list({each.fact: each for each in steps if each}.values())


def _off_limits(trial: Trial) -> set[str]:
    """The nodes of other pools whose rules would turn it away."""
    case = trial.case
    if not case.policy.pools:
        return set()
    own = target_pools(case, trial.found.pod_sets)
    others = (p for p in pools_of(case.snapshot, case.policy).by_name.values() if p not in own)
    return {name for pool in others if any(objections(case, pool)) for name in pool.nodes}


def _kinds_of_node(
    pending: PendingPods, causes: Set[Cause], barred: set[str]
) -> Iterator[tuple[tuple[Rejection, ...], list[str]]]:
    """Nodes that share their obstacles. Full ones count only where they are the nearest."""
    groups = [
        group
        for group in pending.near.plausible()
        if not causes.isdisjoint(group.causes)
        and (
            (Trait.POD_RULE.causes | Trait.NODE_FAULT.causes).issuperset(group.causes)
            or group is pending.near.groups[0]
        )
    ]
    for group in groups[:_MOST_GROUPS]:
        names = [name for name in group.nodes if name not in barred]
        yield from _by_obstacles(pending, names)[:_MOST_KINDS_OF_NODE]


def _by_obstacles(
    pending: PendingPods, names: Sequence[str]
) -> list[tuple[tuple[Rejection, ...], list[str]]]:
    fit = pending.near.fit
    alike: dict[object, tuple[tuple[Rejection, ...], list[str]]] = {}
    for name in names[:_MOST_NODES_READ]:
        obstacles = tuple(
            each for each in fit.reasons(name) if each.cause.has(Trait.POD_RULE, Trait.NODE_FAULT)
        )
        # One repair can cover nodes with different faults.
        rules = tuple(each for each in obstacles if not is_repairable(each))
        alike.setdefault(rules, (obstacles, []))[1].append(name)
    return sorted(alike.values(), key=lambda each: (len(each[0]), -len(each[1])))
