"""Disks of the old in-tree plugins, which a CSI driver now attaches in their place."""

from whyqueued.diagnosis.scheduler.filters.check import Rejections
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.findings import Rejection
from whyqueued.model.snapshot import Snapshot
from whyqueued.model.storage import CSINode, PersistentVolume

MIGRATED_TO = {
    "kubernetes.io/aws-ebs": "ebs.csi.aws.com",
    "kubernetes.io/gce-pd": "pd.csi.storage.gke.io",
    "kubernetes.io/azure-disk": "disk.csi.azure.com",
    "kubernetes.io/cinder": "cinder.csi.openstack.org",
    "kubernetes.io/portworx-volume": "pxd.portworx.com",
}
_ZONE_LABELS = {
    "kubernetes.io/aws-ebs": "topology.ebs.csi.aws.com/zone",
    "kubernetes.io/gce-pd": "topology.gke.io/zone",
    "kubernetes.io/cinder": "topology.cinder.csi.openstack.org/zone",
}


class DiskDriverMissing(Rejection, frozen=True):
    CAUSE = Cause.VOLUME_TOPOLOGY_CONFLICT

    claim: str
    driver: str
    label: str

    @property
    def verdict(self) -> Verdict:
        return Verdict.NEEDS_ADMIN


def without_driver(claim: str, disk: PersistentVolume, snapshot: Snapshot) -> Rejections:
    """The scheduler looks for such a disk's zone under a label that only the driver sets."""
    label = _ZONE_LABELS.get(disk.driver)
    keys = [*disk.labels, *(each.key for term in disk.affinity or () for each in term.labels)]
    if label is None or not any(key.endswith("kubernetes.io/zone") for key in keys):
        return {}
    why = (DiskDriverMissing(claim, MIGRATED_TO[disk.driver], label),)
    return {
        each.name: why
        for each in snapshot.all(CSINode)
        if disk.driver in each.migrated
        and (state := snapshot.nodes.get(each.name))
        and label not in state.node.labels
    }
