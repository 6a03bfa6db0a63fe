"""KAI Scheduler (Run:ai): its queues' GPU limits, and its own reasons for the rest."""

import math
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.case import Case
from whyqueued.diagnosis.queues.assessment import Assessment
from whyqueued.diagnosis.queues.entries import Entry, Roster, largest_first
from whyqueued.diagnosis.queues.facts import (
    OverQueueLimit,
    QueueSaid,
    by_its_word,
    missing_queue,
    over_limit,
)
from whyqueued.diagnosis.queues.gang import (
    GroupRuleNotModelled,
    assess_gang,
    group_name,
    members_in,
)
from whyqueued.diagnosis.queues.overview import Overview, Place, QuotaRow
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Finding, Quote
from whyqueued.model.gangs import KaiGroup, KaiQueue
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import count_gpus, total
from whyqueued.model.records import Record
from whyqueued.model.report import Line
from whyqueued.model.snapshot import Snapshot

SYSTEM = "KAI"

_GPU = "nvidia.com/gpu"
_SCHEDULERS = ("kai-scheduler", "runai-scheduler")
_QUEUE_LABELS = ("kai.scheduler/queue", "runai/queue")
_REASONS = {
    "QueueDoesNotExist": Cause.QUEUE_MISSING,
    "OverLimit": Cause.QUEUE_QUOTA_FULL,
    "NonPreemptibleOverQuota": Cause.QUEUE_QUOTA_FULL,
}


def assess(case: Case) -> Assessment | None:
    work, snapshot = case.work, case.snapshot
    if not any(role.pod.shape.scheduler in _SCHEDULERS for role in work.roles):
        return None
    group = snapshot.get(KaiGroup, group_name(work, _group_of) or "", work.namespace)
    carriers = (work.top, *(role.pod for role in work.roles))
    name = (group and group.queue) or next(filter(None, map(_queue_label, carriers)), "")
    queue = snapshot.get(KaiQueue, name)
    line = _line(case, queue) if queue else Line(system=SYSTEM, queue=name)
    found = Assessment(line=line if name else None, consulted=(KaiGroup, KaiQueue))
    if not work.needed:
        return found
    if group:
        members = members_in(snapshot, work.namespace, _group_of).get(group.name, [])
        found |= assess_gang(case, group.name, group.minimum, members)
    refusal = next(_refusals(case, name, group), None)
    shared = any({"gpu-fraction", "gpu-memory"} & r.pod.annotations.keys() for r in work.roles)
    return (
        Assessment(
            findings=(refusal,) if refusal else (),
            schedules=bool(group and (group.conditions or snapshot.events_about(group))),
            rivals=tuple(each.ref for each in line.holders if refusal and each.ref != work.ref),
            notes=(GroupRuleNotModelled(SYSTEM, "fractions"),) if shared else (),
        )
        | found
    )


def overviews(
    snapshot: Snapshot, roster: Roster, name: str | None, within: Callable[[str], bool] | None
) -> Iterator[Overview]:
    for queue in snapshot.all(KaiQueue):
        holding, waiting = _entries(snapshot, queue)
        used = within is None or any(within(each.record.namespace) for each in holding + waiting)
        if queue.name == name or (name is None and used):
            yield Overview(
                system=SYSTEM,
                name=queue.name,
                shares_with=queue.parent or None,
                quotas=(_quota(snapshot, queue),),
                line=tuple(Place(position=n, work=roster.one(e)) for n, e in enumerate(waiting, 1)),
                holders=roster.listed(holding, None),
            )


def released(snapshot: Snapshot, ended: Sequence[Record]) -> list[KaiQueue]:
    groups = {(e.namespace, e.name): e for e in ended if isinstance(e, KaiGroup)}
    changed: dict[str, KaiQueue] = {}
    for pod in (
        each for each in ended if isinstance(each, Pod) and each.node and not each.finished
    ):
        name = _group_of(pod) or ""
        group = groups.get((pod.namespace, name)) or snapshot.get(KaiGroup, name, pod.namespace)
        for each in _ancestry(snapshot, group.queue if group else ""):
            queue = changed.get(each.name, each)
            left = max(queue.allocated - count_gpus(pod.held), 0)
            changed[each.name] = replace(queue, allocated=left)
    return list(changed.values())


