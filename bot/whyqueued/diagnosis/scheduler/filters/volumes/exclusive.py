"""Match kube-scheduler's VolumeRestrictions plugin: volumes that only one pod may use."""

from whyqueued.diagnosis.scheduler.filters.absence import everywhere, merged
from whyqueued.diagnosis.scheduler.filters.check import Check, Rejections
from whyqueued.diagnosis.scheduler.filters.topology import are_replicas
from whyqueued.diagnosis.scheduler.filters.volumes.claims import mounts_of
from whyqueued.diagnosis.workloads.ownership import top_owner
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.findings import NotModelled, Rejection
from whyqueued.model.pods import Pod
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot


class ClaimInUse(Rejection, frozen=True):
    CAUSE = Cause.VOLUME_UNAVAILABLE

    claim: str
    pod: Ref
    work: Ref
    ending: bool = False
    own_replica: bool = False

    @property
    def verdict(self) -> Verdict:
        return Verdict.CHANGE_JOB if self.own_replica and not self.ending else Verdict.WAIT

    @property
    def holders(self) -> tuple[Ref, ...]:
        return (self.work,)


def exclusive_volumes(pod: Pod, snapshot: Snapshot) -> Check | None:
    if not pod.shape.volumes:
        return None
    claims = {
        mount.claim.name
        for mount in mounts_of(pod, snapshot)[0]
        if not mount.own and "ReadWriteOncePod" in mount.claim.demand.access_modes
    }
    plugins = {each.inline_disk for each in pod.shape.volumes} - {"", "azureDisk"}
    if not claims and not plugins:
        return None
    held = [
        ClaimInUse(
            each.claim,
            other.ref,
            top_owner(snapshot, other).ref,
            other.deleted is not None,
            are_replicas(pod, other),
        )
        for other in (snapshot.all(Pod, pod.namespace) if claims else ())
        if other.node in snapshot.nodes and not other.finished and other.name != pod.name
        for each in other.shape.volumes
        if each.claim in claims
    ]
    held.sort(key=lambda each: (each.claim, each.pod))
    return Check(
        rejected=merged(everywhere(snapshot, held), _beside_inline_disks(plugins, snapshot)),
        limit=(lambda room: min(sum(room.values()), 1)) if claims else None,
        exact=not plugins,
    )


def _beside_inline_disks(plugins: set[str], snapshot: Snapshot) -> Rejections:
    """Two pods on a node may not write to one such disk, but we do not read which disk it is."""
    unknown = (NotModelled("conflicts between disks that are named in the pod itself"),)
    return {
        name: unknown
        for name, state in (snapshot.nodes.items() if plugins else ())
        if any(each.inline_disk in plugins for other in state.pods for each in other.shape.volumes)
    }
