"""What a filter says of one pod on every node."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import msgspec

from whyqueued.model.findings import Rejection
from whyqueued.model.pods import Pod
from whyqueued.model.records import Record
from whyqueued.model.snapshot import Snapshot

UNLIMITED = 1 << 30

Rejections = Mapping[str, tuple[Rejection, ...]]
"""By node name; a node that passes is absent."""

Room = Mapping[str, int]
"""Copies of the pod by node name."""


class Check(msgspec.Struct, frozen=True, kw_only=True):
    rejected: Rejections = {}
    fatal: Rejections = {}
    """Nodes that, if no other filter rejects them, make the scheduler give up on every node."""
    room: Callable[[str], int] | None = None
    """How many copies a node that passes could take, if this filter limits that."""
    limit: Callable[[Room], int] | None = None
    """How many copies in all, given each node's room, if copies on different nodes interact."""
    reopens: bool = False
    """A node rejected now may pass once copies stand elsewhere; `limit` gets its room too."""
    exact: bool = True
    """False when `room` or `limit` is only an upper bound."""
    take: Callable[[Sequence[Pod]], Iterable[Record]] | None = None
    """The claims and disks that change once these copies have their nodes."""
    consulted: tuple[type[Record], ...] = ()


Filter = Callable[[Pod, Snapshot], Check | None]
"""Returns `None` when it does not apply. A pod with no name is one that is yet to be made."""
