"""What waits, narrowed by a request's filters, with like jobs as one and the urgent first."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from whyqueued.access.audience import Audience
from whyqueued.access.filter import Visible
from whyqueued.diagnosis.report.lookup import is_named
from whyqueued.diagnosis.workloads.identity import owner_of
from whyqueued.diagnosis.workloads.like_jobs import like_jobs, name_pattern, name_stem
from whyqueued.diagnosis.workloads.ownership import descendants
from whyqueued.model.answer import Answer, BestAction, CauseRow, ListRow
from whyqueued.model.causes import Verdict
from whyqueued.model.controllers import Controller
from whyqueued.model.pods import Pod
from whyqueued.model.report import Identity, Report
from whyqueued.render.listing import cause_row, list_row
from whyqueued.render.templates import wording
from whyqueued.services.commands import ListRequest
from whyqueued.services.explain import Explainer, Listing
from whyqueued.views.filters import Sort
from whyqueued.views.scope import resolved
from whyqueued.views.site import Site

Group = Sequence[Visible[Report]]

PAGE_SIZE = 10
_URGENT_FIRST = (Verdict.NEEDS_ADMIN, Verdict.CHANGE_JOB, Verdict.UNKNOWN, Verdict.WAIT)


class WaitingList:
    def __init__(
        self,
        explainer: Explainer,
        audience: Audience,
        listing: Listing,
        asked: ListRequest,
        me: Collection[str] = (),
    ) -> None:
        """`listing` must have been made for `audience`. `me` are the asker's owner names."""
        self._explainer, self._audience, self._listing = explainer, audience, listing
        snapshots, _ = explainer.snapshots(audience)
        filters = resolved(replace(asked.filters, me=tuple(me)), snapshots, explainer.config)
        self._sites = {s.cluster: Site(s, explainer.config, filters) for s in snapshots}
        self._filters, self._names = filters, asked.names
        self._wording = wording(explainer.config.templates)
        self._stems: dict[tuple[str, str, str], dict[str, list[Pod | Controller]]] = {}
        self.unread = listing.unread
        self.reports = [each for each in listing.reports if self._takes(each.value.workload)]
        """Longest wait first."""

    @cached_property
    def each_job(self) -> list[Group]:
        return [[each] for each in self._urgent_first]

    @cached_property
    def like_jobs(self) -> list[Group]:
        """A job that needs someone is never hidden among those that need only wait."""

        def same(each: Visible[Report]) -> object:
            work, settling = each.value.workload, each.value.decisive
            trouble = None if settling.verdict is Verdict.WAIT else settling.cause
            return work.cluster, work.ref.namespace, work.ref.kind, work.owner, trouble

        found = like_jobs(self._urgent_first, lambda each: each.value.workload.ref.name, same)
        return [each.members for each in found]

    @cached_property
    def by_cause(self) -> list[Group]:
        groups: dict[object, list[Visible[Report]]] = {}
        for each in self._urgent_first:
            settling = each.value.decisive
            cause = each.value.workload.cluster, settling.verdict, settling.cause, settling.culprit
            groups.setdefault(cause, []).append(each)
        return sorted(groups.values(), key=lambda group: (_urgency(group[0]), -len(group)))

    @property
    def needing_someone(self) -> int:
        return sum(each.value.decisive.verdict.needs_someone for each in self.reports)

    def row(self, group: Group, alone: bool = False) -> ListRow:
        """Unless `alone`, jobs that need only wait are counted with like ones that run."""
        first = group[0].value
        counted = not alone and first.decisive.verdict is Verdict.WAIT
        running = list(self._running_like(first.workload)) if counted else []
        name = name_pattern([*(each.value.workload.ref.name for each in group), *running])
        return list_row(group, name, len(running), self._wording)

    def best_action(self) -> BestAction | None:
        return self._explainer.best_action(self.reports, self._audience)

    def cause_row(self, group: Group) -> CauseRow:
        return cause_row(group, self._wording)

    def answers(self) -> list[Answer]:
        return [self._listing.word(each) for each in self.reports]

    @cached_property
    def _urgent_first(self) -> list[Visible[Report]]:
        return sorted(self.reports, key=_urgency)

    @cached_property
    def _pools(self) -> set[tuple[str, str | None]]:
        """Those that have a node which the filters choose."""
        return {(name, pool) for name, site in self._sites.items() for pool in site.by_pool}

    @cached_property
    def _waiting(self) -> set[object]:
        return {(r.value.workload.cluster, r.value.workload.ref) for r in self._listing.reports}

    def _takes(self, work: Identity) -> bool:
        filters = self._filters
        return (
            filters.takes_cluster(work.cluster)
            and filters.takes_work(Sort(work.ref.namespace, work.owner, work.type, work.gpus), True)
            and (not filters.on_place or (work.cluster, work.pool) in self._pools)
            and (not self._names or any(is_named(work.ref, each) for each in self._names))
        )

    def _running_like(self, work: Identity) -> Iterator[str]:
        """Their names, which are in its own namespace, so whoever sees it may see them."""
        stem, site = name_stem(work.ref.name), self._sites.get(work.cluster)
        if "*" not in stem or site is None:
            return
        for top in self._unowned(site, work).get(stem, ()):
            below = [top, *descendants(site.snapshot, top)]
            pods = [each for each in below if isinstance(each, Pod)]
            if (
                (work.cluster, top.ref) not in self._waiting
                and any(pod.node and not pod.finished for pod in pods)
                and owner_of(site.policy, top, pods) == work.owner
            ):
                yield top.name

    def _unowned(self, site: Site, work: Identity) -> dict[str, list[Pod | Controller]]:
        """The workloads of its kind in its namespace, by the stem of their names."""
        kind, namespace = work.ref.kind, work.ref.namespace
        if (found := self._stems.get((work.cluster, namespace, kind))) is None:
            found = self._stems[work.cluster, namespace, kind] = {}
            every = site.snapshot.all
            for top in every(Pod, namespace) if kind == "Pod" else every(Controller, namespace):
                if not top.owners and not top.finished and top.ref.kind == kind:
                    found.setdefault(name_stem(top.name), []).append(top)
        return found


def page_of(groups: Sequence[Group], page: int) -> tuple[Sequence[Group], int, int]:
    """Its groups, its number and the number of pages. A list may have shrunk since a click."""
    pages = max(1, -(-len(groups) // PAGE_SIZE))
    page = min(page, pages)
    return groups[(page - 1) * PAGE_SIZE : page * PAGE_SIZE], page, pages


def _urgency(report: Visible[Report]) -> int:
    return _URGENT_FIRST.index(report.value.decisive.verdict)
