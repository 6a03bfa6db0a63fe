"""The rule for free text: how much of a message is carried depends on what it was written on.

`FIELDS`  Nodes' text, other work's, and in public a kubelet's: only the fields of known formats.
`WORDS`   Schedulers' and queues' text: only common words, and names that the audience may see.
`ERROR`   The workload's own errors, in private, and the cloud's: all but commands, their output
          and whatever may name other work.
"""

import re
from collections.abc import Callable
from enum import Enum, auto
from functools import lru_cache

from whyqueued.access import names
from whyqueued.access.audience import Audience
from whyqueued.access.formats import node_fields, pod_fields
from whyqueued.access.names import Subject
from whyqueued.access.scrub import without_commands
from whyqueued.access.vocabulary import is_common
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot

MAX_LENGTH = 8000
SOMEONE_ELSES = "[hidden]"
UID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_AUTOSCALER_KINDS = re.compile(r"Node(Group|Claim|Pool)|\w*NodeClass|ConfigMap")
# Reasons, by who writes them. An autoscaler names pods only when it takes a node away.
_SCALING_UP = re.compile(r"ScaleUp|Nominated")
_SCALING_DOWN = re.compile(r"Disrupt|Drain|Evict|Terminat|Consolidat|ScaleDown|Drift")
_ARBITRATING = re.compile(r"(?i:schedul)|Preempt|Reclaim|Evict(?!ed$)|^(Stopped|Pipelined)$")
_CONTROLLING = re.compile(
    r"^(Successful|Failed)(To)?(Create|Delete)(?!Pod(SandBox|Container))"
    r"|Suspend|Resumed|Workload|PodGroup|Quota|Admitted|Pending|Application|BackoffLimit"
)
_USER_CODE = re.compile(r"Unhealthy|ProbeWarning|\w*(PostStart|PreStop)Hook\w*")
_RELAYS_NO_OUTPUT = ("Workload", "PodGroup", "LocalQueue", "ClusterQueue", "Queue", "Cohort")

_WORD = re.compile(r"[^\W_]+(?:[-._/~]+[^\W_]+)*")
_PIECES = re.compile(r"[._/~]+")
_REASON_CODE = re.compile(r"[A-Z][\w:,]{0,127}", re.ASCII)
# Each matches the text just before a word.
_NAMES_WORK = re.compile(
    r"\b(by|pods?|pod\(s\)|jobs?|workloads?|namespaces?)[ :=\\\"'\[]+([\w./-]+, ?)*$", re.IGNORECASE
)
_NAMES_A_NAMESPACE = re.compile(r"\bnamespace[ :=\\\"']+$", re.IGNORECASE)
_NAMES_A_SETTING = re.compile(
    r"(secrets?|configmap|key|volume|container|webhook|queue|flavor|class|provisioner|driver)"
    r"[ :=\\\"'(]+$",
    re.IGNORECASE,
)
_NAMES_A_NODE = re.compile(r"\bnode(claim|pool)?[ :=/\\\"']+[\w.-]+$", re.IGNORECASE)
_GENERATED_NAME = re.compile(r"[a-z0-9.-]+-(?=[a-z]*\d)[bcdfghj-np-tv-xz24-9]{5}")
_CONTEXT = 300


class QuotableDetail(Enum):
    FIELDS = auto()
    WORDS = auto()
    ERROR = auto()


