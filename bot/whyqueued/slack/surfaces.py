"""Messages, modals and Home tabs that fit Slack's limits as a whole."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from whyqueued.slack.blocks import Block, context, plain, section
from whyqueued.slack.text import fit

View = dict[str, Any]

# Slack documents no total for a message; refusals have been reported near 13,000.
MESSAGE_SIZE = 12_000
VIEW_SIZE = 240_000
_CONTROLS = ("actions", "input")


class Picture(NamedTuple):
    filename: str
    data: bytes
    caption: str


@dataclass(frozen=True)
class Message:
    text: str
    """What a notification shows."""
    blocks: Sequence[Block]
    replace: bool = False
    """Whether this overwrites the message whose button was clicked."""
    private: bool = False
    """It was made for the asker alone, so it must not be posted in their thread."""
    picture: Picture | None = None
    """Follows the text, which must say all that it shows."""

    def payload(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "blocks": list(self.blocks),
            "parse": "none",
            "unfurl_links": False,
            "unfurl_media": False,
        }


def message(
    text: str, *blocks: Block, replace: bool = False, picture: Picture | None = None
) -> Message:
    # One block is kept for the line that says where the picture is.
    kept = _within(blocks or [section(text)], 49 if picture else 50, MESSAGE_SIZE)
    return Message(fit(text, 1000), kept, replace, picture=picture)


def modal(
    title: str, *blocks: Block, submit: str | None = None, action: str = "", value: str = ""
) -> View:
    view = {
        "type": "modal",
        "title": plain(title, 24),
        "close": plain("Close", 24),
        "callback_id": action,
        "private_metadata": value,
        "blocks": _within(blocks, 100, VIEW_SIZE),
    }
    return view | {"submit": plain(submit, 24)} if submit else view


def home(*blocks: Block) -> View:
    return {"type": "home", "blocks": _within(blocks, 100, VIEW_SIZE)}


def size(*blocks: Block) -> int:
    return len(json.dumps(blocks, ensure_ascii=False).encode())


def _within(blocks: Sequence[Block], most: int, room: int) -> list[Block]:
    """Keeps the start and the closing buttons, and says what was left out between them."""
    if len(blocks) <= most and size(*blocks) <= room:
        return list(blocks)
    closing = [block for block in blocks[-3:] if block["type"] in _CONTROLS]
    if size(*closing) > room // 2:
        closing = []
    body = [block for block in blocks if not any(block is control for control in closing)]
    room -= size(*closing, _notice(len(blocks)))
    kept = []
    for block in body[: most - len(closing) - 1]:
        room -= size(block)
        if room < 0:
            break
        kept.append(block)
    return [*kept, _notice(len(body) - len(kept)), *closing]


def _notice(left_out: int) -> Block:
    return context(f"Cut to fit Slack: {left_out} more not shown.")
