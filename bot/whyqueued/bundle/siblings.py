"""Most pods differ from another only in name and place, and are stored as that difference.

Decoded, they share the rest, without which a replay of 150,000 pods would take a gigabyte.
"""

from collections.abc import Iterable, Sequence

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


def fold(pods: Iterable[Pod]) -> tuple[list[Pod], list[Sibling]]:
    whole: list[Pod] = []
    siblings: list[Sibling] = []
    positions: dict[bytes, int] = {}
    for pod in pods:
        keys = dict.fromkeys(pod.labels, "")
        common = replace(pod, name="", uid="", node="", created=None, started=None, labels=keys)
        position = positions.setdefault(msgspec.json.encode(common), len(whole))
        if position == len(whole):
            whole.append(pod)
        else:
            labels = {k: v for k, v in pod.labels.items() if v != whole[position].labels[k]}
            own = (pod.name, pod.uid, pod.node, pod.created, pod.started, labels)
            siblings.append(Sibling(position, *own))
    return whole, siblings


def unfold(whole: Sequence[Pod], sibling: Sibling) -> Pod:
    """Raises `ValueError`."""
    if not 0 <= sibling.of < len(whole):
        raise ValueError("a pod is described as like one that is not there")
    like = whole[sibling.of]
    return replace(
        like,
        name=sibling.name,
        uid=sibling.uid,
        node=sibling.node,
        created=sibling.created,
        started=sibling.started,
        labels=like.labels | sibling.labels if sibling.labels else like.labels,
    )
