"""Full or fragmented, where GPUs are shared: what is left on the cards, and who holds the rest."""

from whyqueued.diagnosis.nodes.pools import pools_of
from whyqueued.diagnosis.scheduler.filters.resources import NotEnoughFree, copies_within
from whyqueued.diagnosis.scheduler.filters.shared_gpus import ledger
from whyqueued.diagnosis.scheduler.filters.shared_gpus.demand import Demand, demand_of
from whyqueued.diagnosis.scheduler.filters.shared_gpus.facts import CardsInUse
from whyqueued.diagnosis.scheduler.fit import fit_of
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.holders import holders_of
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.causes import Cause, Trait, Verdict
from whyqueued.model.findings import Fact, Finding, Holder, finding
from whyqueued.model.node_sets import NodeSet
from whyqueued.model.node_tables import node_column
from whyqueued.model.nodes import NodeState
from whyqueued.model.records import Ref

_NODES_NAMED = 5


class NoRoomOnCards(Fact, frozen=True, kw_only=True):
    short: CardsInUse
    """On the node that is nearest to fitting."""
    nearest: tuple[str, ...]
    free_memory: int
    """MiB, over all the cards that suit it."""
    needed: int
    fitting: int
    holders: tuple[Holder, ...]
    most_ever: int | None
    """If its pods must run together and never could, how many the empty cards would hold."""
    could_state: str
    """The resource by which it could ask for less than the whole card that it gets by default."""

    @property
    def asker_has_a_way_out(self) -> bool:
        """A smaller share would fit, if the job can do with it."""
        whole = self.short.lacking == "whole" and bool(self.could_state)
        return bool(self.short.free) and (whole or self.short.lacking in ("memory", "cores"))


def shared_room_finding(
    case: Case, pod_set: PodSet, nodes: NodeSet, fitting: int
) -> Finding | None:
    """`None` if, on `nodes`, something other than room on a card is what runs out."""
    snapshot = case.snapshot
    if (demand := demand_of(pod_set.pod, snapshot)) is None:
        return None
    fit = fit_of(pod_set.pod, snapshot)
    reasons = fit.nodes_by_reason(nodes, Cause.CAPACITY_FULL)
    full = {why: each for why, each in reasons.items() if isinstance(why, CardsInUse)}
    if not full or nodes - snapshot.index.set_of(n for each in full.values() for n in each):
        return None
    ranked = sorted(full, key=lambda why: (-why.with_room, why.wanted - why.free))
    short, nearest = ranked[0], tuple(n for why in ranked for n in full[why])[:_NODES_NAMED]
    lasting = (each.nodes for each in fit.rejected_sets if not each.why.cause.has(Trait.PASSES))
    eligible = fit.nodes - snapshot.index.set_of(name for each in lasting for name in each)
    free = _free_memory(snapshot, demand.wishes).total(eligible | nodes)
    most_ever = _most_ever(case, pod_set, demand, eligible) if case.needs_all_at_once else None
    never = most_ever is not None and most_ever < pod_set.wanted
    sized = any(each.memory or each.fraction < 1 for each in demand.shares)
    fact = NoRoomOnCards(
        short=short,
        nearest=nearest,
        free_memory=free,
        needed=pod_set.needed,
        fitting=fitting,
        holders=_holders(case, nearest),
        most_ever=most_ever if never else None,
        could_state=demand.parts[0] if demand.parts and not sized else "",
    )
    only_gpus = not any(isinstance(why, NotEnoughFree) for why in reasons)
    enough = short.lacking in ("memory", "whole") and free >= short.cards * short.wanted
    return finding(
        Cause.FRAGMENTED if only_gpus and enough and not never else Cause.CAPACITY_FULL,
        fact,
        verdict=Verdict.CHANGE_JOB if never else None,
        never=never,
        role=pod_set.name,
        nodes=nearest,
        culprit=Ref("Pool", "", pools_of(snapshot, case.policy).of_node[nearest[0]]),
    )


@node_column
def _free_memory(state: NodeState, wishes: ledger.Wishes) -> int:
    found = ledger.ledger_of(state)
    return sum(c.free_memory for c in found.cards if ledger.is_open(c.card, wishes)) if found else 0


def _most_ever(case: Case, pod_set: PodSet, demand: Demand, nodes: NodeSet) -> int:
    """Counts no further than the pods that it wants."""
    requests, count = pod_set.pod.shape.requests, 0
    plain = {r: n for r, n in requests.items() if r not in (demand.resource, *demand.parts)}
    for name in nodes:
        state = case.snapshot.nodes[name]
        if name in demand.nodes and (found := ledger.ledger_of(state)):
            most = min(copies_within(state.largest, plain), pod_set.wanted)
            count += ledger.copies(found.emptied(), demand.shares, demand.wishes, most)
        else:
            count += copies_within(state.largest, requests)
        if count >= pod_set.wanted:
            break
    return count


def _holders(case: Case, nodes: tuple[str, ...]) -> tuple[Holder, ...]:
    if case.simulated:
        return ()
    ledgers = filter(None, (ledger.ledger_of(case.snapshot.nodes[name]) for name in nodes))
    pods = {pod.ref: pod for each in ledgers for on_card in each.pods for pod in on_card}
    # Its own pods that were placed only to count them hold nothing.
    unplaced = {pod.ref for each in case.workload.pod_sets for pod in each.waiting}
    real = (pod for ref, pod in pods.items() if "~" not in ref.name and ref not in unplaced)
    return tuple(holders_of(case.snapshot, case.policy, real))
