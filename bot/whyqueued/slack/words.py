"""Undoes what keyboards, pasting and Slack itself do to a command's text."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import takewhile

from whyqueued.errors import UserError
from whyqueued.services.notices import say

MAX_LENGTH = 1000

_LINK = re.compile(r"<(?:https?://|mailto:)?([^<>|\s]+)(?:\|([^<>]*))?>")
_QUOTES = re.compile("[`'\"‘’‚‛“”„‟«»‹›′″´]")
_DASHES = str.maketrans({"—": "--", "―": "--", "×": "x"} | dict.fromkeys("‐‑‒–−", "-"))
_FLAG = re.compile(r"-+([A-Za-z][A-Za-z-]*)(=.*)?")
_FILLER = frozenset(
    "why is isnt are my the still not stuck queued pending waiting starting running "  # noqa: SIM905
    "status of please kubectl get describe".split()
)
_ANY_WORK = frozenset({"job", "jobs", "pod", "pods", "run", "runs"})


def split(text: str) -> list[str]:
    if len(text) > MAX_LENGTH:
        raise UserError(say("too_long", limit=MAX_LENGTH))
    text = _LINK.sub(lambda link: link[2] or link[1], text)
    text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    text = unicodedata.normalize("NFKC", _QUOTES.sub("", text)).translate(_DASHES)
    words = [word for word in map(_tidy, text.split()) if word]
    if "-h" in words or "--help" in words:
        return ["help"]
    return words[1:] if words and words[0].lower() == "/whyqueued" else words


def without_filler(words: Sequence[str]) -> list[str]:
    """`why is llama-ft stuck` means `llama-ft`, and `why is my job stuck` names nothing."""
    # In `job pending` and `pending -n nlp`, the word is a name.
    names = list(takewhile(lambda word: not word.startswith("-"), words))
    if len(names) < 2 or (len(names) == 2 and names[0].lower() not in _FILLER):
        return list(words)
    kept = [word for word in names if word.lower() not in _FILLER]
    if len(kept) == 1 and kept[0].lower() in _ANY_WORK:
        kept = []
    return [*kept, *words[len(names) :]]


def _tidy(word: str) -> str:
    word = "".join(filter(str.isprintable, word)).lstrip("*_~([").rstrip("*_~)]?!,.:;")
    if flag := _FLAG.fullmatch(word):
        # A long dash may stand for one hyphen or two; the flag's length tells which.
        name = flag[1]
        return (f"-{name}" if len(name) == 1 else f"--{name.lower()}") + (flag[2] or "")
    return word
