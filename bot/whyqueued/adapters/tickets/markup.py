"""A ticket's Markdown, in the form and length that each system takes."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

_CUT = "\n\n(Cut to fit. The bundle has the whole text.)"
_PARSER = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table")
# Zendesk expands {{placeholders}} and {% tags %} in comments.
_LIQUID = re.compile(r"\{(?=[{%])")
_WIKI_MARKUP = re.compile(r"[\\{}\[\]!*_|~^+?#&<>:-]")
_WIKI_CODE_END = re.compile(r"\{(?=noformat)", re.IGNORECASE)
_INVISIBLE_SPACE = "\u200b"


class _Span(NamedTuple):
    text: str
    style: Literal["code", "strong"] | None = None
    href: str | None = None


class _Block(NamedTuple):
    kind: Literal["heading", "paragraph", "item", "code"]
    spans: list[_Span]


def one_line(text: str, limit: int) -> str:
    line = " ".join(text.split())
    if _length(line) <= limit:
        return line
    return line.encode("utf-16-le")[: 2 * (limit - 1)].decode("utf-16-le", "ignore") + "…"


def fit(markdown: str, limit: int, convert: Callable[[str], str]) -> str:
    """The longest run of whole lines that converts to at most `limit` bytes.

    A cut inside a line could open a code span, and let the text in it act as markup.
    """
    if len(convert(markdown).encode()) <= limit:
        return markdown
    lines = markdown[:limit].split("\n")[:-1]

    def first(count: int) -> str:
        return "\n".join(lines[:count]) + _CUT

    counts = range(1, len(lines) + 1)
    return first(bisect_right(counts, limit, key=lambda n: len(convert(first(n)).encode())))


def without_placeholders(text: str) -> str:
    return _LIQUID.sub("{" + _INVISIBLE_SPACE, text)


def to_html(markdown: str) -> str:
    return without_placeholders(_PARSER.render(markdown))


def to_adf(markdown: str) -> dict[str, Any]:
    """Atlassian Document Format, for Jira Cloud."""
    content: list[dict[str, Any]] = []
    for kind, spans in _blocks(markdown):
        inline = [_adf_inline(span) for span in spans]
        paragraph = {"type": "paragraph", "content": inline}
        if kind == "heading":
            content.append({"type": "heading", "attrs": {"level": 3}, "content": inline})
        elif kind == "code":
            content.append({"type": "codeBlock", "content": inline})
        elif kind == "item":
            if not content or content[-1]["type"] != "bulletList":
                content.append({"type": "bulletList", "content": []})
            content[-1]["content"].append({"type": "listItem", "content": [paragraph]})
        else:
            content.append(paragraph)
    return {"type": "doc", "version": 1, "content": content}


def to_wiki(markdown: str) -> str:
    """Wiki markup, for Jira Data Center."""
    lines = []
    for kind, spans in _blocks(markdown):
        if kind == "code":
            code = _WIKI_CODE_END.sub("{" + _INVISIBLE_SPACE, spans[0].text)
            lines.append(f"\n{{noformat}}\n{code}\n{{noformat}}")
        else:
            prefix = {"heading": "\nh3. ", "item": "* ", "paragraph": "\n"}[kind]
            lines.append(prefix + "".join(map(_wiki_inline, spans)))
    return "\n".join(lines).strip()


def _adf_inline(span: _Span) -> dict[str, Any]:
    if span.text == "\n":
        return {"type": "hardBreak"}
    marks: list[dict[str, Any]] = [{"type": span.style}] if span.style else []
    if span.href:
        marks.append({"type": "link", "attrs": {"href": span.href}})
    return {"type": "text", "text": span.text} | ({"marks": marks} if marks else {})


def _wiki_inline(span: _Span) -> str:
    # Markup stays live inside {{monospace}}, and a backslash cannot escape itself.
    text = _WIKI_MARKUP.sub(lambda found: f"&#{ord(found[0])};", span.text)
    if span.href:
        return f"[{text}|{span.href}]"
    if span.style and text.strip():
        return "{{" + text.strip() + "}}" if span.style == "code" else f"*{text}*"
    return text


def _blocks(markdown: str) -> Iterator[_Block]:
    """Flatten the document. Empty text is left out, since ADF forbids it."""
    inside: list[str] = []
    row: list[_Span] = []
    for token in _PARSER.parse(markdown):
        if token.nesting == 1:
            inside.append(token.tag)
        elif token.nesting == -1:
            if inside.pop() == "tr" and row:
                yield _Block("item", row[1:])
                row = []
        elif token.type in ("fence", "code_block") and token.content.strip():
            yield _Block("code", [_Span(token.content.rstrip("\n"))])
        elif spans := list(_spans(token)):
            if "tr" in inside:
                row += [_Span(" · "), *spans]
            elif inside[-1].startswith("h"):
                yield _Block("heading", spans)
            else:
                yield _Block("item" if "li" in inside else "paragraph", spans)


def _spans(inline: Token) -> Iterator[_Span]:
    strong, href = False, None
    for token in inline.children or ():
        if token.tag == "strong":
            strong = token.nesting == 1
        elif token.tag == "a":
            href = str(token.attrs["href"]) if token.nesting == 1 else None
        elif token.tag == "br":
            yield _Span("\n")
        elif token.type == "code_inline":
            yield _Span(token.content, "code", href)
        elif token.content:
            yield _Span(token.content, "strong" if strong else None, href)


def _length(text: str) -> int:
    """In UTF-16 units, as Java counts."""
    return len(text.encode("utf-16-le")) // 2
