"""What it means that an object a pod depends on is not in the snapshot."""

from collections.abc import Iterable

from whyqueued.diagnosis.scheduler.filters.check import Rejections
from whyqueued.model.findings import NotModelled, Rejection
from whyqueued.model.pods import Pod
from whyqueued.model.records import Record
from whyqueued.model.snapshot import Snapshot


def unreadable(snapshot: Snapshot, cls: type[Record], name: str = "") -> NotModelled | None:
    """Set when the kind was refused, or this object (with no name, any) made no sense."""
    for each in snapshot.unread:
        if each.kind == cls.KIND and (each.ref is None or name in ("", each.ref.name)):
            return unseen(cls)
    return None


def unseen(cls: type[Record]) -> NotModelled:
    return NotModelled(f"{cls.KIND} objects that could not be read")


def may_exist(snapshot: Snapshot, cls: type[Record], name: str, pod: Pod) -> bool:
    """Whether an absent object is likelier to be out of sight than missing.

    Where a dump has none of its kind, the scheduler's last word on the pod decides: it names
    what it cannot find.
    """
    if unreadable(snapshot, cls, name):
        return True
    if snapshot.knows(cls):
        return False
    said = pod.condition("PodScheduled")
    if said is None or not said.message:
        return not pod.name
    return name not in said.message


def everywhere(snapshot: Snapshot, rejections: Iterable[Rejection]) -> Rejections:
    found = tuple(dict.fromkeys(rejections))
    return dict.fromkeys(snapshot.nodes, found) if found else {}


def merged(*parts: Rejections) -> Rejections:
    filled = [part for part in parts if part]
    if len(filled) == 1:
        return filled[0]
    whole: dict[str, tuple[Rejection, ...]] = {}
    for part in filled:
        for name, rejections in part.items():
            whole[name] = whole.get(name, ()) + rejections
    return whole
