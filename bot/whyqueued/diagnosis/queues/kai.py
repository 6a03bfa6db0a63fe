"""KAI Scheduler (Run:ai): its queues' GPU limits, and its own reasons for the rest."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain

from msgspec.structs import replace

from whyqueued.diagnosis.queues.assessment import Assessment
from whyqueued.diagnosis.queues.entries import Entry, HolderIndex, largest_first
from whyqueued.diagnosis.queues.facts import (
    OverQueueLimit,
    QueueSaid,
    by_its_word,
    missing_queue,
    over_limit,
)
from whyqueued.diagnosis.queues.gang import (
    GangRequests,
    assess_gang,
    group_name,
    members_in,
    needs_of,
)
from whyqueued.diagnosis.queues.overview import Overview, QuotaRow
from whyqueued.diagnosis.queues.queue_limits import GpuPodGroup, LimitedQueue, tree_of_limits
from whyqueued.diagnosis.queues.quota_tree import QuotaTree
from whyqueued.diagnosis.queues.system import QueueChoice, QueueSystem
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.caches import cached_on_nodes, cached_on_snapshot
from whyqueued.model.causes import Basis, Cause
from whyqueued.model.findings import Finding, Quote
from whyqueued.model.gangs import KaiGroup, KaiQueue
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import count_gpus, total
from whyqueued.model.records import Record
from whyqueued.model.report import Line
from whyqueued.model.shared_gpus import kai_card_memory, kai_portion, kai_share
from whyqueued.model.snapshot import Snapshot

SYSTEM = "KAI"

_GPU = "nvidia.com/gpu"
_SCHEDULERS = ("kai-scheduler", "runai-scheduler")
_QUEUE_LABELS = ("kai.scheduler/queue", "runai/queue")
_PREEMPTIBILITY = "kai.scheduler/preemptibility"
_PROTECTED_FROM = 100
_REASONS = {
    "QueueDoesNotExist": Cause.QUEUE_MISSING,
    "OverLimit": Cause.QUEUE_QUOTA_FULL,
    "NonPreemptibleOverQuota": Cause.QUEUE_QUOTA_FULL,
}


def _group_and_queue(case: Case) -> tuple[KaiGroup | None, str] | None:
    """`None` for work of another scheduler."""
    workload, snapshot = case.workload, case.snapshot
    if not any(pod_set.pod.shape.scheduler in _SCHEDULERS for pod_set in workload.pod_sets):
        return None
    group = snapshot.get(KaiGroup, group_name(workload, _group_of) or "", workload.namespace)
    carriers = (workload.top, *(pod_set.pod for pod_set in workload.pod_sets))
    return group, (group and group.queue) or next(filter(None, map(_queue_label, carriers)), "")


def assess(case: Case) -> Assessment | None:
    if (named := _group_and_queue(case)) is None:
        return None
    workload, snapshot, (group, name) = case.workload, case.snapshot, named
    queue = snapshot.get(KaiQueue, name)
    line = _line(case, queue) if queue else Line(system=SYSTEM, queue=name)
    found = Assessment(line=line if name else None, consulted=(KaiGroup, KaiQueue))
    if not workload.needed:
        return found
    members = _members(snapshot, group) if group else []
    if group:
        found |= assess_gang(case, group.name, group.minimum, members)
    needs = needs_of(case, group.minimum if group else 1, members)
    # A what-if carries what rests on KAI's word, since a resubmitted job has no group to ask.
    current = None if case.simulated or case.draft else group
    reasons = {each.reason for each in current.conditions} if current else set()
    said = _said(current, name) if current else ()
    refusals = chain(_missing(snapshot, name), _over_limits(case, name, needs, reasons), said)
    refusal = next(refusals, None)
    return (
        Assessment(
            findings=(refusal,) if refusal else (),
            schedules=bool(group and (group.conditions or snapshot.events_about(group))),
            rivals=tuple(each.ref for each in line.holders if refusal and each.ref != workload.ref),
        )
        | found
    )


def overviews(
    snapshot: Snapshot,
    holder_index: HolderIndex,
    name: str | None,
    within: Callable[[str], bool] | None,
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
                line=tuple(holder_index.place(n, e) for n, e in enumerate(waiting, 1)),
                holders=holder_index.listed(holding, None),
            )


def _quota_tree(snapshot: Snapshot) -> QuotaTree:
    def with_pods(group: KaiGroup) -> GpuPodGroup:
        pods = _members(snapshot, group)
        return GpuPodGroup(group, pods, max((pod.shape.priority for pod in pods), default=0))

    queues = {
        queue.name: LimitedQueue(
            ancestors=[each.name for each in _ancestry(snapshot, queue.name)[1:]],
            limit=math.inf if queue.limit is None else queue.limit,
            allocated=_allocated(snapshot, queue),
            groups=list(map(with_pods, _groups_by_queue(snapshot).get(queue.name, ()))),
            weight=queue.quota or 0,
        )
        for queue in snapshot.all(KaiQueue)
    }
    return tree_of_limits(snapshot, SYSTEM, queues, _GPU, reserves=False)


def _released(snapshot: Snapshot, ended: Sequence[Record]) -> list[KaiQueue]:
    groups = {(e.namespace, e.name): e for e in ended if isinstance(e, KaiGroup)}
    changed: dict[str, KaiQueue] = {}
    for pod in (
        each for each in ended if isinstance(each, Pod) and each.node and not each.finished
    ):
        name = _group_of(pod) or ""
        group = groups.get((pod.namespace, name)) or snapshot.get(KaiGroup, name, pod.namespace)
        for each in _ancestry(snapshot, group.queue if group else ""):
            queue = changed.get(each.name, each)
            left = max(queue.allocated - count_gpus(pod.held) - _fraction(snapshot, pod), 0)
            changed[each.name] = replace(queue, allocated=left)
    return list(changed.values())


def _missing(snapshot: Snapshot, name: str) -> Iterator[Finding]:
    existing = [each.name for each in snapshot.all(KaiQueue)]
    if name and existing and name not in existing:
        yield missing_queue(SYSTEM, KaiQueue(name=name).ref, existing)


def _over_limits(
    case: Case, name: str, needs: GangRequests, reasons: set[str]
) -> Iterator[Finding]:
    snapshot = case.snapshot
    shares = [(_fraction(snapshot, e.pod), e.needed) for e in case.workload.pod_sets if e.needed]
    at_once = count_gpus(needs.at_once) or min((each for each, _ in shares), default=0)
    in_all = count_gpus(needs.in_all) + sum(each * pods for each, pods in shares)
    for queue in _ancestry(snapshot, name):
        # Only -1 is unlimited: a limit that was left out is zero.
        bounds = {"limit": queue.limit}
        if "NonPreemptibleOverQuota" in reasons or _is_protected(case):
            bounds["quota"] = queue.quota
        used = _allocated(snapshot, queue)
        for setting, bound in bounds.items():
            if in_all and bound is not None and round(used + in_all, 6) > bound:
                fact = OverQueueLimit(
                    system=SYSTEM,
                    queue=queue.name,
                    setting=setting,
                    resource=_GPU,
                    needed=_rounded(at_once if at_once > bound else in_all),
                    limit=_rounded(bound),
                    used=_rounded(used),
                    never=at_once > bound,
                    holders=HolderIndex(snapshot, case.policy).top(_entries(snapshot, queue)[0]),
                )
                by_word = setting == "quota" and "NonPreemptibleOverQuota" in reasons
                yield over_limit(fact, queue.ref, Basis.OBSERVED if by_word else Basis.COMPUTED)


def _rounded(gpus: float) -> float:
    """A whole number stays an integer in JSON."""
    return int(gpus) if gpus == int(gpus) else round(gpus, 3)


def _is_protected(case: Case) -> bool:
    """Work that may not be preempted must stay within its queue's own quota."""
    carriers = (case.workload.top, *(each.pod for each in case.workload.pod_sets))
    declared = next(filter(None, (each.labels.get(_PREEMPTIBILITY) for each in carriers)), None)
    if declared:
        return declared == "non-preemptible"
    return any(each.pod.shape.priority >= _PROTECTED_FROM for each in case.workload.pod_sets)


