"""Findings about a Workload's own size: quota, flavors and topology."""

import math
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.queues.entries import (
    Entry,
    HolderIndex,
    TopHolders,
    likeliest_to_help,
)
from whyqueued.diagnosis.queues.kueue.flavors import (
    Assignment,
    Misfit,
    Obstacle,
    Shortage,
    Uncovered,
)
from whyqueued.diagnosis.queues.kueue.line import order_of
from whyqueued.diagnosis.queues.kueue.preemption import EvictedStillEnding, will_preempt
from whyqueued.diagnosis.queues.kueue.sharing import Neighbour, neighbours, users
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.diagnosis.queues.kueue.topology import NoDomain
from whyqueued.diagnosis.queues.view import cached_on_view
from whyqueued.model.causes import Cause, Stage, Verdict
from whyqueued.model.findings import Fact, Finding, finding
from whyqueued.model.kueue import ClusterQueue, KueueWorkload


class QuotaFull(Fact, frozen=True, kw_only=True):
    queue: str
    short: Shortage
    nominal: int
    used: int
    holders: TopHolders
    starting: TopHolders
    cohort: str
    borrowing_limit: int | None
    neighbours: tuple[Neighbour, ...]
    neighbours_work: TopHolders
    reclaim: str
    outranks_in_vain: bool
    """It has a higher priority than a holder, in a queue that never evicts."""
    victims: TopHolders = TopHolders()
    """Whom Kueue evicts for it, or has evicted."""
    ahead: int
    behind_head: bool
    others: tuple[Misfit | Shortage, ...]
    """Why no other flavor serves."""

    @property
    def lent_to(self) -> list[str]:
        """Those that keep it from its own quota."""
        short_of_own = self.used + self.short.free < self.nominal
        return [each.queue for each in self.neighbours if each.borrowed and short_of_own]


class QuotaTooSmall(Fact, frozen=True, kw_only=True):
    queue: str
    short: Shortage
    nominal: int
    borrowing_limit: int | None
    cohort: str
    neighbours: tuple[Neighbour, ...]
    others: tuple[Misfit | Shortage, ...]


class ResourceNotCovered(Fact, frozen=True):
    queue: str
    resources: tuple[str, ...]
    covered: tuple[str, ...]


class NoFlavor(Fact, frozen=True):
    queue: str
    misfits: tuple[Misfit, ...]


def refusal_findings(
    kueue: Kueue,
    holder_index: HolderIndex,
    queue: ClusterQueue,
    workload: KueueWorkload,
    found: Assignment,
    evicted: Sequence[KueueWorkload],
) -> list[Finding]:
    """What waiting cannot mend comes first."""
    by_kind: dict[type, Finding] = {}
    # Pod sets add up, so the last shortage has the whole need.
    for obstacles in reversed(found.refusals):
        each = _finding(kueue, holder_index, queue, workload, obstacles)
        by_kind.setdefault(type(each.fact), each)
    if QuotaTooSmall in by_kind:
        by_kind.pop(QuotaFull, None)
    victims = holder_index.top(list(map(kueue.entry, evicted)))
    if (full := by_kind.get(QuotaFull)) and isinstance(full.fact, QuotaFull):
        by_kind[QuotaFull] = replace(full, fact=replace(full.fact, victims=victims))
    findings = sorted(by_kind.values(), key=lambda each: not each.never)
    if any(each.ending for each in victims):
        ends = [each.ends_by for each in victims]
        fact = EvictedStillEnding(victims, max(filter(None, ends)) if all(ends) else None)
        findings.append(finding(Cause.PREEMPTION_IN_PROGRESS, fact, stage=Stage.ADMISSION))
    elif evicted:
        preempts = will_preempt(kueue, holder_index, queue, evicted)
        return [replace(preempts, cause=Cause.QUEUE_TOPOLOGY) if NoDomain in by_kind else preempts]
    return findings


