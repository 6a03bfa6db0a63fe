"""Most pods differ from another only in name and place, and are stored as that difference.

Decoded, they share the rest, without which a replay of 150,000 pods would take a gigabyte.
"""

from collections.abc import Sequence
from hashlib import blake2b
from sys import intern

import msgspec
from msgspec.structs import replace

from whyqueued.model.pods import Pod


class Sibling(msgspec.Struct, frozen=True, array_like=True, gc=False):
    of: int
    """A position among the pods that are stored whole."""
    name: str
    uid: str
    node: str
    created: float | None
    started: float | None
    labels: dict[str, str]
    """Only those whose values differ."""


class PodFolder:
    """Takes pods one at a time, and keeps none of them."""

    def __init__(self) -> None:
        self._labels: list[dict[str, str]] = []
        self._positions: dict[bytes, int] = {}

    def fold(self, pod: Pod) -> Sibling | None:
        """`None` for a pod that must be stored whole."""
        keys = dict.fromkeys(pod.labels, "")
        common = replace(pod, name="", uid="", node="", created=None, started=None, labels=keys)
        sort = blake2b(msgspec.json.encode(common), digest_size=16).digest()
        position = self._positions.setdefault(sort, len(self._labels))
        if position == len(self._labels):
            self._labels.append(pod.labels)
            return None
        like = self._labels[position]
        labels = {} if like is pod.labels else dict(pod.labels.items() - like.items())
        return Sibling(position, pod.name, pod.uid, pod.node, pod.created, pod.started, labels)


def unfold(whole: Sequence[Pod], sibling: Sibling) -> Pod:
    """Raises `ValueError`."""
    if not 0 <= sibling.of < len(whole):
        raise ValueError("a pod is described as like one that is not there")
    like = whole[sibling.of]
    return replace(
        like,
        name=sibling.name,
        uid=sibling.uid,
        node=intern(sibling.node),
        created=sibling.created,
        started=sibling.started,
        labels=like.labels | sibling.labels if sibling.labels else like.labels,
    )
