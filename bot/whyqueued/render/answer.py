"""Words a report."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import msgspec

from whyqueued.access.filter import Visible
from whyqueued.model.answer import (
    Answer,
    FirstLine,
    NodeVerdict,
    Surviving,
    UnreadInfo,
    WordedFinding,
    WordedFix,
    WordedStep,
    WorkloadInfo,
)
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.findings import Fact, Finding, Rejection
from whyqueued.model.records import Ref, Unread
from whyqueued.model.report import Fix, Identity, Report
from whyqueued.render.commands import fix_command, inspection
from whyqueued.render.evidence import evidence
from whyqueued.render.first_lines import FirstLines, PodCounts, leading_fix, needs_admin
from whyqueued.render.phrases import Worded, code, plain, shell
from whyqueued.render.story import told
from whyqueued.render.templates import Wording

_NAMED_AHEAD = 5


def word(visible: Visible[Report], wording: Wording) -> Answer:
    report = visible.value
    writer, main = _Writer(report, wording), report.findings[0]
    findings = tuple(map(writer.finding, report.findings))
    fixes = tuple(writer.fix(fix, number) for number, fix in enumerate(report.fixes, 1))
    lines, leading = FirstLines(report, wording), leading_fix(report)
    verdict, when = writer.verdict(lines), lines.when()
    if leading is None:
        way_out = lines.advice(Worded(findings[report.findings.index(report.decisive)].advice))
    else:
        fix = report.fixes[leading]
        way_out = lines.fix(fix, fixes[leading].summary, _joined(writer.costs(fix)))
    notes = [writer.say(note, "summary") for note in report.notes]
    return Answer(
        workload=workload_info(report.workload),
        stage=main.stage,
        cause=main.cause,
        verdict=report.decisive.verdict,
        summary=_joined([verdict.lead, verdict.text]),
        numbers=_joined([verdict.aside, when.whole]),
        way_out=way_out.whole,
        when=when.whole,
        likely=lines.say("likely", several=False, last=None),
        first_lines=(verdict, when, way_out),
        leading_fix=leading,
        never=report.never,
        busy_nodes=main.busy_nodes,
        culprit=main.culprit if main.culprit and not main.culprit.hidden else None,
        findings=findings,
        facts=tuple(map(str, dict.fromkeys([*writer.facts(), *filter(None, notes)]))),
        roles=report.roles,
        pod=report.pod.name if report.pod else None,
        commands=tuple(inspection(report)),
        schedulable_replicas=report.schedulable_replicas,
        schedulable_replicas_exact=report.replicas_exact,
        remaining_quota=report.quotas[0].remaining if report.quotas else None,
        line=msgspec.to_builtins(report.line),
        start=report.start,
        pools=report.pools,
        funnel=tuple(Surviving(constraint=name, nodes=left) for name, left in report.funnel),
        nodes=msgspec.UNSET if report.nodes is None else writer.nodes(report.nodes),
        fixes=fixes,
        evidence=evidence(report, wording),
        timeline=tuple(map(str, writer.lines("timeline"))),
        checked=report.checked,
        unread=tuple(dict.fromkeys(map(writer.unread, report.unread))),
        draft=report.draft,
        outcome=report.outcome,
        victims=_shown(report.victims),
        partial=report.partial,
        history=report.history,
        as_of=report.now,
        stale_since=report.stale_since,
    )


def word_fix(fix: Visible[Fix], beside: Visible[Report], wording: Wording) -> WordedFix:
    """For an administrator's step that is not one report's own."""
    return _Writer(beside.value, wording).fix(fix.value, 0)


def headline(visible: Visible[Report], wording: Wording) -> str:
    """Only the clause that settles the verdict: a row of a list needs no more."""
    settling = visible.value.decisive
    return _Writer(visible.value, wording).say(settling.fact, "headline", settling.nodes)


class _Writer:
    def __init__(self, report: Report, wording: Wording) -> None:
        self._report, self._wording = report, wording
        self._context = {"now": report.now, "namespace": report.workload.ref.namespace}

    def say(self, fact: Fact, block: str, nodes: tuple[str, ...] = ()) -> Worded:
        reason = partial(self.say, block="reason")
        return self._wording.say(fact, block, nodes=nodes, reason=reason, **self._context)

    def lines(self, block: str, **context: Any) -> list[str]:
        pods = PodCounts.of(self._report.roles)
        return self._wording.block("answer/lines.j2", block, r=self._report, pods=pods, **context)

    def line(self, block: str, **context: Any) -> str:
        return _joined(self.lines(block, **context))

    def verdict(self, lines: FirstLines) -> FirstLine:
        main, settling = self._report.findings[0], self._report.decisive
        return lines.verdict(
            self.say(main.fact, "headline", main.nodes),
            None if settling == main else self.say(settling.fact, "headline", settling.nodes),
            self.say(settling.fact, "numbers", settling.nodes),
        )

    def facts(self) -> list[str]:
        report = self._report
        roles = [(role, PodCounts.of([role])) for role in report.roles]
        return self.lines(
            "facts",
            story=told(report.story, self._wording),
            roles=roles,
            role=next((counts for role, counts in roles if role.name == report.role), None),
            further_ahead=((report.line and report.line.position) or 0) - 1 - _NAMED_AHEAD,
        )

    def finding(self, found: Finding) -> WordedFinding:
        headline, detail, advice = (
            self.say(found.fact, block, found.nodes) for block in ("headline", "detail", "advice")
        )
        settling = self._report.decisive
        if found.verdict is Verdict.WAIT and settling.verdict.needs_someone:
            # Its advice is to wait, which the verdict says will not do.
            advice = Worded("")
        named = found.role if len(self._report.roles) > 1 else None
        return WordedFinding(
            cause=found.cause,
            stage=found.stage,
            basis=found.basis,
            headline=str(headline),
            detail=f"Role {code(named)}: {detail}" if named else str(detail),
            advice=str(advice),
            role=found.role,
        )

    def costs(self, fix: Fix) -> list[str]:
        of_steps = dict.fromkeys(self.say(step.fact, "cost") for step in fix.steps)
        return [self.line("evicts", victims=fix.victims), *of_steps]

    def fix(self, fix: Fix, number: int) -> WordedFix:
        report = self._report
        steps = tuple(
            WordedStep(
                summary=str(self.say(step.fact, "summary")),
                who=step.who,
                kind=step.kind,
                targets=_shown(step.targets),
                commands=tuple(map(shell, step.commands)),
            )
            for step in fix.steps
        )
        submitted = fix.patch and not report.draft
        return WordedFix(
            summary=self.line("fix", fix=fix, steps=[Worded(each.summary) for each in steps]),
            who="admin" if needs_admin(fix) else "you",
            simulated=fix.simulated,
            patch=fix.patch,
            steps=steps,
            competitors=fix.competitors,
            then_waits=fix.then_waits,
            saves=fix.saves,
            cost=_joined([*self.costs(fix), self.line("resubmit") if fix.resubmit else ""]) or None,
            before=fix.before,
            after=fix.after,
            command=fix_command(report.workload.ref, number) if submitted else None,
        )

    def nodes(self, rejections: Mapping[str, tuple[Rejection, ...]]) -> tuple[NodeVerdict, ...]:
        distinct = {why for each in rejections.values() for why in each}
        reasons = {why: str(self.say(why, "reason")) for why in distinct}
        return tuple(
            NodeVerdict(
                name=name,
                fits=None if why and all(r.cause is Cause.UNKNOWN for r in why) else not why,
                reasons=tuple(dict.fromkeys(reasons[each] for each in why)),
                causes=tuple(dict.fromkeys(each.cause for each in why)),
            )
            for name, why in rejections.items()
        )

    def unread(self, gap: Unread) -> UnreadInfo:
        reason = self.line("unread", gap=gap)
        return UnreadInfo(kind=plain(gap.kind), reason=reason, forbidden=gap.forbidden)


def _joined(sentences: Iterable[str]) -> str:
    """A plain `str`, which msgspec can encode."""
    return " ".join(map(str, filter(None, sentences)))


def _shown(refs: tuple[Ref, ...]) -> tuple[Ref, ...]:
    return tuple(each for each in refs if not each.hidden)


def workload_info(identity: Identity) -> WorkloadInfo:
    fields = msgspec.structs.asdict(identity)
    return WorkloadInfo(**msgspec.structs.asdict(fields.pop("ref")), **fields)