def _refusals(case: Case, name: str, group: KaiGroup | None) -> Iterator[Finding]:
    snapshot, roles = case.snapshot, case.work.roles
    queues = _ancestry(snapshot, name)
    if not queues and snapshot.knows(KaiQueue) and snapshot.namespaces(KaiQueue) and name:
        yield missing_queue(
            SYSTEM, KaiQueue(name=name).ref, (q.name for q in snapshot.all(KaiQueue))
        )
    reasons = {each.reason: each for each in group.conditions} if group else {}
    needed = sum(count_gpus(role.pod.shape.requests) * role.needed for role in roles)
    together = group is not None and group.minimum >= sum(role.wanted for role in roles)
    at_once = needed if together else max(count_gpus(role.pod.shape.requests) for role in roles)
    roster = Roster(snapshot, case.policy)
    for queue in queues:
        # An unset limit and a limit of zero are written alike, so zero needs KAI's word.
        bounds = {"limit": queue.limit if queue.limit or "OverLimit" in reasons else None}
        if "NonPreemptibleOverQuota" in reasons:
            bounds["quota"] = queue.quota
        used = _allocated(snapshot, queue)
        for setting, bound in bounds.items():
            if needed and bound is not None and used + needed > bound:
                fact = OverQueueLimit(
                    system=SYSTEM,
                    queue=queue.name,
                    setting=setting,
                    resource=_GPU,
                    needed=at_once if at_once > bound else needed,
                    limit=int(bound),
                    used=math.ceil(used),
                    never=at_once > bound,
                    holders=roster.crowd(_entries(snapshot, queue)[0]),
                )
                yield over_limit(fact, queue.ref)
    for reason in () if case.simulated or case.draft or group is None else reasons.values():
        if group and (cause := _REASONS.get(reason.reason)):
            said = Quote(group.ref, reason.message, reason.reason, reason.since)
            yield by_its_word(
                QueueSaid(system=SYSTEM, queue=name, cause=cause, said=said, recomputed=False)
            )


def _line(case: Case, queue: KaiQueue) -> Line:
    """KAI's order rests on fair shares that no object shows, so there is no position."""
    holding, waiting = _entries(case.snapshot, queue)
    row = _quota(case.snapshot, queue)
    return Line(
        system=SYSTEM,
        queue=queue.name,
        length=len(waiting),
        holders=Roster(case.snapshot, case.policy).listed(holding),
        resource=_GPU,
        quota=row.quota,
        used=row.used,
        remaining=row.remaining,
    )


def _quota(snapshot: Snapshot, queue: KaiQueue) -> QuotaRow:
    limited = [(q.limit, q) for q in _ancestry(snapshot, queue.name) if q.limit]
    return QuotaRow(
        resource=_GPU,
        quota=min((int(limit) for limit, _ in limited), default=None),
        used=math.ceil(_allocated(snapshot, queue)),
        remaining=min((max(int(n - _allocated(snapshot, q)), 0) for n, q in limited), default=None),
    )


def _allocated(snapshot: Snapshot, queue: KaiQueue) -> float:
    return max(queue.allocated, sum(count_gpus(e.amounts) for e in _entries(snapshot, queue)[0]))


def _entries(snapshot: Snapshot, queue: KaiQueue) -> tuple[list[Entry], list[Entry]]:
    """The groups in and below it that hold GPUs, largest first, and that wait, oldest first."""

    def find() -> tuple[list[Entry], list[Entry]]:
        holding, waiting = [], []
        for group in sorted(snapshot.all(KaiGroup), key=lambda each: (each.created or 0, each.ref)):
            if queue in _ancestry(snapshot, group.queue):
                members = members_in(snapshot, group.namespace, _group_of).get(group.name, [])
                holding += _entry(group, [pod for pod in members if pod.node and not pod.finished])
                waiting += _entry(group, [pod for pod in members if pod.unplaced])
        return largest_first(holding), waiting

    return snapshot.memo(("kai", queue.name), find)


def _entry(group: KaiGroup, pods: list[Pod]) -> list[Entry]:
    held = total(pod.held for pod in pods)
    return [Entry(group, held, len(pods), group.created, pods)] if pods else []


def _ancestry(snapshot: Snapshot, name: str) -> list[KaiQueue]:
    found: list[KaiQueue] = []
    while (queue := snapshot.get(KaiQueue, name)) and queue not in found:
        found.append(queue)
        name = queue.parent
    return found


def _group_of(pod: Pod) -> str | None:
    return pod.annotations.get("pod-group-name")


def _queue_label(record: Record) -> str | None:
    return next(filter(None, map(record.labels.get, _QUEUE_LABELS)), None)