def _said(group: KaiGroup, name: str) -> Iterator[Finding]:
    for each in group.conditions:
        if cause := _REASONS.get(each.reason):
            said = Quote(group.ref, each.message, each.reason, each.since)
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
        holders=HolderIndex(case.snapshot, case.policy).listed(holding),
        resource=_GPU,
        quota=row.quota,
        used=row.used,
        remaining=row.remaining,
    )


def _quota(snapshot: Snapshot, queue: KaiQueue) -> QuotaRow:
    limited = [(q.limit, q) for q in _ancestry(snapshot, queue.name) if q.limit is not None]
    return QuotaRow(
        resource=_GPU,
        quota=min((int(limit) for limit, _ in limited), default=None),
        used=math.ceil(_allocated(snapshot, queue)),
        remaining=min((max(int(n - _allocated(snapshot, q)), 0) for n, q in limited), default=None),
    )


def _allocated(snapshot: Snapshot, queue: KaiQueue) -> float:
    pods = (pod for each in _entries(snapshot, queue)[0] for pod in each.members)
    held = sum(count_gpus(pod.held) + _fraction(snapshot, pod) for pod in pods)
    return round(max(queue.allocated, held), 6)


def _fraction(snapshot: Snapshot, pod: Pod) -> float:
    """The GPUs that a share counts as. Without a node, memory is a share of the largest card."""
    if (share := kai_share(pod)) is None:
        return 0
    state = snapshot.nodes.get(pod.node)
    return kai_portion(share, kai_card_memory(state.node) if state else _largest_card(snapshot))


