"""The flavors that Kueue picks for the head of a queue, how many pods, and whom it would evict."""

from bisect import bisect_left
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from msgspec.structs import replace

from whyqueued.diagnosis.queues.kueue.fair_sharing import fair_targets
from whyqueued.diagnosis.queues.kueue.flavors import misfit
from whyqueued.diagnosis.queues.kueue.holders import QuotaHolders
from whyqueued.diagnosis.queues.kueue.ledger import FlavorResource
from whyqueued.diagnosis.queues.kueue.occupancy import Occupancy, Placement, TopologyAsks
from whyqueued.diagnosis.queues.kueue.state import Kueue, summed
from whyqueued.diagnosis.queues.kueue.targets import Preemptor, classical_targets
from whyqueued.diagnosis.queues.kueue.topology import chooses_nodes
from whyqueued.model.kueue import ClusterQueue, KueueWorkload, ResourceGroup, Usage, WorkloadPods
from whyqueued.model.quantities import Resources, total

Resume = frozenset[tuple[str, str]]
"""Pod sets, each with the flavor at which its search stopped while others were left to try."""


class Mode(IntEnum):
    """How one resource could be had from one flavor, the worst first."""

    NO_FIT = 0
    NO_CANDIDATES = 1
    PREEMPT = 2
    RECLAIM = 3
    FIT = 4


Modes = dict[Hashable, tuple[Mode, int]]


class Nomination(NamedTuple):
    pod_sets: tuple[WorkloadPods, ...] = ()
    """With their counts and flavors. Empty if it does not fit and no eviction could help."""
    usage: Usage = {}
    borrowing: int = 0
    """The height of the cohort that it borrows from."""
    contested: frozenset[FlavorResource] = frozenset()
    """What only eviction can give it."""
    targets: Sequence[KueueWorkload] = ()
    placement: Placement | None = None
    resume: Resume = frozenset()

    @property
    def viable(self) -> bool:
        return bool(self.pod_sets) and (not self.contested or bool(self.targets))


class _Choice(NamedTuple):
    flavor: str
    modes: dict[str, tuple[Mode, int]]
    """By resource, with the height that it borrows from."""


