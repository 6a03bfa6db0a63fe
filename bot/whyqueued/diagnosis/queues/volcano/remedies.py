"""Changes that may get a PodGroup through its queue. The search for fixes simulates each."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import partial

from whyqueued.diagnosis.queues.changes import RaiseQueueQuota, ReopenQueue, UseQueue, editing
from whyqueued.diagnosis.queues.facts import OverQueueLimit, QueueMissing, by_likeness
from whyqueued.diagnosis.queues.volcano.checks import OverShare, Refusal
from whyqueued.diagnosis.queues.volcano.shares import shares
from whyqueued.diagnosis.queues.volcano.state import Volcano
from whyqueued.diagnosis.workloads import kubectl
from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.diagnosis.workloads.template_edits import edit_top, pointer
from whyqueued.diagnosis.workloads.workload import Workload
from whyqueued.model.findings import Fact, Finding
from whyqueued.model.quantities import format_amount, total
from whyqueued.model.report import Patch
from whyqueued.model.volcano import JOB_GROUP, QUEUE_ANNOTATION, VolcanoGroup

_MAX_WEIGHT = 100


class RaiseWeight(Fact, frozen=True):
    queue: str
    weight: int


class LowerGuarantee(Fact, frozen=True):
    queue: str
    resource: str
    to: int


def other_queues(
    case: Case, volcano: Volcano, group: VolcanoGroup, main: Finding
) -> Iterator[Remedy]:
    """Any namespace may use any queue, but a queue that it has never used is another team's."""
    missing = isinstance(main.fact, QueueMissing)
    familiar = {each.queue for each in case.snapshot.all(VolcanoGroup, group.namespace)}
    names = list(by_likeness(group.queue, (familiar & volcano.queues.keys()) - {group.queue}))
    if missing:
        names = list(dict.fromkeys([*by_likeness(group.queue, volcano.queues)[:1], *names]))
    if group.name and not group.owners:
        return
    for rank, name in enumerate(names):
        yield Remedy(
            fact=UseQueue(name),
            who="you",
            apply=partial(_in_queue, name),
            patch=_queue_patch(case.workload, name),
            resubmit=True,
            burden=1 if missing and not rank else 3,
            kind="edit",
        )


def reopening(volcano: Volcano, queue: str) -> Remedy:
    closed = volcano.queues[queue]
    # Its state is in its status, which only Volcano's controller writes.
    command = ("vcctl", "queue", "operate", "--action", "open", "--name", queue)
    return editing(ReopenQueue(closed.ref), 3, closed, command, "other", state="Open")


def raising(volcano: Volcano, refusals: Sequence[Refusal]) -> Iterator[Remedy]:
    for refusal in refusals[:1]:
        fact = refusal.finding.fact
        if isinstance(fact, OverQueueLimit) and fact.setting in ("capability", "unlisted"):
            queue, more = volcano.queues[fact.queue], {fact.resource: refusal.short}
            raised = total([queue.capability, more])
            written = {fact.resource: format_amount(fact.resource, raised[fact.resource])}
            command = kubectl.patch(queue.ref, {"spec": {"capability": written}})
            change: Fact = RaiseQueueQuota(queue.name, "capability", more)
            yield editing(change, 6, queue, command, "quota", capability=raised)
        elif isinstance(fact, OverQueueLimit) and fact.guarantees:
            name, promised = fact.guarantees[0]
            if (left := promised - refusal.short) >= 0:
                queue, change = volcano.queues[name], LowerGuarantee(name, fact.resource, left)
                written = {fact.resource: format_amount(fact.resource, left)}
                command = kubectl.patch(queue.ref, {"spec": {"guarantee": {"resource": written}}})
                lowered = queue.guarantee | {fact.resource: left}
                yield editing(change, 7, queue, command, "quota", guarantee=lowered)
        elif isinstance(fact, OverShare) and (weight := _enough_weight(volcano, fact)):
            queue, change = volcano.queues[fact.queue], RaiseWeight(fact.queue, weight)
            command = kubectl.patch(queue.ref, {"spec": {"weight": weight}})
            yield editing(change, 6, queue, command, "quota", weight=weight)


def _enough_weight(volcano: Volcano, fact: OverShare) -> int | None:
    claims = volcano.claims(fact.resource, {fact.queue: fact.needed})

    def is_enough(weight: int) -> bool:
        changed = claims | {fact.queue: claims[fact.queue]._replace(weight=weight)}
        return shares(fact.total, changed)[fact.queue] >= fact.used + fact.needed

    weights = range(fact.weight, _MAX_WEIGHT * max(each.weight for each in claims.values()))
    index = bisect_left(weights, True, key=is_enough)
    return weights[index] if index < len(weights) else None


def _in_queue(name: str, case: Case) -> Case:
    return edit_top(case, annotations=case.workload.top.annotations | {QUEUE_ANNOTATION: name})


def _queue_patch(workload: Workload, name: str) -> Patch | None:
    """Where the name is written differs from kind to kind."""
    if workload.ref.group == JOB_GROUP:
        return ({"op": "add", "path": "/spec/queue", "value": name},)
    paths = {
        pod_set.written.path.removesuffix("/spec")
        for pod_set in workload.pod_sets
        if pod_set.written
        and pod_set.written.path
        and QUEUE_ANNOTATION in pod_set.written.annotations
    }
    where = pointer("metadata", "annotations", QUEUE_ANNOTATION)
    return (
        tuple({"op": "replace", "path": at + where, "value": name} for at in sorted(paths)) or None
    )
