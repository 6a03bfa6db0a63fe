"""Findings about a Workload's own size: quota, flavors and topology."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from whyqueued.diagnosis.queues.entries import (
    Crowd,
    Entry,
    Roster,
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
from whyqueued.diagnosis.queues.kueue.preemption import EvictedStillEnding, victims
from whyqueued.diagnosis.queues.kueue.sharing import Neighbour, neighbours, users
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.diagnosis.queues.kueue.topology import NoDomain
from whyqueued.model.causes import Cause, Stage, Verdict
from whyqueued.model.findings import Fact, Finding, finding
from whyqueued.model.kueue import ClusterQueue, KueueWorkload


class QuotaFull(Fact, frozen=True, kw_only=True):
    queue: str
    short: Shortage
    nominal: int
    used: int
    holders: Crowd
    starting: Crowd
    cohort: str
    borrowing_limit: int | None
    neighbours: tuple[Neighbour, ...]
    neighbours_work: Crowd
    reclaim: str
    outranks_in_vain: bool
    """It has a higher priority than a holder, in a queue that never evicts."""
    victims: Crowd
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
    kueue: Kueue, roster: Roster, queue: ClusterQueue, workload: KueueWorkload, found: Assignment
) -> list[Finding]:
    """What waiting cannot mend comes first."""
    by_kind: dict[type, Finding] = {}
    # Pod sets add up, so the last shortage has the whole need.
    for obstacles in reversed(found.refusals):
        each = _finding(kueue, roster, queue, workload, obstacles)
        by_kind.setdefault(type(each.fact), each)
    if QuotaTooSmall in by_kind:
        by_kind.pop(QuotaFull, None)
    findings = sorted(by_kind.values(), key=lambda each: not each.never)
    full = by_kind.get(QuotaFull)
    if full and isinstance(full.fact, QuotaFull) and any(each.ending for each in full.fact.victims):
        ends = [each.ends_by for each in full.fact.victims]
        fact = EvictedStillEnding(full.fact.victims, max(filter(None, ends)) if all(ends) else None)
        findings.append(finding(Cause.PREEMPTION_IN_PROGRESS, fact, stage=Stage.ADMISSION))
    return findings


def in_its_way(kueue: Kueue, queue: ClusterQueue, found: Assignment) -> Iterator[Entry]:
    if found.never:
        return
    for short in found.shortages[-1:]:
        using = users(kueue, queue, short)
        key = ("helpful", queue.name, short)
        lacking = short.needed - short.free
        yield from kueue.memo(
            key, partial(likeliest_to_help, using.own + using.others, short.resource, lacking)
        )
    if found.refusals and not found.shortages:
        for each in (queue, *kueue.siblings(queue)):
            yield from kueue.holders(each.name)


def _finding(
    kueue: Kueue,
    roster: Roster,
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
            busy = Crowd() if nearest.never else roster.on_nodes(nearest.candidates)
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
                neighbours=neighbours(kueue, queue, nearest),
                others=others,
            )
            return finding(Cause.QUEUE_QUOTA_TOO_SMALL, small, never=True, culprit=queue.ref)
    full = _full(kueue, roster, queue, workload, nearest, others)
    return finding(Cause.QUEUE_QUOTA_FULL, full, culprit=queue.ref)


def _full(
    kueue: Kueue,
    roster: Roster,
    queue: ClusterQueue,
    workload: KueueWorkload,
    short: Shortage,
    others: tuple[Misfit | Shortage, ...],
) -> QuotaFull:
    using, order = users(kueue, queue, short), order_of(kueue, queue)
    quota = kueue.ledger.quota(queue.name, short.flavor, short.resource)
    lowest = kueue.memo(
        ("lowest", queue.name),
        lambda: min(
            (each.priority for each in kueue.holding.get(queue.name, ())), default=math.inf
        ),
    )
    ahead = order.index(workload)
    return QuotaFull(
        queue=queue.name,
        short=short,
        nominal=quota.nominal,
        used=kueue.ledger.used(queue.name, short.flavor, short.resource),
        holders=roster.crowd(using.own),
        starting=roster.crowd(using.starting),
        cohort=queue.cohort,
        borrowing_limit=quota.borrowing_limit,
        neighbours=neighbours(kueue, queue, short),
        neighbours_work=roster.crowd(using.others),
        reclaim=queue.preemption.reclaim,
        outranks_in_vain=queue.preemption.within == "Never" and workload.priority > lowest,
        victims=roster.crowd([kueue.entry(each) for each in victims(kueue, queue, workload)]),
        ahead=ahead,
        behind_head=queue.strict and ahead > 0,
        others=others,
    )
