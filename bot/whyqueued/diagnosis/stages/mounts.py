"""Why a node cannot attach or mount a pod's volume."""

import re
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

# Each driver's sidecar is added by a webhook, to the pods that carry its annotation.
_SIDECARS = {
    "gke-gcsfuse/volumes": re.compile(r"(?=.*sidecar)(?!.*parallelstore)", re.DOTALL | re.I),
    "gke-parallelstore/volumes": re.compile(r"(?=.*sidecar)(?=.*parallelstore)", re.DOTALL | re.I),
}
_SIDECAR_MISSING = re.compile(r"find the sidecar|sidecar container.{0,40}(not found|missing)")
_WRONGLY_NAMED = re.compile(
    r"hostPath type check failed|secretproviderclass.* not found|bucket.* (doesn't|does not) exist"
    r"|No such file or directory|PermissionDenied",
    re.IGNORECASE,
)
_STORAGE_FAULT = re.compile(
    r"FailedAttachVolume|Multi-Attach|not found in the list|connection (refused|timed out)"
    r"|access denied by server|no route to host|bad option|wrong fs type|no space left"
    r"|input/output error|stale file handle|transport endpoint|failed to resolve server",
    re.IGNORECASE,
)


class MountFailed(Fact, frozen=True, kw_only=True):
    node: str
    claim: str | None
    said: Quote
    absent: Absent | None
    annotation: str | None = None
    """The one that would add the sidecar which its driver needs."""
    blame_open: bool = False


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
    annotation = None
    if _SIDECAR_MISSING.search(said.text):
        annotation = next(name for name, sign in _SIDECARS.items() if sign.match(said.text))
    verdict = Verdict.UNKNOWN
    if annotation and pod.annotations.get(annotation) == "true":
        annotation, verdict = None, Verdict.NEEDS_ADMIN
    elif absent or annotation or _WRONGLY_NAMED.search(said.text):
        verdict = Verdict.CHANGE_JOB
    elif _STORAGE_FAULT.search(f"{said.reason} {said.text}"):
        verdict = Verdict.NEEDS_ADMIN
    failed = MountFailed(
        node=pod.node,
        claim=claim,
        said=said,
        absent=absent,
        annotation=annotation,
        blame_open=verdict is Verdict.UNKNOWN,
    )
    return failed, verdict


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
