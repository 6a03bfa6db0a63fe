"""Up and down the chain of owners."""

from collections.abc import Iterable

from whyqueued.diagnosis.workloads.adoption import adopter
from whyqueued.model.controllers import Controller
from whyqueued.model.pods import Pod
from whyqueued.model.records import Record, Ref
from whyqueued.model.snapshot import Snapshot

_MAX_DEPTH = 16


def top_owner(snapshot: Snapshot, start: Pod | Controller) -> Pod | Controller:
    """An owner that is not in the snapshot is stood in for by what the reference says of it."""
    current = start
    for _ in range(_MAX_DEPTH):
        above = _owner(snapshot, current) or adopter(snapshot, current)
        if above is None:
            return _stand_in(current) if _is_owned(current) else current
        current = above
    return current


def _is_owned(member: Pod | Controller) -> bool:
    """A static pod names its node as its owner."""
    return bool(member.owners) and member.owners[0].kind != "Node"


def _owner(snapshot: Snapshot, member: Pod | Controller) -> Pod | Controller | None:
    if not _is_owned(member):
        return None
    owner = member.owners[0]
    found = snapshot.resolve(Ref(owner.kind, member.namespace, owner.name, owner.group))
    return None if found and found.uid and owner.uid and found.uid != owner.uid else found


def _stand_in(member: Pod | Controller) -> Controller:
    owner = member.owners[0]
    return Controller(
        kind=owner.kind,
        group=owner.group,
        namespace=member.namespace,
        name=owner.name,
        uid=owner.uid,
        labels=member.labels,
        created=member.created,
        on_demand=True,
    )


def descendants(snapshot: Snapshot, top: Record) -> list[Record]:
    """Everything below `top`, nearest first: controllers, pods, queue entries, claims."""
    found: list[Record] = [top]
    seen = {(type(top), top.key)}
    for parent in found:
        for child in snapshot.owned_by(parent):
            if (identity := (type(child), child.key)) not in seen:
                seen.add(identity)
                found.append(child)
    return found[1:]


def by_top_owner(
    snapshot: Snapshot, pods: Iterable[Pod]
) -> dict[Ref, tuple[Pod | Controller, list[Pod]]]:
    groups: dict[Ref, tuple[Pod | Controller, list[Pod]]] = {}
    known: dict[object, list[Pod]] = {}
    for pod in pods:
        key = (pod.namespace, pod.owners[0] if pod.owners else pod.name)
        if key not in known:
            top = top_owner(snapshot, pod)
            members = groups.setdefault(top.ref, (top, []))[1]
            if top is pod:
                members.append(pod)
                continue
            known[key] = members
        known[key].append(pod)
    return groups
