"""The other work in the cluster, by its top owner."""

from collections.abc import Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.fixes.clearing import held_by
from whyqueued.diagnosis.simulation.changes import family_of
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.holders import holder, is_idle, with_utilization
from whyqueued.diagnosis.workloads.identity import owner_of
from whyqueued.diagnosis.workloads.ownership import by_top_owner
from whyqueued.diagnosis.workloads.workload import workload_of
from whyqueued.model.controllers import Controller
from whyqueued.model.findings import Holder
from whyqueued.model.insights import Insights
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import Resources, count_gpus
from whyqueued.model.records import Record, Ref

_OVERDUE_SECONDS = 600
_BROKEN = (
    "CrashLoopBackOff",
    "ImagePullBackOff",
    "ErrImagePull",
    "InvalidImageName",
    "CreateContainerConfigError",
)


class Others:
    def __init__(self, case: Case, insights: Insights) -> None:
        self._case = case
        self._insights = insights
        self._holders: dict[Ref, Holder] = {}
        self._families: dict[Ref, list[Record]] = {}
        self.asker = owner_of(case.policy, case.workload.top, case.workload.pods)

    def holding(self, pods: Sequence[Pod]) -> dict[Ref, Resources]:
        """What each holds through these pods. A pod that is already ending stands for itself."""
        groups = by_top_owner(self._case.snapshot, (pod for pod in pods if pod.deleted is None))
        ending = {pod.ref: held_by([pod]) for pod in pods if pod.deleted is not None}
        return ending | {ref: held_by(members) for ref, (_, members) in groups.items()}

    def family(self, ref: Ref) -> list[Record]:
        if ref not in self._families:
            self._families[ref] = family_of(self._case.snapshot, ref)
        return self._families[ref]

    def holder(self, ref: Ref) -> Holder:
        """Work that has no pod on a node is sized by what it asks for."""
        if ref not in self._holders:
            snapshot, top, pods = self._case.snapshot, self._top(ref), self.placed(ref)
            found = holder(self._case.policy, top, pods)
            if not pods:
                asked = workload_of(snapshot, top, policy=self._case.policy).requests
                found = replace(found, gpus=count_gpus(asked), cpu=asked.get("cpu", 0))
            self._holders[ref] = with_utilization(found, snapshot, self._insights)
        return self._holders[ref]

    def placed(self, ref: Ref) -> list[Pod]:
        return [p for p in self.family(ref) if isinstance(p, Pod) and p.node and not p.finished]

    def is_idle(self, ref: Ref) -> bool:
        return is_idle(self.holder(ref), self._case.snapshot.now)

    def is_yours(self, ref: Ref) -> bool:
        """The asker's own, and in the same namespace."""
        near = self.asker is not None and ref.namespace == self._case.workload.namespace
        return near and self.holder(ref).owner == self.asker

    def is_dead(self, ref: Ref) -> bool:
        """It holds room and does no work: it has finished, or none of its pods can run."""
        pods = self.placed(ref)
        broken = (any(state.waiting in _BROKEN for state in pod.states) for pod in pods)
        return bool(pods) and (self._top(ref).finished or all(broken) or self.is_overdue(ref))

    def is_overdue(self, ref: Ref) -> bool:
        late = self._case.snapshot.now - _OVERDUE_SECONDS
        pods = self.placed(ref)
        return bool(pods) and all(pod.deleted is not None and pod.deleted < late for pod in pods)

    def _top(self, ref: Ref) -> Pod | Controller:
        top = self.family(ref)[0]
        assert isinstance(top, Pod | Controller)
        return top
