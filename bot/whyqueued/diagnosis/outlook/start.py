"""When it will start: a bound, a range from experience, never, or unknown. Never a guess."""

import statistics
from bisect import bisect_left

from msgspec.structs import replace

from whyqueued.diagnosis.simulation.changes import simulating, with_deleted
from whyqueued.diagnosis.stages.blockers import blockers
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.ownership import descendants
from whyqueued.model.causes import Verdict
from whyqueued.model.findings import Holder
from whyqueued.model.insights import Insights
from whyqueued.model.report import Report, Start

_FEWEST_SAMPLES = 5


def start_of(case: Case, report: Report, insights: Insights) -> Start:
    if report.never:
        return Start(basis="never")
    queued = report.findings[0].stage.before_node
    if report.decisive.verdict is not Verdict.WAIT or not queued:
        return Start()
    return _from_time_limits(case, report) or _from_observed_waits(report, insights)


def _from_time_limits(case: Case, report: Report) -> Start | None:
    """The earliest limit by which so much of the work in its way has ended that it starts."""
    in_the_way = [*report.line.holders] if report.line else []
    for each in report.findings:
        in_the_way += (h for h in getattr(each.fact, "holders", ()) if isinstance(h, Holder))
    ends = {each.ref: each.ends_by for each in in_the_way if (each.ends_by or 0) > report.now}
    if not ends:
        return None
    moments, now = sorted(set(filter(None, ends.values()))), simulating(case, report.findings)

    def starts_by(moment: float) -> bool:
        tops = (case.snapshot.resolve(ref) for ref, end in ends.items() if end and end <= moment)
        ended = [r for top in tops if top for r in (top, *descendants(case.snapshot, top))]
        return not blockers(replace(now, snapshot=with_deleted(case.snapshot, ended))).findings

    first = bisect_left(moments, True, key=starts_by)
    return Start(basis="time_limits", latest=moments[first]) if first < len(moments) else None


def _from_observed_waits(report: Report, insights: Insights) -> Start:
    workload = report.workload
    waits = [
        w.seconds for w in insights.waits if (w.pool, w.gpus) == (workload.pool, workload.gpus)
    ]
    if len(waits) < _FEWEST_SAMPLES:
        return Start(samples=len(waits))
    deciles = statistics.quantiles(waits, n=10, method="inclusive")
    return Start(
        basis="observed_waits",
        shortest_wait=deciles[0],
        longest_wait=deciles[-1],
        samples=len(waits),
    )
