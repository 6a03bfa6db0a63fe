"""Queue systems. A new one is a module and a line here."""

from collections.abc import Sequence

from whyqueued.diagnosis.case import Case
from whyqueued.diagnosis.queues.assessment import Assessment
from whyqueued.model.records import Record
from whyqueued.model.snapshot import Snapshot


def assess(case: Case) -> Assessment:
    return Assessment()


def release(snapshot: Snapshot, ended: Sequence[Record]) -> Snapshot:
    """Give back the quota of `ended`, which have just been deleted from `snapshot`."""
    return snapshot
