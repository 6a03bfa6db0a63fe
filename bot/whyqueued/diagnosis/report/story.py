"""Why a workload waited as long as it did."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from whyqueued.diagnosis.outlook.job_records import job_record
from whyqueued.diagnosis.report.lookup import Query, find
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.causes import Cause, Trait, Verdict
from whyqueued.model.controllers import Controller
from whyqueued.model.history import Category, JobRecord
from whyqueued.model.insights import Insights
from whyqueued.model.pods import Pod
from whyqueued.model.report import Report, Story, WaitPart
from whyqueued.model.snapshot import Snapshot

_MOST_PARTS = 3
_WORTH_SAYING = 0.03
# Any pod takes about so long to start.
_NO_WAIT = 60


class _Reason(NamedTuple):
    cause: Cause
    category: Category


def with_story(case: Case, report: Report, insights: Insights) -> Report:
    if case.draft:
        return report
    history = insights.history
    recorded, waits = _recorded(case, history), report.findings[0].stage.waiting
    if waits:
        if recorded is None or recorded.started is not None or recorded.ended is not None:
            return report
        record = recorded
    else:
        # The ledger may be a sweep behind the objects.
        seen = job_record(case)
        record = recorded or seen
        if record.started is None and record.ended is None:
            record = replace(record, started=seen.started, ended=seen.ended)
        if record.started is None and record.ended is None:
            return report
    story = story_of(record, history, report.now)
    is_news = not waits or len(story.parts) > 1
    return replace(report, history=record.wait_until(report.now), story=story if is_news else None)


def story_of(record: JobRecord, history: Sequence[JobRecord], now: float) -> Story:
    stretches = record.wait_until(now)
    seconds: dict[_Reason, float] = {}
    for each in stretches:
        reason = _Reason(each.cause, each.category)
        seconds[reason] = seconds.get(reason, 0) + each.seconds
    total = sum(seconds.values())
    longest = sorted(seconds, key=seconds.__getitem__, reverse=True)[:_MOST_PARTS]
    main = [
        r for r in seconds if r in longest and seconds[r] >= max(total * _WORTH_SAYING, _NO_WAIT)
    ]
    if all(each.cause is Cause.UNKNOWN for each in main):
        main = []
    return Story(
        seconds=total,
        started=record.started is not None,
        over=record.started is not None or record.ended is not None,
        parts=tuple(WaitPart(cause=r.cause, category=r.category, seconds=seconds[r]) for r in main),
        overtaken_by=_overtakers(record, history, record.submitted + total),
    )


def category_of(report: Report) -> Category:
    """What would end the wait as it stands."""
    main, verdict = report.findings[0], report.decisive.verdict
    if verdict is Verdict.CHANGE_JOB or (report.never and verdict is not Verdict.NEEDS_ADMIN):
        return Category.NEVER
    if verdict is Verdict.NEEDS_ADMIN:
        return Category.FAULT
    if verdict is not Verdict.WAIT or not main.stage.before_node:
        return Category.UNKNOWN
    causes = {each.cause for each in report.findings}
    # A full quota idles nothing while the nodes are full too.
    if Cause.FRAGMENTED not in causes and any(each.has(Trait.NO_ROOM) for each in causes):
        return Category.SHORTAGE
    if main.cause is Cause.GANG_INCOMPLETE:
        return Category.SHORTAGE
    if main.cause is Cause.QUEUE_TOPOLOGY or main.cause.has(Trait.HELD_ON_NODE, Trait.NO_ROOM):
        return Category.FRAGMENTATION
    return Category.QUOTA if main.cause.has(Trait.QUOTA) else Category.ORDER


def deleted_workloads(
    query: Query, history: Sequence[JobRecord], sees: Callable[[str], bool]
) -> list[Pod | Controller]:
    """Stand-ins for workloads that have left the cluster: the latest in each namespace."""
    named = {e.namespace: e for e in history if e.name == query.name and sees(e.namespace)}
    stand_ins = [
        Controller(
            kind=each.kind or "Job",
            group=query.group or "",
            namespace=each.namespace,
            name=each.name,
            uid=each.uid,
            created=each.submitted,
            deleted=each.ended or each.started or each.submitted,
            user=each.owner,
        )
        for each in named.values()
    ]
    return list(find(Snapshot().apply(stand_ins), query, list(named))) if named else []


def _recorded(case: Case, history: Sequence[JobRecord]) -> JobRecord | None:
    """Its latest record. An imported one has no UID, and a name may be used again."""
    top = case.workload.top
    uids = {each.uid for each in case.workload.controllers[:2]} | {top.uid}
    for each in reversed(history):
        if each.uid in uids if each.uid else _is_of(each, case):
            return each
    return None


def _is_of(record: JobRecord, case: Case) -> bool:
    top = case.workload.top
    same_name = record.name == top.name and record.namespace in ("", top.namespace)
    return same_name and record.submitted >= (top.created or 0) - _NO_WAIT


def _overtakers(record: JobRecord, history: Sequence[JobRecord], until: float) -> int:
    line = record.queue or record.pool
    return sum(
        each.submitted > record.submitted and each.started < until
        for each in history
        if line and each.started is not None and (each.queue or each.pool) == line
    )
