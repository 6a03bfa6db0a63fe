"""Queue systems. A new one is a `QueueSystem` and a line here."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from whyqueued.config.policy import Policy
from whyqueued.diagnosis.queues.assessment import Assessment
from whyqueued.diagnosis.queues.coscheduling import Coscheduling, NativeGangs
from whyqueued.diagnosis.queues.entries import HolderIndex
from whyqueued.diagnosis.queues.kai import KaiSystem
from whyqueued.diagnosis.queues.kueue import KueueSystem
from whyqueued.diagnosis.queues.overview import Overview
from whyqueued.diagnosis.queues.quota_tree import QuotaTree
from whyqueued.diagnosis.queues.system import (
    Admission,
    NamespaceFilter,
    QueueChoice,
    QueueSystem,
    WasPlaced,
)
from whyqueued.diagnosis.queues.volcano import VolcanoSystem
from whyqueued.diagnosis.queues.yunikorn import YuniKorn
from whyqueued.diagnosis.quota.limit import Limit
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.findings import Finding
from whyqueued.model.pods import Pod
from whyqueued.model.records import Record
from whyqueued.model.report import Patch
from whyqueued.model.snapshot import Snapshot

SYSTEMS: list[QueueSystem] = [
    KueueSystem(),
    VolcanoSystem(),
    KaiSystem(),
    YuniKorn(),
    Coscheduling(),
    NativeGangs(),
]
"""Of the schedulers, the first that claims a workload has it."""


@contextmanager
def register(system: QueueSystem) -> Iterator[None]:
    """Adds a system from outside the package, while the context lasts."""
    SYSTEMS.insert(0, system)
    try:
        yield
    finally:
        SYSTEMS.remove(system)


def assess(case: Case) -> Assessment:
    """One system may decide when pods are made, and another then place them."""
    admitting, placing = (
        next(filter(None, (s.assess(case) for s in SYSTEMS if s.places_pods is places)), None)
        for places in (False, True)
    )
    if admitting and placing:
        return placing | admitting if placing.holding > admitting.holding else admitting | placing
    return admitting or placing or Assessment()


def why_ended(case: Case) -> list[Finding]:
    return [each for system in SYSTEMS for each in system.why_ended(case)]


def overviews(
    snapshot: Snapshot, policy: Policy, name: str | None, within: NamespaceFilter | None
) -> list[Overview]:
    """The queues of this name, or all; `within` keeps those that its namespaces use."""
    holders = HolderIndex(snapshot, policy)
    found = (each for s in SYSTEMS for each in s.overviews(snapshot, holders, name, within))
    return sorted(found, key=lambda each: (each.system, each.name))


def limits(case: Case) -> list[Limit]:
    return [each for system in SYSTEMS for each in system.limits(case)]


def submit(case: Case) -> Snapshot:
    """With the entries that a draft would get. Its own objects and pods are not added."""
    for system in SYSTEMS:
        case = replace(case, snapshot=system.submit(case))
    return case.snapshot


def admit(snapshot: Snapshot, was_placed: WasPlaced = lambda _: True) -> Iterator[Admission]:
    for system in SYSTEMS:
        yield from system.admit(snapshot, was_placed)


def wins_every_race(snapshot: Snapshot, entries: Sequence[Record]) -> bool:
    return all(system.wins_every_race(snapshot, entries) for system in SYSTEMS)


def holds(snapshot: Snapshot, pod: Pod) -> bool:
    return any(system.holds(snapshot, pod) for system in SYSTEMS)


def queue_of(case: Case) -> QueueChoice | None:
    return next(filter(None, (system.queue_of(case) for system in SYSTEMS)), None)


def release(snapshot: Snapshot, ended: Sequence[Record]) -> Snapshot:
    """Gives back the quota of `ended`, which have just been deleted from `snapshot`."""
    for system in SYSTEMS:
        snapshot = system.release(snapshot, ended)
    return snapshot


def reversals(case: Case) -> list[Patch]:
    return [each for system in SYSTEMS for each in system.reversals(case)]


def entry_kinds() -> list[type[Record]]:
    return [each for system in SYSTEMS for each in system.entry_kinds]


def read_keys() -> re.Pattern[str]:
    return re.compile("|".join(each for system in SYSTEMS for each in system.annotations))


def written_keys() -> re.Pattern[str]:
    return re.compile("|".join(each for system in SYSTEMS for each in system.writes))


def quota_trees(snapshot: Snapshot) -> list[QuotaTree]:
    return list(filter(None, (system.quota_tree(snapshot) for system in SYSTEMS)))
