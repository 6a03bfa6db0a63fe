"""Takes credentials and other tenants' names out of text that the cluster wrote."""

import re
from typing import NamedTuple

from whyqueued.access.audience import Audience
from whyqueued.model.controllers import Controller
from whyqueued.model.records import Event, Namespace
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
# Kubernetes writes these in its own messages, whatever anyone has named after them.
_VOCABULARY = frozenset(
    "cpu default gpu image job main memory node nodes pod pods queue volume".split()  # noqa: SIM905
)


class _Foreign(NamedTuple):
    namespaces: frozenset[str]
    names: frozenset[str]


def scrub(text: str, audience: Audience, snapshot: Snapshot) -> str:
    if len(text) > MAX_LENGTH:
        # Half a name or half a token would no longer be recognised.
        text = text[:MAX_LENGTH].rpartition(" ")[0] + " …"
    for pattern in _CREDENTIALS:
        text = pattern.sub(rf"\1{REDACTED}", text)
    if not text or audience.sees_all(snapshot.cluster):
        return text
    foreign = snapshot.memo(("foreign", audience.grants), lambda: _foreign(audience, snapshot))
    text = _QUALIFIED.sub(
        lambda m: m[0] if foreign.namespaces.isdisjoint(m.groups()) else SOMEONE_ELSES, text
    )
    # What else it says of that namespace may name objects that we have never seen.
    if not foreign.namespaces.isdisjoint(_NAME.findall(text.lower())):
        return WITHHELD
    return _NAME.sub(lambda m: SOMEONE_ELSES if _is_foreign(m[0], foreign) else m[0], text)


def _is_foreign(word: str, foreign: _Foreign) -> bool:
    named = word in foreign.names or word.lower() in foreign.names
    return named or not foreign.namespaces.isdisjoint(word.lower().split("."))


def _foreign(audience: Audience, snapshot: Snapshot) -> _Foreign:
    namespaces = {each.name for each in snapshot.all(Namespace)}
    theirs: set[str] = set()
    known = set(_VOCABULARY)
    for cls in snapshot.classes():
        for namespace in snapshot.namespaces(cls):
            namespaces.add(namespace)
            records = snapshot.all(cls, namespace)
            if not namespace or audience.sees(snapshot.cluster, namespace):
                known.update([each.name for each in records])
            elif cls is not Event:
                theirs.update([each.name for each in records])
                theirs.update([each.uid for each in records])
                if cls is Controller:
                    theirs.update([owner.name for each in records for owner in each.owners])
    tenants = {
        name
        for name in namespaces
        if name and not audience.sees(snapshot.cluster, name) and not _is_system(name)
    }
    return _Foreign(frozenset(tenants - _VOCABULARY), frozenset(theirs - known))


def _is_system(namespace: str) -> bool:
    return namespace.startswith("kube-") or namespace.endswith("-system")