@cached_on_nodes
def _largest_card(snapshot: Snapshot) -> int:
    return max((kai_card_memory(each.node) or 0 for each in snapshot.nodes.values()), default=0)


def _entries(snapshot: Snapshot, queue: KaiQueue) -> tuple[list[Entry], list[Entry]]:
    """The groups in and below it that hold GPUs, largest first, and that wait, oldest first."""

    def find() -> tuple[list[Entry], list[Entry]]:
        holding, waiting = [], []
        below = chain.from_iterable(
            groups
            for name, groups in _groups_by_queue(snapshot).items()
            if queue in _ancestry(snapshot, name)
        )
        for group in sorted(below, key=lambda each: (each.created or 0, each.ref)):
            members = _members(snapshot, group)
            holding += _entry(group, [pod for pod in members if pod.node and not pod.finished])
            waiting += _entry(group, [pod for pod in members if pod.unplaced])
        return largest_first(holding), waiting

    return snapshot.memo(("kai", queue.name), find)


@cached_on_snapshot
def _groups_by_queue(snapshot: Snapshot) -> Mapping[str, list[KaiGroup]]:
    groups: dict[str, list[KaiGroup]] = {}
    for group in snapshot.all(KaiGroup):
        groups.setdefault(group.queue, []).append(group)
    return groups


def _members(snapshot: Snapshot, group: KaiGroup) -> list[Pod]:
    return members_in(snapshot, group.namespace, _group_of).get(group.name, [])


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


class KaiSystem(QueueSystem):
    name = SYSTEM
    entry_kinds = (KaiGroup,)
    annotations = ("pod-group-name",)
    assess = staticmethod(assess)
    overviews = staticmethod(overviews)  # type: ignore[assignment]

    def queue_of(self, case: Case) -> QueueChoice | None:
        _, name = _group_and_queue(case) or (None, "")
        priorities = (each.pod.shape.priority for each in case.workload.pod_sets)
        return QueueChoice(name, max(priorities)) if name else None

    def quota_tree(self, snapshot: Snapshot) -> QuotaTree | None:
        return _quota_tree(snapshot) if snapshot.namespaces(KaiQueue) else None

    def release(self, snapshot: Snapshot, ended: Sequence[Record]) -> Snapshot:
        changed = _released(snapshot, ended)
        return snapshot.apply(changed) if changed else snapshot
