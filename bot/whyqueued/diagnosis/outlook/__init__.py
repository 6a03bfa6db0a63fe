"""Whether waiting will help: autoscalers and deadlocks."""

from collections.abc import Sequence

from whyqueued.diagnosis.case import Case
from whyqueued.model.findings import Finding


def with_outlook(case: Case, findings: Sequence[Finding]) -> list[Finding]:
    return list(findings)
