"""What the watches saw between two sweeps, so that a job which came and went still counts."""

import threading
import time
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from whyqueued.diagnosis.outlook.job_records import asks_for_gpus
from whyqueued.model.controllers import Controller
from whyqueued.model.pods import Pod
from whyqueued.model.records import Record

# The first list of a large cluster is spread over several sweeps.
_MOST_PER_SWEEP = 5000
# Only a replica that never gets to sweep comes near this. The one that does has its own.
_MOST_KEPT = 200_000


class Changes(NamedTuple):
    changed: list[Pod | Controller]
    deleted: list[Pod | Controller]
    """As they last were, with the time of their deletion."""


class WatchedChanges:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._latest: dict[tuple[str, str, str], tuple[Pod | Controller, bool]] = {}

    def note(self, changes: Iterable[tuple[Record, bool]]) -> None:
        """Takes pairs of a record and whether it still exists."""
        now = time.time()
        with self._lock:
            for record, exists in changes:
                if isinstance(record, Pod | Controller) and asks_for_gpus(record):
                    kept = record if exists else replace(record, deleted=_deleted_at(record, now))
                    identity = record.namespace, record.key, record.uid
                    # Oldest change first, so that a workload's objects stay together.
                    self._latest.pop(identity, None)
                    self._latest[identity] = kept, exists
            for identity in list(islice(self._latest, max(len(self._latest) - _MOST_KEPT, 0))):
                del self._latest[identity]

    def take(self) -> Changes:
        with self._lock:
            deleted = [name for name, (_, exists) in self._latest.items() if not exists]
            gone = [self._latest.pop(name)[0] for name in deleted]
            oldest = list(islice(self._latest, _MOST_PER_SWEEP))
            return Changes([self._latest.pop(name)[0] for name in oldest], gone)

    def put_back(self, changes: Changes) -> None:
        """For a sweep that could not save what it made of them."""
        with self._lock:
            for records, exists in ((changes.changed, True), (changes.deleted, False)):
                for record in records:
                    identity = record.namespace, record.key, record.uid
                    self._latest.setdefault(identity, (record, exists))


def _deleted_at(record: Pod | Controller, now: float) -> float:
    """A deletion timestamp is the end of a grace period, which is seldom used up."""
    return min(record.deleted or now, now)
