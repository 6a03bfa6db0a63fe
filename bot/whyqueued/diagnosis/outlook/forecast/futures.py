"""Many futures of one cluster's line. One set of them serves every workload in it."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from whyqueued.diagnosis.outlook.forecast.arrivals import LaterArrivals
from whyqueued.diagnosis.outlook.forecast.cluster_line import ClusterLine, Member
from whyqueued.diagnosis.outlook.forecast.future import Future, InitialState
from whyqueued.diagnosis.outlook.forecast.job_columns import JobColumns
from whyqueued.diagnosis.outlook.forecast.line import NONE, Line
from whyqueued.diagnosis.outlook.forecast.run_times import draw_time_left
from whyqueued.diagnosis.outlook.forecast.survival import Floats
from whyqueued.diagnosis.workloads.like_jobs import name_stem
from whyqueued.model.deadline import check_deadline
from whyqueued.model.history import JobRecord
from whyqueued.model.records import Ref

_FEWEST_FUTURES, _MOST_FUTURES = 8, 256
_JOBS_IN_ALL_FUTURES = 16_000
"""A long line gets fewer futures. It is a count and not a time, so that the result repeats."""
_READING_IN_FUTURES = 8
"""Reading the line from the cluster costs about as much as playing it so many times."""
_RUNNING_JOBS_PER_WAITING = 8
_MOST_ARRIVALS, _FEWEST_ARRIVALS = 1500, 300
_ARRIVALS_IN_ALL_FUTURES = 60_000
"""Work that very many later jobs come before is looked up in fewer futures."""


class Futures:
    def __init__(
        self, line: ClusterLine, history: Sequence[JobRecord], known: JobColumns, now: float
    ) -> None:
        """`known` holds `history` as of `now`."""
        members = line.members
        self._waiting = {e.ref: n for n, e in enumerate(members) if e.job.shape != NONE}
        self._members = members
        running = len(members) - len(self._waiting)
        size = len(self._waiting) + running // _RUNNING_JOBS_PER_WAITING + 1
        affordable = _JOBS_IN_ALL_FUTURES // size - _READING_IN_FUTURES
        count = min(max(affordable, _FEWEST_FUTURES), _MOST_FUTURES)
        live = JobColumns(_as_in_history(members, history, known), like=known)
        random = np.random.default_rng(0)
        run_times = draw_time_left(known.take(known.finished), live, now, count, random)
        for position, each in enumerate(members):
            if each.run_time is not None:
                run_times[:, position] = each.run_time
        most = max(_MOST_ARRIVALS - size, _FEWEST_ARRIVALS)
        arrivals = LaterArrivals(line, history, known, now).draw(count, most, random)
        jobs, shapes = tuple(each.job for each in members), tuple(line.builder.shapes)
        initial = InitialState(Line(line.builder.free_now(), shapes, jobs))
        self._futures = [
            Future(initial, own, later)
            for own, later in zip(run_times.tolist(), arrivals, strict=True)
        ]
        self._last_of_kind: dict[tuple[str, str, str, str], list[int]] = {}
        for position in self._waiting.values():
            self._last_of_kind.setdefault(_kind(members[position]), []).append(position)
        self._last_waits: dict[tuple[str, str, str, str], Floats] = {}

    def waits(self, ref: Ref) -> Floats | None:
        """Seconds until it starts, in each future. `None` if it is not in the line."""
        return self._waits(self._waiting[ref]) if ref in self._waiting else None

    def waits_for_last_like(self, ref: Ref) -> Floats | None:
        """Until all the waiting jobs of its sweep have started, if it is one of several."""
        kind = _kind(self._members[self._waiting[ref]])
        if len(alike := self._last_of_kind[kind]) > 1 and kind not in self._last_waits:
            # One that can never start would hide when the rest do.
            starting = [each for each in map(self._waits, alike) if np.isfinite(each).any()]
            played = min(map(len, starting), default=0)
            if played:
                self._last_waits[kind] = np.max([each[:played] for each in starting], axis=0)
        return self._last_waits.get(kind)

    def _waits(self, position: int) -> Floats:
        waits, arrivals = [], 0
        for future in self._futures:
            if not future.has_started(position):
                check_deadline()
            waits.append(future.start_of(position))
            arrivals += future.arrivals_until(waits[-1])
            if arrivals > _ARRIVALS_IN_ALL_FUTURES:
                break
        return np.array(waits)


def _kind(member: Member) -> tuple[str, str, str, str]:
    return member.ref.namespace, member.ref.kind, member.record.owner, name_stem(member.ref.name)


def _as_in_history(
    members: Sequence[Member], history: Sequence[JobRecord], known: JobColumns
) -> list[JobRecord]:
    """A history from elsewhere may know an owner, a limit or a time that the objects lack."""
    unfinished = (history[row] for row in known.row[~np.isfinite(known.ended)].tolist())
    rows = {(each.namespace, each.name): each for each in unfinished}
    records = []
    for record in (each.record for each in members):
        if row := rows.get((record.namespace, record.name)) or rows.get(("", record.name)):
            record = replace(
                record,
                owner=record.owner or row.owner,
                limit=record.limit or row.limit,
                submitted=min(record.submitted, row.submitted),
            )
        records.append(record)
    return records
