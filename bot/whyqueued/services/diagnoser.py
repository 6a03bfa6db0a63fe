"""Runs diagnoses one at a time, each within the deadline."""

import threading
import time
from collections.abc import Callable

from msgspec.structs import replace

from whyqueued.diagnosis.pipeline import diagnose, without_nodes
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.deadline import Deadline
from whyqueued.model.insights import Insights
from whyqueued.model.records import Ref
from whyqueued.model.report import Report

# Diagnosing side by side is no faster in Python, and starves the watches and acknowledgements.
_ONE_AT_A_TIME = threading.Lock()
_RETRY_SECONDS = 3600


class Diagnoser:
    """Lists and sweeps skip the nodes for a workload that overran, so it costs them the time once.

    It is judged in full again after an hour, and whenever someone asks about it.
    """

    def __init__(self, seconds: float, cpu_clock: Callable[[], float] = time.thread_time) -> None:
        self.deadline = Deadline(seconds, cpu_clock)
        self._overran_at: dict[tuple[str, Ref, str], float] = {}

    def diagnose(self, case: Case, insights: Insights, brief: bool, nodes: bool) -> Report:
        now = case.snapshot.now
        key = case.snapshot.cluster, case.workload.ref, case.workload.top.uid
        with _ONE_AT_A_TIME:
            if brief and key in self._overran_at and now < self._overran_at[key] + _RETRY_SECONDS:
                return replace(without_nodes(case), partial=True)
            report = diagnose(case, insights, brief, nodes, self.deadline)
            if not report.partial:
                self._overran_at.pop(key, None)
            elif brief and not case.draft:
                recent = self._overran_at.items()
                self._overran_at = {k: at for k, at in recent if now < at + _RETRY_SECONDS}
                self._overran_at[key] = now
            return report
