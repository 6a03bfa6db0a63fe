"""Lays out an answer as a Slack message: three lines, the buttons, then the rest."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from whyqueued.config.links import LinkConfig
from whyqueued.model.answer import Answer, FirstLine
from whyqueued.render.commands import links
from whyqueued.render.macros import Macros
from whyqueued.slack.blocks import Block, actions, context, divider, preformatted, section
from whyqueued.slack.surfaces import MESSAGE_SIZE, Message, message, size
from whyqueued.slack.text import CUT, Markup, fit, join, link

FIRST_SCREEN = 600
"""The most characters, markup included, that stand before the buttons."""

# Each section is cut to the longest of these that lets the whole reply fit, so none is lost.
_SECTION_LIMITS = (3000, 1500, 1000, 700, 500, 350, 200, 100, 50)
_LINE_LIMITS = (FIRST_SCREEN, *range(400, 190, -10))


class Replies:
    def __init__(self, overrides: str | None, links: Sequence[LinkConfig] = ()) -> None:
        self.part, self._links = Macros("slack/replies.j2", overrides), links

    def headline(self, answer: Answer, room: int = FIRST_SCREEN, sweep: str = "") -> list[Block]:
        return [*_above(sweep), section(self._first_screen(answer, room - len(sweep))[0])]

    def report(
        self,
        answer: Answer,
        buttons: Sequence[Block],
        now: float,
        replace: bool = False,
        more: Sequence[Block] = (),
        sweep: str = "",
    ) -> Message:
        """`buttons` follow the first lines, and `more` the evidence. `sweep` stands above."""
        text, displaced = self._first_screen(answer, FIRST_SCREEN - len(sweep))
        top = [*_above(sweep), section(text), *_row(buttons)]
        for limit in _SECTION_LIMITS:
            body = [*self._diagnosis(answer, displaced, limit), *self._evidence(answer, limit)]
            footer = context(self.part("footer", answer, now, CUT in str(body)))
            blocks = [*top, *body, *_row(more), footer]
            if size(*blocks) <= MESSAGE_SIZE:
                break
        return message(answer.summary, *blocks, replace=replace)

    def change(self, answer: Answer) -> Message:
        """The lines before and after, and the commands, of each fix that has any."""
        blocks: list[Block] = []
        for fix in answer.fixes:
            if fix.patch or fix.commands:
                blocks.append(section(self.part("change", fix)))
                blocks += [section(self.part("lines", fix))] if fix.patch else []
                blocks += (preformatted(each) for each in fix.commands)
                blocks += [context(self.part("how_to_apply"))] if fix.command else []
        return message(answer.summary, *blocks or [section(self.part("no_change", answer))])

    def _first_screen(self, answer: Answer, room: int) -> tuple[Markup, list[str]]:
        """The three lines, and what they had no room for."""
        lines, displaced = list(answer.first_lines), list[str]()

        def laid_out(limit: int) -> list[Markup]:
            return [fit(self.part("first_line", each), limit) for each in lines if each.whole]

        # The record of the forecasts goes first, and what a fix loses last.
        for index in (1, 0, 2):
            if _length(laid_out(2 * room)) > room and lines[index].aside:
                displaced.append(lines[index].aside)
                lines[index] = replace(lines[index], aside="")
        for limit in (*_LINE_LIMITS, room // 3 - 1):
            if _length(texts := laid_out(limit)) <= room:
                break
        cut = [each for each in lines if CUT in fit(self.part("first_line", each), limit)]
        return join(*texts, sep="\n"), [*(_unabridged(each) for each in cut), *displaced]

    def _diagnosis(self, answer: Answer, displaced: list[str], limit: int) -> Iterator[Block]:
        if displaced:
            yield section("\n".join(displaced), limit=limit * 2)
        for name in ("blockers", "fixes"):
            if text := self.part(name, answer):
                yield section(text, limit=limit * 2)
        if text := self.part("facts", answer):
            yield context(text, limit=limit * 2)
        if answer.commands:
            yield section(self.part("look", answer), limit=limit * 2)
        if shown := [link(url, label) for label, url in links(answer, self._links)]:
            yield context(join(*shown, sep=" · "))

    def _evidence(self, answer: Answer, limit: int) -> list[Block]:
        """Work that has not been submitted is nothing to escalate."""
        if answer.draft or not answer.evidence:
            return []
        parts = (context(self.part("evidence", each), limit=limit) for each in answer.evidence)
        return [divider(), section(self.part("escalation")), *parts]


def _above(sweep: str) -> list[Block]:
    return [context(sweep)] if sweep else []


def _row(buttons: Sequence[Block]) -> list[Block]:
    return [actions(*buttons)] if buttons else []


def _length(lines: Sequence[str]) -> int:
    return len("\n".join(lines))


def _unabridged(line: FirstLine) -> str:
    return replace(line, aside="").whole
