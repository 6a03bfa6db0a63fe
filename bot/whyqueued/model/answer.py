"""A worded report for one audience. Encoded as JSON, it is the public `-o json` format.

In every worded string, text from the cluster stands between backticks and holds neither a
backtick nor a control character. A time is written as `2026-01-31 16:30 UTC`, which Slack and the
terminal show in the reader's zone.
"""

from typing import Any

import msgspec

from whyqueued.model.causes import Basis, Cause, Stage, Verdict
from whyqueued.model.history import Stretch
from whyqueued.model.records import Labels, Ref
from whyqueued.model.report import Outcome, Part, PoolRoom, RoleStatus, Start, StepKind, Who

SCHEMA_VERSION = 1


class WorkloadInfo(Part, frozen=True, kw_only=True):
    kind: str
    name: str
    namespace: str
    group: str = ""
    uid: str = ""
    cluster: str = ""
    region: str | None = None
    type: str | None = None
    owner: str | None = None
    labels: Labels = {}
    created: float | None = None
    waiting_since: float | None = None
    gpus: int = 0
    pool: str | None = None
    queue: str | None = None

    @property
    def ref(self) -> Ref:
        return Ref(self.kind, self.namespace, self.name, self.group)


class WordedFinding(Part, frozen=True, kw_only=True):
    cause: Cause
    stage: Stage
    basis: Basis
    headline: str
    """A clause about the workload, starting with "it": "it needs 8 GPUs on one node"."""
    detail: str
    advice: str
    role: str | None = None


class NodeVerdict(Part, frozen=True, kw_only=True):
    name: str
    fits: bool | None
    """`None` when it hangs on something that is not modelled or could not be read."""
    reasons: tuple[str, ...]
    causes: tuple[Cause, ...]


class WordedStep(Part, frozen=True, kw_only=True):
    summary: str
    who: Who
    kind: StepKind = "other"
    targets: tuple[Ref, ...] = ()
    commands: tuple[str, ...] = ()
    """Quoted for a POSIX shell."""


class WordedFix(Part, frozen=True, kw_only=True):
    summary: str
    who: Who
    simulated: bool
    patch: tuple[dict[str, Any], ...] | None
    steps: tuple[WordedStep, ...]
    cost: str | None = None
    competitors: int = 0
    then_waits: bool = False
    saves: float | None = None
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    """With `before`, the manifest's lines that `patch` changes."""
    command: str | None = None
    """The `whyqueued fix` that prints the whole manifest."""

    @property
    def commands(self) -> list[str]:
        of_steps = [each for step in self.steps for each in step.commands]
        return [*of_steps, self.command] if self.command else of_steps


class FirstLine(Part, frozen=True, kw_only=True):
    lead: str = ""
    """Shown in bold."""
    text: str = ""
    aside: str = ""
    """Moves below the buttons when the first screen is full."""

    @property
    def whole(self) -> str:
        return " ".join(filter(None, (self.lead, self.text, self.aside)))


class EvidencePart(Part, frozen=True, kw_only=True):
    number: int
    title: str
    lines: tuple[str, ...]
    data: dict[str, Any] = {}
    """The same as numbers and names."""


class Surviving(Part, frozen=True, kw_only=True):
    constraint: str
    nodes: int


class UnreadInfo(Part, frozen=True, kw_only=True):
    kind: str
    reason: str
    forbidden: bool = False


class Answer(Part, frozen=True, kw_only=True):
    schema_version: int = SCHEMA_VERSION
    workload: WorkloadInfo
    stage: Stage
    cause: Cause
    verdict: Verdict
    summary: str
    numbers: str
    way_out: str
    """With `summary` and `numbers`, the three lines that most people read."""
    when: str = ""
    """The part of `numbers` that says when it will start, or that it will not."""
    likely: str = ""
    """The forecast in a few words, for a list."""
    first_lines: tuple[FirstLine, FirstLine, FirstLine]
    """The verdict, when, and the way out, in the parts that a layout needs."""
    leading_fix: int | None = None
    """The index of the fix that `way_out` gives."""
    never: bool = False
    busy_nodes: int = 0
    """Nodes that would take it as it is, once their work ends."""
    culprit: Ref | None = None
    findings: tuple[WordedFinding, ...]
    facts: tuple[str, ...] = ()
    """Worded lines to show under the blockers: room, quota, roles, the line and notes."""
    roles: tuple[RoleStatus, ...] = ()
    pod: str | None = None
    commands: tuple[str, ...] = ()
    """`kubectl describe` and `logs`, for the workload and its `pod`."""
    schedulable_replicas: int | None = None
    schedulable_replicas_exact: bool = True
    remaining_quota: int | None = None
    line: dict[str, Any] | None = None
    start: Start = Start()
    pools: tuple[PoolRoom, ...] = ()
    funnel: tuple[Surviving, ...] = ()
    nodes: tuple[NodeVerdict, ...] | msgspec.UnsetType = msgspec.UNSET
    fixes: tuple[WordedFix, ...] = ()
    evidence: tuple[EvidencePart, ...] = ()
    timeline: tuple[str, ...] = ()
    checked: tuple[str, ...] = ()
    unread: tuple[UnreadInfo, ...] = ()
    draft: bool = False
    outcome: Outcome | None = None
    victims: tuple[Ref, ...] = ()
    partial: bool = False
    history: tuple[Stretch, ...] = ()
    as_of: float
    stale_since: float | None = None

    @property
    def waiting(self) -> bool:
        return self.stage.waiting


class ListRow(Part, frozen=True, kw_only=True):
    """One job in a list, or like jobs as one."""

    name: str
    """With `*` for what differs between like jobs."""
    first: WorkloadInfo
    """The one that has waited longest, which the rest of the row is about."""
    waiting: int
    running: int
    waited: float | None
    stage: Stage
    cause: Cause
    verdict: Verdict
    never: bool
    headline: str
    likely: str
    """When the first starts and, of several, the last. Empty with no forecast."""


class CauseRow(Part, frozen=True, kw_only=True):
    """All the work that waits for one cause."""

    example: ListRow
    jobs: int
    gpus: int
    namespaces: tuple[str, ...]
    culprit: Ref | None


class BestAction(Part, frozen=True, kw_only=True):
    """The one step by an administrator that would start the most work."""

    cluster: str
    fix: WordedFix
    starts: tuple[Ref, ...]
    gpus: int
