"""The pods that a fix must find room for."""

from typing import NamedTuple

from whyqueued.diagnosis.quota.pool_policy import main_pod_set
from whyqueued.diagnosis.scheduler.filters.resources import copies_within
from whyqueued.diagnosis.scheduler.nearness import Nearness, nearness
from whyqueued.diagnosis.stages.blockers import Blockers
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.pods import one_per_node
from whyqueued.model.quantities import Resources, is_accelerator


class PendingPods(NamedTuple):
    """Those of one workload that have no node yet, and the nodes nearest to taking them."""

    pod_set: PodSet
    pod_sets: tuple[PodSet, ...]
    """`pod_set` and those like it, such as a master that trains beside its workers."""
    near: Nearness

    @property
    def requests(self) -> Resources:
        return self.pod_set.pod.shape.requests

    @property
    def scarce(self) -> str:
        """The resource to rank nodes by: its GPU, if it asks for one."""
        return max(self.requests, key=is_accelerator, default="pods")

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.pod_sets]

    @property
    def pods(self) -> int:
        return sum(each.needed for each in self.pod_sets)

    @property
    def short(self) -> int:
        """How many of them have no room."""
        return max(self.pods - (self.near.fit.replicas or 0), 0)

    @property
    def one_per_node(self) -> bool:
        return one_per_node(self.pod_set.pod)

    def room(self, free: Resources, requests: Resources | None = None) -> int:
        """How many of them, or of pods with other requests, a node with this much free takes."""
        copies = copies_within(free, self.requests if requests is None else requests)
        return 1 if copies > 1 and self.one_per_node else copies


def pending_pods(case: Case, found: Blockers) -> PendingPods | None:
    pod_sets = [pod_set for pod_set in found.pod_sets if pod_set.needed]
    blamed = (r for each in found.findings for r in pod_sets if r.name == each.role)
    pod_set = next(blamed, None) or main_pod_set(pod_sets)
    if pod_set is None or not case.snapshot.nodes:
        return None
    alike = tuple(each for each in pod_sets if _kind_of(each) == _kind_of(pod_set))
    return PendingPods(pod_set, alike, nearness(pod_set.pod, case.snapshot))


def _kind_of(pod_set: PodSet) -> object:
    shape = pod_set.pod.shape
    gpus = {name: amount for name, amount in shape.requests.items() if is_accelerator(name)}
    return gpus or shape.requests, shape.node_selector
