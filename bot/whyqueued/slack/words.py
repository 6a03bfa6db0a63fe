"""Undoes what keyboards, pasting and Slack itself do to a command's text."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from whyqueued.errors import UserError
from whyqueued.services.notices import say

MAX_LENGTH = 1000
MESSAGE_LENGTH = 4000

_LINK = re.compile(r"<(?:https?://|mailto:)?([^<>|\s]+)(?:\|([^<>]*))?>")
_QUOTES = re.compile("[`'\"‘’‚‛“”„‟«»‹›′″´]")
_DASHES = str.maketrans({"—": "--", "―": "--", "×": "x"} | dict.fromkeys("‐‑‒–−", "-"))
_FLAG = re.compile(r"-+([A-Za-z][A-Za-z-]*)(=.*)?")
_BOLD = re.compile(r"(?<!\S)\*(?=\S)([^*\n]+)(?<=\S)\*(?![^\s?!.,:;)])")
_POSSESSIVE = re.compile(r"(?<=\w)['’]s\b")
_MENTION = re.compile(r"<@[UW]\w+(?:\|[^<>]*)?>")
_QUESTION_WORDS = frozenset({"why", "when", "is", "isnt", "stuck"})


def split(text: str) -> list[str]:
    if len(text) > MAX_LENGTH:
        raise UserError(say("too_long", limit=MAX_LENGTH))
    return _words(text)


def of_message(message: Mapping[str, Any]) -> list[str]:
    """The words of what someone, or another app, wrote. Only its start is read."""
    attached = (each.get("fallback") or "" for each in message.get("attachments") or ())
    text = "\n".join([message.get("text") or "", *attached])
    return _words(_MENTION.sub(" ", text[:MESSAGE_LENGTH]))


def command_in(words: Sequence[str], commands: Collection[str]) -> tuple[str | None, list[str]]:
    """The command that they start with, and the rest. "check why it is stuck" has none."""
    lower = [word.lower() for word in words]
    if len(words) <= 4 and ("-h" in lower or "--help" in lower):
        return "help", []
    if not words or lower[0] not in commands:
        return None, list(words)
    is_question = len(words) > 2 and not _QUESTION_WORDS.isdisjoint(lower)
    return (None, list(words)) if is_question else (lower[0], list(words[1:]))


def _words(text: str) -> list[str]:
    text = _LINK.sub(lambda link: link[2] or link[1], text)
    text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    text = _QUOTES.sub("", _POSSESSIVE.sub("", _BOLD.sub(r"\1", text)))
    text = unicodedata.normalize("NFKC", text).translate(_DASHES)
    words = [word for word in map(_tidy, text.split()) if word]
    return words[1:] if words and words[0].lower() in ("/whyqueued", "@whyqueued") else words


def _tidy(word: str) -> str:
    word = "".join(filter(str.isprintable, word)).lstrip("_~([").rstrip("_~)]?!,.:;")
    if flag := _FLAG.fullmatch(word):
        # A long dash may stand for one hyphen or two; the flag's length tells which.
        name = flag[1]
        return (f"-{name}" if len(name) == 1 else f"--{name.lower()}") + (flag[2] or "")
    return word
