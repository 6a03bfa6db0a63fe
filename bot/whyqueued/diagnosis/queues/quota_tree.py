"""A queue system's GPU quota and lines as plain numbers, which a forecast can step over."""

from collections.abc import Mapping
from typing import NamedTuple

from whyqueued.model.records import Labels, Ref


class GpuQuota(NamedTuple):
    nominal: float
    borrowing_limit: float | None = None
    lending_limit: float | None = None


class QuotaNode(NamedTuple):
    """A queue, or a cohort or parent that queues share."""

    name: str
    """A cohort's starts with a slash, since it may have a queue's name."""
    parent: str | None
    quotas: Mapping[str, GpuQuota]
    """By flavor, in the order that they are tried. A system without flavors has one, named ''."""
    strict: bool = False
    active: bool = True
    weight: float | None = None
    """Where the system places pods, the queue with the fewest GPUs for its weight goes first."""


class QueueEntry(NamedTuple):
    owner: Ref
    """The top owner. A Deployment has an entry for each pod."""
    gpus: int
    priority: int
    admitted: bool
    flavor: str | None = None
    """The one whose GPUs it holds."""
    flavors: tuple[str, ...] = ()
    """Those that it could be given."""
    queued: float | None = None
    """When it joined the line, which orders equal priorities."""
    since: float | None = None
    """When it was admitted."""


class QuotaTree(NamedTuple):
    system: str
    nodes: Mapping[str, QuotaNode]
    flavors: Mapping[str, Labels]
    """Each flavor's node labels."""
    entries: Mapping[str, tuple[QueueEntry, ...]]
    """By queue: those admitted, then those that compete, in the system's order."""
    reserves: bool = True
    """Work takes its quota before it has nodes."""
