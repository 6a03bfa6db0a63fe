"""Whether waiting will help: autoscalers and deadlocks."""

from collections.abc import Sequence

from whyqueued.diagnosis.case import Case
from whyqueued.diagnosis.outlook import rollout, standoff
from whyqueued.diagnosis.outlook.scale_up import with_scale_up
from whyqueued.diagnosis.outlook.ways_out import remedies
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Finding

__all__ = ["remedies", "with_outlook"]


def with_outlook(case: Case, findings: Sequence[Finding]) -> list[Finding]:
    """Adds to the findings, and corrects those that judge by today's nodes alone."""
    found = with_scale_up(case, findings)
    if any(each.cause is Cause.SCALE_UP_IN_PROGRESS for each in found):
        return found
    deadlock = rollout.deadlock(case, findings) or standoff.deadlock(case, findings)
    return [*found[:1], deadlock, *found[1:]] if deadlock else found
