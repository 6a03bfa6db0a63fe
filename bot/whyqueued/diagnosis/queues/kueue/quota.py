"""Findings about a Workload's own size: quota, flavors and topology."""

from collections.abc import Iterator, Sequence
from functools import partial

from whyqueued.diagnosis.queues.entries import (
    Crowd,
    Entry,
    Roster,
    largest_first,
    likeliest_to_help,
)
from whyqueued.diagnosis.queues.kueue.flavors import (
    Assignment,
    Misfit,
    Obstacle,
    Shortage,
    Uncovered,
)
from whyqueued.diagnosis.queues.kueue.preemption import EvictedStillEnding, victims
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.diagnosis.queues.kueue.topology import NoDomain
from whyqueued.model.causes import Cause, Stage, Verdict
from whyqueued.model.findings import Fact, Finding, finding
from whyqueued.model.kueue import ClusterQueue, Workload


class QuotaFull(Fact, frozen=True, kw_only=True):
    queue: str
    short: Shortage
    nominal: int
    used: int
    holders: Crowd
    borrowers: tuple[tuple[str, int], ...]
    """The cohort's other queues that use more than their own quota, and by how much."""
    borrowing: Crowd
    reclaims: bool
    victims: Crowd
    """Whom Kueue evicts for it, or has evicted."""
    others: tuple[Misfit | Shortage, ...]
    """Why no other flavor serves."""


class QuotaTooSmall(Fact, frozen=True, kw_only=True):
    queue: str
    short: Shortage
    nominal: int
    borrowing_limit: int | None
    cohort: str
    others: tuple[Misfit | Shortage, ...]


class ResourceNotCovered(Fact, frozen=True):
    queue: str
    resources: tuple[str, ...]
    covered: tuple[str, ...]


class NoFlavor(Fact, frozen=True):
    queue: str
    misfits: tuple[Misfit, ...]


def refusal_findings(
    kueue: Kueue, roster: Roster, queue: ClusterQueue, workload: Workload, found: Assignment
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
        own, borrowing = _users(kueue, queue, short)
        key = ("helpful", queue.name, short)
        lacking = short.needed - short.free
        yield from kueue.memo(
            key, partial(likeliest_to_help, own + borrowing, short.resource, lacking)
        )
    if found.refusals and not found.shortages:
        for each in (queue, *kueue.siblings(queue)):
            yield from kueue.holders(each.name)


def _finding(
    kueue: Kueue,
    roster: Roster,
    queue: ClusterQueue,
    workload: Workload,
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
            lasting = Verdict.CHANGE_JOB if nearest.nodes else Verdict.NEEDS_ADMIN
            return finding(
                Cause.QUEUE_TOPOLOGY,
                nearest,
                verdict=lasting if nearest.never else None,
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
                others=others,
            )
            return finding(Cause.QUEUE_QUOTA_TOO_SMALL, small, never=True, culprit=queue.ref)
    full = _full(kueue, roster, queue, workload, nearest, others)
    return finding(Cause.QUEUE_QUOTA_FULL, full, culprit=queue.ref)


def _full(
    kueue: Kueue,
    roster: Roster,
    queue: ClusterQueue,
    workload: Workload,
    short: Shortage,
    others: tuple[Misfit | Shortage, ...],
) -> QuotaFull:
    own, borrowing = _users(kueue, queue, short)
    return QuotaFull(
        queue=queue.name,
        short=short,
        nominal=kueue.ledger.quota(queue.name, short.flavor, short.resource).nominal,
        used=kueue.ledger.used(queue.name, short.flavor, short.resource),
        holders=roster.crowd(own),
        borrowers=tuple(_borrowers(kueue, queue, short)),
        borrowing=roster.crowd(borrowing),
        reclaims=queue.preemption.reclaim != "Never",
        victims=roster.crowd([kueue.entry(each) for each in victims(kueue, queue, workload)]),
        others=others,
    )


def _borrowers(kueue: Kueue, queue: ClusterQueue, short: Shortage) -> list[tuple[str, int]]:
    loans = (
        (each.name, kueue.ledger.borrowed(each.name, short.flavor, short.resource))
        for each in kueue.siblings(queue)
    )
    return sorted((each for each in loans if each[1]), key=lambda each: -each[1])


def _users(kueue: Kueue, queue: ClusterQueue, short: Shortage) -> tuple[list[Entry], list[Entry]]:
    """Who uses what it lacks: in its own queue, and in the queues that borrow it."""

    def using(name: str) -> list[Entry]:
        held = (
            w
            for w in kueue.holding.get(name, ())
            if short.resource in w.usage.get(short.flavor, ())
        )
        return largest_first(map(kueue.entry, held))

    def find() -> tuple[list[Entry], list[Entry]]:
        borrowing = [each for name, _ in _borrowers(kueue, queue, short) for each in using(name)]
        return using(queue.name), borrowing

    return kueue.memo(("users", queue.name, short.flavor, short.resource), find)
