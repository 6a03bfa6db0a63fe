"""Shows a Slack message in a terminal."""

import html
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from rich.text import Text

from whyqueued.slack.blocks import Block

_SPANS = re.compile(
    r"```\n?(.*?)\n?```|(`[^`\n]*`)|(?<!\w)\*((?:`[^`\n]*`|[^`*\n])+)\*(?!\w)", re.DOTALL
)
_DATE = re.compile(r"<!date\^(\d+)\^([^|>]*)\|[^>]*>")


def paragraphs(message: dict[str, Any]) -> Iterator[Text]:
    for block in message["blocks"]:
        match block["type"]:
            case "section":
                body = _styled(block["text"]["text"])
                yield body + " " + _control(block["accessory"]) if "accessory" in block else body
            case "header":
                yield Text(block["text"]["text"], "bold")
            case "context":
                yield Text(" ", "dim").join(_styled(each["text"]) for each in block["elements"])
            case "actions":
                yield Text(" ").join(map(_control, block["elements"]))


def buttons(message: dict[str, Any]) -> list[Block]:
    rows = (block for block in message["blocks"] if block["type"] == "actions")
    return [element for row in rows for element in row["elements"]]


def _control(element: Block) -> Text:
    return Text(f"[{element['text']['text']}]", "reverse")


def _local(date: re.Match[str]) -> str:
    pattern = date[2].replace("{date_short}", "%d %b").replace("{time}", "%H:%M")
    return datetime.fromtimestamp(int(date[1])).astimezone().strftime(pattern)


def _styled(mrkdwn: str) -> Text:
    text, end, mrkdwn = Text(), 0, _DATE.sub(_local, mrkdwn)
    for span in _SPANS.finditer(mrkdwn):
        table, code, bold = span.groups()
        text.append(html.unescape(mrkdwn[end : span.start()]))
        if bold:
            start = len(text)
            text.append(_styled(bold)).stylize("bold", start)
        else:
            text.append(html.unescape(code or table), "cyan" if code else None)
        end = span.end()
    return text.append(html.unescape(mrkdwn[end:]))
