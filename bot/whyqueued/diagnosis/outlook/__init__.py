"""Whether waiting will help: autoscalers and deadlocks."""

from collections.abc import Iterable, Sequence

from whyqueued.diagnosis.case import Case, Remedy
from whyqueued.diagnosis.outlook import rollout, standoff
from whyqueued.diagnosis.outlook.scale_up import with_scale_up
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Finding


def with_outlook(case: Case, findings: Sequence[Finding]) -> list[Finding]:
    """Adds to the findings, and corrects those that judge by today's nodes alone."""
    found = with_scale_up(case, findings)
    causes = {each.cause for each in found}
    if Cause.SCALE_UP_IN_PROGRESS in causes and Cause.SCALE_UP_BLOCKED not in causes:
        return found
    deadlock = rollout.deadlock(case, findings) or standoff.deadlock(case, findings)
    return [*found[:1], deadlock, *found[1:]] if deadlock else found


def remedies(case: Case, findings: Sequence[Finding]) -> Iterable[Remedy]:
    for each in findings:
        if isinstance(each.fact, rollout.RolloutStuck):
            yield rollout.remedy(case, each.fact)
        elif isinstance(each.fact, standoff.Standoff) and each.fact.peers:
            yield standoff.remedy(case, each.fact)
