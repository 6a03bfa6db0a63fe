"""Which of another tenant's words a bundle may keep: only those that tell nothing about them.

No tenant may be able to add to these, or adding a word would test a guess.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from whyqueued.access.record_contents import strings_of
from whyqueued.access.vocabulary import is_common
from whyqueued.kube.kinds import KINDS
from whyqueued.model.records import Record

_FIXED_WORDS = """
    DaemonSet ReplicationController Gt Lt TCP UDP SCTP 0.0.0.0 main default true false
    default-scheduler volcano kai-scheduler hami-scheduler yunikorn cpu memory pods
    ephemeral-storage ephemeral statefulset CrashLoopBackOff ImagePullBackOff ErrImagePull NoExecute
    metadata.name driver executor head preemptible non-preemptible
"""
_SCHEDULING_KEYS = re.compile(
    r"([\w-]+\.)*(kubernetes\.io|k8s\.io|x-k8s\.io|volcano\.sh|karpenter\.sh|nvidia\.com|hami\.io"
    r"|kai\.scheduler|run\.ai|yunikorn\.apache\.org|kubeflow\.org|ray\.io)/[\w.-]+"
    r"|pod-template-hash|controller-revision-hash|spark-role|pod-group-name|queue|project"
    r"|skypilot-cluster-name|ray-node-type|gpu-fraction(-num-devices)?|gpu-memory|runai[-/][\w-]+"
    r"|priorityClassName"
)
_DESCRIBES_THE_OWNER = re.compile(r"app\.kubernetes\.io/|.*(owner|user|creat|submitted)")
_HUMP = re.compile("[A-Z][a-z]+")


def public_words(shared: Iterable[Record]) -> set[str]:
    """Kubernetes' own words, and those of nodes, queues and the like, which all may see."""
    kinds = (word for kind in KINDS for word in (kind.kind, kind.group))
    return {"", *_FIXED_WORDS.split(), *kinds, *strings_of(shared)}


@lru_cache(maxsize=1024)
def is_scheduling_key(key: str) -> bool:
    """A scheduler, queue or operator defines the label or annotation, so its value may matter."""
    return bool(_SCHEDULING_KEYS.fullmatch(key)) and not _DESCRIBES_THE_OWNER.match(key)


def is_api_constant(word: str) -> bool:
    """Such as `QuotaReserved`: common words run together, which no object's name can be."""
    humps = _HUMP.findall(word)
    return bool(humps) and "".join(humps) == word and all(map(is_common, humps))
