"""What a filter says of one pod on every node."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import msgspec

from whyqueued.diagnosis.scheduler.filters.rejected import Rejected
from whyqueued.diagnosis.scheduler.filters.rejected import Rejections as Rejections
from whyqueued.model.node_sets import NodeIndex, NodeSet
from whyqueued.model.pods import Pod
from whyqueued.model.records import Record
from whyqueued.model.snapshot import Snapshot

UNLIMITED = 1 << 30

Room = Mapping[str, int]
"""Copies of the pod by node name."""


class Check(msgspec.Struct, frozen=True, kw_only=True, eq=False, dict=True):
    """Compared by identity: pods whose filters return the same checks share one `Fit`."""

    rejected: Rejections = {}
    fatal: Rejections = {}
    """Nodes that, if no other filter rejects them, make the scheduler give up on every node."""
    room: Callable[[str], int] | None = None
    """How many copies a node that passes could take, if this filter limits that."""
    room_for: Callable[[int], NodeSet] | None = None
    """A faster form of `room`: the nodes that could take at least so many copies."""
    limit: Callable[[Room], int] | None = None
    """How many copies in all, given each node's room, if copies on different nodes interact."""
    reopens: bool = False
    """A node rejected now may pass once copies stand elsewhere; `limit` gets its room too."""
    exact: bool = True
    """False when `room` or `limit` is only an upper bound."""
    take: Callable[[Sequence[Pod]], Iterable[Record]] | None = None
    """The claims and disks that change once these copies have their nodes."""
    consulted: tuple[type[Record], ...] = ()

    def rejected_sets(self, index: NodeIndex) -> Rejected:
        known: Rejected | None = self.__dict__.get("sets")
        if known is None or known.nodes.index is not index:
            known = self.__dict__["sets"] = Rejected.of(index, self.rejected)
        return known


Filter = Callable[[Pod, Snapshot], Check | None]
"""Returns `None` when it does not apply. A pod with no name is one that is yet to be made."""
