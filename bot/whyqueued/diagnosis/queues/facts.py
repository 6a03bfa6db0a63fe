"""What more than one queue system can find."""

from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import lru_cache

from whyqueued.diagnosis.queues.entries import TopHolders
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.causes import Basis, Cause, Stage, Verdict
from whyqueued.model.controllers import Controller, WorkType
from whyqueued.model.findings import Fact, Finding, Quote, finding
from whyqueued.model.records import Ref

_MAX_OFFERED = 5


class QueueMissing(Fact, frozen=True, kw_only=True):
    system: str
    queue: str
    existing: tuple[str, ...] = ()
    """The likeliest to have been meant first."""
    is_cluster_queue: bool = False
    given_up: bool = False
    """Its scheduler has ended the job for it."""


class QueueSaid(Fact, frozen=True, kw_only=True):
    system: str
    queue: str
    cause: Cause
    said: Quote | None
    recomputed: bool
    """The objects were read, and show nothing in its way."""


class OverQueueLimit(Fact, frozen=True, kw_only=True):
    """A plain upper limit on what a queue's work may use together."""

    system: str
    queue: str
    setting: str
    resource: str
    needed: float
    limit: float
    used: float = 0
    """These three are whole but for KAI's fractions of a GPU."""
    reserved: int = 0
    never: bool = False
    holders: TopHolders = TopHolders()
    reservers: TopHolders = TopHolders()
    stuck: bool = False
    """Those that reserve it cannot start, so they will not give it back."""
    below: str = ""
    """The job's own queue, when the limit is an ancestor's."""
    guarantees: tuple[tuple[str, int], ...] = ()
    """The other queues', where they set the limit."""


class ReplicasOutgrowQueue(Fact, frozen=True, kw_only=True):
    queue: str
    resource: str
    replicas: int
    needed: int
    limit: int


def by_likeness(wanted: str, names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(names, key=lambda name: _unlikeness(wanted, name))[:_MAX_OFFERED])


@lru_cache(maxsize=4096)
def _unlikeness(wanted: str, name: str) -> tuple[bool, float, str]:
    reordered = sorted(name) == sorted(wanted)
    return not reordered, -SequenceMatcher(None, wanted, name).ratio(), name


def missing_queue(system: str, queue: Ref, existing: Iterable[str], **more: bool) -> Finding:
    meant = by_likeness(queue.name, existing)
    return finding(
        Cause.QUEUE_MISSING,
        QueueMissing(system=system, queue=queue.name, existing=meant, **more),
        verdict=None if meant else Verdict.NEEDS_ADMIN,
        never=True,
        culprit=queue if queue.name else None,
    )


def outgrown(case: Case, queue: Ref, resource: str, limit: int) -> list[Finding]:
    """A server's replicas never end, so those that run make no way for those that wait."""
    top, needed = case.workload.top, case.workload.requests.get(resource, 0)
    serves = isinstance(top, Controller) and top.work_type is WorkType.INFERENCE
    if not serves or needed <= limit:
        return []
    replicas = sum(pod_set.wanted for pod_set in case.workload.pod_sets)
    fact = ReplicasOutgrowQueue(
        queue=queue.name, resource=resource, replicas=replicas, needed=needed, limit=limit
    )
    return [finding(Cause.QUEUE_QUOTA_TOO_SMALL, fact, never=True, culprit=queue)]


def over_limit(fact: OverQueueLimit, queue: Ref, basis: Basis = Basis.COMPUTED) -> Finding:
    return finding(
        Cause.QUEUE_QUOTA_TOO_SMALL if fact.never else Cause.QUEUE_QUOTA_FULL,
        fact,
        basis=basis,
        verdict=Verdict.NEEDS_ADMIN if fact.stuck else None,
        never=fact.never,
        culprit=queue,
    )


def by_its_word(fact: QueueSaid, stage: Stage | None = None) -> Finding:
    return finding(
        fact.cause,
        fact,
        basis=Basis.OBSERVED,
        stage=stage,
        verdict=Verdict.UNKNOWN if fact.recomputed else None,
    )
