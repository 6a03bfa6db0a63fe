"""The volume filters. tests/differential holds the same rules against the real scheduler."""

from dataclasses import replace

import pytest

from tests.claims import builders as b
from tests.claims.builders import HOST, ZONE
from tests.claims.verdicts import verdicts, words
from tests.support.builders import NAMESPACE, cluster, node, pending, running, stamp, succeeded
from whyqueued.diagnosis.scheduler.fit import fit_of
from whyqueued.diagnosis.workloads.workload import unborn
from whyqueued.model.pods import Pod
from whyqueued.model.records import Unread

NODES = [node("a", labels={ZONE: "east"}), node("b", labels={ZONE: "west"})]
LOCAL = b.storage_class("local", provisioner=None)
EBS = {"csi": None, "awsElasticBlockStore": {"volumeID": "vol-1"}}
ON_A = b.within(HOST, "a")


def deleting(each):
    return each | {"metadata": each["metadata"] | {"deletionTimestamp": stamp()}}


def everywhere(name):
    return {"a": [name], "b": [name]}


CASES = {
    "a missing claim": ([b.claim("other")], everywhere("ClaimUnusable")),
    "a claim being deleted": (map(deleting, b.bound("data")), everywhere("ClaimUnusable")),
    "a bound claim whose disk is gone": (
        [b.bound("data")[0], b.disk("other")],
        everywhere("ClaimUnusable"),
    ),
    "a class that does not exist": ([b.claim("data", "typo"), LOCAL], everywhere("ClaimUnbound")),
    "a disk that should have been made": (
        [b.claim("data", "fast"), b.storage_class("fast", waits=False)],
        everywhere("ClaimUnbound"),
    ),
    "naming a volume cancels the wait for a pod": (
        [b.claim("data", "local", volumeName="x"), LOCAL, b.disk("x", "local")],
        everywhere("ClaimUnbound"),
    ),
    "node affinity": (b.bound("data", on=b.within(ZONE, "east")), {"b": ["DiskElsewhere"]}),
    "an old zone label matches the new one": (
        b.bound("data", labels={"failure-domain.beta.kubernetes.io/zone": "north__west"}),
        {"a": ["DiskElsewhere"]},
    ),
    "allowed topologies": (
        [b.claim("data", "fast"), b.storage_class("fast", zones=["west"])],
        {"a": ["DiskCannotBeMadeHere"]},
    ),
    "a selected node": (
        [
            b.claim("data", "fast", annotations={"volume.kubernetes.io/selected-node": "b"}),
            b.storage_class("fast"),
        ],
        {"a": ["DiskBeingMadeElsewhere"]},
    ),
    "a local disk that is large enough": (
        [
            b.claim("data", "local"),
            LOCAL,
            b.disk("large", "local", on=ON_A),
            b.disk("small", "local", size="9Gi", on=b.within(HOST, "b")),
        ],
        {"b": ["NoSpareDisk"]},
    ),
    "storage capacity": (
        [
            b.claim("data", "lvm"),
            b.storage_class("lvm"),
            b.capacity_driver(),
            b.capacity("a", "lvm", {HOST: "a"}, "1Ti", maximumVolumeSize="5Gi"),
            b.capacity("b", "lvm", {HOST: "b"}, "10Gi"),
        ],
        {"a": ["NoSpaceForDisk"]},
    ),
    "ReadWriteOncePod in use": (
        [*b.bound("data", mode="ReadWriteOncePod"), running(on="a", volumes=b.mounts("data"))],
        everywhere("ClaimInUse"),
    ),
    "a finished pod has let go": (
        [*b.bound("data", mode="ReadWriteOncePod"), succeeded(on="a", volumes=b.mounts("data"))],
        {},
    ),
    "a disk that is already mounted is not counted twice": (
        [
            *b.bound("data"),
            *b.bound("other"),
            *(b.csi_node(name, 1) for name in "ab"),
            running(on="a", volumes=b.mounts("data")),
            running(on="b", volumes=b.mounts("other")),
        ],
        {"b": ["AttachLimit"]},
    ),
    "an in-tree disk counts against its CSI driver": (
        [*b.bound("data", **EBS), b.csi_node("a", 0, driver="ebs.csi.aws.com")],
        {"a": ["AttachLimit"]},
    ),
    "an in-tree disk needs that driver's zone label": (
        [
            *b.bound("data", on=b.within(ZONE, "east", "west"), **EBS),
            b.csi_node("a", migrated="kubernetes.io/aws-ebs"),
        ],
        {"a": ["DiskDriverMissing"]},
    ),
    "a disk left attached counts": (
        [*b.bound("data"), b.disk("old"), b.csi_node("a", 1), b.attachment("old", "a")],
        {"a": ["AttachLimit"]},
    ),
}


