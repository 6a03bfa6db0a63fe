"""Keeps text from users and clusters as text: it cannot ping, link or overflow."""

import re
import time
from datetime import datetime

from whyqueued.render.times import needs_date, with_times

CUT = "… (cut)"
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_UNFINISHED = re.compile(r"&[a-z]{0,3}\Z|<[^>]*\Z")


class Markup(str):
    """Already escaped. String operations drop the mark, so a slip escapes twice, never less."""

    __slots__ = ()


def printable(text: str) -> str:
    return _CONTROL.sub("", text)


def escape(text: str) -> Markup:
    if isinstance(text, Markup):
        return text
    return Markup(printable(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))


def code(text: str) -> str:
    """Slack has no escape for a backtick, so one inside the span is replaced."""
    return "`" + (" ".join(text.replace("`", "'").split()) or " ") + "`"


def mention(user: str) -> Markup:
    return Markup(f"<@{user}>") if re.fullmatch(r"[UW][A-Z0-9]+", user) else escape(user)


def link(url: str, label: str) -> Markup:
    if not re.fullmatch(r"https?://[^\s|<>]+", url):
        return escape(label)
    return Markup(f"<{escape(url)}|{escape(label)}>")


def join(*parts: str, sep: str = "") -> Markup:
    return Markup(escape(sep).join(escape(part) for part in parts))


def fit(text: str, limit: int) -> Markup:
    """Escapes, then cuts outside any entity or link and closes an open code span."""
    markup = Markup(with_times(escape(text), _date))
    if len(markup) <= limit:
        return markup
    kept = _UNFINISHED.sub("", markup[: limit - len(CUT) - len("\n```")])
    if kept.rfind("\n") > len(kept) // 2:
        kept = kept[: kept.rfind("\n")]
    kept = kept.rstrip("`")
    if kept.count("```") % 2:
        kept += "\n```"
    elif kept.count("`") % 2:
        kept += "`"
    return Markup(kept + CUT)


def _date(at: datetime) -> str:
    """Slack shows this to each reader in their own zone, in a channel's post too."""
    if needs_date(at, time.time()):
        return f"<!date^{at.timestamp():.0f}^{{date_short}} {{time}}|{at:%d %b %Y %H:%M} UTC>"
    return f"<!date^{at.timestamp():.0f}^{{time}}|{at:%H:%M} UTC>"


def shorten(text: str, limit: int) -> str:
    """For labels and titles, which Slack shows without formatting."""
    text = " ".join(printable(text).split()) or "—"
    return text if len(text) <= limit else text[: limit - 1] + "…"
