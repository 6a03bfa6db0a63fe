"""Block Kit builders. Each escapes its text and stays within Slack's maximum for it."""

from collections.abc import Sequence
from typing import Any, Literal

from whyqueued.slack.text import fit, join, shorten

Block = dict[str, Any]

ACTION_SUFFIX = "#"


def plain(text: str, limit: int) -> Block:
    return {"type": "plain_text", "text": shorten(text, limit), "emoji": False}


def _mrkdwn(text: str, limit: int) -> Block:
    # Without `verbatim`, Slack turns a bare @here, #channel or URL into a live one.
    return {"type": "mrkdwn", "text": fit(text, limit).strip() or "—", "verbatim": True}


def _at_most(texts: Sequence[str], limit: int) -> Sequence[str]:
    if len(texts) <= limit:
        return texts or ["—"]
    return [*texts[: limit - 1], f"… and {len(texts) - limit + 1} more"]


def _whole(value: str, limit: int) -> str:
    """A value that comes back to us would name something else if it were cut."""
    if len(value) > limit:
        raise ValueError(f"a value of {len(value)} characters is over Slack's {limit}")
    return value


def section(text: str, accessory: Block | None = None, limit: int = 3000) -> Block:
    block = {"type": "section", "text": _mrkdwn(text, min(limit, 3000))}
    return block | {"accessory": accessory} if accessory else block


def preformatted(text: str) -> Block:
    return section(join("```\n", text.replace("`", "'"), "\n```"))


def header(text: str) -> Block:
    return {"type": "header", "text": plain(text, 150)}


def context(*texts: str, limit: int = 2000) -> Block:
    elements = [_mrkdwn(text, min(limit, 2000)) for text in _at_most(texts, 10)]
    return {"type": "context", "elements": elements}


def divider() -> Block:
    return {"type": "divider"}


def button(
    label: str, action: str, value: str = "", style: Literal["primary", "danger"] | None = None
) -> Block:
    element = {"type": "button", "text": plain(label, 75), "action_id": action}
    optional = {"value": _whole(value, 2000), "style": style}
    return element | {name: setting for name, setting in optional.items() if setting}


def actions(*elements: Block) -> Block:
    if not 1 <= len(elements) <= 25:
        raise ValueError(f"a row takes 1 to 25 buttons, not {len(elements)}")
    seen: set[str] = set()
    row = []
    for position, element in enumerate(elements):
        action = element["action_id"]
        # Slack wants each action_id once in a block; the router strips the suffix again.
        unique = f"{action}{ACTION_SUFFIX}{position}" if action in seen else action
        row.append(element | {"action_id": unique})
        seen.add(action)
    return {"type": "actions", "elements": row}


def text_input(label: str, name: str, max_length: int = 2000) -> Block:
    return {
        "type": "input",
        "block_id": name,
        "optional": True,
        "label": plain(label, 2000),
        "element": {
            "type": "plain_text_input",
            "action_id": name,
            "multiline": True,
            "max_length": min(max_length, 3000),
        },
    }