@pytest.mark.parametrize(("objects", "expected"), CASES.values(), ids=CASES)
def test_verdicts(objects, expected):
    snapshot = cluster(*NODES, *objects, pending("train", volumes=b.mounts("data")))

    assert verdicts(snapshot) == expected


COUNTS = {
    "a local disk for each": (
        [LOCAL, *(b.disk(f"d{n}", "local", on=ON_A) for n in range(3))],
        b.scratch("tmp", "local"),
        3,
    ),
    "the default class, up to the attach limits": (
        [b.storage_class("fast", default=True), b.csi_node("a", 2), b.csi_node("b", 3)],
        b.scratch("tmp"),
        5,
    ),
    "one pod for a ReadWriteOncePod claim": (
        b.bound("data", mode="ReadWriteOncePod"),
        b.mounts("data")[0],
        1,
    ),
    "a disk made before the pod is placed may land in either zone": (
        [b.storage_class("fast", waits=False), b.csi_node("a", topology=[ZONE])],
        b.scratch("tmp", "fast"),
        None,
    ),
    "a disk made before the pod is placed, and usable anywhere": (
        [b.storage_class("nfs", waits=False)],
        b.scratch("tmp", "nfs"),
        16,
    ),
}


@pytest.mark.parametrize(("objects", "volume", "expected"), COUNTS.values(), ids=COUNTS)
def test_copies_of_a_pod_yet_to_be_made(objects, volume, expected):
    snapshot = cluster(*NODES, *objects, pending("train", volumes=[volume]))

    fit = fit_of(unborn(snapshot.get(Pod, "train", NAMESPACE)), snapshot)

    assert (fit.replicas, fit.exact) == (expected, True)


@pytest.mark.parametrize("kind", ["PersistentVolumeClaim", "PersistentVolume", "CSINode"])
def test_what_could_not_be_read_is_never_a_fit(kind):
    objects = [each for each in b.bound("data") if each["kind"] != kind]
    snapshot = cluster(*NODES, *objects, pending("train", volumes=b.mounts("data")))

    forbidden = replace(snapshot, is_dump=False, unread=(Unread(kind, "forbidden"),))

    assert verdicts(forbidden) == everywhere("NotModelled")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ('0/2 nodes are available: persistentvolumeclaim "data" not found.', "ClaimUnusable"),
        ("0/2 nodes are available: 2 Insufficient cpu.", "NotModelled"),
        ("", "ClaimUnusable"),
    ],
)
def test_a_dump_without_claims_goes_by_the_scheduler(message, expected):
    snapshot = cluster(*NODES, pending("train", message, volumes=b.mounts("data")))

    assert verdicts(snapshot) == everywhere(expected)


def test_the_disks_zone_is_set_against_the_gpu_nodes_zones():
    snapshot = cluster(
        *NODES,
        node("cpu", gpus=0, labels={ZONE: "north"}),
        *b.bound("data", on=b.within(ZONE, "north")),
        pending("train", volumes=b.mounts("data")),
    )

    text = words(snapshot, "a")

    assert "its disk `data` is in zone `north`, which has no nodes with its GPUs" in text
    assert "The GPU nodes are in `east` and `west`." in text
