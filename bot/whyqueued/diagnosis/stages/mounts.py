"""Why a node cannot attach or mount a pod's volume."""

from collections.abc import Sequence

from whyqueued.diagnosis.nodes.health import is_down
from whyqueued.diagnosis.stages.absent import Absent, absent_in
from whyqueued.model.causes import Verdict
from whyqueued.model.findings import Fact, Quote
from whyqueued.model.nodes import Node
from whyqueued.model.pods import Pod
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot
from whyqueued.model.storage import PersistentVolumeClaim


class MountFailed(Fact, frozen=True, kw_only=True):
    node: str
    claim: str | None
    said: Quote
    absent: Absent | None


class AttachedElsewhere(Fact, frozen=True, kw_only=True):
    """A ReadWriteOnce disk serves one node at a time, which the scheduler does not check."""

    claim: str
    holder: Ref
    holder_node: str
    node_down: bool
    said: Quote


def mount_failure(pod: Pod, failures: Sequence[Quote], snapshot: Snapshot) -> tuple[Fact, Verdict]:
    said = next((each for each in failures if "Multi-Attach" in each.text), failures[-1])
    claim = _claim_in(said, pod, snapshot)
    if claim and "Multi-Attach" in said.text and (holder := _user_elsewhere(claim, pod, snapshot)):
        node = snapshot.get(Node, holder.node)
        down = node is not None and is_down(node)
        fact = AttachedElsewhere(
            claim=claim, holder=holder.ref, holder_node=holder.node, node_down=down, said=said
        )
        return fact, Verdict.NEEDS_ADMIN if down else Verdict.WAIT
    absent = absent_in(said.text)
    failed = MountFailed(node=pod.node, claim=claim, said=said, absent=absent)
    return failed, Verdict.CHANGE_JOB if absent else Verdict.NEEDS_ADMIN


def _claim_in(said: Quote, pod: Pod, snapshot: Snapshot) -> str | None:
    """The kubelet names the disk, which the user knows only by its claim."""
    names = [each.claim for each in pod.shape.volumes if each.claim]
    for name in names:
        claim = snapshot.get(PersistentVolumeClaim, name, pod.namespace)
        if claim and f'"{claim.volume}"' in said.text:
            return name
    return names[0] if len(names) == 1 and said.reason == "FailedAttachVolume" else None


def _user_elsewhere(claim: str, pod: Pod, snapshot: Snapshot) -> Pod | None:
    users = (
        other
        for other in snapshot.all(Pod, pod.namespace)
        if other.node not in ("", pod.node) and not other.finished
        if any(volume.claim == claim for volume in other.shape.volumes)
    )
    return min(users, key=lambda other: other.created or 0.0, default=None)