@dataclass(frozen=True)
class Nominator:
    kueue: Kueue
    holders: QuotaHolders
    occupancy: Occupancy
    queue: ClusterQueue
    workload: KueueWorkload
    resume: Resume = frozenset()
    only: Collection[str] | None = None
    """The flavors that it may choose from."""
    gone: Collection[KueueWorkload] = ()
    modes: Modes = field(default_factory=dict)
    """Shared by the Workloads that are judged against the same holders."""

    def nominate(self) -> Nomination:
        """At full size if it can be, even by evicting; else as large as can be."""
        asks = self.kueue.asks(self.workload)
        full = self._with_targets(asks)
        spare = [max(each.count - (each.min_count or each.count), 0) for each in asks]
        if full.viable or not (steps := sum(spare)):
            return full

        def reduced(step: int) -> Nomination:
            counts = (p.count - n * step // steps for p, n in zip(asks, spare, strict=True))
            return self._with_targets(list(map(resized, asks, counts)))

        step = bisect_left(range(steps + 1), True, key=lambda step: reduced(step).viable)
        return reduced(step) if step <= steps else full

    def _with_targets(self, asks: Sequence[WorkloadPods]) -> Nomination:
        found, kueue = self._by_quota(asks), self.kueue
        topology = self._topology(found.pod_sets)
        if not found.contested and (placement := self.occupancy.place(kueue, topology)):
            return found._replace(placement=placement)
        if (when_idle := self.occupancy.place(kueue, topology, idle=True)) is None:
            return Nomination(resume=found.resume)
        if not topology and self._has_no_candidates(found):
            return found._replace(placement=when_idle)
        placed = (pods for sets in topology.values() for pods in sets)
        contested = found.contested | {(f, r) for pods in placed for r, f in pods.flavors.items()}
        preemptor = self._preemptor(found.usage, contested, topology)
        targets = self._targets(preemptor)
        freed = targets and preemptor.without(self.occupancy, *targets).place(kueue, topology)
        return found._replace(contested=contested, targets=targets, placement=freed or when_idle)

    def _has_no_candidates(self, found: Nomination) -> bool:
        """It lacks one resource, and the search for that one has found nobody to evict."""
        if len(found.contested) != 1 or self.kueue.settings.shares_fairly:
            return False
        ((flavor, resource),) = found.contested
        return self._mode(flavor, resource, found.usage[flavor][resource])[0] is Mode.NO_CANDIDATES

    def _by_quota(self, asks: Sequence[WorkloadPods]) -> Nomination:
        found, chosen = Nomination(), dict[str, dict[str, str]]()
        together: dict[str, list[WorkloadPods]] = {}
        for each in map(self._as_charged, asks):
            together.setdefault(each.topology.group or f"/{each.name}", []).append(each)
        for sets in together.values():
            wanted, name = total(each.requests or {} for each in sets), sets[0].name
            for group in self.queue.groups:
                if not (amounts := {r: wanted.pop(r) for r in group.resources if r in wanted}):
                    continue
                choice, stopped_at = self._choose(group, sets, amounts, found.usage)
                resume = found.resume | {(name, each) for each in stopped_at}
                if choice is None:
                    return Nomination()
                short = {(choice.flavor, r) for r, (m, _) in choice.modes.items() if m < Mode.FIT}
                found = Nomination(
                    usage=summed([found.usage, {choice.flavor: amounts}]),
                    borrowing=max(found.borrowing, *(n for _, n in choice.modes.values())),
                    contested=found.contested | short,
                    resume=resume,
                )
                for each in sets:
                    own = amounts.keys() & (each.requests or {}).keys()
                    chosen.setdefault(each.name, {}).update(dict.fromkeys(own, choice.flavor))
            if wanted and not self.kueue.settings.ignores_uncovered:
                return Nomination()
        pod_sets = tuple(replace(each, flavors=chosen.get(each.name, {})) for each in asks)
        return found._replace(pod_sets=pod_sets)

    def _as_charged(self, pods: WorkloadPods) -> WorkloadPods:
        requests = {name: amount for name, amount in (pods.requests or {}).items() if amount}
        if pods.count and any("pods" in group.resources for group in self.queue.groups):
            requests["pods"] = pods.count
        return replace(pods, requests=requests)

    def _choose(
        self, group: ResourceGroup, sets: Sequence[WorkloadPods], amounts: Resources, usage: Usage
    ) -> tuple[_Choice | None, Sequence[str]]:
        """The flavor, and the same again if the search stopped there before the last."""
        queue, best, best_rank = self.queue, None, self._rank((Mode.NO_FIT, 0))
        tried = (n + 1 for n, f in enumerate(group.flavors) if (sets[0].name, f) in self.resume)
        for name in group.flavors[next(tried, 0) :]:
            flavor = self.kueue.flavor(name)
            if self.only is not None and name not in self.only:
                continue
            if any(misfit(self.kueue, queue, flavor, each) for each in sets):
                continue
            before = usage.get(name, {})
            modes = {r: self._mode(name, r, n + before.get(r, 0)) for r, n in amounts.items()}
            mode, height = worst = min(modes.values(), key=self._rank)
            looks_on = mode < (Mode.FIT if queue.avoids_preempting else Mode.PREEMPT)
            if not looks_on and not (height and queue.avoids_borrowing):
                return _Choice(name, modes), [name] if name != group.flavors[-1] else []
            if mode and self._rank(worst) > best_rank:
                best, best_rank = _Choice(name, modes), self._rank(worst)
        return best, []

    def _rank(self, outcome: tuple[Mode, int]) -> tuple[int, int, int]:
        mode, height = outcome
        tier = min(mode, Mode.PREEMPT)
        if self.queue.preempts_before_borrowing:
            return tier, -height, mode
        return tier, mode, -height

    def _mode(self, flavor: str, resource: str, amount: int) -> tuple[Mode, int]:
        policy, workload = self.queue.preemption, self.workload
        by_age = "LowerOrNewerEqualPriority" in (policy.within, policy.reclaim)
        standing = workload.priority, by_age and self.kueue.age(workload)
        if (key := (self.queue.name, flavor, resource, amount, standing)) not in self.modes:
            self.modes[key] = self._mode_afresh(flavor, resource, amount)
        return self.modes[key]

    def _mode_afresh(self, flavor: str, resource: str, amount: int) -> tuple[Mode, int]:
        ledger, queue, policy = self.occupancy.ledger, self.queue.name, self.queue.preemption
        height, may_reclaim = ledger.borrowing_height(queue, flavor, resource, amount)
        if amount <= ledger.free(queue, flavor, resource):
            return Mode.FIT, height
        fairly = self.kueue.settings.shares_fairly and policy.reclaim != "Never"
        within_quota = amount <= ledger.quota(queue, flavor, resource).nominal
        may_evict = within_quota or may_reclaim or policy.while_borrowing or fairly
        if not may_evict or amount > ledger.ceiling(queue, flavor, resource):
            return Mode.NO_FIT, 0
        preemptor = self._preemptor({flavor: {resource: amount}}, [(flavor, resource)], {})
        if not (targets := self._targets(preemptor)):
            return Mode.NO_CANDIDATES, height
        freed = ledger.charged([(each.reserved_in, each.usage) for each in targets], -1)
        own = any(each.reserved_in == queue for each in targets)
        height, _ = freed.borrowing_height(queue, flavor, resource, amount)
        return Mode.PREEMPT if own else Mode.RECLAIM, height

    def _topology(self, pod_sets: Sequence[WorkloadPods]) -> TopologyAsks:
        asks: dict[str, list[WorkloadPods]] = {}
        for pods in pod_sets:
            for name in dict.fromkeys(pods.flavors.values()):
                if chooses_nodes(self.kueue, self.queue, self.kueue.flavor(name)):
                    asks.setdefault(name, []).append(pods)
        return asks

    def _preemptor(
        self, usage: Usage, contested: Collection[FlavorResource], topology: TopologyAsks
    ) -> Preemptor:
        who = self.kueue, self.holders, self.queue, self.workload
        return Preemptor(*who, usage, contested, topology, self.gone)

    def _targets(self, preemptor: Preemptor) -> list[KueueWorkload]:
        policy = self.queue.preemption
        if policy.within == policy.reclaim == "Never":
            return []
        search = fair_targets if self.kueue.settings.shares_fairly else classical_targets
        return search(preemptor, self.occupancy)


def resized(pods: WorkloadPods, count: int) -> WorkloadPods:
    requests = {name: n * count // max(pods.count, 1) for name, n in (pods.requests or {}).items()}
    return replace(pods, count=count, requests=requests)
