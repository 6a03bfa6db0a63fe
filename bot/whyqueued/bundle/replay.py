"""Checks, before a bundle leaves, that it gives the answer that it was made for."""

from whyqueued.bundle.format import decode
from whyqueued.bundle.memory import MemoryBudget
from whyqueued.diagnosis.pipeline import case_of, diagnose
from whyqueued.model.report import Report


def differences(report: Report, stored: bytes, budget: MemoryBudget) -> tuple[str, ...]:
    """The parts of `report` that come out otherwise from the stored slice."""
    replay = decode(stored, budget)
    top = replay.top
    if top is None:
        return ("workload",)
    again = diagnose(case_of(replay.snapshot, top, replay.policy), replay.insights)
    expected, found = _outcome(report), _outcome(again)
    return tuple(name for name in expected if expected[name] != found[name])


def _outcome(report: Report) -> dict[str, object]:
    line, main = report.line, report.findings[0]
    return {
        "stage": main.stage,
        "cause": main.cause,
        "other findings": [(each.cause, each.verdict, each.never) for each in report.findings],
        "schedulable replicas": (report.schedulable_replicas, report.pools, report.funnel),
        "roles": report.roles,
        "start": (report.start.basis, report.start.p10, report.start.p50, report.start.p90),
        "history": report.history,
        "place in line": line and (line.position, line.length),
        "quota": line and (line.quota, line.used, line.remaining),
    }
