"""Findings about other work that goes first."""

from collections.abc import Iterator
from itertools import islice

from whyqueued.diagnosis.queues.entries import (
    MAX_LISTED,
    Entry,
    HolderIndex,
    TopHolders,
)
from whyqueued.diagnosis.queues.kueue.eligibility import requests_refused
from whyqueued.diagnosis.queues.kueue.flavors import Shortage, attempt
from whyqueued.diagnosis.queues.kueue.quota import in_its_way
from whyqueued.diagnosis.queues.kueue.settling import Settled, unready
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.diagnosis.queues.view import cached_on_view
from whyqueued.model.caches import ByIdentity
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.findings import Fact, Finding, Holder, finding
from whyqueued.model.kueue import ClusterQueue, KueueWorkload

Blocked = tuple[Finding, list[Entry]]
"""With those whose end would help."""


class BehindHead(Fact, frozen=True, kw_only=True):
    queue: str
    head: Holder
    head_queue: str
    head_lacks: Shortage | None
    head_never_fits: bool
    head_outranks: bool
    fits: bool


class OthersGoFirst(Fact, frozen=True):
    queue: str
    ahead: TopHolders


class AwaitsReadiness(Fact, frozen=True):
    unready: TopHolders


def blocked_by_others(
    kueue: Kueue,
    holder_index: HolderIndex,
    queue: ClusterQueue,
    workload: KueueWorkload,
    settled: Settled,
) -> Iterator[Blocked]:
    if entries := unready(kueue):
        waits, first = AwaitsReadiness(holder_index.top(entries)), holder_index.one(entries[0])
        yield finding(Cause.QUEUE_HEAD_OF_LINE, waits, culprit=first.ref), entries
    if workload.ref in settled.granted:
        return
    fits = not attempt(kueue, queue, workload).refusals

    def behind(owner: ClusterQueue, head: KueueWorkload) -> Blocked:
        wants = attempt(kueue, owner, head)
        never = wants.never or requests_refused(head) is not None
        fact = BehindHead(
            queue=queue.name,
            head=holder_index.one(kueue.entry(head)),
            head_queue=owner.name,
            head_lacks=next(reversed(wants.shortages), None),
            head_never_fits=never,
            head_outranks=head.priority > workload.priority,
            fits=fits,
        )
        verdict = Verdict.NEEDS_ADMIN if never else None
        rivals = [kueue.entry(head), *islice(in_its_way(kueue, owner, wants), MAX_LISTED)]
        return finding(Cause.QUEUE_HEAD_OF_LINE, fact, verdict=verdict, culprit=owner.ref), rivals

    head, keeper = settled.heads.get(queue.name), settled.held_back.get(queue.name)
    if queue.strict and head and head.ref != workload.ref:
        yield behind(queue, head)
    elif fits and keeper:
        yield behind(keeper.queue, keeper.workload)
    elif fits and (let_in := _let_in_first(kueue, queue, settled)):
        fact = OthersGoFirst(queue.name, holder_index.top(let_in))
        yield finding(Cause.QUEUE_HEAD_OF_LINE, fact, culprit=queue.ref), let_in


def _let_in_first(kueue: Kueue, queue: ClusterQueue, settled: Settled) -> list[Entry]:
    """Those of its own queue come first."""
    return _entries(kueue, queue.name, ByIdentity(settled))


@cached_on_view
def _entries(kueue: Kueue, queue: str, settled: ByIdentity[Settled]) -> list[Entry]:
    grants = sorted(settled.value.granted.values(), key=lambda each: each.cycle)
    grants.sort(key=lambda each: each.admitted.reserved_in != queue)
    return [kueue.entry(each.waiting) for each in grants]
