"""A pod's volume claims, and the faults in them that rule out every node."""

from difflib import get_close_matches
from typing import Literal

from whyqueued.diagnosis.scheduler.filters.absence import may_exist, unseen
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.findings import Rejection
from whyqueued.model.pods import Pod, Volume
from whyqueued.model.records import Value
from whyqueued.model.snapshot import Snapshot
from whyqueued.model.storage import Demand, PersistentVolumeClaim, StorageClass


class ClaimUnusable(Rejection, frozen=True):
    CAUSE = Cause.VOLUME_UNBOUND

    claim: str
    state: Literal["missing", "uncreated", "deleting", "lost", "foreign"]
    undumped: bool = False
    """The dump has no claims at all, so this is a guess."""
    similar: tuple[str, ...] = ()

    @property
    def verdict(self) -> Verdict:
        return Verdict.NEEDS_ADMIN if self.state in ("lost", "uncreated") else Verdict.CHANGE_JOB


class Mount(Value, frozen=True):
    claim: PersistentVolumeClaim
    own: bool = False
    """Each copy of the pod gets a claim of its own."""
    planned: bool = False
    """It will be made with the pod."""


def mounts_of(pod: Pod, snapshot: Snapshot) -> tuple[list[Mount], list[Rejection]]:
    mounts: dict[str, Mount] = {}
    faults: list[Rejection] = []
    # A StatefulSet's claim templates come last, and replace volumes of the same name.
    for volume in {each.name: each for each in pod.shape.volumes}.values():
        if volume.claim or volume.per_pod:
            found = _mount(pod, volume, snapshot)
            if isinstance(found, Mount):
                mounts[found.claim.name] = found
            else:
                faults.append(found)
    return list(mounts.values()), faults


def claim_name(pod: Pod, volume: Volume) -> str:
    return volume.claim or (f"{pod.name}-{volume.name}" if pod.name else volume.name)


def planned_claim(pod: Pod, volume: Volume, snapshot: Snapshot) -> PersistentVolumeClaim:
    storage_class = volume.storage_class
    if storage_class is None:
        defaults = [each for each in snapshot.all(StorageClass) if each.is_default]
        newest = min(defaults, key=lambda each: (-(each.created or 0), each.name), default=None)
        storage_class = newest.name if newest else ""
    demand = Demand(
        storage_class=storage_class,
        access_modes=volume.access_modes,
        size=volume.size,
        block=volume.block,
        selector=volume.selector,
    )
    name = claim_name(pod, volume)
    return PersistentVolumeClaim(name=name, namespace=pod.namespace, demand=demand)


def _mount(pod: Pod, volume: Volume, snapshot: Snapshot) -> Mount | Rejection:
    own = bool(volume.per_pod)
    # A pod that a simulation has made up has no creation time.
    if own and not (pod.name and pod.created and snapshot.knows(PersistentVolumeClaim)):
        return Mount(planned_claim(pod, volume, snapshot), own, planned=True)
    name = claim_name(pod, volume)
    claim = snapshot.get(PersistentVolumeClaim, name, pod.namespace)
    if claim is None:
        return _absent(pod, name, own, snapshot)
    if claim.lost:
        return ClaimUnusable(name, "lost")
    if claim.deleted is not None:
        return ClaimUnusable(name, "deleting")
    if own and not any((o.name, o.uid) == (pod.name, pod.uid) for o in claim.owners[:1]):
        return ClaimUnusable(name, "foreign")
    return Mount(claim, own)


def _absent(pod: Pod, name: str, own: bool, snapshot: Snapshot) -> Rejection:
    if may_exist(snapshot, PersistentVolumeClaim, name, pod):
        return unseen(PersistentVolumeClaim)
    if own:
        return ClaimUnusable(name, "uncreated")
    said = pod.condition("PodScheduled")
    guessed = not snapshot.knows(PersistentVolumeClaim) and not (said and said.message)
    names = [each.name for each in snapshot.all(PersistentVolumeClaim, pod.namespace)]
    return ClaimUnusable(name, "missing", guessed, tuple(get_close_matches(name, names, 2, 0.75)))
