"""Takes credentials and other tenants' names out of text that the cluster wrote."""

import re

from whyqueued.access.audience import Audience
from whyqueued.access.foreign import Foreign
from whyqueued.model.snapshot import Snapshot

MAX_LENGTH = 8000
REDACTED = "[redacted]"
SOMEONE_ELSES = "[hidden]"
WITHHELD = "[withheld: it is about another team's work]"

_SECRET_KEY = r"(?:passw(?:or)?d|pwd|token|secret|credential|signature|(?:api|access|private).?key)"
_CREDENTIALS = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"()-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*-----|\Z)",
        r"(://)[^\s/]{1,2000}(?=@)",
        r"(://[^\s?\"']{1,2000}\?)[^\s\"']+",
        r"(\b(?:bearer|basic) )(?!auth|token|realm)[\w+/=.~-]{8,}",
        rf"((?:{_SECRET_KEY}(?:_\w{{1,20}})?|\bsig|\bauth)\\?[\"']? ?=\s?|"
        rf"{_SECRET_KEY}\\?[\"']: ?|(?:passw(?:or)?d|[-_]token|[-_]secret|[-_]key|apikey): ?|"
        rf"--[\w-]{{0,30}}{_SECRET_KEY} )(?:\\?\"[^\"]*\"|'[^']*'|[^\s,;&\"']+)",
        r"()\b(?:AKIA|ASIA|AIza|gh[pousr]_|github_pat_|glpat-|hf_|sk-|xox[a-z]-|xapp-)[\w-]{16,}",
        r"()\beyJ[\w-]{8,}\.[\w-]{4,}\.[\w-]*",
    )
)
_NAME = re.compile(r"[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?", re.IGNORECASE)
# `namespace/name`, and the kubelet's `name_namespace`.
_QUALIFIED = re.compile(r"(?<![\w.-])([a-z0-9][a-z0-9.-]*)[/_]([a-z0-9][a-z0-9.-]*)")


def scrub(text: str, audience: Audience, snapshot: Snapshot) -> str:
    if len(text) > MAX_LENGTH:
        # Half a name or half a token would no longer be recognised.
        text = text[:MAX_LENGTH].rpartition(" ")[0] + " …"
    for pattern in _CREDENTIALS:
        text = pattern.sub(rf"\1{REDACTED}", text)
    if not text or audience.sees_all(snapshot.cluster):
        return text
    foreign = snapshot.memo(("foreign", audience.grants), lambda: Foreign(audience, snapshot))
    text = _QUALIFIED.sub(
        lambda m: m[0] if foreign.namespaces.isdisjoint(m.groups()) else SOMEONE_ELSES, text
    )
    # What else it says of that namespace may name objects that we have never seen.
    if not foreign.namespaces.isdisjoint(_NAME.findall(text.lower())):
        return WITHHELD
    words = _NAME.findall(text)
    names = foreign.names_among({*words, *map(str.lower, words)})

    def is_foreign(word: str) -> bool:
        named = word in names or word.lower() in names
        return named or not foreign.namespaces.isdisjoint(word.lower().split("."))

    return _NAME.sub(lambda m: SOMEONE_ELSES if is_foreign(m[0]) else m[0], text)
