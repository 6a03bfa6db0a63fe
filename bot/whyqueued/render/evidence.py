"""Words the seven parts of the evidence, with like rows counted rather than repeated."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from whyqueued.diagnosis.workloads.like_jobs import LikeJobs, like_jobs
from whyqueued.model.answer import EvidencePart
from whyqueued.model.findings import Fact, Holder, Quote
from whyqueued.model.report import Report
from whyqueued.render.first_lines import PodCounts
from whyqueued.render.templates import Wording

_MOST_TASK_ROWS = 6


class TaskRow(NamedTuple):
    """Running work of one size whose names differ only in a number."""

    name: str
    first: Holder
    jobs: int
    since: float | None
    highest_utilization: float | None


class TaskRows(NamedTuple):
    shown: list[TaskRow]
    other_jobs: int
    other_gpus: int


def evidence(report: Report, wording: Wording) -> tuple[EvidencePart, ...]:
    return tuple(_part(n, fact, report, wording) for n, fact in enumerate(report.evidence, 1))


def _part(number: int, fact: Fact, report: Report, wording: Wording) -> EvidencePart:
    context = {
        "now": report.now,
        "pods": PodCounts.of(report.roles),
        "events": report.timeline,
        "tasks": _task_rows(getattr(fact, "tasks", ())),
        "messages": _like_messages(getattr(fact, "messages", ())),
    }
    return EvidencePart(
        number=number,
        title=str(wording.say(fact, "title", **context)),
        lines=tuple(map(str, wording.lines(fact, "lines", **context))),
        data=msgspec.to_builtins(fact),
    )


def _task_rows(tasks: Sequence[Holder]) -> TaskRows:
    groups = like_jobs(
        tasks, lambda t: t.ref.name, lambda t: (t.ref.namespace, t.gpus, t.cpu, t.memory, t.ending)
    )
    others = [task for group in groups[_MOST_TASK_ROWS:] for task in group.members]
    rows = [_task_row(group) for group in groups[:_MOST_TASK_ROWS]]
    return TaskRows(rows, len(others), sum(task.gpus for task in others))


def _task_row(group: LikeJobs[Holder]) -> TaskRow:
    used = [task.gpu_utilization for task in group.members if task.gpu_utilization is not None]
    return TaskRow(
        name=group.name,
        first=group.members[0],
        jobs=len(group.members),
        since=min((task.since for task in group.members if task.since), default=None),
        highest_utilization=max(used) if len(used) == len(group.members) else None,
    )


def _like_messages(messages: Sequence[Quote]) -> list[LikeJobs[Quote]]:
    """The same words about several pods, apart from each pod's own name."""
    return like_jobs(
        messages,
        lambda each: each.source.name,
        lambda each: (each.source.kind, each.reason, each.text.replace(each.source.name, "")),
    )
