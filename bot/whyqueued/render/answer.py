"""Words a report."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import msgspec

from whyqueued.access.filter import Visible
from whyqueued.model.answer import (
    Answer,
    EvidencePart,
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
from whyqueued.render.phrases import Worded, code, plain
from whyqueued.render.templates import Wording


def word(visible: Visible[Report], wording: Wording) -> Answer:
    report = visible.value
    writer, main = _Writer(report, wording), report.findings[0]
    findings = tuple(map(writer.finding, report.findings))
    settling = findings[report.findings.index(report.decisive)]
    fixes = tuple(map(writer.fix, report.fixes))
    first = _first_to_try(report, fixes)
    notes = [writer.say(note, "summary") for note in report.notes]
    return Answer(
        workload=_workload(report.workload),
        stage=main.stage,
        cause=main.cause,
        verdict=report.decisive.verdict,
        summary=writer.line(
            "summary",
            clause=_named(findings[0].headline, report.workload.ref.name),
            besides=Worded("" if settling is findings[0] else settling.headline),
        ),
        numbers=writer.line("numbers", own=writer.say(main.fact, "numbers", main.nodes)),
        way_out=writer.line(
            "way_out",
            fix=first,
            change=Worded(first.summary.removesuffix(".") if first else ""),
            waits=bool(first and any(step.summary.startswith("Wait ") for step in first.steps)),
            advice=Worded(settling.advice),
        ),
        never=report.never,
        culprit=main.culprit if main.culprit and not main.culprit.hidden else None,
        findings=findings,
        facts=tuple(map(str, dict.fromkeys([*writer.lines("facts"), *filter(None, notes)]))),
        roles=report.roles,
        schedulable_replicas=report.schedulable_replicas,
        schedulable_replicas_exact=report.replicas_exact,
        remaining_quota=report.quotas[0].remaining if report.quotas else None,
        line=msgspec.to_builtins(report.line),
        start=report.start,
        pools=report.pools,
        funnel=tuple(Surviving(constraint=name, nodes=left) for name, left in report.funnel),
        nodes=msgspec.UNSET if report.nodes is None else writer.nodes(report.nodes),
        fixes=fixes,
        evidence=tuple(writer.evidence(n, part) for n, part in enumerate(report.evidence, 1)),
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


class _Writer:
    def __init__(self, report: Report, wording: Wording) -> None:
        self._report, self._wording = report, wording
        self._context = {"now": report.now, "namespace": report.workload.ref.namespace}

    def say(self, fact: Fact, block: str, nodes: tuple[str, ...] = ()) -> Worded:
        reason = partial(self.say, block="reason")
        return self._wording.say(fact, block, nodes=nodes, reason=reason, **self._context)

    def lines(self, block: str, **context: Any) -> list[str]:
        return self._wording.block("answer/lines.j2", block, r=self._report, **context)

    def line(self, block: str, **context: Any) -> str:
        return " ".join([*self.lines(block, **context), ""]).strip()

    def finding(self, found: Finding) -> WordedFinding:
        headline, detail, advice = (
            self.say(found.fact, block, found.nodes) for block in ("headline", "detail", "advice")
        )
        settling = self._report.decisive
        if found.verdict is Verdict.WAIT and settling.cause is Cause.SELF_DEADLOCK:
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

    def fix(self, fix: Fix) -> WordedFix:
        steps = [
            WordedStep(
                summary=str(self.say(step.fact, "summary")),
                who=step.who,
                kind=step.kind,
                targets=_shown(step.targets),
            )
            for step in fix.steps
        ]
        costs = [self.say(step.fact, "cost") for step in fix.steps]
        costs.append(Worded(self.line("resubmit") if fix.resubmit else ""))
        first, *rest = (step.summary for step in steps)
        return WordedFix(
            summary=", and ".join([first, *(each[:1].lower() + each[1:] for each in rest)]) + ".",
            who="admin" if any(step.who == "admin" for step in steps) else "you",
            simulated=fix.simulated,
            patch=fix.patch,
            steps=tuple(steps),
            competitors=fix.competitors,
            saves=fix.saves,
            cost=" ".join([*dict.fromkeys(filter(None, costs)), ""]).strip() or None,
        )

    def evidence(self, number: int, part: Fact) -> EvidencePart:
        return EvidencePart(
            number=number,
            title=str(self.say(part, "title")),
            lines=tuple(map(str, self._wording.lines(part, "lines", **self._context))),
            data=msgspec.to_builtins(part),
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
        return UnreadInfo(kind=plain(gap.kind), reason=self.line("unread", gap=gap))


def _first_to_try(report: Report, fixes: tuple[WordedFix, ...]) -> WordedFix | None:
    """Where an administrator must decide, a way round them is an option and not the advice."""
    settling = report.decisive
    if settling.verdict is Verdict.WAIT and any(role.placed for role in report.roles):
        # Nor is stopping pods that run, while the rest need only wait.
        fixes = tuple(w for w, fix in zip(fixes, report.fixes, strict=True) if not fix.resubmit)
    if settling.verdict is not Verdict.NEEDS_ADMIN:
        return next(iter(fixes), None)
    own = fixes[0] if fixes and settling.nodes else None
    return next((fix for fix in fixes if fix.who == "admin"), own)


def _shown(refs: tuple[Ref, ...]) -> tuple[Ref, ...]:
    return tuple(each for each in refs if not each.hidden)


def _named(headline: str, name: str) -> Worded:
    pronoun, _, rest = headline.partition(" ")
    subject = {"it": code(name), "its": f"{code(name)}'s"}.get(pronoun)
    return Worded(f"{subject} {rest}" if subject else f"for {code(name)}, {headline}")


def _workload(identity: Identity) -> WorkloadInfo:
    fields = msgspec.structs.asdict(identity)
    return WorkloadInfo(**msgspec.structs.asdict(fields.pop("ref")), **fields)
