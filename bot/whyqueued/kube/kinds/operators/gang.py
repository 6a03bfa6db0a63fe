"""The queue and minimum that an operator hands on to Volcano."""

from typing import Any

from whyqueued.kube import wire
from whyqueued.model.volcano import MINIMUM_ANNOTATION, QUEUE_ANNOTATION


def with_gang(source: wire.Object, queue: str, minimum: int | None = None) -> dict[str, Any]:
    """Its identity, with both as the annotations by which other kinds state theirs."""
    identity = wire.identity(source)
    stated = {QUEUE_ANNOTATION: queue, MINIMUM_ANNOTATION: str(minimum or "")}
    stated = {key: value for key, value in stated.items() if value}
    return identity | {"annotations": identity["annotations"] | stated}
