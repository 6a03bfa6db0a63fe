"""Words the rows of a list. A row costs one sentence, not a whole answer."""

from collections.abc import Sequence

from whyqueued.access.filter import Visible
from whyqueued.model.answer import CauseRow, ListRow
from whyqueued.model.report import Report
from whyqueued.render.answer import headline, workload_info
from whyqueued.render.first_lines import FirstLines
from whyqueued.render.templates import Wording


def list_row(
    group: Sequence[Visible[Report]], name: str, running: int, wording: Wording
) -> ListRow:
    first = group[0].value
    since = first.workload.waiting_since
    return ListRow(
        name=name,
        first=workload_info(first.workload),
        waiting=len(group),
        running=running,
        waited=since and first.now - since,
        stage=first.findings[0].stage,
        cause=first.findings[0].cause,
        verdict=first.decisive.verdict,
        never=first.never,
        headline=str(headline(group[0], wording)),
        likely=_likely([each.value for each in group], wording),
    )


def cause_row(group: Sequence[Visible[Report]], wording: Wording) -> CauseRow:
    first, jobs = group[0].value, [each.value.workload for each in group]
    culprit = first.decisive.culprit
    return CauseRow(
        example=list_row(group[:1], first.workload.ref.name, 0, wording),
        jobs=len(jobs),
        gpus=sum(each.gpus for each in jobs),
        namespaces=tuple(dict.fromkeys(each.ref.namespace for each in jobs)),
        culprit=culprit if culprit and not culprit.hidden else None,
    )


def _likely(reports: Sequence[Report], wording: Wording) -> str:
    forecast = [each for each in reports if each.start.p50 is not None]
    if not forecast:
        return ""
    forecast.sort(key=lambda each: each.start.p50 or 0)
    soonest, latest = forecast[0], forecast[-1]
    # The last of those that have a forecast is not the last of all.
    last = latest.start.last_p50 or (latest.start.p50 if len(forecast) == len(reports) else None)
    several = len(reports) > 1
    return FirstLines(soonest, wording).say(
        "likely", several=several, last=last if several else None
    )
