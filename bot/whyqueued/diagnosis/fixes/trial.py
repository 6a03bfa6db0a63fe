"""A case with some remedies applied. Nothing is worked out until it is asked for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

from whyqueued.diagnosis.blockers import Blockers, blockers
from whyqueued.diagnosis.case import Case, Remedy
from whyqueued.diagnosis.filters.resources import copies_within
from whyqueued.diagnosis.fixes.simulation import resubmitted
from whyqueued.diagnosis.nearness import Nearness, nearness
from whyqueued.diagnosis.stages.pool_policy import main_role
from whyqueued.diagnosis.work import Role
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Fact
from whyqueued.model.pods import one_per_node
from whyqueued.model.quantities import Resources, is_accelerator

F = TypeVar("F", bound=Fact)


@dataclass
class Budget:
    simulations: int


class Need(NamedTuple):
    """The pods that are stuck."""

    role: Role
    crew: tuple[Role, ...]
    """`role` and those like it, such as a master that trains beside its workers."""
    near: Nearness

    @property
    def requests(self) -> Resources:
        return self.role.pod.shape.requests

    @property
    def scarce(self) -> str:
        """The resource to rank nodes by: its GPU, if it asks for one."""
        return max(self.requests, key=is_accelerator, default="pods")

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.crew]

    @property
    def pods(self) -> int:
        return sum(each.needed for each in self.crew)

    @property
    def short(self) -> int:
        """How many of them have no room."""
        return max(self.pods - (self.near.fit.replicas or 0), 0)

    @property
    def one_per_node(self) -> bool:
        return one_per_node(self.role.pod)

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
        roles = [role for role in self.found.roles if role.needed]
        blamed = (r for each in self.found.findings for r in roles if r.name == each.role)
        role = next(blamed, None) or main_role(roles)
        if role is None or not self.case.snapshot.nodes:
            return None
        crew = tuple(each for each in roles if _kind_of(each) == _kind_of(role))
        return Need(role, crew, nearness(role.pod, self.case.snapshot))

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


def _kind_of(role: Role) -> object:
    shape = role.pod.shape
    gpus = {name: amount for name, amount in shape.requests.items() if is_accelerator(name)}
    return gpus or shape.requests, shape.node_selector
