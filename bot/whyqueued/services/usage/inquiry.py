"""Gathers what one view needs, and notes whatever could not be had."""

from collections.abc import Callable
from dataclasses import replace
from hashlib import sha256
from typing import TypeVar

import msgspec

from whyqueued.access.audience import Audience
from whyqueued.errors import UserError
from whyqueued.model.snapshot import Snapshot
from whyqueued.services.usage.sources import UTILISATION_RANGE, Usage
from whyqueued.views import disk, faults, pools, tasks, trends, users
from whyqueued.views.filters import DAY, Window
from whyqueued.views.history import Point, in_whole_hours, sampled_share, tiles
from whyqueued.views.journal import Journal
from whyqueued.views.readings import Utilisation
from whyqueued.views.site import Site
from whyqueued.views.table import Figures, Note
from whyqueued.views.users import Ranking

T = TypeVar("T")

WEEK = 7 * DAY
_ALL_BUT_NOTHING = 0.995


class Inquiry:
    def __init__(
        self, usage: Usage, audience: Audience, sites: list[Site], now: float, picture: str | None
    ) -> None:
        self._usage, self._audience, self._sites = usage, audience, sites
        self._now, self._picture, self._filters = now, picture, sites[0].filters
        self.notes: list[Note] = []

    def pools(self) -> tuple[Figures, Window]:
        sites = self._with_utilisation()
        figures = pools.figures(sites, mapped=self._picture == "map")
        if self._picture != "trend" and not self._filters.timed:
            return figures, self._window(UTILISATION_RANGE)
        window = in_whole_hours(self._window(WEEK), self._now)
        history = self._points(window, self._filters.on_work)
        self._note_gaps({name: sampled_share(each, window) for name, each in history.items()})
        over_time = trends.tables(sites, history, window)
        return Figures([*figures.tables, *over_time], figures.notes), window

    def tasks(self) -> tuple[Figures, Window]:
        return tasks.figures(self._with_utilisation()), self._window(UTILISATION_RANGE)

    def users(self) -> tuple[Figures, Window]:
        window = in_whole_hours(self._window(WEEK), self._now)
        sites = self._with_utilisation() if self._filters.user else self._sites
        detailed = self._filters.user or self._picture
        history = self._points(window) if detailed else None

        def rank() -> Ranking:
            points = self._points(window) if history is None else history
            return users.ranking_of(sites, points, window, self._now)

        ranking = rank() if detailed else self._cached(rank)
        self._note_gaps(ranking.sampled)
        if any(ranking.sampled.values()):
            self.notes.append(Note("ranking_age", {"seconds": self._now - ranking.at}))
        return users.figures(sites, ranking, history), ranking.window

    def disk(self) -> tuple[Figures, Window]:
        disks, window = self._read("no_disks", self._usage.disks), self._window(DAY)
        return disk.figures(self._sites, disks, self._journals(window), window), window

    def faults(self) -> tuple[Figures, Window]:
        xids, window = self._read("no_xids", self._usage.xids), self._window(WEEK)
        journals = self._journals(window)
        figures = faults.figures(self._sites, xids, journals, window)
        if self._picture != "trend":
            return figures, window
        return Figures([*figures.tables, faults.trend(figures.tables, window)]), window

    def _window(self, default: float) -> Window:
        return self._filters.window(self._now, default)

    def _with_utilisation(self) -> list[Site]:
        if self._audience.public:
            self.notes.append(Note("public"))
            return self._sites
        read = self._read("no_utilisation", lambda s: self._usage.utilisation(s, self._filters))
        if read:
            sampled = any(each.gpu for each in read.values())
            window = self._window(UTILISATION_RANGE)
            self.notes.append(Note("utilisation", {"sampled": sampled, "window": window}))
            if sampled and not all(map(self._audience.sees_all, read)):
                self.notes.append(Note("only_visible_use"))
        return [replace(s, utilisation=read.get(s.cluster, Utilisation())) for s in self._sites]

    def _journals(self, window: Window) -> dict[str, Journal]:
        def journal(snapshot: Snapshot) -> Journal:
            return self._usage.history.journal(snapshot.cluster)

        journals = self._read("no_journal", journal)
        self.notes += (
            Note("journal_begins", {"cluster": name, "at": each.began})
            for name, each in journals.items()
            if each.began is None or each.began > window.start
        )
        return journals

    def _points(self, window: Window, with_work: bool = True) -> dict[str, list[Point]]:
        def points(snapshot: Snapshot) -> list[Point]:
            read = self._usage.history.points if with_work else self._usage.history.totals
            stored = read(snapshot.cluster, list(tiles(window, self._now)))
            return [Point(Window(w.start, min(w.end, window.end)), period) for w, period in stored]

        return self._read("no_history", points)

    def _cached(self, rank: Callable[[], Ranking]) -> Ranking:
        subject = [self._audience.key, self._filters, [site.cluster for site in self._sites]]
        try:
            return self._usage.history.ranking(
                sha256(msgspec.json.encode(subject)).hexdigest(), rank
            )
        except UserError as error:
            self.notes.append(Note("no_history", {"reason": str(error)}))
            return Ranking(self._now, self._window(WEEK), {}, {})

    def _note_gaps(self, sampled: dict[str, float]) -> None:
        self.notes += (
            Note("gaps", {"cluster": cluster, "share": share})
            for cluster, share in sampled.items()
            if share < _ALL_BUT_NOTHING
        )

    def _read(self, note: str, read: Callable[[Snapshot], T]) -> dict[str, T]:
        """By cluster, of those for which it can be read."""
        found = {}
        for site in self._sites:
            try:
                found[site.cluster] = read(site.snapshot)
            except UserError as error:
                self.notes.append(Note(note, {"cluster": site.cluster, "reason": str(error)}))
        return found


VIEWS = {
    each.__name__: each
    for each in (Inquiry.pools, Inquiry.tasks, Inquiry.users, Inquiry.disk, Inquiry.faults)
}
