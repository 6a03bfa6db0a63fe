"""The three lines that most people read: the verdict, when it starts, and the way out."""

from collections.abc import Sequence
from typing import NamedTuple

from whyqueued.diagnosis.queues.kueue.notes import NoQueueNamed
from whyqueued.model.answer import FirstLine
from whyqueued.model.causes import Verdict
from whyqueued.model.report import Fix, Report, RoleStatus
from whyqueued.render.phrases import Worded
from whyqueued.render.story import told
from whyqueued.render.templates import Wording

_TEMPLATE = "answer/first_lines.j2"
_WORTH_SAYING = 60
_SOON = 15 * 60


class PodCounts(NamedTuple):
    placed: int
    waiting: int
    missing: int

    @classmethod
    def of(cls, roles: Sequence[RoleStatus]) -> "PodCounts":
        return cls(*(sum(getattr(role, field) for role in roles) for field in cls._fields))

    @property
    def needed(self) -> int:
        return self.waiting + self.missing

    @property
    def wanted(self) -> int:
        return self.placed + self.needed


def waited(report: Report) -> float | None:
    """Seconds so far, if they are enough to mention."""
    since = report.workload.waiting_since
    return report.now - since if since and report.now - since >= _WORTH_SAYING else None


def starts_soon(report: Report) -> bool:
    latest = report.start.p90 or report.start.latest
    return latest is not None and latest - report.now <= _SOON


def leading_fix(report: Report) -> int | None:
    """Which of the fixes is the way out. With none, the finding's advice is."""
    settling, fixes = report.decisive, dict(enumerate(report.fixes))
    if report.outcome == "preempts" or (settling.verdict is Verdict.WAIT and starts_soon(report)):
        return None
    if settling.verdict is Verdict.WAIT and any(role.placed for role in report.roles):
        # Stopping pods that run is no advice while the rest need only wait.
        fixes = {index: fix for index, fix in fixes.items() if not fix.resubmit}
    if settling.fact.asker_has_a_way_out:
        fixes = {index: fix for index, fix in fixes.items() if not needs_admin(fix)}
    involved = any(needs_admin(each) or len(each.steps) > 1 for each in report.fixes[:1])
    if involved and report.never and settling.verdict is Verdict.CHANGE_JOB:
        # Mending the job comes before stopping others for it, even if it must then wait.
        edits = {n: fix for n, fix in fixes.items() if all(s.kind == "edit" for s in fix.steps)}
        fixes = edits or fixes
    if settling.verdict is not Verdict.NEEDS_ADMIN:
        return next(iter(fixes), None)
    # Where an administrator must decide, a way round them is an option and not the advice.
    own = 0 if fixes and settling.nodes else None
    return next((index for index, fix in fixes.items() if needs_admin(fix)), own)


def needs_admin(fix: Fix) -> bool:
    return any(step.who == "admin" for step in fix.steps)


def _way_out_is_another(report: Report) -> bool:
    """The verdict's usual words, an administrator or a change to the job, are not its way out."""
    if (leading := leading_fix(report)) is None:
        return False
    fix, verdict = report.fixes[leading], report.decisive.verdict
    if verdict is Verdict.NEEDS_ADMIN:
        return not needs_admin(fix)
    return verdict is Verdict.CHANGE_JOB and all(step.kind == "stop" for step in fix.steps)


class FirstLines:
    def __init__(self, report: Report, wording: Wording) -> None:
        self._wording = wording
        self._context = {
            "r": report,
            "verdict": report.decisive.verdict,
            "stuck": _way_out_is_another(report),
            "unqueued": any(isinstance(each, NoQueueNamed) for each in report.notes),
            "stage": report.findings[0].stage,
            "pods": PodCounts.of(report.roles),
            "waited": waited(report),
            "story": told(report.story, wording),
            "soon": starts_soon(report),
            "due": report.start.p50 is not None and report.start.p50 - report.now < _WORTH_SAYING,
        }

    def verdict(self, main: Worded, settling: Worded | None, numbers: Worded) -> FirstLine:
        """`settling` is the headline of the finding that decides, where that is not the main."""
        text = self.say("verdict", main=main, settling=settling)
        return FirstLine(lead=self.say("verdict_lead"), text=text, aside=str(numbers))

    def when(self) -> FirstLine:
        lead, text, aside = map(self.say, ("when_lead", "when", "when_aside"))
        return FirstLine(lead=lead, text=text, aside=aside)

    def advice(self, advice: Worded) -> FirstLine:
        return FirstLine(text=self.say("advice", advice=advice))

    def fix(self, fix: Fix, summary: str, cost: str) -> FirstLine:
        asks_others = all(step.kind == "stop" for step in fix.steps)
        lead = self.say("fix_lead", fix=fix, admin=needs_admin(fix) and not asks_others)
        return FirstLine(lead=lead, text=summary, aside=cost)

    def say(self, block: str, **context: object) -> str:
        return str(" ".join(self._wording.block(_TEMPLATE, block, **self._context, **context)))