class TextFilter:
    """For text on objects that the audience may see. Another tenant's is dropped whole."""

    def __init__(
        self,
        audience: Audience,
        snapshot: Snapshot,
        subject: Ref | None = None,
        hide_uid: Callable[[str], str] = lambda uid: SOMEONE_ELSES,
    ) -> None:
        self._audience, self._snapshot, self._hide_uid = audience, snapshot, hide_uid
        self._subject = Subject(subject, snapshot) if subject else None
        self._sees_all = audience.sees_all(snapshot.cluster)

    def message(self, source: Ref, reason: str, text: str) -> str:
        if not text:
            return text
        if len(text) > MAX_LENGTH:
            # Half a name or half a token would no longer be recognised.
            text = text[:MAX_LENGTH].rpartition(" ")[0] + " …"
        quotable = self._quotable(source, reason)
        if quotable is QuotableDetail.FIELDS:
            return pod_fields(text) if source.namespace else node_fields(text)
        return self._words(_without_commands(text), source, quotable)

    def reason(self, source: Ref, reason: str) -> str:
        """By convention a reason is one code, but nothing enforces that."""
        if not reason or _REASON_CODE.fullmatch(reason):
            return reason
        return self._words(_without_commands(reason[:MAX_LENGTH]), source, QuotableDetail.WORDS)

    def error(self, text: str) -> str:
        """For what is no object's message: a setting, or the API's refusal of one of our reads."""
        return self._words(_without_commands(text[:MAX_LENGTH]), None, QuotableDetail.ERROR)

    def _quotable(self, source: Ref, reason: str) -> QuotableDetail:
        if source.kind == "Node" or _USER_CODE.fullmatch(reason):
            return QuotableDetail.FIELDS
        if _AUTOSCALER_KINDS.fullmatch(source.kind):
            return QuotableDetail.FIELDS if _SCALING_DOWN.search(reason) else QuotableDetail.ERROR
        if _ARBITRATING.search(reason):
            return QuotableDetail.WORDS
        if (not self._audience.public or _SCALING_UP.search(reason)) and self._is_own(source):
            return QuotableDetail.ERROR
        # Operators copy their pods' errors and logs into their own status, under any reason.
        if source.kind in _RELAYS_NO_OUTPUT or _CONTROLLING.search(reason) or not source.namespace:
            return QuotableDetail.WORDS
        return QuotableDetail.FIELDS

    def _words(self, text: str, source: Ref | None, quotable: QuotableDetail) -> str:
        if self._sees_all:
            return text
        kept, end = [], 0
        for start, word in _uncommon(text):
            before = text[max(start - _CONTEXT, 0) : start]
            if not self._may_stay(word, before, source, quotable):
                stand_in = self._hide_uid(word) if UID.fullmatch(word) else SOMEONE_ELSES
                kept += [text[end:start], stand_in]
                end = start + len(word)
        return "".join([*kept, text[end:]])

    def _may_stay(
        self, word: str, before: str, source: Ref | None, quotable: QuotableDetail
    ) -> bool:
        audience, snapshot = self._audience, self._snapshot
        first, slash, rest = word.partition("/")
        qualified = _NAMES_A_NAMESPACE.search(before) or (slash and not before.endswith("/"))
        if qualified and first in names.unseen_namespaces(snapshot, audience):
            return self._subject is not None and bool(slash) and word in self._subject.words
        if self._is_known(word, source):
            return True
        if slash and audience.sees(snapshot.cluster, first):
            return True
        pieces = [each for each in _PIECES.split(word) if not self._is_known(each, source)]
        if not pieces or (slash and all(self._is_known(e, source) for e in word.split("/"))):
            return True
        if source and not slash and _NAMES_A_SETTING.search(before) and self._is_own(source):
            return quotable is QuotableDetail.ERROR or not names.is_foreign(
                word, audience, snapshot
            )
        if quotable is QuotableDetail.WORDS or UID.fullmatch(word):
            return False
        # Autoscalers generate the names of nodes in the way that controllers do those of pods.
        if _GENERATED_NAME.fullmatch(rest or word) and not _NAMES_A_NODE.search(before + word):
            return False
        return not _NAMES_WORK.search(before) and not any(
            names.is_foreign(each.lower(), audience, snapshot) for each in {word, *pieces}
        )

    def _is_own(self, source: Ref) -> bool:
        return self._subject is not None and self._subject.owns(source)

    def _is_known(self, word: str, source: Ref | None) -> bool:
        """The audience could have read it elsewhere."""
        if _is_common(word) or word in self._snapshot.nodes:
            return True
        if source and self._audience.sees(self._snapshot.cluster, source.namespace):
            # The pods that a controller made, or was refused, may be gone.
            if word in (source.name, source.namespace) or word.startswith(f"{source.name}-"):
                return True
            if names.is_named_in(word, source.namespace, self._snapshot):
                return True
        if self._subject and word in self._subject.words:
            return True
        return names.is_shared(word, self._snapshot)


# A thousand waiting jobs share a few messages.
_without_commands = lru_cache(maxsize=512)(without_commands)
_is_common = lru_cache(maxsize=8192)(is_common)


@lru_cache(maxsize=512)
def _uncommon(text: str) -> tuple[tuple[int, str], ...]:
    """The words that must be looked up, with where each starts."""
    found, previous = [], ""
    for match in _WORD.finditer(text):
        if previous.lower() == "namespace" or not _is_common(match[0]):
            found.append((match.start(), match[0]))
        previous = match[0]
    return tuple(found)
