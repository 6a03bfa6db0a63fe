"""Matches kube-scheduler's TaintToleration and NodeUnschedulable plugins."""

from difflib import get_close_matches

from whyqueued.diagnosis.nodes.health import (
    LIFECYCLE_STATES,
    blocking_taints,
    is_control_plane,
    taint_state,
)
from whyqueued.diagnosis.scheduler.filters.check import Check
from whyqueued.model.caches import cached_on_nodes
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.findings import Rejection
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import is_accelerator
from whyqueued.model.selectors import Taint, Toleration
from whyqueued.model.snapshot import Snapshot

_A_MISSPELLING = 0.9


class Untolerated(Rejection, frozen=True):
    CAUSE = Cause.TAINT_NOT_TOLERATED

    taint: Taint
    near: Toleration | None = None
    """The pod's toleration that was meant for it, and has the wrong key, value or effect."""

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
    return _check(snapshot, pod.shape.tolerations)


@cached_on_nodes
def _check(snapshot: Snapshot, tolerations: tuple[Toleration, ...]) -> Check:
    rejected: dict[str, tuple[Rejection, ...]] = {}
    for carried, names in _by_taints(snapshot).items():
        why: dict[object, Rejection] = {}
        for taint in carried:
            if not taint.tolerated_by(tolerations):
                state = taint_state(taint)
                why[state or taint] = (
                    OutOfService(state, taint)
                    if state
                    else Untolerated(taint, _meant_for(taint, tolerations))
                )
        if why:
            rejected |= dict.fromkeys(names, tuple(why.values()))
    return Check(rejected=rejected)


def _meant_for(taint: Taint, tolerations: tuple[Toleration, ...]) -> Toleration | None:
    same_key = (each for each in tolerations if each.key == taint.key)
    alike = get_close_matches(taint.key, [each.key for each in tolerations], 1, _A_MISSPELLING)
    misspelt = (each for each in tolerations if [each.key] == alike)
    return next(same_key, None) or next(misspelt, None)


@cached_on_nodes
def _by_taints(snapshot: Snapshot) -> dict[tuple[Taint, ...], list[str]]:
    groups: dict[tuple[Taint, ...], list[str]] = {}
    for name, state in snapshot.nodes.items():
        groups.setdefault(blocking_taints(state.node), []).append(name)
    return groups
