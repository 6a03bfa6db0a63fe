"""Which records go into a bundle, and whose each is."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from whyqueued.access.audience import Audience
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.ownership import descendants
from whyqueued.model.autoscalers import NodeClaim
from whyqueued.model.caches import ByIdentity
from whyqueued.model.controllers import Controller
from whyqueued.model.pods import Pod
from whyqueued.model.records import ConfigMap, Event, Namespace, Record
from whyqueued.model.snapshot import Snapshot
from whyqueued.model.storage import (
    PersistentVolume,
    PersistentVolumeClaim,
    VolumeAttachment,
    digest,
)


class Selection(NamedTuple):
    shared: list[Record]
    """The cluster's own."""
    own: list[Record]
    """Those of the namespaces that the audience may see."""
    foreign: dict[str, list[Record]]
    """Other tenants', by namespace."""


def select(case: Case, audience: Audience) -> Selection:
    """All but events and work that is over."""
    snapshot = case.snapshot
    sees = cache(partial(audience.sees, snapshot.cluster))
    everything = audience.sees_all(snapshot.cluster)
    family = set(map(ByIdentity, case.workload.family))
    claims = [each for each in snapshot.all(PersistentVolumeClaim) if sees(each.namespace)]
    promises = {d for each in claims for d in (digest(each.uid), digest(each.namespace, each.name))}
    named = {each.volume for each in claims}
    disks = {
        each.name
        for each in snapshot.all(PersistentVolume)
        if everything or _is_for(each, named, promises)
    }
    chosen = Selection([], [], defaultdict(list))
    for record in snapshot.records():
        if isinstance(record, Event):
            continue
        if _is_over(snapshot, record) and ByIdentity(record) not in family:
            continue
        match record:
            case Namespace():
                visible = sees(record.name)
            case PersistentVolume():
                visible = record.name in disks
            case VolumeAttachment():
                visible = everything or record.volume in disks
            case _ if isinstance(record, ConfigMap) or not record.namespace:
                chosen.shared.append(record)
                continue
            case _:
                visible = sees(record.namespace)
        (chosen.own if visible else chosen.foreign[record.namespace]).append(record)
    return chosen


def _is_for(disk: PersistentVolume, named: set[str], promises: set[str]) -> bool:
    """A volume that is reserved for another tenant's claim is theirs before it is bound."""
    if disk.promised_to in promises:
        return True
    return disk.name in named or (disk.available and not disk.promised_to)


def _is_over(snapshot: Snapshot, record: Record) -> bool:
    if not isinstance(record, Pod | Controller) or not record.finished:
        return False
    below = descendants(snapshot, record)
    return all(each.finished for each in below if isinstance(each, Pod | Controller))


def events_of(case: Case, shared: Sequence[Record]) -> Iterator[Event]:
    """Those of the work, of what it may refer to, and of the cluster's own objects."""
    snapshot, namespace = case.snapshot, case.workload.namespace
    family = {(each.ref.kind, each.name) for each in case.workload.family}
    others = {(each.ref.kind, each.name) for each in snapshot.all(Controller, namespace)}
    for event in snapshot.all(Event, namespace):
        about = (event.about.kind, event.about.name)
        of_other_work = event.about.kind == Pod.KIND or about in others
        if event.about.namespace == namespace and (about in family or not of_other_work):
            yield event
    for record in shared:
        about_others = isinstance(record, ConfigMap)
        yield from (e for e in snapshot.events_about(record) if e.warning or not about_others)
    # Karpenter deletes a claim that fails, and leaves only its events.
    yield from (e for e in snapshot.all(Event, "default") if e.about.kind == NodeClaim.KIND)
