"""Work whose queue is not in the snapshot: it is missing, or only Kueue's word is left."""

from whyqueued.diagnosis.queues.facts import QueueSaid, by_its_word, missing_queue
from whyqueued.diagnosis.queues.kueue.alike import Alike
from whyqueued.diagnosis.queues.kueue.eligibility import QueueStopped
from whyqueued.diagnosis.queues.kueue.messages import cause_given, said
from whyqueued.diagnosis.queues.kueue.state import SYSTEM
from whyqueued.model.caches import cached_on_snapshot
from whyqueued.model.causes import Basis, Cause, Stage, Verdict
from whyqueued.model.findings import Fact, Finding, Quote, finding
from whyqueued.model.kueue import ClusterQueue, KueueWorkload, LocalQueue
from whyqueued.model.records import Record
from whyqueued.model.snapshot import Snapshot


class ClusterQueueMissing(Fact, frozen=True):
    local_queue: str
    queue: str


class SaidOfAnother(Fact, frozen=True):
    said: Quote
    identical: bool


def without_queue(snapshot: Snapshot, workload: KueueWorkload, local: LocalQueue | None) -> Finding:
    if local is None:
        if not workload.queue or _is_absent(snapshot, LocalQueue, workload):
            there = list(snapshot.all(LocalQueue, workload.namespace))
            leading = [each.name for each in there if each.cluster_queue == workload.queue]
            named = LocalQueue(name=workload.queue, namespace=workload.namespace)
            existing = leading or [each.name for each in there]
            confused = snapshot.get(ClusterQueue, workload.queue) is not None
            return missing_queue(SYSTEM, named.ref, existing, is_cluster_queue=confused)
        return _by_hearsay(snapshot, workload, workload.queue)
    active = local.condition("Active")
    confirmed = active is not None and active.reason == "ClusterQueueDoesNotExist"
    if confirmed or _is_absent(snapshot, ClusterQueue, workload):
        fact = ClusterQueueMissing(local.name, local.cluster_queue)
        absent = ClusterQueue(name=local.cluster_queue).ref
        return finding(Cause.QUEUE_MISSING, fact, verdict=Verdict.NEEDS_ADMIN, culprit=absent)
    if local.stopped:
        return finding(Cause.QUEUE_INACTIVE, QueueStopped(local.ref), culprit=local.ref)
    return _by_hearsay(snapshot, workload, local.cluster_queue)


def _is_absent(snapshot: Snapshot, cls: type[Record], workload: KueueWorkload) -> bool:
    """A dump may lack the very queue that Kueue has weighed the Workload against."""
    given = cause_given(workload)
    if given is Cause.QUEUE_MISSING:
        return cls is ClusterQueue or "ClusterQueue" not in str(said(workload))
    if snapshot.is_dump and given is not Cause.UNKNOWN:
        return False
    return snapshot.knows(cls)


def by_message(workload: KueueWorkload, queue: str, *, recomputed: bool) -> Finding:
    fact = QueueSaid(
        system=SYSTEM,
        queue=queue,
        cause=cause_given(workload),
        said=said(workload),
        recomputed=recomputed,
    )
    return by_its_word(fact, Stage.ADMISSION)


def _by_hearsay(snapshot: Snapshot, workload: KueueWorkload, queue: str) -> Finding:
    """Kueue writes nothing on the twin of a Workload that failed, or behind a blocked head."""
    own = by_message(workload, queue, recomputed=False)
    if own.cause is not Cause.UNKNOWN:
        return own
    refused = _refused(snapshot, workload.namespace)
    ahead = [w for w in refused if w.queue == workload.queue and _rank(w) < _rank(workload)]
    twin = next((each for each in ahead if Alike(each) == Alike(workload)), None)
    # A draft has not been passed over, so its silence says nothing.
    peer = twin or (ahead[0] if ahead and workload.name else None)
    if peer is None or (quote := said(peer)) is None:
        return own
    cause = cause_given(peer) if twin else Cause.QUEUE_HEAD_OF_LINE
    return finding(cause, SaidOfAnother(quote, twin is not None), basis=Basis.OBSERVED)


@cached_on_snapshot
def _refused(snapshot: Snapshot, namespace: str) -> list[KueueWorkload]:
    waiting = (each for each in snapshot.all(KueueWorkload, namespace) if not each.finished)
    unweighed = (Cause.UNKNOWN, Cause.WORKLOAD_DEACTIVATED)
    return sorted((each for each in waiting if cause_given(each) not in unweighed), key=_rank)


def _rank(workload: KueueWorkload) -> tuple[int, float, str]:
    return -workload.priority, workload.created or 0.0, workload.uid
