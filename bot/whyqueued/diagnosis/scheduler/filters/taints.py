"""Matches kube-scheduler's TaintToleration and NodeUnschedulable plugins."""

from whyqueued.diagnosis.nodes.health import (
    LIFECYCLE_STATES,
    blocking_taints,
    is_control_plane,
    taint_state,
)
from whyqueued.diagnosis.scheduler.filters.check import Check
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.findings import Rejection
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import is_accelerator
from whyqueued.model.selectors import Taint, Toleration
from whyqueued.model.snapshot import Snapshot


class Untolerated(Rejection, frozen=True):
    CAUSE = Cause.TAINT_NOT_TOLERATED

    taint: Taint

    @property
    def control_plane(self) -> bool:
        return is_control_plane(self.taint)

    @property
    def marks_gpu_node(self) -> bool:
        """It only keeps work without GPUs away, rather than reserving the node for someone."""
        return is_accelerator(self.taint.key) or "gpu" in (self.taint.key, self.taint.value)

    @property
    def verdict(self) -> Verdict:
        return Verdict.NEEDS_ADMIN if self.control_plane else Verdict.CHANGE_JOB


class OutOfService(Rejection, frozen=True):
    CAUSE = Cause.NODES_UNAVAILABLE

    state: str
    taint: Taint

    @property
    def passing(self) -> bool:
        return self.state in LIFECYCLE_STATES

    @property
    def verdict(self) -> Verdict:
        return Verdict.WAIT if self.state == "still starting" else Verdict.NEEDS_ADMIN


def taints(pod: Pod, snapshot: Snapshot) -> Check:
    tolerations = pod.shape.tolerations
    return snapshot.node_memo(("taints", tolerations), lambda: _check(tolerations, snapshot))


def _check(tolerations: tuple[Toleration, ...], snapshot: Snapshot) -> Check:
    rejected: dict[str, tuple[Rejection, ...]] = {}
    for carried, names in snapshot.node_memo("tainted", lambda: _by_taints(snapshot)).items():
        why: dict[object, Rejection] = {}
        for taint in carried:
            if not taint.tolerated_by(tolerations):
                state = taint_state(taint)
                why[state or taint] = OutOfService(state, taint) if state else Untolerated(taint)
        if why:
            rejected |= dict.fromkeys(names, tuple(why.values()))
    return Check(rejected=rejected)


def _by_taints(snapshot: Snapshot) -> dict[tuple[Taint, ...], list[str]]:
    groups: dict[tuple[Taint, ...], list[str]] = {}
    for name, state in snapshot.nodes.items():
        groups.setdefault(blocking_taints(state.node), []).append(name)
    return groups
