"""Findings about other work that goes first."""

from collections.abc import Iterator
from itertools import islice

from whyqueued.diagnosis.queues.entries import MAX_LISTED, Crowd, Entry, Roster, largest_first
from whyqueued.diagnosis.queues.kueue.flavors import Assignment, Shortage
from whyqueued.diagnosis.queues.kueue.line import heads_holding_back, order_of
from whyqueued.diagnosis.queues.kueue.messages import awaits_readiness
from whyqueued.diagnosis.queues.kueue.quota import in_its_way
from whyqueued.diagnosis.queues.kueue.standing import requests_refused
from whyqueued.diagnosis.queues.kueue.state import Kueue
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
    ahead: Crowd


class AwaitsReadiness(Fact, frozen=True):
    unready: Crowd


def blocked_by_others(
    kueue: Kueue, roster: Roster, queue: ClusterQueue, workload: KueueWorkload, found: Assignment
) -> Iterator[Blocked]:
    if unready := kueue.memo("unready", lambda: _unready(kueue)):
        waits = AwaitsReadiness(roster.crowd(unready))
        yield finding(Cause.QUEUE_HEAD_OF_LINE, waits, culprit=roster.one(unready[0]).ref), unready
    if found.refusals and not queue.strict:
        return
    order = order_of(kueue, queue)
    turn = order.turn(order.index(workload))

    def behind(owner: ClusterQueue, head: KueueWorkload, wants: Assignment) -> Blocked:
        never = wants.never or requests_refused(head) is not None
        fact = BehindHead(
            queue=queue.name,
            head=roster.one(kueue.entry(head)),
            head_queue=owner.name,
            head_lacks=next(reversed(wants.shortages), None),
            head_never_fits=never,
            head_outranks=head.priority > workload.priority,
            fits=not found.refusals,
        )
        verdict = Verdict.NEEDS_ADMIN if never else None
        rivals = [kueue.entry(head), *islice(in_its_way(kueue, owner, wants), MAX_LISTED)]
        return finding(Cause.QUEUE_HEAD_OF_LINE, fact, verdict=verdict, culprit=owner.ref), rivals

    if turn.head:
        yield behind(queue, turn.head, order.attempt(turn.head, turn.ledger))
    elif found.refusals:
        return
    elif turn.let_in and order.attempt(workload, turn.ledger).refusals:
        first = list(turn.let_in)
        fact = OthersGoFirst(queue.name, roster.crowd(first))
        yield finding(Cause.QUEUE_HEAD_OF_LINE, fact, culprit=queue.ref), first
    else:
        ledger = turn.ledger
        for other, head, wants in heads_holding_back(kueue, queue, workload, found):
            ledger = ledger.charged([(other.name, wants.usage)])
            if order.attempt(workload, ledger).refusals:
                yield behind(other, head, wants)
                return


def _unready(kueue: Kueue) -> list[Entry]:
    """Under `waitForPodsReady.blockAdmission`, any of these halts every queue."""
    if kueue.written_settings:
        blocks = kueue.settings.blocks_until_ready
    else:
        blocks = any(awaits_readiness(each) for line in kueue.waiting.values() for each in line)
    admitted = (each for held in kueue.holding.values() for each in held) if blocks else ()
    return largest_first(kueue.entry(each) for each in admitted if not each.is_true("PodsReady"))
