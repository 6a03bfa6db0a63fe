"""Lays out a view as blocks that fit in one message."""

from collections.abc import Iterator
from typing import Any

from rich.cells import cell_len

from whyqueued.access.filter import Visible
from whyqueued.render.macros import Macros
from whyqueued.render.views import grid
from whyqueued.render.views.text import Captioned, ViewText
from whyqueued.slack.blocks import Block, context, preformatted, section
from whyqueued.slack.surfaces import MESSAGE_SIZE, size
from whyqueued.slack.text import escape
from whyqueued.views.table import View

# Every table is cut to the longest of these that lets the whole view fit, so none is lost.
_ROWS = (20, 12, 8, 5, 3, 1)
_WIDEST_CELL = 36
# On a phone, Slack wraps a longer line of a code block, which garbles a table.
_WIDEST_LINE = 42
_ROOM_IN_SECTION = 2950
_IN_CARDS = ("pools", "specifications", "unavailable", "orders")


class Layout:
    def __init__(self, view: Visible[View], templates: str | None) -> None:
        self._view, self.text = view.value, ViewText(view, templates)
        self.say = Macros("dashboard/slack.j2", templates)

    def blocks(self, controls: Block) -> list[Block]:
        """The text says all that the picture does, since Slack may refuse it."""
        head = section(f"*{self.text.title}*\n{self.text.summary}")
        heading, *lines = self.text.findings or [""]
        found = [section("\n• ".join([f"*{heading}*", *lines]))] if lines else []
        tables = [each for each in self.text.tables() if each.table.name not in _IN_CARDS]
        pools = self.text.pools() if self._view.name == "pools" else []
        # Beside a picture of many pools, their cards would bury it.
        pools = pools if len(pools) == 1 or not tables else []
        cards = [self.card(pool) for pool in pools[: _ROWS[0]]]
        notes = self.notes()
        for most in _ROWS:
            body = [*cards[:most], *self.more(len(cards[:most]), len(pools))]
            body += (block for each in tables for block in self.table(each, most))
            blocks = [head, *found, *body, notes, controls]
            if size(*blocks) <= MESSAGE_SIZE:
                break
        return blocks

    def card(self, pool: dict[str, Any], accessory: Block | None = None) -> Block:
        return section("\n".join(self.text.card(pool)), accessory)

    def notes(self) -> Block:
        return context(" ".join(self.text.notes))

    def table(self, captioned: Captioned, most: int) -> Iterator[Block]:
        caption, table, legend = captioned
        lines = grid.lines(table.columns, table.rows[:most], _WIDEST_CELL)
        aligned = max(map(cell_len, lines)) <= _WIDEST_LINE
        if not aligned:
            lines = ["", *grid.stacked(table.columns, table.rows[:most], _WIDEST_CELL)]
        while len(escape("\n".join(lines))) > _ROOM_IN_SECTION:
            lines.pop()
        if caption:
            yield section(f"*{caption}*")
        yield preformatted("\n".join(lines)) if aligned else section("\n".join(lines))
        if legend:
            yield context(legend)
        yield from self.more(len(lines) - 1, len(table.rows))

    def more(self, shown: int, total: int) -> list[Block]:
        return [context(self.say("more", shown, total))] if shown < total else []
