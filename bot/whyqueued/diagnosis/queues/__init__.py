"""Queue systems. A new one is a module and a line here."""

from collections.abc import Callable, Sequence

from whyqueued.config.policy import Policy
from whyqueued.diagnosis.queues import coscheduling, kai, kueue, volcano, yunikorn
from whyqueued.diagnosis.queues.assessment import Assessment
from whyqueued.diagnosis.queues.entries import Roster
from whyqueued.diagnosis.queues.overview import Overview
from whyqueued.diagnosis.queues.volcano import why_ended
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.records import Record
from whyqueued.model.snapshot import Snapshot

__all__ = ["assess", "overviews", "release", "why_ended"]

_SCHEDULERS = (
    volcano.assess,
    kai.assess,
    yunikorn.assess,
    coscheduling.assess,
    coscheduling.assess_native,
)
_WITH_QUEUES = (kueue, volcano, kai)


def assess(case: Case) -> Assessment:
    """Kueue decides when pods are made; one of the schedulers then places them."""
    admitting = kueue.assess(case)
    placing = next(filter(None, (each(case) for each in _SCHEDULERS)), None)
    if admitting and placing:
        return placing | admitting if placing.holding > admitting.holding else admitting | placing
    return admitting or placing or Assessment()


def release(snapshot: Snapshot, ended: Sequence[Record]) -> Snapshot:
    """Give back the quota of `ended`, which have just been deleted from `snapshot`."""
    queues = [queue for system in _WITH_QUEUES for queue in system.released(snapshot, ended)]
    return snapshot.apply(queues) if queues else snapshot


def overviews(
    snapshot: Snapshot, policy: Policy, name: str | None, within: Callable[[str], bool] | None
) -> list[Overview]:
    """The queues of this name, or all; `within` keeps those that its namespaces use."""
    roster = Roster(snapshot, policy)
    found = (each for s in _WITH_QUEUES for each in s.overviews(snapshot, roster, name, within))
    return sorted(found, key=lambda each: (each.system, each.name))
