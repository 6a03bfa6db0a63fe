"""What it means that an object a pod depends on is not in the snapshot."""

from collections.abc import Iterable

from whyqueued.diagnosis.scheduler.filters.rejected import Rejected, RejectedSet, Rejections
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
    index = snapshot.index
    return Rejected(index, (RejectedSet(index.all, why) for why in dict.fromkeys(rejections)))


def merged(*parts: Rejections) -> Rejections:
    filled = [part for part in parts if part]
    if len(filled) == 1:
        return filled[0]
    if index := next((part.nodes.index for part in filled if isinstance(part, Rejected)), None):
        return Rejected(index, (each for part in filled for each in Rejected.of(index, part).sets))
    whole: dict[str, tuple[Rejection, ...]] = {}
    for part in filled:
        for name, rejections in part.items():
            whole[name] = whole.get(name, ()) + rejections
    return whole


def first_of(snapshot: Snapshot, *parts: Rejections) -> Rejections:
    """Each node has only the reasons of the first part that rejects it."""
    index, sets = snapshot.index, list[RejectedSet]()
    left = index.all
    for part in filter(None, parts):
        rejected = Rejected.of(index, part)
        sets += (each._replace(nodes=each.nodes & left) for each in rejected.sets)
        left -= rejected.nodes
    return Rejected(index, sets)
