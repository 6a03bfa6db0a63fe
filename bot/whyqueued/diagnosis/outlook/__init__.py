"""Whether waiting will help: autoscalers and deadlocks."""

from collections.abc import Sequence

from whyqueued.diagnosis.outlook import deadlock, rollout
from whyqueued.diagnosis.outlook.deadlock_remedies import remedies
from whyqueued.diagnosis.outlook.scale_up import with_scale_up
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Finding

__all__ = ["remedies", "with_outlook"]


def with_outlook(case: Case, findings: Sequence[Finding]) -> list[Finding]:
    """Adds to the findings, and corrects those that judge by today's nodes alone."""
    found = with_scale_up(case, findings)
    if any(each.cause is Cause.SCALE_UP_IN_PROGRESS for each in found):
        return found
    stuck = rollout.deadlock(case, findings) or deadlock.deadlock(case, findings)
    return [*found[:1], stuck, *found[1:]] if stuck else found
