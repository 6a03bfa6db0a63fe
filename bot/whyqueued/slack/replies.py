"""Lays out an answer as a Slack message."""

from collections.abc import Sequence

from whyqueued.model.answer import Answer
from whyqueued.render.macros import Macros
from whyqueued.slack.blocks import Block, actions, context, divider, section
from whyqueued.slack.surfaces import MESSAGE_SIZE, Message, message, size
from whyqueued.slack.text import CUT

# Each section is cut to the longest of these that lets the whole reply fit, so none is lost.
_SECTION_LIMITS = (3000, 1500, 1000, 700, 500, 350, 200, 100, 50)


class Replies:
    def __init__(self, overrides: str | None) -> None:
        self.part = Macros("slack/replies.j2", overrides)

    def headline(self, answer: Answer, limit: int = 3000) -> list[Block]:
        return [section(self.part("headline", answer), limit=limit)]

    def report(
        self, answer: Answer, buttons: Sequence[Block], now: float, replace: bool = False
    ) -> Message:
        controls = [actions(*buttons)] if buttons else []
        for limit in _SECTION_LIMITS:
            body = [*self._diagnosis(answer, limit), *self._evidence(answer, limit)]
            cut = CUT in str(body)
            blocks = [*body, context(self.part("footer", answer, now, cut)), *controls]
            if size(*blocks) <= MESSAGE_SIZE:
                break
        return message(answer.summary, *blocks, replace=replace)

    def _diagnosis(self, answer: Answer, limit: int) -> list[Block]:
        texts = (self.part(name, answer) for name in ("blockers", "fixes", "facts"))
        return [
            *self.headline(answer, limit * 3),
            *(section(text, limit=limit * 2) for text in texts if text),
        ]

    def _evidence(self, answer: Answer, limit: int) -> list[Block]:
        """Work that has not been submitted is nothing to escalate."""
        if answer.draft:
            return []
        parts = (context(self.part("evidence", each), limit=limit) for each in answer.evidence)
        return [divider(), section(self.part("escalation")), *parts]
