"""Shows all that would leave Slack, with room for a note."""

import io
import math
import textwrap
import zipfile
from collections.abc import Iterator

from whyqueued.adapters.tickets.base import Draft, TicketSystem
from whyqueued.render.macros import Macros
from whyqueued.slack.blocks import divider, section, text_input
from whyqueued.slack.request import Request
from whyqueued.slack.surfaces import View, modal
from whyqueued.slack.text import code, escape, printable

_NOTE = "note"
_NOTE_LIMIT = 2000
_SECTION = 3000
# Escaping makes one character at most five.
_LONGEST_LINE = _SECTION // 5 - 1


def preview(
    draft: Draft, system: TicketSystem | None, say: Macros, action: str, target: str
) -> View:
    with zipfile.ZipFile(io.BytesIO(draft.bundle)) as bundle:
        files = bundle.namelist()
    return modal(
        "Ticket preview",
        section(say("preview", system and system.title, system and system.takes_zip)),
        text_input("A note for support", _NOTE, _NOTE_LIMIT),
        section(say("bundle", draft.filename, math.ceil(len(draft.bundle) / 1000), files)),
        divider(),
        section(code(draft.title)),
        *map(section, _pages(draft.body)),
        submit="File ticket" if system else "Send it to me",
        action=action,
        value=target,
    )


def note_in(request: Request) -> str:
    return printable(request.inputs.get(_NOTE, "")[:_NOTE_LIMIT]).strip()


def _pages(text: str) -> Iterator[str]:
    page = ""
    for line in text.splitlines():
        fits = len(escape(line)) < _SECTION
        for piece in [line] if fits else textwrap.wrap(line, _LONGEST_LINE):
            if len(escape(page + piece)) >= _SECTION:
                yield page
                page = ""
            page += piece + "\n"
    yield page
