"""Metrics and history. A failure is remembered like an answer, so an outage delays few."""

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, TypeVar

from whyqueued.errors import UserError
from whyqueued.model.history import HISTORY_FOR_FORECASTS, Category, JobRecord
from whyqueued.model.insights import Insights
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot
from whyqueued.services.recent import Recent
from whyqueued.views.filters import HOUR, Filters
from whyqueued.views.readings import Disks, Metrics, Utilisation, Xid

if TYPE_CHECKING:
    from whyqueued.adapters.history import History
    from whyqueued.adapters.ledger import Ledger

T = TypeVar("T")

UTILISATION_RANGE = HOUR
REFRESH_SECONDS = 60
# Longer than a refresh and its timeouts, so that the server's answers never wait for one.
_REMEMBER_SECONDS = 120
_UNFILTERED = Filters()


class Usage:
    """With neither source it serves a dump. Readings raise `UserError` with the reason."""

    def __init__(
        self,
        metrics: Metrics | None = None,
        history: "History | None" = None,
        ledger: "Ledger | None" = None,
    ) -> None:
        self._metrics, self._history, self.ledger = metrics, history, ledger
        self._recent = Recent(_REMEMBER_SECONDS)
        self.bound_for: dict[str, dict[tuple[Ref, str], str | None]] = {}
        """By cluster, each waiting workload's pool at the last sample: too slow to find anew."""

    @property
    def metrics(self) -> Metrics:
        if self._metrics is None:
            raise UserError("a dump holds no metrics")
        return self._metrics

    @property
    def history(self) -> "History":
        if self._history is None:
            raise UserError("no Redis is configured" if self._metrics else "a dump holds none")
        return self._history

    def check(self) -> bool:
        return self.metrics.check()

    def utilisation(
        self, snapshot: Snapshot, filters: Filters = _UNFILTERED, afresh: bool = False
    ) -> Utilisation:
        cluster, window = snapshot.cluster, filters.window(snapshot.now, UTILISATION_RANGE)
        key = ("utilisation", cluster, filters.last, filters.start, filters.end)
        return self._remembered(key, lambda: self.metrics.utilisation(cluster, window), afresh)

    def disks(self, snapshot: Snapshot) -> Disks:
        cluster = snapshot.cluster
        return self._remembered(
            ("disks", cluster), lambda: self.metrics.disks(cluster, snapshot.now)
        )

    def xids(self, snapshot: Snapshot) -> Sequence[Xid]:
        cluster = snapshot.cluster
        return self._remembered(("xids", cluster), lambda: self.metrics.xids(cluster, snapshot.now))

    def read_insights(self, snapshot: Snapshot, afresh: bool = False) -> Insights:
        jobs = self._recent.get(("jobs", snapshot.cluster), lambda: self._jobs(snapshot), afresh)
        try:
            shares = self.utilisation(snapshot, afresh=afresh).gpu
        except UserError as error:
            return Insights(utilization_unknown=str(error), history=jobs)
        unknown = None if shares else "Prometheus has no GPU samples for the last hour"
        return Insights(shares, unknown, history=jobs)

    def cannot_start(self, cluster: str, uids: Sequence[str]) -> set[str]:
        """Those of some waiting workloads that the last sweep found unable to start as written."""
        records = self.ledger.unfinished(cluster, uids).values() if self.ledger else ()
        return {
            r.uid for r in records if r.stretches and r.stretches[-1].category is Category.NEVER
        }

    def _jobs(self, snapshot: Snapshot) -> Sequence[JobRecord]:
        if self.ledger is None:
            return ()
        try:
            return self.ledger.newest(snapshot.cluster, HISTORY_FOR_FORECASTS, snapshot.now)
        except UserError:
            return ()

    def _remembered(self, key: Hashable, read: Callable[[], T], afresh: bool = False) -> T:
        def attempt() -> tuple[T] | str:
            try:
                return (read(),)
            except UserError as error:
                return str(error)

        outcome = self._recent.get(key, attempt, afresh)
        if isinstance(outcome, str):
            raise UserError(outcome)
        return outcome[0]
