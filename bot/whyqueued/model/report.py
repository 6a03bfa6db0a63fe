"""The whole diagnosis of one workload, before access filtering and wording."""

from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from whyqueued.model.causes import Cause
from whyqueued.model.controllers import WorkType
from whyqueued.model.findings import Fact, Finding, Holder, Quote, Rejection
from whyqueued.model.history import Category, IssuedForecast, Stretch
from whyqueued.model.quantities import Resources
from whyqueued.model.records import Labels, Ref, Unread

Who = Literal["you", "admin"]
Outcome = Literal["starts", "preempts", "waits", "never", "unknown"]
StepKind = Literal["edit", "stop", "move", "add_nodes", "repair", "quota", "other"]
Patch = tuple[dict[str, Any], ...]


class Part(msgspec.Struct, frozen=True, kw_only=True):
    """A piece of a report."""


class Identity(Part, frozen=True, kw_only=True):
    ref: Ref
    uid: str = ""
    cluster: str = ""
    region: str | None = None
    type: WorkType | None = None
    owner: str | None = None
    labels: Labels = {}
    created: float | None = None
    waiting_since: float | None = None
    gpus: int = 0
    pool: str | None = None
    queue: str | None = None


class RoleStatus(Part, frozen=True, kw_only=True):
    name: str
    wanted: int
    placed: int
    waiting: int
    missing: int
    requests: Resources
    schedulable_replicas: int | None = None


class PodAtIssue(Part, frozen=True, kw_only=True):
    """The workload's own pod that `kubectl describe` and `logs` should be asked about."""

    name: str
    has_node: bool = False
    container: str | None = None
    restarted: bool = False
    """The log that matters is that of the container's previous run."""


class Line(Part, frozen=True, kw_only=True):
    """Where a workload stands in its queue."""

    system: str
    queue: str
    position: int | None = None
    """From 1; `None` once admitted, or when it does not compete."""
    length: int = 0
    ahead: tuple[Holder, ...] = ()
    holders: tuple[Holder, ...] = ()
    """Who holds the quota, largest first."""
    resource: str | None = None
    """The resource that the next three are in: the GPU, or whatever runs out first."""
    quota: int | None = None
    used: int | None = None
    remaining: int | None = None


class Start(Part, frozen=True, kw_only=True):
    """When it will start."""

    basis: Literal["never", "forecast", "time_limits", "unknown"] = "unknown"
    p10: float | None = None
    p50: float | None = None
    p90: float | None = None
    """With `p10` and `p50`, the forecast, in seconds since 1970."""
    last_p50: float | None = None
    """For one of several like workloads: when the last of them is likely to start."""
    scored: int = 0
    inside: int = 0
    """Of the last `scored` forecasts, so many started between their `p10` and `p90`."""
    too_little_history: bool = False
    latest: float | None = None
    shortest_wait: float | None = None
    longest_wait: float | None = None
    samples: int = 0


class WaitPart(Part, frozen=True, kw_only=True):
    cause: Cause
    category: Category
    seconds: float


class Story(Part, frozen=True, kw_only=True):
    """How a wait went, or has gone so far."""

    seconds: float
    started: bool
    over: bool
    parts: tuple[WaitPart, ...]
    """The main ones, in the order in which they began."""
    overtaken_by: int = 0
    """Later workloads in the same line that started while it waited."""


class Step(Part, frozen=True, kw_only=True):
    fact: Fact
    who: Who
    kind: StepKind = "other"
    targets: tuple[Ref, ...] = ()
    """Everything that it acts on, however many of them its sentence names."""
    commands: tuple[tuple[str, ...], ...] = ()
    """The words of each command that carries it out. They are quoted when they are shown."""


class Fix(Part, frozen=True, kw_only=True):
    steps: tuple[Step, ...]
    simulated: bool
    patch: Patch | None = None
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    """With `before`, the manifest's lines that `patch` changes."""
    resubmit: bool = False
    victims: tuple[Ref, ...] = ()
    """Work that is evicted for it, once the steps are taken."""
    competitors: int = 0
    """How many waiting workloads may take the room first, where that keeps it from `simulated`."""
    then_waits: bool = False
    """It ends what would keep the work from ever starting, and leaves it to wait its turn."""
    saves: float | None = None
    """Seconds by which it is likely to shorten a wait that it does not end."""


class PoolGpus(Part, frozen=True, kw_only=True):
    """`total` = `used` + `unavailable` + `free`."""

    total: int
    used: int
    unavailable: int
    free: int


class PoolRoom(Part, frozen=True, kw_only=True):
    pool: str
    cluster: str = ""
    schedulable_replicas: int | None


class Quota(Part, frozen=True):
    scope: str
    """`queue`, `namespace`, `pool` or `personal`."""
    name: str
    resource: str
    total: int | None
    used: int | None
    remaining: int


class Report(Part, frozen=True, kw_only=True):
    workload: Identity
    now: float
    findings: tuple[Finding, ...]
    """Never empty; the main one first."""
    decisive: Finding
    """The one of them that settles the verdict."""
    draft: bool = False
    """It answers `check`: the workload has not been submitted."""
    gone: bool = False
    """Only the ledger knows of it."""
    roles: tuple[RoleStatus, ...] = ()
    pod: PodAtIssue | None = None
    role: str | None = None
    """The one that the replicas, nodes and funnel are about."""
    schedulable_replicas: int | None = None
    replicas_exact: bool = True
    nodes: Mapping[str, tuple[Rejection, ...]] | None = None
    funnel: tuple[tuple[str, int], ...] = ()
    """How many nodes are left after each constraint."""
    pools: tuple[PoolRoom, ...] = ()
    quotas: tuple[Quota, ...] = ()
    """The tightest first."""
    line: Line | None = None
    start: Start = Start()
    fixes: tuple[Fix, ...] = ()
    notes: tuple[Fact, ...] = ()
    evidence: tuple[Fact, ...] = ()
    timeline: tuple[Quote, ...] = ()
    checked: tuple[str, ...] = ()
    unread: tuple[Unread, ...] = ()
    stale_since: float | None = None
    outcome: Outcome | None = None
    """For a draft: what would come of submitting it now."""
    victims: tuple[Ref, ...] = ()
    partial: bool = False
    """The deadline cut the diagnosis short."""
    history: tuple[Stretch, ...] = ()
    story: Story | None = None
    forecast: IssuedForecast | None = None
    """What `start` was worked out from, for the ledger to keep and score."""

    @property
    def never(self) -> bool:
        return self.decisive.never
