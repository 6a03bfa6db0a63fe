"""Answers questions about workloads, across clusters, for one audience at a time."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from dataclasses import replace as replaced
from functools import cached_property, partial
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from whyqueued.access.audience import Audience
from whyqueued.access.filter import Visible, restrict
from whyqueued.config.root import Config
from whyqueued.config.section import seconds
from whyqueued.diagnosis.fixes import best_single_action, in_other_clusters, started_by_repair
from whyqueued.diagnosis.pipeline import case_of
from whyqueued.diagnosis.report import lookup
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.diagnosis.report.story import deleted_workloads
from whyqueued.diagnosis.simulation import drafts
from whyqueued.diagnosis.simulation.drafts import Shape
from whyqueued.diagnosis.stages.waiting import waiting_work
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.identity import owner_of
from whyqueued.errors import UserError
from whyqueued.model.answer import Answer, BestAction
from whyqueued.model.causes import Verdict
from whyqueued.model.insights import Insights
from whyqueued.model.kueue import LocalQueue
from whyqueued.model.records import Ref, Unread
from whyqueued.model.report import Fix, Report
from whyqueued.model.snapshot import Snapshot
from whyqueued.render.answer import word, word_fix
from whyqueued.render.templates import wording
from whyqueued.services.diagnoser import Diagnoser

log = logging.getLogger(__name__)

_BEST_FIRST = (Verdict.NOT_WAITING, Verdict.WAIT, Verdict.NEEDS_ADMIN, Verdict.CHANGE_JOB)


class Source(Protocol):
    @property
    def name(self) -> str: ...

    def snapshot(self) -> Snapshot:
        """Raises `UserError` while the cluster cannot be read."""


class FixedSource:
    def __init__(self, snapshot: Snapshot) -> None:
        self.name, self._snapshot = snapshot.cluster, snapshot

    def snapshot(self) -> Snapshot:
        return self._snapshot


class Match(NamedTuple):
    cluster: str
    ref: Ref

    @property
    def query(self) -> Query:
        return Query.of(self.cluster, self.ref)


class NotFound(UserError):
    """Also for what exists and may not be seen: the two must look the same."""

    def __init__(self, missing: str, hint: str, suggestions: Sequence[Match]) -> None:
        super().__init__(f"{missing} {hint}".strip())
        self.missing, self.suggestions = missing, suggestions


class Ambiguous(UserError):
    def __init__(self, message: str, matches: Sequence[Match]) -> None:
        super().__init__(message)
        self.matches = matches


@dataclass(frozen=True)
class Listing:
    reports: list[Visible[Report]]
    """Longest wait first. Wording costs more than diagnosing, so word only those to be shown."""
    unread: list[Unread]
    word: Callable[[Visible[Report]], Answer]

    @cached_property
    def answers(self) -> list[Answer]:
        """Every report, worded."""
        return [self.word(each) for each in self.reports]


class Explainer:
    def __init__(
        self,
        sources: Sequence[Source],
        config: Config,
        insights: Callable[[Snapshot], Insights] | None = None,
    ) -> None:
        self._sources, self.config = sources, config
        self._diagnoser = Diagnoser(seconds(config.deadline))
        self.insights: Callable[[Snapshot], Insights] = insights or (lambda _: Insights())

    def snapshots(
        self, audience: Audience, cluster: str | None = None
    ) -> tuple[list[Snapshot], list[Unread]]:
        """Those of the clusters that can be read, and why the others cannot."""
        sources = [
            each
            for each in self._sources
            if audience.sees_any(each.name) and (cluster or each.name).lower() == each.name.lower()
        ]
        snapshots, failures = [], []
        for source in sources:
            try:
                snapshots.append(source.snapshot())
            except UserError as error:
                failures.append(Unread(f"cluster {source.name}", str(error)))
        if failures and not snapshots:
            raise UserError(" ".join(each.reason for each in failures))
        return snapshots, failures

    def locate(self, query: Query, audience: Audience) -> Case:
        snapshots, failures = self.snapshots(audience, query.cluster)
        scopes = [(each, _visible_namespaces(each, audience)) for each in snapshots]
        found = [(s, top) for s, among in scopes for top in lookup.find(s, query, among)]
        found = found or [
            (each, top)
            for each in snapshots
            for top in deleted_workloads(
                query, self.insights(each).history, partial(audience.sees, each.cluster)
            )
        ]
        if len(found) == 1:
            return case_of(*found[0], self.config)
        if found:
            matches = [Match(snapshot.cluster, top.ref) for snapshot, top in found]
            raise Ambiguous(self._say("ambiguous", query=query, matches=matches), matches)
        near = [
            Match(snapshot.cluster, top.ref)
            for snapshot, among in (scopes if query.group is None else ())
            for top in lookup.suggestions(snapshot, query, among)
        ]
        unread = [*failures, *(gap for each in snapshots for gap in _gaps(each, audience))]
        missing = self._say("not_found", query=query, unread=unread)
        raise NotFound(missing, self._say("hint", query=query, near=near), near)

    def report(
        self, case: Case, audience: Audience, brief: bool = False, nodes: bool = False
    ) -> Visible[Report]:
        insights = self.insights_for(case.snapshot, audience, brief)
        report = self._diagnoser.diagnose(case, insights, brief, nodes)
        if not brief and len(self._sources) > 1:
            report = replace(report, fixes=report.fixes + self._elsewhere(case, report, audience))
        return restrict(report, audience, case.snapshot)

    def answer(
        self, case: Case, audience: Audience, brief: bool = False, nodes: bool = False
    ) -> Answer:
        return self.word(self.report(case, audience, brief, nodes))

    def word(self, report: Visible[Report]) -> Answer:
        return word(report, wording(self.config.templates))

    def explain(self, query: Query, audience: Audience, nodes: bool = False) -> Answer:
        return self.answer(self.locate(query, audience), audience, nodes=nodes)

    def waiting(
        self,
        audience: Audience,
        namespaces: Sequence[str] | None = None,
        brief: bool = True,
        nodes: bool = False,
        owners: Collection[str] | None = None,
    ) -> Listing:
        """With work that is crashing and will be tried again, whose `waiting` is false."""
        snapshots, unread = self.snapshots(audience)
        reports = []
        for snapshot in snapshots:
            unread += _gaps(snapshot, audience)
            visible = _visible_namespaces(snapshot, audience)
            among = [each for each in visible if namespaces is None or each in namespaces]
            for top in waiting_work(snapshot, among):
                try:
                    case = case_of(snapshot, top, self.config)
                    owner = owner_of(self.config, top, case.workload.pods) or ""
                    if owners is not None and owner.lower() not in owners:
                        continue
                    report = self.report(case, audience, brief, nodes)
                except Exception:
                    # One odd workload must not hide the rest.
                    log.exception("diagnosis failed for a %s", top.ref.kind)
                    unread.append(Unread(top.ref.kind, "its diagnosis failed", top.ref))
                    continue
                if report.value.decisive.verdict is not Verdict.NOT_WAITING:
                    reports.append(report)
        reports.sort(key=lambda each: each.value.workload.waiting_since or each.value.now)
        return Listing(reports, unread, self.word)

    def check_shape(
        self,
        shape: Shape | Sequence[str],
        audience: Audience,
        namespace: str | None = None,
        owner: str | None = None,
        nodes: bool = False,
    ) -> Answer:
        """For the cluster where it would fare best, with the pools of all."""
        shape, answers = shape if isinstance(shape, Shape) else drafts.parse_shape(shape), []
        snapshots, _ = self.snapshots(audience)
        for snapshot in snapshots:
            # Another team's namespace must answer like one that does not exist.
            own = namespace or audience.only_namespace(snapshot.cluster) or ""
            own = own or self._namespace_of_queue(shape, snapshot, audience)
            own = own if audience.sees(snapshot.cluster, own) else ""
            if case := drafts.shape_case(snapshot, shape, self.config, own, owner):
                answers.append(self.answer(case, audience, nodes=nodes))
        if not answers:
            models = sorted({model for each in snapshots for model in drafts.gpu_models(each)})
            raise UserError(self._say("no_such_model", model=shape.model, models=models))
        best = min(answers, key=lambda each: (*_BEST_FIRST, each.verdict).index(each.verdict))
        return replace(
            best,
            pools=tuple(pool for each in answers for pool in each.pools),
            # There is no manifest to patch.
            fixes=tuple(replace(fix, patch=None) for fix in best.fixes),
        )

    def _namespace_of_queue(self, shape: Shape, snapshot: Snapshot, audience: Audience) -> str:
        """A queue's name means something only in a namespace."""
        having = [
            each
            for each in snapshot.namespaces(LocalQueue)
            if shape.queue in snapshot.keys(LocalQueue, each)
            and audience.sees(snapshot.cluster, each)
        ]
        if len(having) > 1:
            raise UserError(self._say("queue_in_several", queue=shape.queue, namespaces=having))
        return next(iter(having), "")

    def would_start(self, queries: Iterable[Query], audience: Audience) -> int | None:
        """How many start together once the nodes at fault are mended; `None` if none is."""
        cases = []
        for query in queries:
            try:
                cases.append(self.locate(query, audience))
            except (NotFound, Ambiguous):
                continue
        return started_by_repair(cases, self._diagnoser.deadline)

    def best_action(
        self, reports: Sequence[Visible[Report]], audience: Audience
    ) -> BestAction | None:
        """The administrator's step that starts most of these workloads, in any one cluster."""
        actions = []
        for snapshot in self.snapshots(audience)[0]:
            here = {
                r.value.workload.ref: r
                for r in reports
                if r.value.workload.cluster == snapshot.cluster
            }
            tops = waiting_work(snapshot, sorted({ref.namespace for ref in here}))
            cases = [case_of(snapshot, top, self.config) for top in tops if top.ref in here]
            if found := cases and best_single_action(cases, self._diagnoser.deadline):
                fix, starts = found
                seen = restrict(fix, audience, snapshot)
                worded = word_fix(seen, here[starts[0]], wording(self.config.templates))
                gpus = sum(here[ref].value.workload.gpus for ref in starts)
                actions.append(
                    BestAction(cluster=snapshot.cluster, fix=worded, starts=starts, gpus=gpus)
                )
        return max(actions, key=lambda each: len(each.starts), default=None)

    def _elsewhere(self, case: Case, report: Report, audience: Audience) -> tuple[Fix, ...]:
        snapshots, _ = self.snapshots(audience)
        allowed = [
            each for each in snapshots if audience.sees(each.cluster, case.workload.namespace)
        ]
        return in_other_clusters(case, report.findings, allowed, self._diagnoser.deadline)

    def insights_for(self, snapshot: Snapshot, audience: Audience, brief: bool = False) -> Insights:
        """Idleness must not even shape the advice for those who may not see it."""
        insights = self.insights(snapshot)
        if brief:
            return Insights(history=insights.history)
        if audience.sees_all(snapshot.cluster) and not audience.public:
            return insights
        seen: Mapping[tuple[str, str], float] = {
            (namespace, pod): share
            for (namespace, pod), share in insights.gpu_utilization.items()
            if not audience.public and audience.sees(snapshot.cluster, namespace)
        }
        return replaced(insights, gpu_utilization=seen)

    def _say(self, block: str, **context: object) -> str:
        return " ".join(
            wording(self.config.templates).block("answer/problems.j2", block, **context)
        )


def _visible_namespaces(snapshot: Snapshot, audience: Audience) -> list[str]:
    everywhere = lookup.namespaces_with_work(snapshot)
    return [each for each in everywhere if audience.sees(snapshot.cluster, each)]


def _gaps(snapshot: Snapshot, audience: Audience) -> list[Unread]:
    """What may hide work from a search."""
    gaps = [
        each
        for each in snapshot.unread
        if each.ref is None or audience.sees(snapshot.cluster, each.ref.namespace)
    ]
    return restrict(gaps, audience, snapshot).value
