"""A case with some remedies applied. Nothing is worked out until it is asked for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

from whyqueued.diagnosis.quota.pool_policy import main_pod_set
from whyqueued.diagnosis.scheduler.filters.resources import copies_within
from whyqueued.diagnosis.scheduler.nearness import Nearness, nearness
from whyqueued.diagnosis.simulation.changes import resubmitted
from whyqueued.diagnosis.stages.blockers import Blockers, blockers
from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.causes import Cause
from whyqueued.model.deadline import check_deadline
from whyqueued.model.findings import Fact
from whyqueued.model.pods import one_per_node
from whyqueued.model.quantities import Resources, is_accelerator

F = TypeVar("F", bound=Fact)


@dataclass
class Budget:
    simulations: int


class Need(NamedTuple):
    """The pods that are stuck."""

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


@dataclass(frozen=True, eq=False)
class Trial:
    make: Callable[[], Case]
    budget: Budget
    remedies: tuple[Remedy, ...] = ()

    @cached_property
    def case(self) -> Case:
        return self.make()

    @cached_property
    def found(self) -> Blockers:
        check_deadline()
        self.budget.simulations -= 1
        return blockers(self.case)

    @property
    def affordable(self) -> bool:
        """It has been simulated, or may yet be."""
        return "found" in vars(self) or self.budget.simulations > 0

    @property
    def starts(self) -> bool:
        return not self.found.findings

    @property
    def causes(self) -> set[Cause]:
        return {each.cause for each in self.found.findings}

    @property
    def afresh(self) -> "Trial":
        """Where changes to the manifest start from: the work's own pods are out of the way."""
        return self if self.case.draft else self._resubmitted

    @cached_property
    def need(self) -> Need | None:
        pod_sets = [pod_set for pod_set in self.found.pod_sets if pod_set.needed]
        blamed = (r for each in self.found.findings for r in pod_sets if r.name == each.role)
        pod_set = next(blamed, None) or main_pod_set(pod_sets)
        if pod_set is None or not self.case.snapshot.nodes:
            return None
        alike = tuple(each for each in pod_sets if _kind_of(each) == _kind_of(pod_set))
        return Need(pod_set, alike, nearness(pod_set.pod, self.case.snapshot))

    def facts(self, cls: type[F]) -> Iterator[F]:
        return (each.fact for each in self.found.findings if isinstance(each.fact, cls))

    def then(self, *remedies: Remedy) -> "Trial":
        def make() -> Case:
            case = (self.afresh if any(each.resubmit for each in remedies) else self).case
            for each in remedies:
                case = each.apply(case)
            return case

        return Trial(make, self.budget, self.remedies + remedies)

    @cached_property
    def _resubmitted(self) -> "Trial":
        return Trial(lambda: resubmitted(self.case), self.budget, self.remedies)


Proposer = Callable[[Trial], Iterator[Trial]]
"""Suggests what to try next for work that does not start yet."""


def _kind_of(pod_set: PodSet) -> object:
    shape = pod_set.pod.shape
    gpus = {name: amount for name, amount in shape.requests.items() if is_accelerator(name)}
    return gpus or shape.requests, shape.node_selector
