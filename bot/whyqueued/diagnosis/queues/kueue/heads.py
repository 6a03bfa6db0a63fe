"""The order in which one scheduling cycle takes the heads of the queues."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from whyqueued.diagnosis.queues.kueue.ledger import Ledger, Share
from whyqueued.diagnosis.queues.kueue.nomination import Nomination
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.model.kueue import ClusterQueue, KueueWorkload


class Head(NamedTuple):
    queue: ClusterQueue
    workload: KueueWorkload
    nomination: Nomination


def next_head(kueue: Kueue, ledger: Ledger, heads: Sequence[Head]) -> Head:
    """Whichever borrows least, then the highest priority, then the oldest."""
    if len(heads) > 1 and kueue.settings.shares_fairly:
        by_queue = {each.queue.name: each for each in heads}
        return next(_winner(kueue, ledger, ledger.root(heads[0].queue.name), by_queue))
    return min(heads, key=lambda each: (each.nomination.borrowing, *_seniority(kueue, each)))


def _winner(kueue: Kueue, ledger: Ledger, owner: str, heads: dict[str, Head]) -> Iterator[Head]:
    """Each cohort sends up the head that would leave its own branch with the smallest share."""
    if owner in heads:
        yield heads[owner]
        return

    def rank(entrant: tuple[str, Head]) -> tuple[bool, Share, int, float]:
        branch, head = entrant
        usage = head.nomination.usage
        after = ledger.charged([(head.queue.name, usage)])
        borrows = after.borrows_any(branch, ((f, r) for f in usage for r in usage[f]))
        return borrows, after.share(branch), *_seniority(kueue, head)

    branches = ledger.children(owner)
    if entrants := [(b, head) for b in branches for head in _winner(kueue, ledger, b, heads)]:
        yield min(entrants, key=rank)[1]


def _seniority(kueue: Kueue, head: Head) -> tuple[int, float]:
    return -head.workload.priority, kueue.age(head.workload)
