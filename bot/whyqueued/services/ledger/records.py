"""Joins what the objects say of a workload, what the sweeps saw of its wait, and its record."""

from collections.abc import Iterator

from msgspec.structs import replace

from whyqueued.diagnosis.outlook.job_records import job_record
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.causes import Cause, Stage
from whyqueued.model.history import JobRecord
from whyqueued.services.alerts.records import Episode


def updated(known: JobRecord | None, case: Case, episode: Episode | None) -> Iterator[JobRecord]:
    """The workload's record as it now stands, after the record of a run that was interrupted."""
    seen, now = job_record(case), case.snapshot.now
    waits = bool(episode and episode.left_at is None and episode.reason.cause is not Cause.STARTING)
    holds_room = any(each.placed for each in case.workload.pod_sets)
    if known and known.started is not None and waits and not holds_room:
        yield replace(known, ended=now, outcome="requeued")
        known, seen = None, replace(seen, submitted=now, started=None)
    if known is None and not (episode or (seen.gpus and (case.workload.pods or seen.ended))):
        return
    record = _merged(known, seen, waits) if known else seen
    if episode and (known is None or known.started is None):
        record = _with_wait(record, episode, waits)
    if record.ended is None and not (holds_room or case.workload.needed or waits):
        if known is None or any(not pod.finished for pod in case.workload.pods):
            return
        record = replace(record, ended=now, outcome="stopped") if _is_idle(case) else record
    yield record


def vanished(known: JobRecord, last_seen: float) -> JobRecord:
    """It was deleted while nothing watched. The last moment that it was seen stands for its end."""
    ended = max(last_seen, known.started or known.submitted)
    return replace(known, ended=ended, outcome="deleted")


def _merged(known: JobRecord, seen: JobRecord, waits: bool) -> JobRecord:
    started = None if waits or seen.started is None else max(seen.started, known.submitted)
    if known.started is not None:
        return replace(known, ended=_not_before(seen.ended, known.started), outcome=seen.outcome)
    return replace(
        seen,
        submitted=known.submitted,
        started=started,
        ended=_not_before(seen.ended, started or known.submitted),
        gpus=seen.gpus or known.gpus,
        queue=seen.queue or known.queue,
        pool=seen.pool or known.pool,
        stretches=known.stretches,
        forecast=known.forecast,
    )


def _with_wait(record: JobRecord, episode: Episode, waits: bool) -> JobRecord:
    started = None if waits else record.started
    if started is not None and episode.stretches:
        # A pod's start time is when its node took it, however long its image then failed to pull.
        last = episode.stretches[-1]
        held_up = last.cause.stage is Stage.STARTUP and episode.left_at
        started = max(started, held_up or last.start if last.cause is not Cause.UNKNOWN else 0)
    # An episode outlasts a short run, so it may begin before this record does.
    earlier = sum(each.start <= record.submitted for each in episode.stretches)
    issued = episode.forecast
    return replace(
        record,
        started=started,
        ended=_not_before(record.ended, started or record.submitted),
        pool=record.pool or episode.pool or "",
        stretches=episode.stretches[max(earlier - 1, 0) :],
        forecast=issued if issued and issued.at >= record.submitted else None,
    )


def _is_idle(case: Case) -> bool:
    """Scaled to zero or stopped, rather than between two of its steps."""
    return all(each.written and not each.written.count for each in case.workload.pod_sets) or any(
        each.suspended for each in case.workload.controllers
    )


def _not_before(moment: float | None, earliest: float) -> float | None:
    return None if moment is None else max(moment, earliest)
