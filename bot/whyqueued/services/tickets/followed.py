"""The tickets whose workloads still wait, and what each ticket has been told."""

import msgspec

from whyqueued.adapters.redis import key
from whyqueued.adapters.tickets.base import Comment, Ticket
from whyqueued.model.causes import Cause
from whyqueued.services.alerts.records import Workload

FOLLOWED = key("tickets", "followed")
"""A hash of `FollowedTicket` as JSON, by the key of the ticket's draft."""


class FollowedTicket(msgspec.Struct, kw_only=True):
    workload: Workload
    cause: Cause
    """The cause that the ticket or its last comment names."""
    seen_at: float
    """When its cluster was last read, to the day."""
    ticket: Ticket | None = None
    """`None` until it has been filed."""
    new_cause: Cause | None = None
    new_since: float = 0
    changes: int = 0
    comment: Comment | None = None
    """Saved before it is sent, so that every replica sends the same one."""
    sent_at: float | None = None
    """When `comment` was sent, if what became of it is not known."""
    failures: int = 0
    retry_at: float = 0
    version: int = 1
