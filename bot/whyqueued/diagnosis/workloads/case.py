"""One workload in one cluster: all that a stage needs, and all that a what-if may change."""

from collections.abc import Callable, Iterable

import msgspec
from msgspec.structs import replace

from whyqueued.config.policy import Policy
from whyqueued.diagnosis.workloads.workload import Workload
from whyqueued.model.causes import Cause
from whyqueued.model.controllers import Controller, WorkType
from whyqueued.model.findings import Fact, Finding
from whyqueued.model.records import Record, Ref
from whyqueued.model.report import Patch, StepKind, Who
from whyqueued.model.snapshot import Snapshot


class Case(msgspec.Struct, frozen=True, kw_only=True):
    snapshot: Snapshot
    workload: Workload
    policy: Policy = Policy()
    draft: bool = False
    """Not submitted yet, or submitted afresh: it has no pods and joins the end of any line."""
    simulated: bool = False
    """Something was changed, so messages are history wherever objects can be recomputed."""
    carried: tuple[Finding, ...] = ()
    """Blockers known only from observation, which a simulation keeps until they are waived."""
    waived: frozenset[Cause] = frozenset()
    """Blockers that a change removes and that no object shows gone, such as an approval."""

    @property
    def gone(self) -> bool:
        top = self.workload.top
        return top.deleted is not None and self.snapshot.resolve(top.ref) is None

    @property
    def needs_all_at_once(self) -> bool:
        """A plain Job's pods can take turns; a server's, or those that work together, cannot."""
        top = self.workload.top
        return isinstance(top, Controller) and (
            top.cooperative or top.work_type is WorkType.INFERENCE
        )

    def with_objects(self, put: Iterable[Record] = (), delete: Iterable[Record] = ()) -> "Case":
        return replace(self, snapshot=self.snapshot.apply(put, delete))

    def waiving(self, cause: Cause) -> "Case":
        return replace(self, waived=self.waived | {cause})


class Remedy(msgspec.Struct, frozen=True, kw_only=True):
    """A change worth trying. It is offered only if the work then starts."""

    fact: Fact
    who: Who
    apply: Callable[[Case], Case]
    one_by_one: tuple[Callable[[Case], Case], ...] = ()
    """The same change in parts, where its commands do not make it all at once."""
    patch: Patch | None = None
    """Beyond the change to the roles' templates; `None` if no patch can make this change."""
    resubmit: bool = False
    """The work is deleted and submitted again before `apply`."""
    burden: int = 1
    """How much it gives up or disturbs, from 1 (a typo mended) to 9; the lightest come first."""
    kind: StepKind = "other"
    targets: tuple[Ref, ...] = ()
    """Everything that it acts on. An `edit` that names nothing acts on the workload itself."""
    commands: tuple[tuple[str, ...], ...] = ()
    """The words of each command that carries it out, unquoted."""
