"""When it will start: a forecast, a bound from time limits, never, or unknown."""

from collections.abc import Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.outlook.job_records import history_of, time_limit
from whyqueued.diagnosis.queues.facts import QueueSaid
from whyqueued.diagnosis.simulation.effects import start_times
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.findings import Holder
from whyqueued.model.history import JobRecord
from whyqueued.model.insights import Insights
from whyqueued.model.report import Fix, Report, Start

# Two sets of futures differ by chance, so a smaller saving says nothing.
_LEAST_SHARE_SAVED, _LEAST_SECONDS_SAVED = 0.2, 300
_MOST_FIXES_FORECAST = 2


def with_forecast(case: Case, report: Report, insights: Insights) -> Report:
    if report.never:
        return replace(report, start=Start(basis="never"))
    if not _waits_its_turn(report):
        return report
    if not (history := history_of(case, insights)):
        return replace(report, start=Start(too_little_history=True))
    from whyqueued.diagnosis.outlook.forecast.forecaster import forecast_of

    start, issued = forecast_of(case, _job(case, report), history)
    return replace(report, start=start, forecast=issued)


def with_time_limits(case: Case, report: Report) -> Report:
    """Adds the moment by which so much of the work in its way has hit its limit that it starts."""
    if report.never or case.draft or report.decisive.verdict is not Verdict.WAIT:
        return report
    in_the_way = [*report.line.holders] if report.line else []
    for each in report.findings:
        in_the_way += (h for h in getattr(each.fact, "holders", ()) if isinstance(h, Holder))
    ends = {each.ref: end for each in in_the_way if (end := each.ends_by or 0) > report.now}
    if not ends or not report.findings[0].stage.before_node:
        return report
    ref = case.workload.ref
    latest = start_times(case.snapshot, case.policy, ends, until=ref).get(ref)
    if latest is None or latest <= report.now:
        return report
    basis = "time_limits" if report.start.p50 is None else report.start.basis
    return replace(report, start=replace(report.start, basis=basis, latest=latest))


def with_savings(
    case: Case, report: Report, changed: Sequence[Case], insights: Insights
) -> tuple[Fix, ...]:
    """Its fixes, with what each saves that does not start it now. `changed` has a case for each."""
    fixes, simulated = list(report.fixes), report.forecast and report.forecast.simulated
    if report.forecast is None or not simulated or not simulated[1]:
        return report.fixes
    from whyqueued.diagnosis.outlook.forecast.forecaster import likely_wait

    contested = [n for n, each in enumerate(fixes[: len(changed)]) if not each.simulated]
    for index in contested[:_MOST_FIXES_FORECAST]:
        after = likely_wait(replace(changed[index], simulated=True), history_of(case, insights))
        share = 0 if after is None else 1 - after / simulated[1]
        saved = share * report.forecast.shown[1]
        if share >= _LEAST_SHARE_SAVED and saved >= _LEAST_SECONDS_SAVED:
            fixes[index] = replace(fixes[index], saves=round(saved))
    return tuple(fixes)


def _waits_its_turn(report: Report) -> bool:
    """A new node or an admission check comes when it comes, whatever other jobs do."""
    main, settling = report.findings[0], report.decisive
    in_line = main.stage.before_node and settling.cause is not Cause.SCALE_UP_IN_PROGRESS
    # A queue that holds it for no visible reason has held others, whose waits say how long.
    unexplained = isinstance(settling.fact, QueueSaid) and settling.fact.recomputed
    waits = settling.verdict is Verdict.WAIT or unexplained
    return waits and in_line and bool(report.workload.gpus)


def _job(case: Case, report: Report) -> JobRecord:
    workload = report.workload
    return JobRecord(
        name=workload.ref.name,
        gpus=workload.gpus,
        submitted=workload.waiting_since or report.now,
        queue=workload.queue or "",
        pool=workload.pool or "",
        limit=time_limit(case.workload.top, [each.pod for each in case.workload.pod_sets]),
    )
