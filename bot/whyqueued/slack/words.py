"""Undoes what keyboards, pasting and Slack itself do to a command's text."""

import re
import unicodedata

from whyqueued.errors import UserError

MAX_LENGTH = 1000

_LINK = re.compile(r"<(?:https?://|mailto:)?([^<>|\s]+)(?:\|([^<>]*))?>")
_QUOTES = re.compile("[`'\"‘’‚‛“”„‟«»‹›′″´]")
_DASHES = str.maketrans({"—": "--", "―": "--", "×": "x"} | dict.fromkeys("‐‑‒–−", "-"))
_FLAG = re.compile(r"-+([A-Za-z][A-Za-z-]*)(=.*)?")


def split(text: str) -> list[str]:
    if len(text) > MAX_LENGTH:
        raise UserError(f"That is over {MAX_LENGTH:,} characters. Send just the job's name.")
    text = _LINK.sub(lambda link: link[2] or link[1], text)
    text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    text = unicodedata.normalize("NFKC", _QUOTES.sub("", text)).translate(_DASHES)
    words = [word for word in map(_tidy, text.split()) if word]
    return words[1:] if words and words[0].lower() == "/whyqueued" else words


def _tidy(word: str) -> str:
    word = "".join(filter(str.isprintable, word)).lstrip("*_~").rstrip("*_~?!,.")
    if flag := _FLAG.fullmatch(word):
        # A long dash may stand for one hyphen or two; the flag's length tells which.
        name = flag[1]
        return (f"-{name}" if len(name) == 1 else f"--{name.lower()}") + (flag[2] or "")
    return word
