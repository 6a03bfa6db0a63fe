"""What a queue system says of one workload."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain

import msgspec

from whyqueued.diagnosis.workloads.case import Remedy
from whyqueued.model.causes import Stage
from whyqueued.model.findings import Fact, Finding
from whyqueued.model.records import Labels, Record, Ref
from whyqueued.model.report import Line
from whyqueued.model.selectors import Toleration


class Additions(msgspec.Struct, frozen=True):
    """What admission would add to a pod set's pods."""

    node_selector: Labels = {}
    tolerations: tuple[Toleration, ...] = ()
    count: int | None = None
    """How many pods are left of it, if the queue admits fewer than were asked for."""


class LazyRemedies:
    """Remedies that are worked out only if fixes are looked for, which a list never does."""

    def __init__(self, propose: Callable[[], Iterable[Remedy]]) -> None:
        self._propose = propose

    def __iter__(self) -> Iterator[Remedy]:
        return iter(self._proposed)

    @cached_property
    def _proposed(self) -> tuple[Remedy, ...]:
        return tuple(self._propose())


class Assessment(msgspec.Struct, frozen=True, kw_only=True):
    findings: tuple[Finding, ...] = ()
    """Main one first. Those that are not `leading` yield to a blocker found on the nodes."""
    leads: bool = False
    """Its findings lead whatever their stage: all that comes later is their effect."""
    other_nodes: bool = False
    """An admission check brings new nodes or another cluster, so today's nodes prove nothing."""
    line: Line | None = None
    holding: bool = False
    """The queue keeps it suspended, gated or without pods, and will release it itself."""
    gates: frozenset[str] = frozenset()
    """The scheduling gates that are this system's own."""
    additions: dict[str, Additions] = {}
    """By role name, for work that is not admitted yet."""
    gang_minimum: int | None = None
    """How many pods must fit together, if the scheduler places them as a gang."""
    schedules: bool = False
    """It is the scheduler that the pods name, and there is a sign that it runs."""
    needs_admission: bool = False
    """Its findings judge it alone. It starts only if the system's `admit` gets to it."""
    remedies: Iterable[Remedy] = ()
    rivals: tuple[Ref, ...] = ()
    """Top owners whose end may let it in, likeliest first."""
    victims: tuple[Ref, ...] = ()
    """Top owners that the queue evicts to let it in."""
    notes: tuple[Fact, ...] = ()
    consulted: tuple[type[Record], ...] = ()
    """Kinds that the answer needed; those that a dump lacks are reported as unread."""

    @property
    def leading(self) -> list[Finding]:
        return [each for each in self.findings if self.leads or each.stage is Stage.ADMISSION]

    def __or__(self, other: "Assessment") -> "Assessment":
        """Both, as when Kueue admits what Volcano then places. The left one leads."""
        return Assessment(
            findings=self.findings + other.findings,
            leads=self.leads or other.leads,
            other_nodes=self.other_nodes or other.other_nodes,
            line=self.line or other.line,
            holding=self.holding or other.holding,
            gates=self.gates | other.gates,
            additions=other.additions | self.additions,
            gang_minimum=self.gang_minimum or other.gang_minimum,
            schedules=self.schedules or other.schedules,
            needs_admission=self.needs_admission or other.needs_admission,
            remedies=LazyRemedies(lambda: chain(self.remedies, other.remedies)),
            rivals=tuple(dict.fromkeys(self.rivals + other.rivals)),
            victims=self.victims + other.victims,
            notes=self.notes + other.notes,
            consulted=tuple(dict.fromkeys(self.consulted + other.consulted)),
        )
