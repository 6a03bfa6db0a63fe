"""Slack's documented Block Kit maxima, and the ways in which text turns live."""

import json
import re

MESSAGE_SIZE = 13_000


def message_faults(message):
    blocks, text = message.get("blocks") or [], message.get("text") or ""
    if not blocks and not text:
        yield "a message needs text or blocks"
    if len(text) > 4000:
        yield f"text of {len(text)} characters"
    if len(json.dumps(blocks, ensure_ascii=False)) > MESSAGE_SIZE:
        yield "msg_blocks_too_long"
    if message.get("link_names") or message.get("parse") != "none":
        yield "top-level text would be auto-linked"
    if message.get("unfurl_links") is not False or message.get("unfurl_media") is not False:
        yield "links would unfurl"
    yield from _broadcasts(text)
    yield from _blocks(blocks, 50)


def view_faults(view):
    blocks = view.get("blocks", [])
    if view.get("type") not in ("modal", "home"):
        yield "unknown view type"
    if view.get("type") == "modal":
        yield from _text(view.get("title"), 24, plain=True)
        if "submit" not in view and any(block["type"] == "input" for block in blocks):
            yield "a modal with inputs needs submit"
    for label in ("submit", "close"):
        if label in view:
            yield from _text(view[label], 24, plain=True)
    yield from _length("private_metadata", view.get("private_metadata", ""), 0, 3000)
    yield from _length("callback_id", view.get("callback_id", ""), 0, 255)
    yield from _length("view", json.dumps(view, ensure_ascii=False).encode(), 1, 250_000)
    yield from _blocks(blocks, 100)


def groups_pinged(surface):
    return set(re.findall(r"<!subteam\^([^>|]*)", json.dumps(surface)))


def walk(value):
    """Every JSON object inside `value`."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from walk(item)


def text_of(surface):
    """All that a person would read in a message or view."""
    texts = (part.get("text") for part in walk(surface.get("blocks") or surface))
    return "\n".join(text for text in texts if isinstance(text, str))


def _length(what, value, least, most):
    if not least <= len(value) <= most:
        yield f"{what}: {len(value)} is outside {least} to {most}"


def _unique(what, values):
    named = [value for value in values if value]
    if len(named) != len(set(named)):
        yield f"repeated {what}"
    for value in named:
        yield from _length(what, value, 1, 255)


def _broadcasts(text):
    if re.search(r"<!(here|channel|everyone)", text):
        yield "text pings a whole channel"


def _text(text, most, plain=False):
    kinds = ("plain_text",) if plain else ("plain_text", "mrkdwn")
    if not isinstance(text, dict) or text.get("type") not in kinds:
        yield f"expected a text object of type {kinds}"
        return
    yield from _length("text", text.get("text", ""), 1, most)
    if text["type"] == "mrkdwn":
        yield from _broadcasts(text["text"])
        if text.get("verbatim") is not True:
            yield "mrkdwn without verbatim makes @here and URLs live"


def _blocks(blocks, most):
    yield from _length("blocks", blocks, 0, most)
    yield from _unique("block_id", [block.get("block_id") for block in blocks])
    for kind, limit in (("table", 1), ("data_visualization", 2)):
        yield from _length(kind, [b for b in blocks if b.get("type") == kind], 0, limit)
    markdown = "".join(b["text"] for b in blocks if b.get("type") == "markdown")
    yield from _length("markdown", markdown, 0, 12_000)
    for block in blocks:
        check = _BLOCKS.get(block.get("type"))
        yield from check(block) if check else [f"unknown block {block.get('type')}"]


def _section(block):
    if "text" in block or "fields" not in block:
        yield from _text(block.get("text"), 3000)
    if "fields" in block:
        yield from _length("fields", block["fields"], 1, 10)
        for field in block["fields"]:
            yield from _text(field, 2000)
    if "accessory" in block:
        yield from _element(block["accessory"])


def _context(block):
    yield from _length("context elements", block["elements"], 1, 10)
    for element in block["elements"]:
        yield from _image(element) if element["type"] == "image" else _text(element, 3000)


def _actions(block):
    yield from _length("actions elements", block["elements"], 1, 25)
    yield from _unique("action_id", [element.get("action_id") for element in block["elements"]])
    for element in block["elements"]:
        yield from _element(element)


def _image(block):
    yield from _length("alt_text", block.get("alt_text", ""), 1, 2000)
    if ("slack_file" in block) == ("image_url" in block):
        yield "an image needs one of slack_file and image_url"


def _input(block):
    yield from _text(block.get("label"), 2000, plain=True)
    yield from _element(block["element"])


def _table(block):
    yield from _length("rows", block["rows"], 1, 100)
    yield from _length("table text", text_of({"blocks": block["rows"]}), 0, 10_000)
    for row in block["rows"]:
        yield from _length("columns", row, 1, 20)


def _chart(block):
    yield from _length("chart title", block.get("title", ""), 1, 50)
    for part in walk(block):
        yield from _length("series", part.get("series", ()), 0, 12)
        yield from _length("points", part.get("data", ()), 0, 20)
        yield from _length("label", part.get("label", ""), 0, 20)


def _element(element):
    kind = element.get("type")
    yield from _unique("action_id", [element.get("action_id")])
    if kind == "button":
        yield from _text(element.get("text"), 75, plain=True)
        yield from _length("button value", element.get("value", "unset"), 1, 2000)
        yield from _length("button url", element.get("url", "unset"), 1, 3000)
    elif kind in _OPTIONS:
        yield from _length("options", element["options"], 1, _OPTIONS[kind])
        for option in element["options"]:
            yield from _text(option["text"], 75)
            yield from _length("option value", option["value"], 1, 150)
    elif kind == "image":
        yield from _image(element)
    elif kind != "plain_text_input":
        yield f"unknown element {kind}"
    if "placeholder" in element:
        yield from _text(element["placeholder"], 150, plain=True)


_OPTIONS = {"static_select": 100, "overflow": 5, "checkboxes": 10}
_BLOCKS = {
    "section": _section,
    "header": lambda block: _text(block.get("text"), 150, plain=True),
    "context": _context,
    "actions": _actions,
    "divider": lambda block: (),
    "image": _image,
    "input": _input,
    "table": _table,
    "markdown": lambda block: _broadcasts(block["text"]),
    "data_visualization": _chart,
}
