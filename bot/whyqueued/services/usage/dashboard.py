"""Answers one audience's questions about resources, all from the same snapshots."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from whyqueued.access.audience import Audience
from whyqueued.access.filter import Visible, restrict, restrict_view
from whyqueued.diagnosis.outlook.job_records import finished_jobs
from whyqueued.errors import UserError
from whyqueued.model.nodes import Node
from whyqueued.model.pods import Pod
from whyqueued.model.snapshot import Snapshot
from whyqueued.services.explain import Explainer
from whyqueued.services.usage.inquiry import VIEWS, Inquiry
from whyqueued.services.usage.sources import Usage
from whyqueued.services.usage.waits import PastJobs, waits_view, window_of
from whyqueued.views import time_range
from whyqueued.views.filters import DAY, Filters, Question, Window
from whyqueued.views.scope import resolved
from whyqueued.views.site import Site
from whyqueued.views.table import Note, View

VIEW_NAMES = (*VIEWS, "waits")


class Dashboard:
    def __init__(self, explainer: Explainer, usage: Usage, audience: Audience) -> None:
        self._usage, self._audience, self._policy = usage, audience, explainer.config
        self._insights = explainer.insights
        self.snapshots, self.unread = explainer.snapshots(audience)
        if not self.snapshots:
            raise UserError("There is no cluster in which you may see any work.")
        self.now = max(each.now for each in self.snapshots)

    def view(self, question: Question) -> Visible[View]:
        time_range.check(question.filters.window(self.now, DAY), self.now)
        filters = resolved(question.filters, self.snapshots, self._policy)
        if question.view == "waits":
            return self._waits(replace(question, filters=filters))
        sites = [self._site(s, filters) for s in self.snapshots if filters.takes_cluster(s.cluster)]
        inquiry = Inquiry(self._usage, self._audience, sites, self.now, question.picture)
        figures, window = VIEWS[question.view](inquiry)
        notes = [Note("unread", {"what": each}) for each in self.unread if not filters.cluster]
        notes += (note for site in sites for note in _blind_spots(site.snapshot, self._audience))
        notes += [*inquiry.notes, *figures.notes]
        if window.end < self.now and filters.end is not None:
            notes.append(Note("present"))
        drawable = [
            each.name for each in figures.tables if each.name in ("map", "trend", "fault_trend")
        ]
        picture = question.picture if question.picture in drawable else next(iter(drawable), None)
        clusters = [site.cluster for site in sites]
        view = View(
            question.view, figures.tables, notes, filters, window, self.now, clusters, picture
        )
        return restrict_view(view, self._audience)

    def _waits(self, question: Question) -> Visible[View]:
        """From the ledger, or else from a history file or the jobs that are still there."""
        notes = [Note("unread", {"what": each}) for each in self.unread]
        if self._usage.ledger:
            window = window_of(question, self.now)
            past = {each.cluster: self._recorded(each, question, window) for each in self.snapshots}
        else:
            given = {each.cluster: self._insights(each).history for each in self.snapshots}
            window = window_of(question, self.now, [e for jobs in given.values() for e in jobs])
            past = {
                s.cluster: PastJobs(given[s.cluster] or finished_jobs(s, self._policy), s)
                for s in self.snapshots
            }
            notes += [] if any(given.values()) else [Note("no_ledger")]
        return waits_view(question, past, window, self._audience, self._policy, self.now, notes)

    def _recorded(self, snapshot: Snapshot, question: Question, window: Window) -> PastJobs:
        assert self._usage.ledger
        everything = question.output == "csv" and not question.filters.timed
        since = 0 if everything else window.start - window.seconds
        try:
            jobs = self._usage.ledger.submitted_between(snapshot.cluster, since, window.end)
        except UserError as error:
            raise UserError(f"The record of past jobs cannot be read: {error}.") from None
        return PastJobs(jobs, snapshot)

    def _site(self, snapshot: Snapshot, filters: Filters) -> Site:
        sees = partial(self._audience.sees, snapshot.cluster)
        bound_for = self._usage.bound_for.get(snapshot.cluster, {})
        return Site(snapshot, self._policy, filters, sees, bound_for=bound_for)


def _blind_spots(snapshot: Snapshot, audience: Audience) -> Iterator[Note]:
    where = {"cluster": snapshot.cluster}
    if snapshot.stale_since:
        yield Note("stale", where | {"since": snapshot.stale_since})
    for kind in (Node, Pod):
        unread = [each for each in snapshot.unread if each.kind == kind.KIND]
        if whole := next((each for each in unread if each.ref is None), None):
            yield Note("unread_kind", where | {"what": restrict(whole, audience, snapshot).value})
        elif unread:
            yield Note("unread_objects", where | {"kind": kind.KIND, "objects": len(unread)})
        elif not snapshot.knows(kind):
            yield Note("not_in_dump", {"kind": kind.KIND})
