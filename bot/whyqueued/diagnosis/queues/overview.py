"""A whole queue: its quota, its line and who holds the quota."""

from whyqueued.model.causes import Cause
from whyqueued.model.findings import Holder
from whyqueued.model.records import Ref
from whyqueued.model.report import Part


class QuotaRow(Part, frozen=True, kw_only=True):
    resource: str
    flavor: str | None = None
    quota: int | None
    """`None` when nothing limits it."""
    used: int
    reserved: int = 0
    """Set aside, beyond `used`, for work that was let in and has not started."""
    remaining: int | None
    """What new work could get now, borrowing included."""


class Place(Part, frozen=True, kw_only=True):
    position: int
    work: Holder
    member: Ref | None = None
    """What to ask about: the work itself, or one pod of a group."""
    priority: int | None = None
    cause: Cause | None = None
    """This and the rest are filled in for those who may see the work."""
    reason: str | None = None
    schedulable_replicas: int | None = None


class Overview(Part, frozen=True, kw_only=True):
    system: str
    name: str
    cluster: str = ""
    active: bool = True
    strict: bool = False
    """Nothing overtakes the first in line."""
    shares_with: str | None = None
    """Its cohort or parent."""
    quotas: tuple[QuotaRow, ...] = ()
    line: tuple[Place, ...] = ()
    set_aside: tuple[Holder, ...] = ()
    """Work that waits for this queue and is not in its line."""
    holders: tuple[Holder, ...] = ()