def in_its_way(kueue: Kueue, queue: ClusterQueue, found: Assignment) -> Iterator[Entry]:
    if found.never:
        return
    for short in found.shortages[-1:]:
        lacking = short.needed - short.free
        yield from _likeliest(kueue, queue.name, short.flavor, short.resource, lacking)
    if found.refusals and not found.shortages:
        for each in (queue, *kueue.siblings(queue.name)):
            yield from kueue.holders(each.name)


def _finding(
    kueue: Kueue,
    holder_index: HolderIndex,
    queue: ClusterQueue,
    workload: KueueWorkload,
    obstacles: Sequence[Obstacle],
) -> Finding:
    nearest = obstacles[0]
    others = tuple(each for each in obstacles[1:] if isinstance(each, Misfit | Shortage))
    match nearest:
        case Uncovered():
            covered = tuple(name for group in queue.groups for name in group.resources)
            fact = ResourceNotCovered(queue.name, nearest.resources, covered)
            return finding(Cause.QUEUE_QUOTA_TOO_SMALL, fact, never=True, culprit=queue.ref)
        case Misfit():
            misfits = tuple(each for each in obstacles if isinstance(each, Misfit))
            by_layout = all(each.level is not None for each in misfits)
            cause = Cause.QUEUE_TOPOLOGY if by_layout else Cause.QUEUE_FLAVOR_MISMATCH
            return finding(
                cause, NoFlavor(queue.name, misfits), verdict=Verdict.CHANGE_JOB, never=True
            )
        case NoDomain():
            busy = TopHolders() if nearest.never else holder_index.on_nodes(nearest.candidates)
            return finding(
                Cause.QUEUE_TOPOLOGY,
                replace(nearest, holders=busy),
                verdict=nearest.verdict,
                never=nearest.never,
                culprit=queue.ref,
            )
        case Shortage() if nearest.never:
            quota = kueue.ledger.quota(queue.name, nearest.flavor, nearest.resource)
            small = QuotaTooSmall(
                queue=queue.name,
                short=nearest,
                nominal=quota.nominal,
                borrowing_limit=quota.borrowing_limit,
                cohort=queue.cohort,
                neighbours=neighbours(kueue, queue.name, nearest.flavor, nearest.resource),
                others=others,
            )
            return finding(Cause.QUEUE_QUOTA_TOO_SMALL, small, never=True, culprit=queue.ref)
    full = _full(kueue, holder_index, queue, workload, nearest, others)
    return finding(Cause.QUEUE_QUOTA_FULL, full, culprit=queue.ref)


def _full(
    kueue: Kueue,
    holder_index: HolderIndex,
    queue: ClusterQueue,
    workload: KueueWorkload,
    short: Shortage,
    others: tuple[Misfit | Shortage, ...],
) -> QuotaFull:
    using, order = users(kueue, queue.name, short.flavor, short.resource), order_of(kueue, queue)
    quota = kueue.ledger.quota(queue.name, short.flavor, short.resource)
    lowest = _lowest_priority(kueue, queue.name)
    ahead = order.index(workload)
    return QuotaFull(
        queue=queue.name,
        short=short,
        nominal=quota.nominal,
        used=kueue.ledger.used(queue.name, short.flavor, short.resource),
        holders=holder_index.top(using.own),
        starting=holder_index.top(using.starting),
        cohort=queue.cohort,
        borrowing_limit=quota.borrowing_limit,
        neighbours=neighbours(kueue, queue.name, short.flavor, short.resource),
        neighbours_work=holder_index.top(using.others),
        reclaim=queue.preemption.reclaim,
        outranks_in_vain=queue.preemption.within == "Never" and workload.priority > lowest,
        ahead=ahead,
        behind_head=queue.strict and ahead > 0,
        others=others,
    )


@cached_on_view
def _likeliest(kueue: Kueue, queue: str, flavor: str, resource: str, lacking: int) -> list[Entry]:
    using = users(kueue, queue, flavor, resource)
    return likeliest_to_help(using.own + using.others, resource, lacking)


@cached_on_view
def _lowest_priority(kueue: Kueue, queue: str) -> float:
    return min((each.priority for each in kueue.holding.get(queue, ())), default=math.inf)
