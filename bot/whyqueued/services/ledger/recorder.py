"""Brings the ledger up to date, in the sweep and under its lease."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from redis import Redis

from whyqueued.adapters.history import History
from whyqueued.adapters.lease import Lease
from whyqueued.adapters.ledger import Ledger
from whyqueued.config.history import HistoryConfig
from whyqueued.config.policy import Policy
from whyqueued.config.section import seconds
from whyqueued.diagnosis.outlook.job_records import asks_for_gpus, run_case, run_of
from whyqueued.model.controllers import Controller
from whyqueued.model.history import JobRecord
from whyqueued.model.pods import Pod
from whyqueued.model.snapshot import Snapshot
from whyqueued.services.alerts import episodes
from whyqueued.services.alerts.records import Episode, State
from whyqueued.services.ledger import records
from whyqueued.services.ledger.changes import Changes, WatchedChanges
from whyqueued.services.ledger.migration import migrate

log = logging.getLogger(__name__)

_RECONCILE_EVERY = 600

_Runs = dict[str, tuple[Snapshot, Pod | Controller]]
"""By UID: a workload's top object, and a snapshot that has it."""


class Recorder:
    def __init__(self, redis: Redis, config: HistoryConfig) -> None:
        self._ledger = Ledger(redis, config)
        self._history = History(redis, seconds(config.retention))
        self._watched: dict[str, WatchedChanges] = {}
        self._reconciled: dict[str, float] = {}
        self.on_start: Callable[[JobRecord], None] = lambda record: None
        """Called once for each start, in whichever replica records it."""

    def watch(self, cluster: str) -> WatchedChanges:
        return self._watched.setdefault(cluster, WatchedChanges())

    @contextmanager
    def changes(self) -> Iterator[dict[str, Changes]]:
        """Take these before the snapshots. Those that `record` does not remove are kept."""
        taken = {cluster: watched.take() for cluster, watched in self._watched.items()}
        try:
            yield taken
        finally:
            for cluster, changes in taken.items():
                self._watched[cluster].put_back(changes)

    def record(
        self,
        lease: Lease,
        snapshot: Snapshot,
        policy: Policy,
        taken: dict[str, Changes],
        states: tuple[State, State],
    ) -> None:
        """`states` are from before and after this sweep."""
        cluster, now = snapshot.cluster, snapshot.now
        before, after = (_waits_by_run(snapshot, each) for each in states)
        last_swept = states[0].clusters.get(cluster)
        reconciles = cluster not in self._watched or (
            now >= self._reconciled.get(cluster, 0) + _RECONCILE_EVERY
        )
        runs = _runs(snapshot, taken.get(cluster) or _everything(snapshot))
        for uid, (run, episode) in after.items():
            if reconciles or before.get(uid) != (run, episode):
                runs.setdefault(uid, (snapshot, run))
        known = self._ledger.unfinished(cluster, None if reconciles else list(runs))
        updates = list(_missed(snapshot, known, runs, last_swept or now)) if reconciles else []
        for uid, (having, run) in runs.items():
            _, wait = after.get(uid) or before.get(uid) or (None, None)
            try:
                updates += records.updated(known.get(uid), run_case(having, run, policy), wait)
            except Exception:
                # One odd workload must not keep the rest out of the ledger.
                log.exception("cannot record a %s", run.ref.kind)
        updates = self._news(updates, known)
        with lease.write() as writes:
            self._ledger.save(writes, updates)
        taken.pop(cluster, None)
        self._announce(updates, known, last_swept or now)
        if reconciles:
            migrate(lease, self._ledger, self._history, cluster)
            self._ledger.trim(cluster, now)
            self._reconciled[cluster] = now

    def _news(self, updates: list[JobRecord], known: Mapping[str, JobRecord]) -> list[JobRecord]:
        """Another replica, whose watch was ahead of ours, may have recorded its end already."""
        updates = [each for each in updates if each != known.get(each.uid)]
        finished = self._ledger.has_finished(updates)
        return [e for e, done in zip(updates, finished, strict=True) if e.uid in known or not done]

    def _announce(
        self, updates: Sequence[JobRecord], known: Mapping[str, JobRecord], since: float
    ) -> None:
        for record in updates:
            earlier = known.get(record.uid)
            # What had started before the bot first looked is history, not news.
            is_news = earlier.started is None if earlier else (record.started or 0) >= since - 60
            if record.started is not None and is_news:
                self.on_start(record)


def _everything(snapshot: Snapshot) -> Changes:
    """For a source without watches."""
    members: Iterable[Pod | Controller] = (*snapshot.all(Controller), *snapshot.all(Pod))
    return Changes(list(filter(asks_for_gpus, members)), [])


def _runs(snapshot: Snapshot, changes: Changes) -> _Runs:
    runs: _Runs = {}
    with_deleted = snapshot.apply(changes.deleted) if changes.deleted else snapshot
    for member in changes.deleted:
        run = run_of(with_deleted, member)
        # An owner that has gone is known only from its pods, and was recorded when it went.
        if with_deleted.resolve(run.ref):
            runs[run.uid] = with_deleted, run
    for changed in changes.changed:
        if (current := snapshot.resolve(changed.ref)) is not None:
            run = run_of(snapshot, current)
            if snapshot.resolve(run.ref) or not (current.finished or current.deleted):
                runs.setdefault(run.uid, (snapshot, run))
    return {uid: each for uid, each in runs.items() if uid and not _has_runs(each[1])}


def _waits_by_run(snapshot: Snapshot, state: State) -> dict[str, tuple[Pod | Controller, Episode]]:
    found: dict[str, tuple[Pod | Controller, Episode]] = {}
    for workload, episode in episodes.latest(state).items():
        top = snapshot.resolve(workload.ref) if workload.cluster == snapshot.cluster else None
        if top is None or top.uid != workload.uid or episode.outcome:
            continue
        for run in snapshot.owned_by(top) if _has_runs(top) else [top]:
            if isinstance(run, Pod | Controller) and (run is top or not run.finished):
                found[run.uid] = run, episode
    return found


def _missed(
    snapshot: Snapshot, known: Mapping[str, JobRecord], runs: _Runs, last_seen: float
) -> Iterator[JobRecord]:
    """Closes the records of what has gone, and adds to `runs` what has ended unnoticed."""
    gaps = {each.kind for each in snapshot.unread}
    members: Iterable[Pod | Controller] = (*snapshot.all(Controller), *snapshot.all(Pod))
    present = {each.uid: each for each in members if each.uid in known}
    owners = {o.uid for pod in snapshot.all(Pod) if not pod.finished for o in pod.owners}
    owners |= {o.uid for each in snapshot.all(Controller) for o in each.owners}
    for uid in known.keys() - runs.keys():
        if top := present.get(uid):
            if top.finished or top.deleted or uid not in owners:
                runs[uid] = snapshot, top
        elif uid not in owners and gaps.isdisjoint((Pod.KIND, known[uid].kind)):
            yield records.vanished(known[uid], last_seen)


def _has_runs(top: Pod | Controller) -> bool:
    return isinstance(top, Controller) and top.separate_runs
