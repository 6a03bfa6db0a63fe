"""Words a ticket and its comments, and builds its bundle."""

import re
import secrets
from typing import NamedTuple

from redis import Redis

from whyqueued.adapters.tickets import markup
from whyqueued.adapters.tickets.base import Comment, Draft
from whyqueued.model.answer import Answer
from whyqueued.model.causes import Cause
from whyqueued.render.commands import explain_commands
from whyqueued.render.macros import Macros
from whyqueued.services.alerts import warnings
from whyqueued.services.alerts.records import Ending, Workload
from whyqueued.services.bundles import export
from whyqueued.services.explain import Explainer

_COMMENT_BYTES = 6000
_STRETCHES_SHOWN = 20


class _Stretch(NamedTuple):
    cause: Cause
    start: float
    seconds: float


class Drafter:
    def __init__(self, explainer: Explainer, redis: Redis) -> None:
        self._explainer, self._redis = explainer, redis
        self._say = Macros("tickets/ticket.j2", explainer.config.templates)

    def draft(self, answer: Answer, requester: str, note: str, now: float) -> Draft:
        """Holds the workload's own namespace only, however much the requester may see."""
        workload, kept = Workload.of(answer), warnings.kept(self._redis, answer)
        bundle = export(self._explainer, workload.query, workload.own_team, kept)
        body = self._say("body", bundle.answer, bundle.summary, requester, _fenced(note))
        if _acts_on_hidden_work(bundle.answer):
            body += "\n\n" + self._say("hidden_work", *explain_commands(bundle.answer))
        return Draft(
            key=f"whyqueued-{secrets.token_hex(8)}",
            created=now,
            title=" ".join(self._say("title", bundle.answer).split()),
            body=self._with_stretches(body, bundle.answer),
            filename=bundle.filename,
            bundle=bundle.data,
        )

    def cause_changed(self, answer: Answer, before: Cause, now: float) -> Comment:
        return self._comment(
            "cause_changed", self._say("cause_changed", answer, before), answer, now
        )

    def wait_ended(
        self, workload: Workload, ending: Ending, answer: Answer | None, now: float
    ) -> Comment:
        text = self._say("wait_ended", workload.ref, ending.outcome, ending.at, answer)
        return self._comment(ending.outcome, text, answer, now)

    def _comment(self, event: str, text: str, answer: Answer | None, now: float) -> Comment:
        body = markup.fit(self._with_stretches(text, answer), _COMMENT_BYTES, str)
        return Comment(key=secrets.token_hex(8), created=now, event=event, body=body)

    def _with_stretches(self, text: str, answer: Answer | None) -> str:
        """Apart from `body`, so that an operator's own wording of that still carries them."""
        history = answer.history if answer else ()
        latest = [_Stretch(s.cause, s.start, s.end - s.start) for s in history[-_STRETCHES_SHOWN:]]
        return f"{text}\n\n{self._say('stretches', latest, len(history) - len(latest))}".strip()


def _acts_on_hidden_work(answer: Answer) -> bool:
    """The access filter takes the commands from a step whose targets are not all shown."""
    steps = (step for fix in answer.fixes for step in fix.steps)
    return any(step.kind in ("stop", "move") and not step.commands for step in steps)


def _fenced(note: str) -> str:
    """A fence longer than any run of backticks inside keeps mentions and markup inert."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", note))])
    return f"{fence}\n{note}\n{fence}" if note else ""
